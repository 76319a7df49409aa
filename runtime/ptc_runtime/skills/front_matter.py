"""Reads a skill's file as people write it, which is often not quite YAML."""

import re
import textwrap
from typing import NamedTuple

from msgspec import Struct

from ptc_runtime.project import UnusableFile

MAX_FRONT_MATTER_CHARACTERS = 16_000
MAX_NAME_CHARACTERS = 128

_OPENING = re.compile(r"\s*^[ \t]*-{3,}[^\S\n]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:-{3,}|\.{3})[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[^\S\n]*[:：](?!//)(.*)""")
_FLAGS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


class Summary(Struct, frozen=True, array_like=True, gc=False):
    name: str
    description: str
    when_to_use: str = ""
    model_invocable: bool = True
    user_invocable: bool = True
    warnings: tuple[str, ...] = ()


class _Field(NamedTuple):
    line: int
    key: str
    lines: list[str]


def parse_skill(text: str, default_name: str) -> tuple[Summary, str]:
    """The summary and the body, or UnusableFile."""
    opening = _OPENING.match(text)
    if opening is None:
        raise UnusableFile("it has no front matter: begin with ---, a name, a description and ---")
    first_line = opening[0].count("\n") + 1
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise UnusableFile(f"the front matter that opens on line {first_line - 1} has no closing ---")
    source = text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER_CHARACTERS:
        raise UnusableFile(f"its front matter is over {MAX_FRONT_MATTER_CHARACTERS:,} characters")
    return _FrontMatter(source, first_line).summary(default_name), text[closing.end() :].strip("\n")


class _FrontMatter:
    def __init__(self, source: str, first_line: int) -> None:
        self._warnings: list[str] = []
        whole = _load(source)
        self._whole = {_plain_key(k): v for k, v in whole.items()} if isinstance(whole, dict) else {}
        self._fields: dict[str, _Field] = {}
        lines: list[str] = []
        for number, line in enumerate(textwrap.dedent(source).split("\n"), first_line):
            if key := _KEY.match(line):
                lines = [key[2]]
                self._fields[_plain_key(key[1])] = _Field(number, key[1], lines)
            elif not line.startswith("#"):
                lines.append(line)

    def summary(self, default_name: str) -> Summary:
        written = self._text("name") or default_name
        name = "-".join(written.split())
        if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
            raise UnusableFile(f"its name must be 1 to {MAX_NAME_CHARACTERS} printable characters")
        if name != written:
            self._warnings.append(f"a name can't hold spaces, so it is known as {name}")
        if not (description := self._text("description")):
            raise UnusableFile("its front matter has no description")
        return Summary(
            name,
            description,
            self._text("whentouse"),
            not self._flag("disablemodelinvocation", default=False),
            self._flag("userinvocable", default=True),
            tuple(self._warnings),
        )

    def _text(self, key: str) -> str:
        value, field = self._whole.get(key), self._fields.get(key)
        if value is None and field is not None:
            # A fault in one field should not cost the others their quoting and folding.
            alone = _load("key: " + "\n".join(field.lines))
            value = alone.get("key") if isinstance(alone, dict) and len(alone) == 1 else None
        if key == "whentouse" and isinstance(value, list) and all(isinstance(v, str) for v in value):
            value = "; ".join(value)[:MAX_FRONT_MATTER_CHARACTERS]
        if field is None:
            return value.strip() if isinstance(value, str) else ""
        if not isinstance(value, str):
            self._warnings.append(
                f"line {field.line}: {field.key} is not YAML text, so it is read as written"
            )
            return _as_written(field.lines)
        if key == "description" and field.lines[0].strip().removeprefix(value).lstrip().startswith("#"):
            self._warnings.append(
                f"line {field.line}: YAML ends {field.key} at the #; quote it to keep the rest"
            )
        return value.strip()

    def _flag(self, key: str, default: bool) -> bool:
        text = self._text(key)
        if text and text.lower() not in _FLAGS:
            field = self._fields.get(key)
            where = f"line {field.line}: {field.key}" if field else key
            raise UnusableFile(f"{where} must be true or false, not {text[:40]!r}")
        return _FLAGS.get(text.lower(), default)


def _load(source: str) -> object:
    """Every scalar stays text, so that a skill may be called `no` or `2024`. None where it is not YAML."""
    import yaml

    # The C parser recurses without a limit, so it only gets text that can't be deeply nested.
    shallow = sum(map(source.count, "[{-?")) < 500
    loader = yaml.CBaseLoader if shallow and yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        return yaml.load(source, loader)
    except yaml.YAMLError, RecursionError, ValueError:
        return None


def _plain_key(key: str) -> str:
    return re.sub("[-_ ]", "", key).lower()


def _as_written(lines: list[str]) -> str:
    if re.fullmatch(r"[>|][+-]?", lines[0].strip()):
        lines = lines[1:]
    text = " ".join(filter(None, map(str.strip, lines)))
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
