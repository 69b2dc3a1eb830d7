"""One run of a workload, seen by trace-cmd and by faultd together, gives the same rows from both."""
import collections
import subprocess

import pytest

from support.paths import program, words

pytestmark = pytest.mark.vm
FIELDS = ["pid", "tid", "thread", "ip", "function", "source", "object", "instruction", "kind", "mode"]


def sites(rows, names):
    """The recording knows a thread only by its last name."""
    counts = collections.Counter()
    for row in rows:
        counts[tuple(names[row["tid"]] if field == "thread" else row[field] for field in FIELDS)] += row["count"]
    return dict(counts)


def test_the_same_rows(cgroup, start_daemon, faultctl, tmp_path):
    recording = tmp_path / "trace.dat"
    daemon = start_daemon("--capture", "sites", cgroup=cgroup)
    subprocess.run(words([*cgroup.prefix, "trace-cmd", "record", "-o", recording, "--proc-map", "-e", "exceptions",
                          "-c", "-F", program("kinds")]), stdin=subprocess.DEVNULL, check=True)
    question = ["report", "--by", "pid,tid,ip,kind,mode"]
    recorded_rows = faultctl.rows(*question, "--sysroot", "/", recording)
    names = {row["tid"]: row["thread"] for row in recorded_rows}
    live, recorded = sites(daemon.ctl.rows(*question, "--comm", "kinds"), names), sites(recorded_rows, names)
    # The recording begins just before the exec.
    before_exec = {row["ip"] for row in daemon.ctl.rows(*question, "-p", next(iter(live))[0], "--comm", "trace-cmd")}
    assert {site: count for site, count in recorded.items() if site in live or site[3] not in before_exec} == live
    assert {site[-2:] for site in live} >= {
        ("read", "user"), ("write", "user"), ("wrprotect", "user"), ("exec", "user"), ("write", "kernel")}
    assert sorted(count for site, count in live.items() if site[2] == "beta" and site[4] == "touch_pages") == [42]
