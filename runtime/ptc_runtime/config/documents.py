"""Reads a YAML file into plain values, remembering the line of each key."""

import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ptc_runtime.errors import PtcError
from ptc_runtime.files.text import decode

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 50_000

_HINTS = {
    "```": "remove the Markdown fence",
    "[\xa0\u3000]": "replace the no-break or full-width space with a plain one",
    "[“”]": "replace the curly quotes with straight ones",
    r",\s*[}\]]": "remove the comma before the closing bracket",
    r"(?m)^\s*(//|/\*)": "remove the // or /* comment",
    r"(?m)^ *\t *[\w-]": "indent with spaces, not tabs",
}

Key = tuple[Any, ...]
_Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class ConfigError(PtcError):
    """A mistake in settings. The message says where."""


class Document(NamedTuple):
    source: str
    values: Any
    lines: dict[Key, int]

    def where(self, key: Key) -> str:
        while key and key not in self.lines:
            key = key[:-1]
        return f"{self.source}:{self.lines[key]}" if key else self.source


def suggestion(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    import difflib

    valid = sorted(valid)
    if nearest := difflib.get_close_matches(word.lower(), valid, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"expected one of: {', '.join(valid)}"


def syntax_hint(text: str, line: int) -> str:
    """Names what is hard to see near a syntax error, since parsers only say what they expected."""
    nearby = "\n".join(text.split("\n")[max(line - 2, 0) : line + 1])
    return next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, nearby)), "")


def read_file(path: Path, may_be_pipe: bool) -> bytes:
    try:
        if not may_be_pipe and not stat.S_ISREG(path.stat().st_mode):
            raise ConfigError(f"{path}: not a regular file")
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes")
    return content


def text_of(content: bytes, source: str) -> str:
    try:
        return decode(content, None)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{source}:{line}: not UTF-8 text; save the file as UTF-8") from None


def parse_yaml(content: bytes, source: str) -> Document:
    text = text_of(content, source)
    try:
        _check_depth(text, source)
        # Editors leave a closing `---`, which YAML reads as one more, empty document.
        roots = [root for root in yaml.compose_all(text, _Loader) if root.value != ""]
        if len(roots) > 1:
            raise ConfigError(f"{source}:{roots[1].start_mark.line + 1}: a second YAML document; keep one")
        builder = _Builder(source)
        return Document(source, builder.build(roots[0], ()) if roots else {}, builder.lines)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = syntax_hint(text, line)
        raise ConfigError(f"{source}:{line}: invalid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{source}: invalid YAML: {str(error).splitlines()[0]}") from None


def _check_depth(text: str, source: str) -> None:
    # The C composer recurses without a check, so this has to be known before it runs.
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH and event.start_mark:
            raise ConfigError(f"{source}:{event.start_mark.line + 1}: nested more than {MAX_DEPTH} deep")


class _Builder:
    def __init__(self, source: str) -> None:
        self.lines: dict[Key, int] = {}
        self._source = source
        self._count = 0
        self._constructor = yaml.constructor.SafeConstructor()

    def build(self, node: yaml.Node, key: Key, depth: int = 0) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or depth > MAX_DEPTH:
            raise self._mistake(node, f"expands past {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            self.lines.update(((*key, i), item.start_mark.line + 1) for i, item in enumerate(node.value))
            return [self.build(item, (*key, i), depth + 1) for i, item in enumerate(node.value)]
        if node.tag.endswith((":timestamp", ":value")):
            return node.value
        if node.tag.endswith((":str", ":int", ":float", ":bool", ":null")):
            with suppress(ValueError, LookupError):
                return self._constructor.construct_object(node)  # type: ignore[no-untyped-call]
        raise self._mistake(node, f"{node.value[:40]!r} is not a valid value; put text in quotes")

    def _mapping(self, node: yaml.MappingNode, key: Key, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name = name_node.value
            if not isinstance(name, str):
                raise self._mistake(name_node, "a key must be text; put a value that starts with { in quotes")
            if name == "<<":
                for base in value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._mistake(name_node, "<< takes a mapping")
                    inherited = self.build(base, key, depth) | inherited
                continue
            if name in own:
                first = self.lines[(*key, name)]
                raise self._mistake(name_node, f"{name!r} is already set on line {first}; join the two")
            self.lines[(*key, name)] = name_node.start_mark.line + 1
            own[name] = self.build(value_node, (*key, name), depth)
        return inherited | own

    def _mistake(self, node: yaml.Node, text: str) -> ConfigError:
        return ConfigError(f"{self._source}:{node.start_mark.line + 1}: {text}")
