"""The HTTP side of --metrics-listen: addresses, bad clients, and the pprof endpoint."""
import contextlib
import datetime
import http.client
import random
import re
import select
import socket
import subprocess
import time

import pytest

from support import paths
from support.faultctl import one_line_error
from support.prometheus import Scrape, get
from support.varlink import send_what_fits
from support.waiting import wait_until

LISTEN = ["--metrics-listen", "127.0.0.1:0"]
PROFILES = "/debug/pprof/faults"


def connect(address):
    host, _, port = address.rpartition(":")
    return socket.create_connection((host, int(port)), paths.TIMEOUT)


def pprof(path, *arguments):
    return subprocess.run(paths.words(["go", "tool", "pprof", "-nodefraction=0", *arguments, path]), check=True,
                          capture_output=True, text=True, timeout=paths.TIMEOUT).stdout


def fail_to_start(workload, run_dir, *options, status):
    command = [paths.FAULTD, "--pid", workload.pid, "--socket", run_dir / "second.sock", *options]
    return one_line_error(subprocess.run(paths.words(command), capture_output=True, text=True, timeout=paths.TIMEOUT),
                          status)


def test_nothing_listens_or_is_loaded_unless_asked_for(watch):
    _, daemon = watch("touch")

    assert daemon.status()["metrics_address"] is None
    with open(f"/proc/{daemon.pid}/maps") as maps:
        assert "microhttpd" not in maps.read()


