"""What `cmake --install` leaves, and what the package holds, works outside the checkout."""
import json
import re
import shutil
import subprocess

import pytest

from support import paths
from support.package import deb, run


@pytest.fixture(scope="module", params=["cmake --install", "the package"])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    if request.param == "the package":
        run("dpkg-deb", "--extract", deb(), folder)
        return folder / "usr"
    # Without a manifest in the build folder, which may be another user's.
    script = (paths.BUILD / "cmake_install.cmake").read_text()
    (folder / "install.cmake").write_text(script.replace(f'WRITE "{paths.BUILD}/', f'WRITE "{folder}/'))
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={folder}/prefix", "-P", folder / "install.cmake")
    return folder / "prefix"


def test_installed_programs_profile_a_command(prefix, tmp_path):
    shutil.copy(paths.program("touch"), tmp_path / "workload")

    run(prefix / "bin/faultctl", "run", "--by", "function", "--format", "json", "-o", "report.json", "--",
        "./workload", 123, cwd=tmp_path, stdin=subprocess.DEVNULL)

    rows = json.loads((tmp_path / "report.json").read_text())["rows"]
    assert [row["count"] for row in rows if row["function"] == "touch_pages"] == [123]


def test_the_unit_names_the_installed_program_and_scores_at_most_3(prefix):
    unit = prefix / "lib/systemd/system/faultd.service"
    assert f'ExecStart="{"/usr" if prefix.name == "usr" else prefix}/bin/faultd"' in unit.read_text()

    verdict = run("systemd-analyze", "security", "--offline=true", unit)

    assert float(re.search(r"Overall exposure level for faultd.service: ([\d.]+)", verdict)[1]) <= 3.0


def test_manual_pages_and_completions_are_installed(prefix):
    for pattern in ("man/man8/faultd.8.gz", "man/man5/faultd.conf.5.gz", "man/man1/faultctl-top.1.gz",
                    "bash-completion/completions/faultctl", "zsh/*/_faultctl",
                    "doc/faultd/docs/reference/commands.md"):
        assert list((prefix / "share").glob(pattern)), pattern


def test_the_packages_dependencies_are_met_by_debians():
    depends = run("dpkg-deb", "--field", deb(), "Depends").strip()
    assert "libbpf1" in depends
    run("dpkg-checkbuilddeps", "-I", "-d", depends, "-", input="Source: faultd\n")
