"""A real guest under a real faultd. Starting one is slow under emulation, so each class shares its own."""
import collections
import itertools
import json
import os
import select
import subprocess

import pytest
from guest_machine import FRESH_MEMORY, Guest, touch
from guest_program import KERNEL, Program, described, scenario, symbol_options
from support.cgroup import Cgroup
from support.daemon import Daemon
from support.paths import FAULTCTL, TIMEOUT
from support.prometheus import Scrape
from support.waiting import read_line, wait_until
from timeline_rules import checked_tracks

pytestmark = pytest.mark.vm
REGION = 2 << 20


def load_kvm(*parameters):
    subprocess.run(["modprobe", "kvm_amd", *parameters], check=True)


def unload_kvm():
    """The kernel frees a stopped faultd's programs, which hold the module, a moment later."""
    wait_until(lambda: not os.path.exists("/sys/module/kvm")
               or subprocess.run(["rmmod", *filter(is_loaded, ["kvm_amd", "kvm"])]).returncode == 0, "rmmod kvm")


def is_loaded(module):
    return os.path.exists(f"/sys/module/{module}")


@pytest.fixture(autouse=True, scope="module")
def leave_kvm_unloaded():
    yield
    unload_kvm()


@pytest.fixture(scope="class")
def watched():
    with Cgroup() as cgroup:
        yield cgroup


@pytest.fixture
def start_guest(start_workload, run_dir, watched):
    numbers = itertools.count()
    return lambda abi="kvm", cgroup=watched: Guest(start_workload, run_dir / f"{next(numbers)}", abi, cgroup=cgroup)


def feature(daemon):
    return daemon.status()["features"]["kvm"]


def follow(cleanup, daemon, guest):
    """Returns the stream of a `faultctl events --follow` that is known to be listening."""
    process = cleanup.enter_context(subprocess.Popen(
        [FAULTCTL, "events", "--follow", "-e", "kvm_hypercall", "--format", "jsonl", "-p", str(guest.pid)],
        env=daemon.ctl.environment, stdout=subprocess.PIPE, bufsize=0))
    cleanup.callback(process.kill)
    wait_until(lambda: guest.run(guest.hypercall(999)) or select.select([process.stdout], [], [], 0.2)[0],
               "the first event")
    events = (json.loads(read_line(process.stdout)) for _ in itertools.count())
    return (event for event in events if event["nr"] != 999)


def only(*guests):
    return [word for guest in guests for word in ("-p", guest.pid)]


def fresh_pages(ctl, *arguments):
    addresses = [int(row["address"], 16) for row in ctl.rows("pages", "--guest", *arguments)]
    return [address for address in addresses if address >= FRESH_MEMORY]


def check_both_numberings(daemon, start_guest, symbols):
    programs = {start_guest(): scenario(protocol) for protocol in ["classic", "hypergraph"]}
    for guest, program in programs.items():
        guest.run_program(program)
    assert {(row["pid"], row["tid"], row["vcpu"], row["nr"], row["name"]): row["count"]
            for row in daemon.ctl.rows("hypercalls", *only(*programs))} == collections.Counter(
        (guest.pid, guest.tids[vcpu], vcpu, nr, "KVM_HC_VAPIC_POLL_IRQ" if nr == 1 else None)
        for guest, program in programs.items() for vcpu in (0, 1) for nr, *_ in program.hypercalls(vcpu))
    events = daemon.ctl.rows("events", "-e", "kvm_hypercall", *only(*programs))
    calls = daemon.ctl.json("hypercalls", "--calls", *symbols, *only(*programs))
    for guest, program in programs.items():
        check_arguments(events, guest, program)
        rows = [row for row in calls["rows"] if row["pid"] == guest.pid]
        assert described(rows) == described(program.calls)
        assert all(row["host_ns"] > 0 and row["tid"] == guest.tids[row["vcpu"]] for row in rows)
    assert not any(count for name, count in calls["totals"].items() if name != "calls")
    return programs, calls["rows"]


def check_arguments(events, guest, program):
    for vcpu, tid in enumerate(guest.tids):
        assert [(event["nr"], *(int(event[f"a{index}"], 16) for index in range(4)))
                for event in events if event["__pid"] == tid] == program.hypercalls(vcpu)


def test_no_kvm_lets_the_module_go(start_daemon):
    load_kvm()
    daemon = start_daemon("--no-kvm", "--capture", "sites")
    assert feature(daemon) == {"on": False, "reason": "turned off by --no-kvm"}
    subprocess.run(["rmmod", "kvm_amd", "kvm"], check=True)
    assert not is_loaded("kvm")


