"""No client, however many, slow or broken, keeps the daemon from counting or from answering the others."""
import json
import random
import socket

import pytest

from support import varlink
from support.varlink import reply, request, send_what_fits


@pytest.fixture
def connect(cleanup):
    return lambda daemon, **options: cleanup.enter_context(varlink.connect(daemon, **options))


def assert_still_counting(workload, daemon):
    pages = int(workload.step().split()[1])
    assert daemon.ctl.counts("function")["touch_pages"] == pages
    assert daemon.status()["lost"] == 0


def test_a_hundred_clients_at_once_get_the_same_answer(watch, connect):
    workload, daemon = watch("touch", 77)
    workload.step()
    clients = [connect(daemon) for _ in range(100)]
    for client in clients:
        client.sendall(request("Report"))
    assert [reply(client)["parameters"]["rows"][0]["count"] for client in clients] == [77] * 100


@pytest.mark.quick
def test_silent_slow_and_deaf_clients_block_nobody(watch, connect):
    workload, daemon = watch("touch", 5000, 2)
    assert_still_counting(workload, daemon)
    connect(daemon)
    slow = connect(daemon)
    slow.sendall(request("Status")[:20])
    send_what_fits(connect(daemon), request("Report") * 5000)
    send_what_fits(connect(daemon), request("Export", more=True) * 100)
    connect(daemon).sendall(request("Follow", more=True))

    assert_still_counting(workload, daemon)

    slow.sendall(request("Status")[20:])
    assert reply(slow)["parameters"]["faults"] >= 10000


def test_silent_clients_make_way_at_the_cap(watch, connect):
    workload, daemon = watch("touch")
    silent = [connect(daemon) for _ in range(600)]
    assert_still_counting(workload, daemon)
    assert reply(silent[0]) is None


def test_calls_sent_together_are_answered_in_order_even_after_errors(watch, connect):
    workload, daemon = watch("touch", 42)
    workload.step()
    client = connect(daemon)
    client.sendall(request("Report", query={"function": "touch_pages", "pid": workload.pid}) +
                   request("Report", limit=1) + request("Report", pid_namespace="mine") +
                   request("Report", query={"by": "colour"}) + request("Export") + request("Nothing") +
                   request("GetInterfaceDescription", interface="org.varlink.service") + request("Status"))
    client.shutdown(socket.SHUT_WR)

    with client.makefile("rb") as stream:
        report, *errors, status = map(json.loads, stream.read().split(b"\0")[:-1])

    assert report["parameters"]["totals"]["faults"] == 42
    assert [answer["error"].rpartition(".")[2] for answer in errors] == [
        "InvalidParameter", "InvalidParameter", "InvalidQuery", "ExpectedMore", "MethodNotFound", "InterfaceNotFound"]
    assert status["parameters"]["pid"] == daemon.pid


def test_clients_that_hang_up_before_the_answer_are_harmless(watch, connect):
    workload, daemon = watch("touch")
    for method in ["Status", "Report", "Export", "Follow"] * 10:
        with connect(daemon) as client:
            client.sendall(request(method, more=True))
    assert_still_counting(workload, daemon)


def test_garbage_gets_an_error_or_a_hang_up(watch, connect):
    workload, daemon = watch("touch")
    garbage = [b"", b"\xff\xfe", b"[]", b"{}", b"null", b'{"method": 7}', b'{"method": "io.faultd.Nothing"}',
               b'{"method": "io.faultd.Report", "parameters": []}', b"[" * 100000, b"x" * (8 << 20),
               b'{"method": "io.faultd.Report", "parameters": {"query": {"by": {"a": 1}}}}',
               random.Random(1).randbytes(4096)]
    for message in garbage:
        with connect(daemon) as client:
            send_what_fits(client, message + b"\0")
            answer = reply(client)
        assert answer is None or "error" in answer, message[:80]
    assert_still_counting(workload, daemon)
