"""Writes zsh completion."""
import re
import shlex

from programs import Command, Option

ACTIONS = {"FILE": "_files", "PATH": "_files", "DIR": "_files -/", "PID": "_pids",
           "CGROUP": "_path_files -/ -P / -W /sys/fs/cgroup"}


def escape(text: str) -> str:
    return re.sub(r"[][:\\$`]", r"\\\g<0>", text)


def action(option: Option) -> str:
    if not option.choices:
        return ACTIONS.get(option.value or "", " ")
    words = " ".join(option.choices)
    return f"_sequence compadd - {words}" if option.takes_list else f"({words})"


def specifications(option: Option) -> list[str]:
    """Each may be repeated, as filters are."""
    if not option.value:
        return [f"{spelling}[{escape(option.help)}]" for spelling in option.spellings]
    return [f"*{spelling}{'=' if spelling.startswith('--') else '+'}[{escape(option.help)}]"
            f":{escape(option.value.lower())}:{action(option)}" for spelling in option.spellings]


def arguments(command: Command, indent: str) -> str:
    words = [word for option in command.options for word in specifications(option)]
    if command.takes_command:
        words += ["(-)1:command:_command_names -e", "*::argument:_normal"]
    elif command.takes_files:
        words.append("*:file:_files")
    return f" \\\n{indent}  ".join([f"{indent}_arguments -s -S", *map(shlex.quote, words)])


def script(command: Command) -> str:
    if not command.verbs:
        return f"#compdef {command.name}\n\n{arguments(command, '')}\n"
    verbs = "".join(f"  {shlex.quote(f'{verb.words[-1]}:{verb.summary}')}\n" for verb in command.verbs)
    branches = "".join(f"{verb.words[-1]})\n{arguments(verb, '  ')}\n  ;;\n" for verb in command.verbs)
    return f"""#compdef {command.name}

local curcontext=$curcontext state state_descr line
local -A opt_args
local -a verbs=(
{verbs})

_arguments -C '(- *)--help[list the verbs]' '(- *)--version[show the version]' \\
  '--socket=[where faultd listens]:path:_files' '(-)1:verb:->verb' '(-)*::argument:->argument' && return

case $state:$words[1] in
verb:* | argument:help) _describe verb verbs; return ;;
esac

case $words[1] in
{branches}esac
"""
