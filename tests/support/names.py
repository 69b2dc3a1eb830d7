"""The programs built for the tests of names, and what a right answer about them looks like."""
import pathlib
import re
import shutil
import subprocess

from support.paths import BUILD, ROOT, words

RUN_MANY = ROOT / "tests/python_programs/run_many.py"
PROGRAMS = BUILD / "tests/names"
SOURCES = ROOT / "tests/live/programs_names"
# Each fill program writes to this many fresh pages from one instruction.
PAGES = 100


def line(source, mark):
    """"fill.c:12", for the line marked "line: MARK"."""
    lines = (SOURCES / source).read_text().splitlines()
    return next(f"{source}:{number}" for number, text in enumerate(lines, 1) if re.search(rf"line: {mark}\b", text))


def fill_frames(function="fill_pages"):
    """The innermost frames of the store in fill.c, as (function, source, inlined)."""
    return [("poke", line("fill.c", "poke"), True), ("poke_page", line("fill.c", "poke_page"), True),
            (function, line("fill.c", "fill"), False)]


def frames(row):
    return [(frame["function"], frame["source"], frame["inlined"]) for frame in row["stack"]]


def functions(row):
    return [frame["function"] for frame in row["stack"]]


def fills(ctl, *arguments, **options):
    """The rows, by process and stack, that have a fill program's number of faults."""
    rows = ctl.rows("report", "--by", "pid,stack", "--kind", "write", "--mode", "user", *arguments, **options)
    return [row for row in rows if row["count"] == PAGES]


def the_fill(ctl, *arguments, **options):
    rows = fills(ctl, *arguments, **options)
    assert len(rows) == 1, rows
    return rows[0]


def assert_named(row, function="fill_pages"):
    assert frames(row)[:4] == [*fill_frames(function), ("start_filling", line("fill.c", "start_filling"), False)]
    assert functions(row)[4] == "main"
    assert row["complete"]


def assert_unnamed(row):
    frame = row["stack"][0]
    assert re.fullmatch(re.escape(pathlib.Path(frame["object"]).name) + r"\+0x[0-9a-f]+", frame["function"]), frame
    assert frame["source"] is None


def install(program, path):
    """Copies a built program to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(PROGRAMS / program, path)
    return path


def build_id_path(program):
    """Where a root keeps the program's debug file, without the first slash."""
    notes = subprocess.run(["readelf", "-n", PROGRAMS / program], capture_output=True, text=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    return f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def with_mounts(script, *arguments):
    """A prefix that runs a shell script in a new mount namespace, with `arguments` as $1..., then the command."""
    return words(["unshare", "--mount", "--propagation", "private", "sh", "-ec",
                  f'{script}; shift {len(arguments)}; exec "$@"', "sh", *arguments])
