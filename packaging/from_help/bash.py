"""Writes bash completion. It needs nothing from the bash-completion package but to be loaded."""
from programs import Command, Option

KINDS = {"FILE": "file", "PATH": "file", "DIR": "folder", "PID": "pid", "CGROUP": "cgroup"}


def value_kind(option: Option) -> str:
    if option.choices:
        return f"{'list' if option.takes_list else 'word'} {' '.join(option.choices)}"
    return KINDS.get(option.value or "", "word")


def describe(command: Command, verb: str) -> str:
    """One branch of a case statement."""
    options = [spelling for option in command.options for spelling in option.spellings]
    values = [f"[{spelling}]='{value_kind(option)}'" for option in command.options if option.value
              for spelling in option.spellings]
    operands = "command" if command.takes_command else "file" if command.takes_files else "word"
    if command.verbs:
        options, values = ["--help", "--version", "--socket"], ["[--socket]='file'"]
        operands = f"word {' '.join(verb.words[-1] for verb in command.verbs)}"
    return (f"    {verb})\n        options='{' '.join(options)}'\n        operands='{operands}'\n"
            f"        values=({' '.join(values)})\n        ;;")


def script(template: str, command: Command) -> str:
    branches = [*(describe(verb, verb.words[-1]) for verb in command.verbs), describe(command, "*")]
    return template.replace("PROGRAM", command.name).replace("    # BRANCHES", "\n".join(branches))
