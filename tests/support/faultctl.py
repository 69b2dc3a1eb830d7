"""Runs the real faultctl and reads its answers."""
import json
import os
import subprocess

from support.paths import FAULTCTL, TIMEOUT, words


def one_line_error(result, status=1):
    """Checks that a finished process failed as users are promised, and returns its one line."""
    assert result.returncode == status, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr.strip()


class Faultctl:
    def __init__(self, socket, command=(FAULTCTL,)):
        self.command = command
        self.environment = {**os.environ, "FAULTD_SOCKET": str(socket), "DEBUGINFOD_URLS": ""}

    def run(self, *arguments, check=True, prefix=(), env=None, **options):
        """The finished process; its output is strict UTF-8 unless encoding=None. `prefix` wraps the command."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "timeout": TIMEOUT}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        result = subprocess.run(words([*prefix, *self.command, *arguments]), env={**self.environment, **(env or {})},
                                **{**defaults, **options})
        assert not check or result.returncode == 0, result.stderr
        return result

    def text(self, *arguments, **options):
        return self.run(*arguments, **options).stdout

    def json(self, verb, *arguments, **options):
        answer = json.loads(self.text(verb, "--format", "json", *arguments, **options))
        for row in answer.get("rows", []):
            assert row.keys() >= set(answer["columns"]), "a script may read any column of any row"
        return answer

    def rows(self, verb, *arguments, **options):
        return self.json(verb, *arguments, **options)["rows"]

    def counts(self, by, *arguments, **options):
        """`report --by BY` as {value: count}, or {(value, ...): count} for several keys."""
        keys = by.split(",")
        counts = {}
        for row in self.rows("report", "--by", by, *arguments, **options):
            key = tuple(row[name] for name in keys) if len(keys) > 1 else row[by]
            counts[key] = counts.get(key, 0) + row["count"]
        return counts

    def error(self, *arguments, status=1, **options):
        """The one line with which the call fails."""
        return one_line_error(self.run(*arguments, check=False, **options), status)

    def profile(self, folder, *command, options=(), **run_options):
        """Profiles the command with `faultctl run`, and returns the path of the snapshot."""
        snapshot = folder / "run.faultd"
        self.run("run", "--save", snapshot, *options, "--", *command, **run_options)
        return snapshot
