"""generate.py OUTPUT PROGRAMS [EMULATOR...]: writes the manual pages, completions and faultd.conf.

Everything about options comes from running the programs in the folder PROGRAMS, so it cannot drift from them.
"""
import gzip
import pathlib
import shutil
import sys

import bash
import manual
import zsh
from programs import output, read_command

TEMPLATES = pathlib.Path(__file__).resolve().parents[1]


def make_files(programs: str, emulator: list[str]) -> dict[str, str]:
    """Their paths are relative to PREFIX/share."""
    faultd = [*emulator, f"{programs}/faultd"]
    daemon = read_command(faultd, ["faultd"], "page-fault profiler daemon")
    client = read_command([*emulator, f"{programs}/faultctl"], ["faultctl"], "show which code takes page faults")
    version, config = output([*faultd, "--version"]).strip(), output([*faultd, "--print-config"])
    pages = [("man8/faultd.8", "faultd.8", daemon), ("man5/faultd.conf.5", "faultd.conf.5", daemon),
             ("man1/faultctl.1", "faultctl.1", client),
             *((f"man1/{verb.name}.1", "verb.1", verb) for verb in client.verbs)]

    files = {"doc/faultd/examples/faultd.conf": config}
    for path, template, command in pages:
        files[f"man/{path}.gz"] = manual.page((TEMPLATES / "man" / template).read_text(), command, version, config)
    for command in daemon, client:
        files[f"bash-completion/completions/{command.name}"] = bash.script(
            (TEMPLATES / "completion.bash").read_text(), command)
        files[f"zsh/site-functions/_{command.name}"] = zsh.script(command)
    return files


def main(folder: str, programs: str, *emulator: str) -> None:
    files = make_files(programs, list(emulator))
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        path = pathlib.Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
