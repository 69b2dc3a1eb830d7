"""Java frames, on the system's JDK. scripts/matrix runs these on other releases."""
import collections
import ctypes
import gzip
import json

import pytest

from support import java, names
from support.daemon import UNSAMPLED
from support.guides import PR_SET_THP_DISABLE
from support.page_cache import UPSET_BY_RECLAIM
from support.waiting import wait_until

PAGES = 100
TOUCHES = ("--function", "Java_shop_Pages_touch", "--kind", "write", "--mode", "user")
# These only make it certain which methods are compiled, and when.
STEADY = ("-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*::neverCompiled*",
          "-XX:CompileCommand=dontinline,*::neverCompiled*")
# Compiler threads have long stacks, which would fill the rings of a daemon that is paused or slow.
EVERY_STACK = (*UNSAMPLED, "--ring-size", "32M", "--max-memory", "1G")
COMPILERS = {"c1": ["-XX:TieredStopAtLevel=1"], "c2": ["-XX:-TieredCompilation"]}


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    java.build(folder)
    return folder


def command(programs, name, *arguments, flags=()):
    return [java.home() / "bin/java", *STEADY, *flags, "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8",
            "--enable-native-access=ALL-UNNAMED",
            f"-Djava.library.path={java.LIBRARIES}", "-cp", programs, f"shop.{name}", *arguments]


def forbid_huge_pages():
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)


def greet(workload):
    workload.process.stdin.write(b"g")
    workload.wait()


@pytest.fixture
def watch_java(programs, start_workload, start_daemon):
    """A JVM that is older than the daemon, once that has learned of it."""
    def start(name, *arguments, flags=(), options=EVERY_STACK):
        workload = start_workload(*command(programs, name, *arguments, flags=flags), preexec_fn=forbid_huge_pages)
        daemon = start_daemon(*options, pid=workload.pid)

        def has_java_frames():
            greet(workload)
            return daemon.ctl.rows("report", "--under", "shop.Pages.warmUp")
        wait_until(has_java_frames, "Java frames")
        return workload, daemon
    return start


@pytest.mark.parametrize("flags", [[], COMPILERS["c1"], ["-Xint"]], ids=["tiered", "c1", "interpreter"])
def test_frames_are_those_that_the_jvm_tells_even_after_its_exit(watch_java, flags):
    workload, daemon = watch_java("Shapes", flags=flags)
    with daemon.paused():
        told = workload.finish().splitlines()[:-1]
    rows = daemon.ctl.rows("report", "--by", "stack", "--under", "shop.Pages.touchAndTell", *TOUCHES)
    assert len(told) == 8
    assert sorted(java.frames(row["stack"])[2:] for row in rows) == \
        sorted(tuple(map(java.told_frame, line.split())) for line in told)
    assert all(row["complete"] and row["count"] == PAGES for row in rows)
    assert any(frame["inlined"] for row in rows for frame in row["stack"]
               if frame["function"] == "shop.Shapes.inner") == (flags != ["-Xint"])

    called_back = next(functions for row in rows for functions in [[frame["function"] for frame in row["stack"]]]
                       if "shop.Pages.callBack" in functions)
    at = called_back.index("shop.Pages.callBack")
    assert called_back[at - 1] == "Java_shop_Pages_callBack" and "call_stub" in called_back[:at]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_new_objects_are_charged_to_the_inlined_line_that_makes_them(watch_java, compiler):
    workload, daemon = watch_java("Heap", flags=[*COMPILERS[compiler], "-Xms256m", "-Xmn200m", "-XX:+UseSerialGC"])
    workload.step()
    counts = collections.Counter()
    for row in daemon.ctl.rows("report", "--by", "caller", "--under", "shop.Heap.keep"):
        counts[row["caller"], row["caller_source"]] += row["count"]
    for function, mark in ("newOrder", "object"), ("newBuffer", "array"), ("copy", "copy"):
        assert counts[f"shop.Heap.{function}", java.line("Heap.java", mark)] > 0.25 * sum(counts.values()), counts


@pytest.mark.parametrize("calls", [0, 3000], ids=["interpreted", "compiled"])
def test_reused_addresses_never_give_old_names(watch_java, calls):
    workload, daemon = watch_java("Reload", calls, flags=["-XX:+UseSerialGC", *COMPILERS["c1"]])
    workload.finish()
    rows = daemon.ctl.rows("report", "--by", "stack", "--under", "shop.Reload.neverCompiledRun", *TOUCHES)
    counts = {java.frames(row["stack"])[1][0]: row["count"] for row in rows}
    assert counts == {f"shop.Reload$Job{number}.accept": number for number in range(10, 30)}


