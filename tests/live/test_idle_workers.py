"""The workers that read symbols give their files back when nothing is asked, and open them again."""
import os
import pathlib

from support.process import descendants, is_named
from support.scenarios import Session
from support.waiting import wait_until


def test_a_file_is_closed_and_still_names_new_sites(cleanup):
    session = Session(cleanup, "causes_waits", {"slow-handler": 2, "quick-handler": 5})
    workload, daemon = session.workload, session.daemon
    session.run("slow-handler")
    assert daemon.ctl.counts("function")["read_from_slow_handler"] == 2
    program = os.readlink(f"/proc/{workload.pid}/exe")
    workers = [pid for pid in descendants(daemon.pid) if is_named(pid, "faultd-symbols")]

    def is_open():
        return any(program in pathlib.Path(f"/proc/{pid}/maps").read_text() for pid in workers)

    assert is_open()
    wait_until(lambda: not is_open(), "the workers to close the program")
    session.run("quick-handler")

    assert daemon.ctl.counts("function", "--under", "main")["read_from_quick_handler"] == 5
    assert daemon.status()["worker_restarts"] == 0
