"""faultd's configuration file, through --check-config, which prints the settings that would hold."""
import re
import subprocess

import pytest

from support import paths
from support.faultctl import one_line_error

pytestmark = pytest.mark.quick
SAMPLE = "# mine\nbudget = 2.5\nmax-memory = 64M\nno-kvm = yes\ncgroup = /a b#1\n"
MEANING = {"budget": "2.5", "max-memory": "64M", "no-kvm": "yes", "cgroup": "/a b#1"}


def faultd(*arguments, **environment):
    return subprocess.run(paths.words([paths.FAULTD, *arguments]), capture_output=True, text=True, env=environment,
                          timeout=paths.TIMEOUT)


@pytest.fixture
def read(tmp_path):
    def read(content, *options):
        (tmp_path / "faultd.conf").write_bytes(content if isinstance(content, bytes) else content.encode())
        return faultd("--check-config", "--config", tmp_path / "faultd.conf", *options)
    return read


def settings(result):
    assert result.returncode == 0, result.stderr
    return dict(re.findall(r"^([\w-]+) = ?(.*)", result.stdout, re.MULTILINE))


@pytest.mark.parametrize("text", [
    SAMPLE, SAMPLE.rstrip(), SAMPLE.replace("\n", "\r\n"), SAMPLE.replace("\n", "\r"), "\ufeff" + SAMPLE,
    SAMPLE.replace(" = ", "="), SAMPLE.replace(" = ", "\t=\u00a0"), SAMPLE.replace("\n", "  # why\n\n  "),
    SAMPLE.replace("\n", " ; why\n"), re.sub("= (.*)", r'= "\1"', SAMPLE), re.sub("= (.*)", r"= '\1' # it's", SAMPLE),
    SAMPLE.replace("max-memory", "MAX_MEMORY"), SAMPLE.replace("budget", "--budget"), SAMPLE.replace(" = yes", ""),
    SAMPLE.replace("yes", "True"), SAMPLE.replace("2.5", "2.5 %"), SAMPLE.replace("64M", "64MiB"),
    SAMPLE.replace("64M", "64 MB"), "budget = 9\n" + SAMPLE, SAMPLE.encode().replace(b"mine", b"caf\xe9"),
])
def test_ways_of_writing_the_same_settings(read, text):
    assert settings(read(text)).items() >= MEANING.items()


@pytest.mark.parametrize("text, named", [
    ("\r\n\r\nbudgte = 1", ":3: there is no setting 'budgte'"), ("budget = 2,5", "'2,5'"), ("budget =", "percentage"),
    ("budget = nan", "percentage"), ("budget 2", "NAME = VALUE"), ("[faultd]", "NAME = VALUE"), ("= 1", "NAME = VALUE"),
    ("max-memory = 64", "at least 1M"), ("no-kvm = maybe", "yes or no"), ('cgroup = "/a', "quote"),
    ("pid = 1", "command line"), ("config = other", "command line"), ("help", "NAME = VALUE"),
    ("capture = all", "sites, timing or stacks"), (SAMPLE.encode("utf-16"), "UTF-16"), ("#" * 300000, "too large"),
    ("\x1b[2J = 1", r"\x1b[2J"),
], ids=lambda value: ascii(value[:20]))
def test_a_wrong_file_is_refused_with_its_line_and_the_fix(read, text, named):
    line = one_line_error(read(text), status=2)
    assert "faultd.conf" in line and named in line


def test_the_command_line_overrides_the_file(read):
    assert settings(read(SAMPLE, "--budget", 3)).items() >= {**MEANING, "budget": "3"}.items()


def test_only_a_named_file_must_exist(tmp_path):
    assert "No such file" in one_line_error(faultd("--check-config", "--config", tmp_path / "absent"), status=2)
    assert "directory" in one_line_error(faultd("--check-config", "--config", tmp_path), status=2)
    assert settings(faultd("--check-config", CONFIGURATION_DIRECTORY=tmp_path))["budget"] == "1"
    (tmp_path / "faultd.conf").write_text(SAMPLE)
    assert settings(faultd("--check-config", CONFIGURATION_DIRECTORY=tmp_path))["budget"] == "2.5"


def test_the_printed_file_changes_nothing_and_each_of_its_lines_works(read):
    printed = faultd("--print-config").stdout
    offered = dict(re.findall(r"^#([\w-]+) = ?(.*)", printed, re.MULTILINE))

    assert settings(read(printed)) == settings(read(""))
    assert settings(read(re.sub(r"^#(?=\w)", "", printed, flags=re.MULTILINE))) == offered


def test_what_it_prints_reads_back_the_same(read):
    first = read('cgroup = " /a # b"\nring-size = 100K\nmax-memory = 1500001\n')
    assert settings(first).items() >= {"ring-size": "128K", "max-memory": "1500001"}.items()
    assert read(first.stdout).stdout == first.stdout


@pytest.mark.parametrize("value, printed", [
    ("/a", "/a"), ("#a \"b\" 'c' d", "'#a \"b\" ''c'' d'"), ('" #', "'\" #'"), ("/a\u00a0", '"/a\u00a0"'),
], ids=ascii)
def test_a_text_is_quoted_so_that_it_reads_back(read, value, printed):
    first = read("", "--cgroup", value)
    assert f"cgroup = {printed}\n" in first.stdout
    assert read(first.stdout).stdout == first.stdout


def test_the_reference_names_every_option():
    reference = (paths.ROOT / "docs/reference/service.md").read_text()
    options = re.findall(r"^  (?:-\w, |    )(--[\w-]+)", faultd("--help").stdout, re.MULTILINE)
    assert len(options) > 10 and [option for option in options if f"`{option}" not in reference] == []