def test_every_verb_and_format_has_the_frames_at_the_defaults(watch_java, start_daemon, cgroup, tmp_path):
    state = ("--state-dir", tmp_path / "state")
    workload, daemon = watch_java("Heap", flags=[*COMPILERS["c1"], "-Xms256m", "-Xmn200m", "-XX:+UseSerialGC"],
                                  options=state)
    daemon.ctl.run("snapshot", "-o", tmp_path / "before")
    workload.step()
    daemon.ctl.run("snapshot", "-o", tmp_path / "after")
    ctl, method = daemon.ctl, "shop.Heap.newBuffer"

    # Counts by instruction are exact, also for the faults that got no stack.
    assert ctl.counts("function", "--object", "[[]java]")[method] > 1000
    assert ctl.rows("report", "--by", "source", "--function", method)[0]["source"] == java.line("Heap.java", "array")
    assert method in json.dumps(ctl.rows("diff", tmp_path / "before", tmp_path / "after")[:4])
    for form in "table", "csv", "jsonl", "folded", "svg", "html":
        assert method in ctl.text("report", "--by", "function", "--format", form, tmp_path / "after"), form
    assert method.encode() in gzip.decompress(ctl.text("report", "--format", "pprof", encoding=None))
    assert daemon.stop() == 0
    assert start_daemon(*state, cgroup=cgroup).ctl.counts("function", "--since", "1h")[method] > 1000


def test_two_runs_match_and_calls_have_java_frames(watch_java, tmp_path):
    for name in "before", "after":
        workload, daemon = watch_java("Heap", flags=["-Xint", "-Xms256m", "-Xmn200m", "-XX:+UseSerialGC"],
                                      options=UNSAMPLED)  # `slow` lists only faults that were timed.
        workload.step()
        daemon.ctl.run("snapshot", "-o", tmp_path / name)
    rows = daemon.ctl.rows("diff", "--by", "caller", "--under", "shop.Heap.newBuffer",
                           tmp_path / "before", tmp_path / "after")
    assert all(row["before"] and row["after"] for row in rows if row["caller"] == "shop.Heap.newBuffer") and rows
    assert "shop.Heap.keep" in json.dumps(daemon.ctl.rows("slow", "--under", "shop.Heap.keep"))
    assert "shop.Pages.warmUp" in json.dumps(daemon.ctl.rows("maps", "--under", "shop.Pages.warmUp"))


def test_a_build_that_we_cannot_read_gets_native_frames_and_a_note(faultctl, tmp_path):
    library, copy = (java.home() / "lib/server/libjvm.so").resolve(), tmp_path / "libjvm.so"
    copy.write_bytes(library.read_bytes().replace(b"_orig_pc_offset\0", b"_orig_pc_oddset\0"))
    snapshot = faultctl.profile(tmp_path, *names.with_mounts('mount --bind "$1" "$2"', copy, library),
                                java.home() / "bin/java", "-version")
    answer = faultctl.json("report", "--by", "stack", snapshot)
    assert not any(java.frames(row["stack"] or []) for row in answer["rows"])
    assert any(row["complete"] and "JavaMain" in names.functions(row) for row in answer["rows"])
    assert [note for note in answer["notes"] if "HotSpot 17, 21 and 25" in note]


@UPSET_BY_RECLAIM  # A method has no name once the page that holds it is unmapped.
def test_javac_has_the_right_frames(cgroup, start_daemon, start_workload, tmp_path):
    daemon = start_daemon(*EVERY_STACK, cgroup=cgroup)
    agent = f"-J-agentpath:{java.LIBRARIES}/libjava_account.so={tmp_path}/account"
    workload = start_workload(java.home() / "bin/javac", agent, "-J-XX:+UseG1GC", "-J-Xmn16m",
                              "-encoding", "UTF-8", "-d", tmp_path, *java.SOURCES.glob("*.java"),
                              cgroup=cgroup, preexec_fn=forbid_huge_pages)
    daemon.ctl.rows("report")  # By its answer, the daemon has read libjvm.so.
    workload.finish()

    answer = daemon.ctl.json("report", "--by", "stack", "--under", "JavaMain")
    results = java.compare(java.read_account(tmp_path / "account"), answer["rows"]).values()
    told, wrong = sum(count for count, _ in results), [stack for _, stacks in results for stack in stacks]
    print(f"{1 - len(wrong) / told:.2%} of {told:,} faults have the right frames")
    stackless = daemon.status()["missing_stacks"]  # A daemon that gets little CPU time lets its ring fill.
    assert told > 1000 and len(wrong) - stackless <= told / 100, collections.Counter(wrong).most_common(3)
    assert not [note for note in answer["notes"] if "HotSpot" in note]

    for threads in "C? Compiler*", "GC Thread*":
        rows = daemon.ctl.rows("report", "--by", "stack", "--comm", threads, "--mode", "user")
        assert {frame["language"] for row in rows for frame in row["stack"]} == {"native"}
        whole = sum(row["count"] for row in rows if row["complete"])
        assert whole > 0.9 * sum(row["count"] for row in rows)
