"""Java frames, on the system's JDK. scripts/matrix runs these on other releases."""
import collections
import ctypes

import pytest

from support import java
from support.daemon import UNSAMPLED
from support.guides import PR_SET_THP_DISABLE
from support.waiting import wait_until

PAGES = 100
TOUCHES = ("--function", "Java_shop_Pages_touch", "--kind", "write", "--mode", "user")
# These only make it certain which methods are compiled, and when.
STEADY = ("-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*::neverCompiled*",
          "-XX:CompileCommand=dontinline,*::neverCompiled*")
COMPILERS = {"c1": ["-XX:TieredStopAtLevel=1"], "c2": ["-XX:-TieredCompilation"]}


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    java.build(folder)
    return folder


def command(programs, name, *arguments, flags=(), home=None):
    return [(home or java.home()) / "bin/java", *STEADY, *flags, "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8",
            f"-Djava.library.path={programs}", "-cp", programs, f"shop.{name}", *arguments]


def forbid_huge_pages():
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)


def greet(workload):
    workload.process.stdin.write(b"g")
    workload.wait()


@pytest.fixture
def watch_java(programs, start_workload, start_daemon):
    """A JVM that is older than the daemon, once that has learned of it."""
    def start(name, *arguments, flags=(), options=UNSAMPLED):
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
