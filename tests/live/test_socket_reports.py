"""The Reports method: several reports for the price of one fork."""
import pytest

from support import varlink
from support.users import ALICE


def call(daemon, method, uid=0, **parameters):
    with varlink.connect(daemon, uid) as client:
        client.sendall(varlink.request(method, **parameters))
        return varlink.reply(client)


@pytest.mark.parametrize("uid", [0, ALICE])
def test_each_is_what_report_gives_alone(watch, uid):
    workload, daemon = watch("touch", 77)
    workload.step()
    daemon.socket.parent.chmod(0o755)
    started = daemon.status()["started"]
    # The first reaches back before the daemon's start, and so has a gap and a note that the others must not get.
    queries = [{"by": "function", "since": started - 100, "until": started + 1e-3},
               {"by": ["comm", "stack"], "function": "touch_pages"}, {"by": "cause", "function": "touch_pages"}]
    together = call(daemon, "Reports", uid, queries=queries)["parameters"]

    assert together["reports"] == [call(daemon, "Report", uid, query=query)["parameters"] for query in queries]
    assert [bool(report["window"]["gaps"]) for report in together["reports"]] == [True, False, False]
    assert together["reports"][1]["totals"]["faults"] == (0 if uid else 77)
    assert together["cpu_ns"] > 0


def test_one_bad_query_fails_the_call(watch):
    _, daemon = watch("touch", 77)
    for parameters, error in [({"queries": [{}, {"pid": 4194303}]}, "io.faultd.NoSuchProcess"),
                              ({"queries": [{}, {"by": "colour"}]}, "io.faultd.InvalidQuery"),
                              ({"queries": [{}] * 9}, "io.faultd.InvalidQuery"),
                              ({"queries": []}, "io.faultd.InvalidQuery"),
                              ({"query": {}}, "org.varlink.service.InvalidParameter")]:
        assert call(daemon, "Reports", **parameters)["error"] == error
