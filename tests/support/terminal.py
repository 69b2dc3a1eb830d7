"""A real terminal: a private tmux server with one shell-less pane."""
import os
import shlex
import subprocess

from support.paths import TIMEOUT, words
from support.waiting import wait_until


class Terminal:
    """Runs the command in `folder`; after it the pane prints its status, and whether the terminal's modes changed."""

    def __init__(self, folder, *command, size=(80, 24), env=None):
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(folder / "tmux.sock")]
        variables = [f"{name}={value}" for name, value in {"LC_ALL": "C.UTF-8", "NO_COLOR": "", **(env or {})}.items()]
        started = ["env", *variables, "sh", "-c", 'echo $$ > pid && exec "$@"', "sh", *command]
        script = (f'trap : INT; ulimit -c 0; modes=$(stty -g); {shlex.join(words(started))}; status=$?; '
                  '[ "$modes" = "$(stty -g)" ] && echo "restored, status $status"; read line')
        self.folder = folder
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", folder, "sh", "-c", script)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def tmux(self, *arguments):
        return subprocess.run(words([*self._tmux, *arguments]), check=True, timeout=TIMEOUT, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, encoding="utf-8").stdout

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_for(self, *texts, without=None):
        """Returns the first screen that has all the texts."""
        def ready():
            screen = self.screen()
            return all(text in screen for text in texts) and not (without and without in screen) and screen
        try:
            return wait_until(ready, f"{texts} without {without}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.screen()}") from None


def row_with(screen, *texts):
    """The cells of the first row of top's list that has all the texts."""
    return next(line for line in screen.splitlines()[6:] if all(text in line for text in texts)).split()
