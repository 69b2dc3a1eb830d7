"""Help, wrong calls, and failures that need neither root nor a daemon."""
import re
import shlex
import socket
import sqlite3

import pytest

from support import paths

pytestmark = pytest.mark.quick


def verbs(faultctl):
    return re.findall(r"^  (\w+)  ", faultctl.text("--help"), re.MULTILINE)


def test_every_verb_has_help_that_fits_with_examples(faultctl):
    assert {"top", "run", "report", "snapshot", "status", "diff", "merge"} <= {*verbs(faultctl)}
    for verb in verbs(faultctl):
        text = faultctl.text(verb, "--help")
        assert f"faultctl {verb}" in text.partition("Examples:")[2]
        assert max(map(len, text.splitlines())) <= 80, verb


def test_examples_use_options_that_exist(faultctl):
    for verb in verbs(faultctl):
        for example in re.findall(r"^  (?:sudo )?faultctl ([^|\n]*)", faultctl.text(verb, "--help"), re.MULTILINE):
            words = shlex.split(example.partition(" -- ")[0])
            assert faultctl.text(*words, "--help").startswith("Usage:")


def test_the_reference_names_every_verb(faultctl):
    reference = (paths.ROOT / "docs/reference/commands.md").read_text()
    assert [verb for verb in verbs(faultctl) if f"| `{verb}" not in reference] == []


@pytest.mark.parametrize("call, named", [
    ("", "--help"), ("frobnicate", "frobnicate"), ("report --nope", "--nope"), ("report -Z", "-Z"),
    ("report --by", "needs a value"), ("report --by colour", "colour"), ("report --format yaml", "table, json"),
    ("report --weight bytes", "count, time"), ("report -n many", "many"), ("report -p 0", "--pid"),
    ("report --since yesterday", "yesterday"), ("maps --format svg", "svg"), ("pages --cause cow", "--mapping"),
    ("status extra", "extra"), ("snapshot", "-o FILE"), ("merge -o out", "files"), ("diff one", "two files"),
    ("diff a b --fail-above lots", "lots"), ("run", "command"), ("run -p 1 -- true", "either"),
    ("run -d 1 -- true", "-p PID"), ("top -d 0", "--delay"), ("top --iterations x", "--iterations"),
    ("top --view nope", "findings"),
])
def test_a_wrong_call_gets_one_line_and_status_2(faultctl, call, named):
    assert named in faultctl.error(*call.split(), status=2)


def test_a_wrong_call_cannot_drive_the_terminal(faultctl):
    assert faultctl.error(b"\x1b[2J\xff\n", status=2).isprintable()


@pytest.mark.parametrize("verb", ["status", "report", "top", "maps", "pages", "slow"])
def test_no_daemon(faultctl, verb):
    assert "no faultd is running" in faultctl.error(verb)


def test_a_stale_socket_named_before_or_after_the_verb(faultctl, run_dir):
    with socket.socket(socket.AF_UNIX) as left_behind:
        left_behind.bind(str(run_dir / "stale"))
    assert "stale socket" in faultctl.error("status", "--socket", run_dir / "stale")
    assert "stale socket" in faultctl.error("--socket", run_dir / "stale", "status")


def test_a_missing_or_foreign_file_leaves_the_output_as_it_was(faultctl, tmp_path):
    with sqlite3.connect(tmp_path / "foreign.db") as database:
        database.execute("CREATE TABLE songs (title)")
    (tmp_path / "out").write_text("old")
    for name in ("foreign.db", "missing"):
        assert name in faultctl.error("report", tmp_path / name, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
