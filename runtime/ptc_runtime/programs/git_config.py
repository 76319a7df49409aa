"""Tells the lines of a git config that can't start a program from those that might."""

import re
from collections.abc import Callable
from typing import NamedTuple

_HARMLESS = {
    b"core": b"repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks "
    b"autocrlf eol quotepath sparsecheckout sparsecheckoutcone",
    b"extensions": b"objectformat refstorage worktreeconfig relativeworktrees",
    b"user": b"name email",
    b"remote": b"url pushurl fetch push mirror tagopt promisor partialclonefilter",
    b"branch": b"remote merge rebase",
    b"submodule": b"url active",
    b"init": b"defaultbranch",
    b"commit": b"gpgsign",
    b"pull": b"rebase ff",
    b"push": b"default autosetupremote",
    b"gc": b"auto",
}
# Narrower than git's grammar on purpose: a line that could be read in two ways matches none of these.
_SECTION = re.compile(rb'[ \t]*\[([A-Za-z]+)(?: "[^"\\\0\r]*")?\][ \t]*\r?')
_SETTING = re.compile(rb"[ \t]*([A-Za-z]+)[ \t]*=[ \t]*((?:[^\\\0\r]|\\[^\0\r])*)\r?")
_NOTHING = re.compile(rb"[ \t]*([#;][^\0\r]*)?\r?")


class Sifted(NamedTuple):
    harmless: bytes
    risky: set[tuple[bytes, bytes]]  # Each line with its section's header.


def sift(config: bytes, is_in_workspace: Callable[[bytes], bool]) -> Sifted:
    kept, risky = [], set()
    header, section = b"", b""
    for line in config.split(b"\n"):
        if opening := _SECTION.fullmatch(line):
            header, section = line, opening[1].lower()
            kept.append(line)
        elif _NOTHING.fullmatch(line) or _is_harmless(section, line, is_in_workspace):
            kept.append(line)
        else:
            if line.lstrip().startswith(b"["):
                header, section = line, b""
            risky.add((header, line))
    return Sifted(b"\n".join(kept), risky)


def _is_harmless(section: bytes, line: bytes, is_in_workspace: Callable[[bytes], bool]) -> bool:
    if not (setting := _SETTING.fullmatch(line)):
        return False
    key, value = setting[1].lower(), setting[2]
    if (section, key) == (b"core", b"worktree"):
        return not re.search(rb'["\\#;~]', value) and is_in_workspace(value.strip())
    if section == b"remote" and re.match(rb'[\w+.-]*::|.*["\\]', value):
        return False  # Names a helper program, or may.
    return key in _HARMLESS.get(section, b"").split()
