"""Writes manual pages: a template from packaging/man, with its @PARTS@ filled in from --help."""
import itertools
import re

from programs import Command, Option

ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "^": r"\(ha", "~": r"\(ti"}


def roff(text: str) -> str:
    escaped = "".join(ESCAPES.get(letter, letter if letter.isascii() else rf"\[u{ord(letter):04X}]") for letter in text)
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE)


def sentence(text: str) -> str:
    return roff(text) + "." * (not text.endswith("."))


def option_entry(option: Option) -> str:
    spellings = ", ".join(rf"\fB{roff(spelling)}\fP" for spelling in option.spellings)
    value = rf" \fI{roff(option.value)}\fP" if option.value else ""
    return f".TP\n{spellings}{value}\n{sentence(option.help)}"


def options_part(command: Command) -> str:
    lines: list[str] = []
    for heading, options in itertools.groupby(command.options, lambda option: option.heading):
        if lines or heading != "Options":
            lines.append(f'.SS "{roff("Other options" if heading == "Options" else heading)}"')
        lines += map(option_entry, options)
    return "\n".join(lines)


def paragraph(text: str) -> str:
    """Indented lines are laid out by hand."""
    return f".nf\n{roff(text)}\n.fi" if "\n " in f"\n{text}" else roff(text)


def settings_part(daemon: Command, config: str) -> str:
    """`config` is the output of faultd --print-config."""
    options = {option.name: option for option in daemon.options}
    entries = []
    for effect, name in re.findall(r"^# Takes effect at: (\w+)\n#([\w-]+) =", config, re.MULTILINE):
        value = rf"\fI{roff(options[name].value or '')}\fP" if options[name].value else "yes | no"
        entries.append(f".TP\n\\fB{roff(name)}\\fP = {value}\n{sentence(options[name].help)}\n"
                       f"Takes effect at a {effect}.")
    return "\n".join(entries)


def page(template: str, command: Command, version: str, config: str) -> str:
    parts = {
        "TITLE": roff(command.name.upper()),
        "VERSION": version,
        "NAME": rf"{roff(command.name)} \- {roff(command.summary)}",
        "SYNOPSIS": f".B {' '.join(command.words)}\n{roff(command.usage)}",
        "DESCRIPTION": "\n.PP\n".join(map(paragraph, command.paragraphs)),
        "OPTIONS": options_part(command),
        "VERBS": "\n".join(f".TP\n.BR {roff(verb.name)} (1)\n{sentence(verb.summary)}" for verb in command.verbs),
        "EXAMPLES": "\n".join([".EX", *map(roff, command.examples), ".EE"]),
        "SETTINGS": settings_part(command, config) if "@SETTINGS@" in template else "",
    }
    return re.sub(r"@([A-Z]+)@", lambda match: parts[match[1]], template)
