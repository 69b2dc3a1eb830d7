"""docs/guides/walkthrough.md: its commands run, and print what it shows."""
import ctypes
import os
import re
import shutil
import subprocess

from support.paths import FAULTCTL, ROOT, TIMEOUT

PR_SET_THP_DISABLE = 41


def steps():
    """Each command, with the lines that follow it."""
    page = (ROOT / "docs/guides/walkthrough.md").read_text()
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *lines = step.splitlines()
            yield command, lines


def shape(text):
    """Without what differs between runs: figures, folders, line breaks, and libc's line numbers."""
    text = re.sub(r", \d+ untraced|\S*/|(?<=malloc\.c):\d+", "", text)
    return " ".join(re.sub(r"(?<![:=\w])[-+]?\d[\d,.]*(%|[num]?s|[KMG]iB)?", "N", text).split())


def test_the_walkthrough(run_dir, faultctl):
    shutil.copy(ROOT / "docs/examples/frames.c", run_dir)
    environment = {**os.environ, "PATH": f"{FAULTCTL.parent}:{os.environ['PATH']}", "COLUMNS": "120"}
    for command, expected in steps():
        result = subprocess.run(command.removeprefix("sudo "), shell=True, cwd=run_dir, env=environment, text=True,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0),
                                timeout=TIMEOUT)
        assert result.returncode == 0, result.stdout
        for line in expected:
            # The two stacks cost about the same, so either may be the costliest.
            line = re.sub(r"(faults at:).*", r"\1", line)
            assert shape(line.removesuffix("...")) in shape(result.stdout), f"{command}: {line}\n{result.stdout}"
    before, after = (faultctl.json("report", run_dir / name)["totals"]["faults"]
                     for name in ("before.faultd", "after.faultd"))
    assert after * 50 < before
    assert "allocator-churn" in (run_dir / "frames.html").read_text() and "blur" in (run_dir / "change.svg").read_text()
