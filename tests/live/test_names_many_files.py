"""Thousands of programs that each run once, as in a test suite or a configure script."""
import pathlib

from support import names
from support.names import PAGES, PROGRAMS
from support.process import named_children
from support.waiting import wait_until

COUNT = 2000


def write_distinct_programs(folder):
    """Copies of one program, each with a build ID of its own."""
    image = (PROGRAMS / "bfd-pie").read_bytes()
    path = pathlib.Path(names.build_id_path("bfd-pie"))
    build_id = bytes.fromhex(path.parent.name + path.stem)
    for number in range(COUNT):
        program = folder / f"p{number}"
        program.write_bytes(image.replace(build_id, number.to_bytes(len(build_id), "big")))
        program.chmod(0o755)


def test_every_short_lived_program_gets_its_names(cgroup, start_daemon, tmp_path):
    write_distinct_programs(tmp_path)
    daemon = start_daemon("--budget", 1, cgroup=cgroup)
    cgroup.run("sh", "-c", 'for program in "$0"/p*; do "$program"; done', tmp_path)

    def all_named():
        answer = daemon.ctl.json("report", "--by", "function", "--kind", "write", "--mode", "user")
        return not any("still being looked up" in note for note in answer["notes"]) and answer

    answer = wait_until(all_named, "the names")
    assert answer["totals"]["lost"] == 0
    assert {row["function"]: row["count"] for row in answer["rows"]}["poke"] == COUNT * PAGES

    helper, = named_children(daemon.pid, "faultd-helper")
    wait_until(lambda: len(list(pathlib.Path(f"/proc/{helper}/fd").iterdir())) < 100, "the helper to close the files")
