"""Reads what faultd and faultctl say about themselves in --help."""
import dataclasses
import re
import subprocess
from collections.abc import Sequence

OPTION = re.compile(r"  (?:-(\w), |    )--([a-z][a-z-]*)(?: ([A-Z][A-Z:,.=]*)(?= |$))? *(.*)")
# Such as "sites, timing or stacks", at the end of an option's help.
CHOICES = re.compile(r"(?:^|[ :])((?:[\w-]+(?:, | or ))+[\w-]+)$")
PLACEHOLDERS_WITHOUT_CHOICES = {"GLOB", "TIME", "SIZE", "N", "PERCENT", "SECONDS", "FILE", "PATH", "DIR"}


@dataclasses.dataclass
class Option:
    heading: str
    letter: str | None
    name: str
    value: str | None
    help: str
    choices: list[str] = dataclasses.field(default_factory=list)

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def takes_list(self) -> bool:
        return bool(self.value and self.value.endswith(",..."))


@dataclasses.dataclass
class Command:
    words: list[str]
    summary: str
    usage: str
    paragraphs: list[str] = dataclasses.field(default_factory=list)
    options: list[Option] = dataclasses.field(default_factory=list)
    examples: list[str] = dataclasses.field(default_factory=list)
    verbs: list["Command"] = dataclasses.field(default_factory=list)

    @property
    def name(self) -> str:
        return "-".join(self.words)

    @property
    def takes_command(self) -> bool:
        return "CMD" in self.usage

    @property
    def takes_files(self) -> bool:
        return not self.takes_command and not self.usage.endswith("[OPTION...]")


def output(command: Sequence[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def read_options(heading: str, lines: list[str]) -> list[Option]:
    options: list[Option] = []
    for line in lines:
        if match := OPTION.fullmatch(line):
            options.append(Option(heading, match[1], match[2], match[3], match[4]))
        else:
            options[-1].help = f"{options[-1].help} {line.strip()}".strip()
    return options


def find_choices(options: list[Option]) -> None:
    for option in options:
        match = CHOICES.search(re.sub(r" \([^)]*\)", "", option.help))
        if match and option.value and option.value not in PLACEHOLDERS_WITHOUT_CHOICES:
            option.choices = re.split(", | or ", match[1])
    # --per KEY takes one of the words of --by KEY,...
    lists = {option.value: option.choices for option in options if option.takes_list}
    for option in options:
        option.choices = option.choices or lists.get(f"{option.value},...", [])


def read_command(program: Sequence[str], words: list[str], summary: str) -> Command:
    """`program` runs words[0], through an emulator if need be."""
    usage, *blocks = output([*program, *words[1:], "--help"]).strip().split("\n\n")
    command = Command(words, summary, usage.removeprefix(f"Usage: {' '.join(words)} "))
    for block in blocks:
        heading, *lines = block.splitlines()
        if heading == "Examples:":
            command.examples = [line[2:] for line in lines]
        elif heading == "Verbs:":
            verbs = (line.split(maxsplit=1) for line in lines)
            command.verbs = [read_command(program, [*words, verb], about) for verb, about in verbs]
        elif heading.endswith(":") and lines and OPTION.fullmatch(lines[0]):
            command.options += read_options(heading[:-1], lines)
        else:
            command.paragraphs.append(block)
    find_choices(command.options)
    return command
