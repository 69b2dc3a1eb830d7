"""--metrics-listen: exact counters under bounded labels, as the real Prometheus reads them."""
import os
import re
import signal

import pytest

from support import paths
from support.daemon import UNSAMPLED
from support.process import children
from support.prometheus import Prometheus, Scrape, promtool
from support.waiting import wait_until

LISTEN = ["--metrics-listen", "127.0.0.1:0"]
RULES = paths.ROOT / "contrib/prometheus/alerts.yml"


@pytest.mark.quick
def test_counters_agree_with_the_report(cgroup, start_daemon):
    daemon = start_daemon(*LISTEN, cgroup=cgroup)
    cgroup.child("web.service").run("touch", 700)
    cgroup.child("db.service").child("worker").run("secrets")

    scrape = Scrape(daemon)

    rows = daemon.ctl.rows("report", "--by", "unit,cause")
    assert scrape.sum("faultd_faults_total", unit="web.service", cause="zero-fill") >= 700
    assert scrape.sum("faultd_faults_total") == sum(row["count"] for row in rows)
    for row in (row for row in rows if row["unit"] in ("web.service", "db.service")):
        labels = {"unit": row["unit"], "cause": row["cause"]}
        assert scrape.sum("faultd_faults_total", **labels) == row["count"]
        assert scrape.sum("faultd_major_faults_total", **labels) == row["major"]
        if not row["estimated"]:
            assert round(scrape.sum("faultd_fault_seconds_total", **labels) * 1e9) == row["time_ns"]
    assert scrape.sum("faultd_untraced_faults_total") == daemon.status()["untraced"] > 0
    assert scrape.by("event", "faultd_lost_events_total") == {"fault": 0, "hypercall": 0, "guest_fault": 0}
    assert scrape.sum("faultd_cpu_seconds_total") > 0 and scrape.sum("faultd_resident_memory_bytes") > 1 << 20
    assert scrape.sum("faultd_feature_enabled", feature="stacks") == 1


def test_promtool_accepts_any_unit_name_and_every_metric_is_documented(cgroup, start_daemon):
    daemon = start_daemon(*LISTEN, cgroup=cgroup)
    for name in ('a"} 1 #\\.service', os.fsdecode(b"\x1b\xff.scope"), "\\x1b\\xff.scope"):
        cgroup.child(name).run("touch")

    scrape = Scrape(daemon)

    assert promtool("check", "metrics", input=scrape.text) == ""
    assert {r'a\"} 1 #\\.service', r"\\x1b\\xff.scope"} <= scrape.by("unit", "faultd_faults_total").keys()
    names = set(re.findall(r"# TYPE (\w+)", scrape.text))
    manual = (paths.ROOT / "docs/reference/metrics.md").read_text()
    assert {name for name in names if f"`{name}`" not in manual} == set()
    assert {re.sub("_(bucket|count)$", "", name) for name in re.findall(r"faultd_\w+", RULES.read_text())} <= names


def test_units_beyond_the_cap_share_one_label(cgroup, start_daemon):
    daemon = start_daemon(*LISTEN, "--capture", "sites", cgroup=cgroup)
    for number in range(110):
        cgroup.child(f"job-{number}.scope").run("touch", 1)

    scrape = Scrape(daemon)

    units = scrape.by("unit", "faultd_faults_total")
    assert len(units.keys() - {None}) == 101 and units["[other]"] > 0
    assert sum(units.values()) == daemon.status()["faults"]
    assert scrape.by("cause", "faultd_faults_total").keys() == {None}
    assert scrape.by("le", "faultd_fault_duration_seconds_bucket") == {}


def test_no_counter_goes_down_through_folds_and_a_workers_death(cgroup, start_daemon):
    daemon = start_daemon(*LISTEN, "--max-memory", "1M", cgroup=cgroup)
    unit, before = cgroup.child("churn.service"), {}
    for number in range(3):
        unit.run("many_sites")
        if number == 1:
            for helper in daemon.children():
                for worker in children(helper):
                    os.kill(worker, signal.SIGKILL)
        scrape = Scrape(daemon)
        assert {series: value for series, value in before.items() if scrape.series[series] < value} == {}
        before = {series: value for series, value in scrape.series.items() if re.search("_total|duration", series)}

    status = daemon.status()
    assert status["folded_faults"] > 0 and scrape.sum("faultd_folds_total") > 1
    assert scrape.sum("faultd_faults_total") == status["faults"]
    assert scrape.sum("faultd_faults_total", unit="churn.service") > status["faults"] * 0.99


def test_losses_are_counted(watch):
    workload, daemon = watch("touch", 50000, options=[*LISTEN, "--ring-size", "64K", *UNSAMPLED])
    with daemon.paused():
        workload.step()

    assert Scrape(daemon).sum("faultd_lost_events_total", event="fault") == daemon.status()["lost"] > 0


def test_prometheus_scrapes_two_daemons(cgroup, start_daemon, cleanup, tmp_path):
    units = {pages: cgroup.child(f"touch-{pages}.service") for pages in (300, 5000)}
    daemons = {pages: start_daemon(*LISTEN, *UNSAMPLED, cgroup=unit) for pages, unit in units.items()}
    address = {pages: daemon.status()["metrics_address"] for pages, daemon in daemons.items()}
    prometheus = cleanup.enter_context(Prometheus(tmp_path, list(address.values()), RULES))
    for pages, unit in units.items():
        unit.run("touch", pages)
    truth = {address[pages]: daemon.ctl.counts("cause")["zero-fill"] for pages, daemon in daemons.items()}

    wait_until(lambda: prometheus.by_instance('faultd_faults_total{cause="zero-fill",unit=~"touch.*"}') == truth,
               "Prometheus to have both daemons' counts")

    assert truth[address[5000]] >= 5000 > truth[address[300]] >= 300
    medians = prometheus.by_instance('histogram_quantile(0.5, faultd_fault_duration_seconds_bucket{cause="zero-fill"})')
    for pages, daemon in daemons.items():
        median, = daemon.ctl.rows("report", "--by", "cause", "--cause", "zero-fill")
        scraped_ns = medians[address[pages]] * 1e9
        assert scraped_ns / 4 <= max(median["p50_ns"], 1024) <= max(scraped_ns * 4, 1024)
    daemons[300].stop()
    wait_until(lambda: prometheus.by_instance('ALERTS{alertname="FaultdDown"}').keys() == {address[300]}, "the alert")