def test_a_run_saves_its_guests_hypercalls(start_workload, faultctl, run_dir):
    load_kvm()
    saved = run_dir / "run.faultd"
    guest = Guest(start_workload, run_dir / "actions",
                  prefix=[FAULTCTL, "run", "--capture", "sites", "--save", saved, "--"])
    guest.run(guest.hypercall(999) * 3)
    guest.workload.process.terminate()
    guest.workload.process.wait(TIMEOUT)
    assert [(row["nr"], row["count"]) for row in faultctl.rows("hypercalls", saved)] == [(999, 3)]


class TestKvmLoadedLater:
    """This faultd has a ring of 3,640 hypercalls, a window of 3,744, and room for the rows of the guests alone."""

    @pytest.fixture(scope="class")
    def daemon(self, tmp_path_factory, watched):
        unload_kvm()
        with Daemon(tmp_path_factory.mktemp("late") / "socket", "--capture", "sites", "--ring-size", "256K",
                    "--max-memory", "1M", cgroup=watched) as daemon:
            before = feature(daemon)
            assert not before["on"] and "not loaded" in before["reason"]
            load_kvm()
            wait_until(lambda: feature(daemon)["on"], "faultd to attach to kvm")
            yield daemon

    def test_both_numberings_with_no_capability_in_the_main_process(self, daemon, start_guest, run_dir):
        with open(f"/proc/{daemon.pid}/status") as status:
            assert "CapPrm:\t0000000000000000\n" in status.readlines()
        check_both_numberings(daemon, start_guest, symbol_options(run_dir))

    def test_a_question_past_the_window_is_told_so(self, daemon, start_guest):
        guest, program = start_guest(), Program("classic")
        for _ in range(2500):
            with program.call(0, "vfs_read"):
                pass
        hypercalls = [guest.hypercall(*values) for values in program.hypercalls(0)]
        for total in (2500, 5000):
            guest.run(b"".join(hypercalls[total - 2500:total]))
            assert daemon.ctl.json("hypercalls", *only(guest))["totals"]["hypercalls"] == total
        answer = daemon.ctl.json("hypercalls", "--calls", *only(guest))
        assert [row["guest_ns"] for row in answer["rows"]] == [call["guest_ns"] for call in program.calls[-1872:]]
        assert answer["totals"]["past_window"] >= 5000 - 3744
        assert any("past the daemon's window" in note for note in answer["notes"])
        since = "{}.{:09}".format(*divmod(answer["rows"][-1]["start_ns"], 10**9))
        totals = daemon.ctl.json("hypercalls", "--calls", "--since", since)["totals"]
        assert (totals["calls"], totals["past_window"]) == (1, 0)

    def test_a_full_ring_is_counted_and_shifts_no_pair(self, daemon, start_guest):
        guest = start_guest()
        os.sched_setaffinity(guest.tids[0], {0})
        enter, leave, leave_later = (guest.hypercall(1000, KERNEL["vfs_read"], *rest)
                                     for rest in [(0, 0), (1, 7), (1, 8)])
        with daemon.paused():
            guest.run(enter + guest.hypercall(999) * 4000 + leave + enter)
        daemon.status()
        guest.run(leave + enter + leave_later)
        totals = daemon.ctl.json("hypercalls", *only(guest))["totals"]
        assert totals["hypercalls"] + totals["lost"] == 4006 and totals["lost"] > 300
        calls = daemon.ctl.json("hypercalls", "--calls", *only(guest))
        assert [row["guest_ns"] for row in calls["rows"]] == [8] and calls["totals"]["across_loss"] == 1