def test_a_wrong_or_busy_address_stops_the_daemon_with_a_reason(watch, run_dir):
    workload, daemon = watch("touch", options=["--metrics-listen", "localhost:0"])
    address = daemon.status()["metrics_address"]

    assert re.fullmatch(r"127\.0\.0\.1:[1-9]\d+", address)
    assert "in use" in fail_to_start(workload, run_dir, "--metrics-listen", address, status=1)
    for wrong in "9787", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:http", "::1:9787", "[::1:9787":
        assert "ADDR:PORT" in fail_to_start(workload, run_dir, "--metrics-listen", wrong, status=2)
    assert "needs --metrics-listen" in fail_to_start(workload, run_dir, "--metrics-pprof", status=2)


def test_methods_paths_and_kept_connections(watch, cleanup):
    _, daemon = watch("touch", options=LISTEN)
    address = daemon.status()["metrics_address"]
    connection = cleanup.enter_context(contextlib.closing(http.client.HTTPConnection(address, timeout=paths.TIMEOUT)))

    for method in "GET", "HEAD", "GET":
        connection.request(method, "/metrics")
        response = connection.getresponse()
        assert (b"faultd_info" in response.read()) == (method == "GET")
        assert response.getheader("Content-Type").startswith("text/plain; version=0.0.4") and not response.will_close
    assert [get(address, path)[0] for path in ("/", "/metrics/", "/../etc/passwd", PROFILES)] == [200, 404, 404, 404]
    assert get(address, "/metrics", "POST")[0] == 405


def test_silent_slow_and_garbled_clients_keep_no_scraper_out(watch, cleanup):
    workload, daemon = watch("touch", 1000, options=LISTEN)
    address = daemon.status()["metrics_address"]
    noises = [b"", b"GET /met", random.Random(1).randbytes(4096), b"GET /" + b"x" * 100000,
              b"GET /metrics HTTP/1.1\r\nHost: a\r\nContent-Length: 999999\r\n\r\nbody"]
    for noise in noises * 60 + [b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 300] * 3:
        send_what_fits(cleanup.enter_context(connect(address)), noise)
    workload.step()

    assert Scrape(daemon).sum("faultd_faults_total") == daemon.status()["faults"] >= 1000


@pytest.fixture
def profiled(watch):
    workload, daemon = watch("secrets", options=[*LISTEN, "--metrics-pprof"])
    return workload, daemon, daemon.status()["metrics_address"]


def test_the_real_pprof_reads_names_and_finds_no_addresses(profiled, tmp_path):
    workload, daemon, address = profiled
    workload.step()
    status, body = get(address, PROFILES)
    (tmp_path / "all.pb.gz").write_bytes(body)

    top, raw = pprof(tmp_path / "all.pb.gz", "-top"), pprof(tmp_path / "all.pb.gz", "-raw")

    assert status == 200 and f"of {daemon.status()['faults']} total" in top
    assert re.search(r"^ +100 .* touch_pages$", top, re.MULTILINE) and "read_pages" in top
    assert not re.search(r"0x[0-9a-f]{9}", raw)


def window_of(path):
    """A profile's first second, and its duration as text."""
    time_text, duration = re.search(r"Time: (.*) \w+\nDuration: (.*)", pprof(path, "-raw")).groups()
    return int(datetime.datetime.strptime(time_text, "%Y-%m-%d %H:%M:%S %z").timestamp()), duration


def test_seconds_gives_exactly_that_window(watch, cleanup, tmp_path):
    workload, daemon = watch("touch", 10, 10**6, options=[*LISTEN, "--metrics-pprof"])
    workload.step()
    next_second = int(time.time()) + 1
    wait_until(lambda: time.time() > next_second, "the next second")
    connection = http.client.HTTPConnection(daemon.status()["metrics_address"], timeout=paths.TIMEOUT)
    cleanup.callback(connection.close)
    connection.request("GET", PROFILES + "?seconds=2")
    while not select.select([connection.sock], [], [], 0.02)[0]:
        workload.step()
    (tmp_path / "window.pb.gz").write_bytes(connection.getresponse().read())

    since, duration = window_of(tmp_path / "window.pb.gz")
    report = daemon.ctl.json("report", "--since", since, "--until", f"{since + 1}.999999999")
    assert since >= next_second and duration == "2s" and report["window"]["exact"]
    assert 0 < report["totals"]["faults"] <= daemon.status()["faults"] - 10
    assert f"of {report['totals']['faults']} total" in pprof(tmp_path / "window.pb.gz", "-top")


def test_a_window_stays_exact_through_a_fold(start_daemon, start_workload, cgroup, cleanup, run_dir):
    """The runs of `true` lose their seconds in memory when the threads fill it."""
    daemon = start_daemon(*LISTEN, "--metrics-pprof", "--budget", 0.1, "--max-memory", "8M",
                          "--state-dir", run_dir / "state", cgroup=cgroup)
    start_workload("sh", "-c", "while :; do /bin/true; done", cgroup=cgroup, stepped=False)
    wait_until(lambda: None in daemon.ctl.counts("pid", "-n", 0), "runs to be joined with their program")
    threads, next_second = start_workload("short_threads", 30000, cgroup=cgroup), int(time.time()) + 1
    wait_until(lambda: time.time() > next_second, "the next second")
    threads.release()
    status, body = get(daemon.status()["metrics_address"], PROFILES + "?seconds=4")
    (run_dir / "window.pb.gz").write_bytes(body)

    since, _ = window_of(run_dir / "window.pb.gz")
    report = daemon.ctl.json("report", "--comm", "true", "--since", since, "--until", f"{since + 3}.999999999")
    assert status == 200 and report["window"]["exact"] and report["totals"]["faults"]
    shown = pprof(run_dir / "window.pb.gz", "-top", "-tagfocus=comm=^true$")
    assert f"accounting for {report['totals']['faults']}," in shown


def test_waiting_profiles_are_capped_and_hold_up_neither_scrapes_nor_a_stop(profiled, cleanup):
    _, daemon, address = profiled
    for wrong in "seconds=0", "seconds=601", "seconds=1.5", "seconds", "pid=1":
        assert get(address, f"{PROFILES}?{wrong}")[0] == 400
    waiting = [cleanup.enter_context(connect(address)) for _ in range(9)]
    for client in waiting:
        client.sendall(f"GET {PROFILES}?seconds=600 HTTP/1.0\r\n\r\n".encode())

    refused, = select.select(waiting, [], [], paths.TIMEOUT)[0]
    assert b" 503 " in refused.recv(100) and Scrape(daemon).sum("faultd_info") == 1
    waiting.remove(refused)
    waiting[0].close()
    wait_until(lambda: get(address, PROFILES)[0] == 200, "the place to be free")
    assert daemon.stop() == 0
