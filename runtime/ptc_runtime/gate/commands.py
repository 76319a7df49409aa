"""The commands in a line of shell, as rules see them."""

import re

_JOINTS = re.compile(r"[;&|\n`<>(){}]")
_HARMLESS_REDIRECTION = r"(?:\d?>&[12]|(?:\d|&)?>>?\s*/dev/null|<\s*/dev/null)(?=[\s;&|]|$)"
_TOKEN = re.compile(
    rf"""(?P<redirection>{_HARMLESS_REDIRECTION})|(?P<joint>[;&|\n])|'[^']*'"""
    r"""|"(?:[^"\\$`]|\\.|\$\w)*+"|\\[^\n]|\$[\w?]|[^'"\\$`<>()#]|(?<=\w)#|(?P<unclear>.)""",
    re.DOTALL,
)
# What may stand before a command's name.
_LEAD = re.compile(
    r"(?:\w+=\S*|-\S*|\d\S*|!|if|then|elif|else|while|until|do|time|timeout|command|builtin|eval|exec"
    r"|env|nice|nohup|sudo|xargs|(?:ba|da|z)?sh) |\S*/(?=\S)"
)
_MOST_LEADS = 32


def certain(line: str) -> list[str] | None:
    """Every command that it runs. None if it also writes a file, or has syntax that could hide more."""
    found: list[list[str]] = [[]]
    for token in _TOKEN.finditer(line):
        if token["unclear"]:
            return None
        if token["joint"]:
            found.append([])
        elif not token["redirection"]:
            found[-1].append(token[0])
    # `subprocess` starts a shell line with a bare `exec 2>&1`, for stderr=STDOUT.
    return [command for parts in found if (command := "".join(parts).strip()) not in ("", "exec")] or [line]


def possible(line: str) -> list[str]:
    """The line, and each stretch of it that may be a command, without its quotes and extra spaces."""
    found = [line]
    for part in _JOINTS.split(line):
        command = " ".join(re.sub(r"""['"\\]""", "", part).split())
        found += [part.strip(), command]
        for _ in range(_MOST_LEADS):
            if not (lead := _LEAD.match(command)):
                break
            found.append(command := command[lead.end() :])
    return found
