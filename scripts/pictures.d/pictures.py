"""Saves pictures of the report on the walkthrough's program, and of top watching it beside Redis and Python."""
import os
import pathlib
import signal
import subprocess
import tempfile
import time

from support.browser import Browser
from support.daemon import Daemon
from support.paths import FAULTCTL, ROOT
from support.terminal import Terminal

IMAGES = ROOT / "docs/images"
SECONDS = 20
INDEXER = """import time
def add_documents(index):
    for number in range(2000):
        index.append(str(number) * 200)
index = []
while True:
    add_documents(index)
    time.sleep(0.3)
"""
SCENE = """read start
redis-server --port 0 --unixsocket redis.sock --save '' &
/usr/bin/python3 indexer.py &
sleep 2
redis-benchmark -s redis.sock -t set -d 1000 -r 100000 -n 100000 -P 50 -c 1 &
sleep 4
./frames
sleep 4
while ./frames; do :; done
"""
# The classes are aha's, which calls black "dimgray".
TERMINAL_PAGE = """<!DOCTYPE html><meta charset="utf-8"><style>
body { margin: 12px; background: #14171c; color: #e6e9ef }
pre { margin: 0; font: 15px/18px "DejaVu Sans Mono" }
.bold { font-weight: bold } .dimgray { color: #14171c } .green { color: #7bc275 } .cyan { color: #62c6d6 }
.bg-green { background: #7bc275 } .bg-cyan { background: #62c6d6 } .bg-blue { background: #2f66d0 }
</style><pre>"""


def save(browser: Browser, page: pathlib.Path, name: str, width: int, height: int) -> None:
    browser.emulate(width, height)
    browser.call("Emulation.setScrollbarsHidden", hidden=True)
    browser.open(page)
    (IMAGES / name).write_bytes(browser.screenshot())


def watch_scene(folder: pathlib.Path) -> str:
    """Returns top's screen with its colours."""
    (folder / "indexer.py").write_text(INDEXER)
    scene = subprocess.Popen(["sh", "-c", SCENE], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                             start_new_session=True, bufsize=0)
    assert scene.stdin
    try:
        with (Daemon(folder / "faultd.sock", pid=scene.pid) as daemon,
              Terminal(folder, FAULTCTL, "top", "--socket", daemon.socket, size=(110, 16)) as terminal):
            scene.stdin.write(b"\n")
            time.sleep(SECONDS)
            # The selection follows its row, and would take the list down with it.
            terminal.press("Home")
            time.sleep(0.5)
            screen: str = terminal.tmux("capture-pane", "-p", "-e", "-N")
            return screen
    finally:
        os.killpg(scene.pid, signal.SIGKILL)
        scene.wait()


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = pathlib.Path(temporary)
        subprocess.run(["cc", "-O2", "-g", ROOT / "docs/examples/frames.c", "-o", "frames"], cwd=folder, check=True)
        subprocess.run([FAULTCTL, "run", "-o", "report.html", "--", "./frames"], cwd=folder, check=True)
        top = subprocess.check_output(["aha", "--stylesheet", "--no-header"], input=watch_scene(folder),
                                      encoding="utf-8")
        (folder / "top.html").write_text(TERMINAL_PAGE + top, encoding="utf-8")
        with Browser(folder) as browser:
            save(browser, folder / "top.html", "top.png", 1020, 314)
            save(browser, folder / "report.html", "report.png", 1280, 1240)


if __name__ == "__main__":
    main()
