"""The manual pages and completions that the build makes from --help, in groff, bash and zsh."""
import gzip
import os
import re
import shlex
import subprocess

import pytest

from support import paths
from support.package import run

SHARE = paths.BUILD / "packaging/share"
# Runs zsh's own completion in a terminal, and prints what it offers for each line.
ZSH_DRIVER = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "source ${(q)1}"
shift
for line; do
  zpty -wn shell $line$'\t'
  zpty -r shell output '*<end>*'
  print -r -- $output
done
"""
ZSH_SETUP = r"""
fpath=(%s $fpath); autoload compinit; compinit -u -D
compadd() {
  if [[ ${@[1,(i)(-|--)]} != *-(O|A|D)\ * ]]; then
    local -a found; builtin compadd -O found "$@"; print -rl -- '' "<offer>"${^found}
  fi
  builtin compadd "$@"
}
offer() { zle complete-word; print '<e''nd>'; BUFFER=; }
zle -N offer; bindkey '^I' offer; unsetopt auto_list list_beep
"""


def help_of(*command):
    return run(paths.BUILD / "bin" / command[0], *command[1:], "--help")


def commands():
    return [("faultd",), *(("faultctl", verb) for verb in re.findall(r"^  (\w+)  ", help_of("faultctl"), re.M))]


def options_of(command):
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", help_of(*command), re.MULTILINE))


def bash_offers(lines, folder):
    script = f"source {SHARE}/bash-completion/completions/faultd; source {SHARE}/bash-completion/completions/faultctl\n"
    for line in lines:
        words = line.replace("=", " = ").split(" ")
        script += (f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}; _{words[0]}; "
                   'echo "${COMPREPLY[*]##*,}"\n')
    return [set(line.split()) for line in run("bash", "-uc", script, cwd=folder).splitlines()]


def zsh_offers(lines, folder):
    (folder / "setup").write_text(ZSH_SETUP % (SHARE / "zsh/site-functions"))
    output = run("zsh", "-fc", ZSH_DRIVER, "zsh", folder / "setup", *lines, cwd=folder,
                 env={**os.environ, "TERM": "dumb"})
    return [set(re.findall(r"<offer>(\S+)", part)) for part in output.split("<end>")[:-1]]


@pytest.fixture(params=[bash_offers, zsh_offers])
def offers(request, tmp_path):
    return lambda lines: dict(zip(lines, request.param(lines, tmp_path), strict=True))


def test_every_option_completes(offers):
    expected = {f"{' '.join(command)} --": options_of(command) for command in commands()}
    assert offers(list(expected)) == expected


def test_verbs_and_values_complete(offers):
    expected = {
        "faultctl s": {"slow", "snapshot", "status"},
        "faultctl --socket x ex": {"explain"},
        "faultctl help me": {"merge"},
        "faultctl report --format js": {"json", "jsonl"},
        "faultctl report --major --format=p": {"pprof"},
        "faultctl report -p 1 --by pid,ca": {"caller", "cause"},
        "faultctl report --per ti": {"tid", "time"},
        "faultctl top --cause file": {"file-cached", "file-read"},
        "faultctl run --capture s": {"sites", "stacks"},
        "faultctl run --sort time -- sha512su": {"sha512sum"},
        "faultd --capture t": {"timing"},
    }
    assert offers(list(expected)) == expected


def test_every_offered_word_is_accepted(faultctl, tmp_path):
    lines = [f"faultctl {verb} {option} " for verb, option in [
        ("report", "--by"), ("report", "--cause"), ("report", "--kind"), ("report", "--mode"), ("report", "--sort"),
        ("report", "--weight"), ("maps", "--format"), ("top", "--view")]]
    for line, words in zip(lines, bash_offers(lines, tmp_path)):
        assert len(words) > 1, line
        for word in words:
            assert "no faultd is running" in faultctl.error(*line.split()[1:], word)


def rendered(page):
    result = subprocess.run(["groff", "-man", "-Tascii", "-P-cbou", "-ww"], capture_output=True, check=True,
                            input=gzip.decompress(page.read_bytes()))
    assert result.stderr == b"", page
    return result.stdout.decode()


def test_manual_pages_render_without_warnings_and_have_every_option():
    pages = {page.name.rsplit(".", 2)[0]: rendered(page) for page in SHARE.glob("man/*/*")}
    for command in commands():
        name = "-".join(command)
        assert options_of(command) <= set(re.findall(r"--[\w-]+", pages[name]))
        assert name == "faultd" or f"{name}(1)" in pages["faultctl"]
    settings = re.findall(r"^#([\w-]+) =", run(paths.FAULTD, "--print-config"), re.MULTILINE)
    assert settings and all(f"{setting} = " in pages["faultd.conf"] for setting in settings)
