"""Runs the commands that a page of the manual shows, and checks that they print what it shows."""
import ctypes
import os
import re
import subprocess

from support.paths import FAULTCTL, ROOT, TIMEOUT

PR_SET_THP_DISABLE = 41


def steps(page):
    """Each command of the page's console blocks, with the lines that follow it."""
    for block in re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *lines = step.splitlines()
            yield command, lines


def shape(text):
    """Without what differs between runs: figures, folders, line breaks, and libc's line numbers and variants."""
    text = re.sub(r", \d+ untraced|\S*/|(?<=malloc\.c):\d+|(?<=__memset)_\w+", "", text)
    return " ".join(re.sub(r"(?<![:=\w])~?[-+]?\d[\d,.]*(%|[num]?s|[KMG]?i?B|k\b)?", "N", text).split())


def run_step(command, folder):
    """What the command prints. Huge pages are off, so that counts do not depend on the host's setting."""
    environment = {**os.environ, "PATH": f"{FAULTCTL.parent}:/usr/bin:{os.environ['PATH']}", "COLUMNS": "120"}
    result = subprocess.run(command.removeprefix("sudo "), shell=True, cwd=folder, env=environment, text=True,
                            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            preexec_fn=lambda: ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0),
                            timeout=TIMEOUT)
    assert result.returncode == 0, result.stdout
    return result.stdout


def follow(page, folder, loosen=lambda line: line):
    """A shown line may start or end with "...". `loosen` takes from it what may rightly differ."""
    commands = list(steps(page))
    assert commands
    for command, expected in commands:
        output = run_step(command, folder)
        for line in expected:
            for part in loosen(line).split("..."):
                assert shape(part) in shape(output), f"{command}: {line}\n{output}"
