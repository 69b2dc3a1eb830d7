"""The example alert rules, under promtool."""
import pathlib

from support import paths
from support.prometheus import promtool


def test_the_rules_are_valid():
    assert "8 rules found" in promtool("check", "rules", paths.ROOT / "contrib/prometheus/alerts.yml")


def test_each_alert_fires_when_it_should_and_only_then():
    assert "SUCCESS" in promtool("test", "rules", pathlib.Path(__file__).with_name("alerts_test.yml"))
