"""What unprivileged users hold of the daemon is capped, so that they harm neither root nor each other."""
import resource

import pytest

from support import varlink
from support.users import ALICE, BOB
from support.varlink import reply, request, send_what_fits


@pytest.fixture
def daemon(start_workload, start_daemon, run_dir):
    workload = start_workload("touch")
    daemon = start_daemon(pid=workload.pid, socket=run_dir / "faultd.sock")
    workload.step()
    return daemon


@pytest.fixture
def connect(cleanup, daemon):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    return lambda uid: cleanup.enter_context(varlink.connect(daemon, uid))


def ask(client, *arguments, **parameters):
    client.sendall(request(*arguments, **parameters))
    return reply(client)


def test_a_users_silent_clients_push_out_only_their_own(connect):
    root, bob = connect(0), connect(BOB)
    silent = [connect(ALICE) for _ in range(600)]

    assert "rows" in ask(connect(ALICE), "Report")["parameters"]
    assert reply(silent[0]) is None
    assert ask(root, "Report")["parameters"]["rows"] and "rows" in ask(bob, "Report")["parameters"]


def test_many_users_together_push_out_neither_root_nor_a_modest_user(connect):
    root, bob = connect(0), connect(BOB)
    for uid in range(62000, 62006):
        for _ in range(100):
            send_what_fits(connect(uid), request("Report") * 3)

    assert "rows" in ask(connect(ALICE), "Report")["parameters"]
    assert ask(root, "Report")["parameters"]["rows"] and "rows" in ask(bob, "Report")["parameters"]


def test_followers_are_capped_for_each_user(connect):
    followers = [connect(ALICE) for _ in range(9)]
    answers = [ask(client, "Follow", more=True) for client in followers]

    assert [answer.get("error") for answer in answers] == [None] * 8 + ["io.faultd.Failed"]
    assert "error" not in ask(connect(BOB), "Follow", more=True)
    followers[0].close()
    ask(followers[8], "Status")
    assert "error" not in ask(followers[8], "Follow", more=True)


def test_long_requests_get_a_reason(connect):
    def query(globs):
        return {"function": [f"{index}" + "*a" * 1000 for index in range(globs)]}

    assert "too long" in ask(connect(ALICE), "Follow", more=True, query=query(1))["parameters"]["message"]
    assert "rows" in ask(connect(ALICE), "Report", query=query(10))["parameters"]
    assert "too large" in ask(connect(ALICE), "Report", query=query(20))["parameters"]["message"]
    assert "rows" in ask(connect(0), "Report", query=query(20))["parameters"]
