"""Debian's Prometheus, and a daemon's metrics over HTTP."""
import contextlib
import functools
import http.client
import json
import os
import pathlib
import re
import shutil
import subprocess
import tempfile
import urllib.parse

from support.paths import TIMEOUT, words
from support.waiting import wait_until


@functools.cache
def program(name):
    """Unless it is installed, the package is only unpacked: installing it would start a server on every address."""
    if found := shutil.which(name):
        return found
    cache = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache")) / "faultd"
    if not (cache / "prometheus").exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            # From Debian 13 on, promtool is a package of its own.
            download = "apt-get -qq -o APT::Sandbox::User=root download '?or(?name(^prometheus$),?name(^promtool$))'"
            subprocess.run(f"{download} && ls ./*.deb || (apt-get -qq update && {download})", shell=True, cwd=folder,
                           check=True)
            for package in pathlib.Path(folder).glob("*.deb"):
                subprocess.run(["dpkg", "-x", package, "files"], cwd=folder, check=True)
            with contextlib.suppress(OSError):  # Another run was faster.
                pathlib.Path(folder, "files").rename(cache / "prometheus")
    return cache / "prometheus/usr/bin" / name


def promtool(*arguments, **options):
    result = subprocess.run(words([program("promtool"), *arguments]), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, timeout=TIMEOUT, **options)
    assert result.returncode == 0, result.stdout
    return result.stdout


def get(address, path, method="GET"):
    """The status and the body."""
    with contextlib.closing(http.client.HTTPConnection(address, timeout=TIMEOUT)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read()


class Scrape:
    """One reading of a daemon's /metrics. Label values stay as they are written, with their escapes."""

    def __init__(self, daemon):
        status, body = get(daemon.status()["metrics_address"], "/metrics")
        assert status == 200
        self.text = body.decode()
        lines = [line.rpartition(" ") for line in self.text.splitlines() if not line.startswith("#")]
        self.series = {series: float(value) for series, _, value in lines}
        assert len(self.series) == len(lines), "a series appears twice"

    def by(self, label, name, **wanted):
        """{value of the label: sum} over the series of that name that have the wanted labels."""
        sums = {}
        for series, value in self.series.items():
            labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', series))
            if series.partition("{")[0] == name and wanted.items() <= labels.items():
                sums[labels.get(label)] = sums.get(labels.get(label), 0) + value
        return sums

    def sum(self, name, **wanted):
        return sum(self.by(None, name, **wanted).values())


class Prometheus:
    """A server on loopback that scrapes the targets as the job "faultd"."""

    def __init__(self, folder, targets, rules):
        settings = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(rules)],
                    "scrape_configs": [{"job_name": "faultd", "static_configs": [{"targets": targets}]}]}
        (folder / "prometheus.yml").write_text(json.dumps(settings))
        self._log = folder / "prometheus.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [program("prometheus"), f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data",
                 "--web.listen-address=127.0.0.1:0"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait(TIMEOUT)

    @functools.cached_property
    def address(self):
        wait_until(lambda: "ready to receive" in self._log.read_text() or self.process.poll(), "Prometheus to start")
        assert self.process.poll() is None, self._log.read_text()
        return wait_until(lambda: re.search(r'"Listening on" address=(\S+)', self._log.read_text()), "its port")[1]

    def api(self, path, **parameters):
        status, body = get(self.address, f"/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def by_instance(self, expression):
        return {row["metric"].get("instance"): float(row["value"][1])
                for row in self.api("query", query=expression)["result"]}
