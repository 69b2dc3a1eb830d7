"""What `cmake --install` leaves works outside the checkout, by hand and under systemd."""
import json
import shutil
import subprocess

import pytest

from support import paths


def run(*command, **options):
    return subprocess.run(paths.words(command), check=True, text=True, stdout=subprocess.PIPE,
                          timeout=paths.TIMEOUT, **options).stdout


def install(prefix, scratch):
    """As `cmake --install`, but without a manifest in the build folder, which the VM cannot write."""
    script = (paths.BUILD / "cmake_install.cmake").read_text()
    (scratch / "install.cmake").write_text(script.replace(f'WRITE "{paths.BUILD}/', f'WRITE "{scratch}/'))
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={prefix}", "-P", scratch / "install.cmake")


def test_installed_programs_profile_a_command(tmp_path):
    prefix = tmp_path / "prefix"
    install(prefix, tmp_path)
    assert (prefix / "lib/systemd/system/faultd.service").is_file()
    shutil.copy(paths.program("touch"), tmp_path / "workload")

    run(prefix / "bin/faultctl", "run", "--by", "function", "--format", "json", "-o", "report.json", "--",
        "./workload", 123, cwd=tmp_path, stdin=subprocess.DEVNULL)

    rows = json.loads((tmp_path / "report.json").read_text())["rows"]
    assert [row["count"] for row in rows if row["function"] == "touch_pages"] == [123]


@pytest.mark.systemd_vm
def test_the_unit_starts_serves_and_stops(tmp_path, start_workload):
    install("/usr/local", tmp_path)
    run("systemctl", "daemon-reload")
    workload = start_workload("touch", 321)

    # No waiting after this: Type=notify means that it is recording.
    run("systemctl", "start", "faultd")
    workload.step()

    report = run("/usr/local/bin/faultctl", "report", "-p", workload.pid, "--function", "touch_pages",
                 "--format", "json")
    assert json.loads(report)["totals"]["faults"] == 321
    run("systemctl", "stop", "faultd")
    assert run("systemctl", "show", "--value", "-p", "Result", "faultd") == "success\n"