class TestKvmLoadedFirst:
    @pytest.fixture(scope="class")
    def daemon(self, tmp_path_factory, watched):
        load_kvm()
        with Daemon(tmp_path_factory.mktemp("first") / "socket", "--capture", "timing", "--metrics-listen",
                    "127.0.0.1:0", cgroup=watched) as daemon:
            yield daemon

    def test_metrics_count_hypercalls_under_bounded_names(self, daemon, start_guest, watched):
        guest = start_guest(cgroup=watched.child("guest.scope"))
        guest.run(guest.hypercall(1) * 3 + guest.hypercall(998) + guest.hypercall(999))
        assert Scrape(daemon).by("name", "faultd_hypercalls_total", abi="kvm", unit="guest.scope") == {
            "KVM_HC_VAPIC_POLL_IRQ": 3, "[other]": 2}

    def test_both_numberings_live_in_a_snapshot_and_as_a_timeline(self, daemon, start_guest, run_dir):
        symbols = symbol_options(run_dir)
        programs, rows = check_both_numberings(daemon, start_guest, symbols)
        daemon.ctl.run("snapshot", *only(*programs), "-o", run_dir / "guests.faultd")
        assert daemon.ctl.rows("hypercalls", "--calls", *symbols, run_dir / "guests.faultd") == rows
        guest, program = programs.popitem()
        tracks = checked_tracks(daemon.ctl.text("hypercalls", "--format", "chrome", *only(guest), *symbols))
        assert sum(map(len, tracks.values())) == len(program.calls)
        assert described(daemon.ctl.rows("hypercalls", "--calls", "--tid", guest.tids[0], *symbols)) == described(
            call for call in program.calls if call["vcpu"] == 0)

    def test_follow_streams_every_argument(self, daemon, start_guest, cleanup):
        guest, program = start_guest(), scenario("hypergraph")
        events = follow(cleanup, daemon, guest)
        guest.run_program(program)
        count = len(program.hypercalls(0) + program.hypercalls(1))
        check_arguments(list(itertools.islice(events, count)), guest, program)

    def test_hyperv_and_xen_hypercalls_of_watched_guests_only(self, daemon, start_guest):
        named = {start_guest("hyperv"): (8, "HVCALL_NOTIFY_LONG_SPIN_WAIT")}
        # Debian builds KVM's Xen support into 6.12 and not into 6.1.
        if os.environ["FAULTD_TEST_VM"] != "6.1":
            named[start_guest("xen")] = (17, "HYPERVISOR_xen_version")
        unwatched = start_guest(cgroup=None)
        unwatched.run(unwatched.hypercall(5))
        for guest, (nr, _) in named.items():
            guest.run(b"", guest.hypercall(nr, 0x1000, 0x2000) * 7)
        assert [(row["abi"], row["nr"], row["name"], row["vcpu"], row["count"])
                for row in daemon.ctl.rows("hypercalls", *only(unwatched, *named))] == [
            (guest.abi, *named[guest], 1, 7) for guest in named]
        assert {(event["a0"], event["a1"]) for event in daemon.ctl.rows("events", *only(*named))} == {
            ("0x1000", "0x2000")}

    def test_fresh_pages_show_per_vcpu_and_region(self, daemon, start_guest):
        guest = start_guest()
        guest.run(b"")
        [before] = daemon.ctl.rows("hypercalls", "--vms", *only(guest))
        for _ in range(2):
            guest.run(touch(FRESH_MEMORY, 600), touch(FRESH_MEMORY + 4 * REGION, 100))
        answer = daemon.ctl.json("hypercalls", "--guest-faults", *only(guest))
        assert [(row["tid"], row["vcpu"], int(row["region"], 16), row["count"]) for row in answer["rows"][:3]] == [
            (guest.tids[0], 0, FRESH_MEMORY, 512), (guest.tids[1], 1, FRESH_MEMORY + 4 * REGION, 100),
            (guest.tids[0], 0, FRESH_MEMORY + REGION, 88)]
        assert [answer["vms"][0][field] - before[field] for field in ("guest_faults", "untraced")] == [700, 700]
        assert "guest memory faults" in " ".join(daemon.ctl.text("hypercalls", *only(guest)).split())
        assert daemon.status()["lost"] == 0

    def test_pages_lists_first_touches_in_order(self, daemon, start_guest, run_dir):
        guest = start_guest()
        addresses = [FRESH_MEMORY + turn * 37 % 101 * 3 * 4096 for turn in range(101)]
        guest.run(b"".join(touch(address, 1) for address in addresses[:60]))
        guest.run(b"", b"".join(touch(address, 1) for address in addresses))
        daemon.ctl.run("snapshot", *only(guest), "-o", run_dir / "restore.faultd")
        assert fresh_pages(daemon.ctl, *only(guest)) == fresh_pages(daemon.ctl, run_dir / "restore.faultd") == addresses
        assert {row["size"] for row in daemon.ctl.rows("pages", "--guest", *only(guest))} == {4096}

    def test_shadow_paging_gives_no_region(self, daemon, start_guest):
        wait_until(lambda: subprocess.run(["rmmod", "kvm_amd"]).returncode == 0, "the earlier guests to go")
        load_kvm("npt=0")
        guest = start_guest()
        guest.run(touch(FRESH_MEMORY, 50))
        [row] = [row for row in daemon.ctl.rows("hypercalls", "--guest-faults", *only(guest)) if row["vcpu"] == 0]
        assert row["region"] is None and row["count"] >= 50
        assert set(range(FRESH_MEMORY, FRESH_MEMORY + 50 * 4096, 4096)) <= set(fresh_pages(daemon.ctl, *only(guest)))
