"""Other projects' test files give the answers that those projects expect."""
import collections
import re

import pytest

from recorded import column, public, write


def listed(faultctl, name):
    return {row["event"]: row["count"] for row in faultctl.rows("events", "--list", "--strict", public(name))}


@pytest.mark.parametrize("name, total, some", [
    ("ftrace/trace.txt", 804, {"thermal_temperature": 67, "thermal_power_cpu_get_power": 134}),
    ("ftrace/trace_equals.txt", 7, {"equals_event": 7}),
    ("ftrace/trace_sched.txt", 11, {"sched_wakeup": 2}),
    ("ftrace/trace_common_clk.txt", 8, {}),
    ("ftrace/trace_failed_to_parse.txt", 11, {}),
    ("ftrace/trace_idle_unsorted.txt", 15, {"cpu_idle": 8}),
    ("ftrace/trace_no_trailing_line.txt", 10, {}),
    ("systrace/trace_systrace.html", 10, {"sched_switch": 4, "sched_wakeup": 4}),
    ("systrace/trace_legacy_systrace.html", 15, {"sched_switch": 3, "sched_wakeup": 2}),
    ("tracedat/trace.dat", 525, {"thermal_temperature": 6}),
    ("ctf/simple-kernel", 11980, {"sched_switch": 774}),
])
def test_event_counts(faultctl, name, total, some):
    counts = listed(faultctl, name)
    assert sum(counts.values()) == total
    assert some.items() <= counts.items()


def test_thermal_values_and_window(faultctl):
    trace = public("ftrace/trace.txt")
    assert faultctl.rows("events", "-e", "thermal_temperature", trace)[0]["temp"] == 68786
    assert faultctl.rows("events", "-e", "thermal_power_cpu_get_power", trace)[0]["load0"] == 24
    rows = faultctl.rows("events", "-e", "thermal_temperature", "--since", 1585, "--until", 1589.1, trace)
    assert (rows[0]["temp"], rows[-1]["temp"]) == (68989, 69530)


def test_values_with_equals_signs(faultctl):
    rows = faultctl.rows("events", "-e", "equals_event", public("ftrace/trace_equals.txt"))
    assert column(rows, "my_field") == ["foo", "foo=bar", "foo=bar=baz", 1, "1=2", "1=foo", "1foo=2"]


def test_a_cpu_mask_stays_text(faultctl):
    assert faultctl.rows("events", "-e", "sched_load_avg_sg", public("ftrace/trace_sched.txt"))[0]["cpus"] == "00000002"


def test_a_bare_first_word_is_kept(faultctl):
    rows = faultctl.rows("events", public("ftrace/trace_common_clk.txt"))
    assert (rows[0]["clk_name"], rows[0]["state"]) == ("video_subcore0_clk_src", 200000000)
    assert all(column(rows, "clk_name"))


def test_raw_fields_are_a_warning(faultctl):
    assert "FAILED TO PARSE" in faultctl.run("events", public("ftrace/trace_failed_to_parse.txt")).stderr


def test_time_may_step_backwards(faultctl):
    times = column(faultctl.rows("events", "-e", "cpu_idle", public("ftrace/trace_idle_unsorted.txt")), "Time")
    assert sum(later < earlier for earlier, later in zip(times, times[1:])) == 1


def test_without_contexts_sched_switch_tells_who_ran(faultctl):
    running = {}
    for row in faultctl.rows("events", "-e", "sched_switch", "-e", "syscall_entry_read", public("ctf/simple-kernel")):
        if row["event"] == "sched_switch":
            running[row["__cpu"]] = row["next_tid"]
        else:
            assert row["__pid"] == running.get(row["__cpu"])
    assert running


def test_both_ends_of_every_android_mapping(faultctl, tmp_path):
    maps = public("maps/android_libprocinfo.maps")
    ranges = [[int(end, 16) for end in re.match(r"(\w+)-(\w+)", line).groups()] for line in maps.open()]
    trace = write(tmp_path, "pinatrace.out", "".join(f"0x1: R {start:#x}\n0x1: W {end - 1:#x}\n"
                                                     for start, end in ranges))
    rows = sorted(faultctl.rows("maps", "--strict", "--maps", maps, trace), key=lambda row: int(row["start"], 16))
    assert collections.Counter((row["reads"], row["writes"]) for row in rows) == {(1, 1): 2043}
    assert sum(" " in row["mapping"] for row in rows) == 423
    assert sum(row["end"] == after["start"] for row, after in zip(rows, rows[1:])) == 1940


def test_pinatrace_with_threads(faultctl):
    trace = public("pinatrace/tid_simple_parallel.out")
    assert faultctl.counts("kind", "--strict", trace) == {"read": 62, "write": 1}
    assert len(faultctl.counts("tid", trace)) == 4
