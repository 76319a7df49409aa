"""Turns JSON schemas into Python annotations. What can't be expressed becomes `Any`, that one type only."""

import builtins
import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

from ptc_runtime.names import python_names
from ptc_runtime.wording import one_line

TYPING_NAMES = ("Any", "Literal", "NotRequired", "TypedDict")

_MAX_DEPTH = 24
_MAX_ANNOTATION_LENGTH = 2000
_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
_LARGEST_SAFE_INTEGER = 2**53 - 1


class Field(NamedTuple):
    name: str
    annotation: str
    required: bool
    note: str


class Annotator:
    """Writes objects in place, as `{path: str, line?: int}`: short to read, but not Python."""

    def __init__(self, shadowed: Collection[str] = ()) -> None:
        self._shadowed = shadowed
        self._root: Any = None
        self._known: dict[int, list[str]] = {}
        self._depth = 0

    def enter(self, root: Any) -> None:
        """Start on a new schema document, against which `$ref` is resolved."""
        self._root = root
        self._known = {}

    def annotation(self, schema: Any, hint: str) -> str:
        return " | ".join(self.members(schema, hint))

    def members(self, schema: Any, hint: str) -> list[str]:
        """The alternatives of the union that `schema` describes. `hint` helps to name an object."""
        anything = [self.spell("Any")]
        if not isinstance(schema, dict) or self._depth >= _MAX_DEPTH:
            return anything
        if id(schema) in self._known:
            return self._known[id(schema)]
        self._known[id(schema)] = anything  # What a cycle sees.
        self._depth += 1
        members = list(dict.fromkeys(self._alternatives(schema, hint)))
        self._depth -= 1
        if schema.get("nullable") is True and "None" not in members:
            members.append("None")
        if not members or anything[0] in members or sum(map(len, members)) > _MAX_ANNOTATION_LENGTH:
            members = anything
        self._known[id(schema)] = members
        return members

    def properties(self, schema: Any) -> tuple[dict[str, Any], set[str]]:
        return object_properties(schema, self._root)

    def spell(self, name: str) -> str:
        """A tool called `list` hides the type of that name from the declarations beside it."""
        if name not in self._shadowed:
            return name
        return f"{'typing' if name in TYPING_NAMES else 'builtins'}.{name}"

    def _alternatives(self, schema: dict[str, Any], hint: str) -> list[str]:
        if "const" in schema:
            return self._literals([schema["const"]])
        if isinstance(schema.get("enum"), list):
            return self._literals(schema["enum"])
        parts = _list(schema.get("allOf"))
        if "properties" not in schema:
            if isinstance(reference := schema.get("$ref"), str):
                return self.members(resolve(reference, self._root), reference.rpartition("/")[2])
            if len(parts) == 1:
                return self.members(parts[0], hint)
            if choices := _list(schema.get("anyOf") or schema.get("oneOf")):
                members = [member for choice in choices for member in self.members(choice, hint)]
                if self.spell("Any") not in members:
                    return members
        declared = schema.get("type")
        if declared is None:
            declared = "object" if self.properties(schema)[0] else "array" if "items" in schema else None
        return [self._of_type(kind, schema, hint) for kind in _list(declared) or [declared]]

    def _of_type(self, kind: Any, schema: dict[str, Any], hint: str) -> str:
        if kind == "array":
            leading = _list(schema.get("prefixItems") or schema.get("items"))
            items = {"anyOf": leading} if leading else schema.get("items")
            annotation = self.annotation(items, hint)
            if leading:
                del self._known[id(items)]  # Its id is about to be free for another object.
            return f"{self.spell('list')}[{annotation}]"
        if kind == "object":
            if self.properties(schema)[0]:
                return self._record(schema, hint)
            values = self.annotation(schema.get("additionalProperties"), hint)
            return f"{self.spell('dict')}[{self.spell('str')}, {values}]"
        return self.spell(_SCALARS.get(kind, "Any") if isinstance(kind, str) else "Any")

    def _literals(self, values: list[Any]) -> list[str]:
        members = ["None"] if None in values else []
        values = [value for value in values if value is not None]
        literal = f"{self.spell('Literal')}[{', '.join(map(repr, values))}]"
        exact = all(isinstance(value, str | int) for value in values)
        if values and exact and len(literal) < _MAX_ANNOTATION_LENGTH // 2:
            return [literal, *members]
        kinds = [type(value).__name__ if isinstance(value, str | int | float) else "Any" for value in values]
        return [*map(self.spell, kinds), *members]

    def _fields(self, schema: dict[str, Any]) -> list[Field]:
        properties, required = self.properties(schema)
        return [
            Field(name, self.annotation(value, name), name in required, note(value))
            for name, value in properties.items()
        ]

    def _record(self, schema: dict[str, Any], hint: str) -> str:
        fields = [
            f"{f.name if f.name.isidentifier() else repr(f.name)}{'' if f.required else '?'}: {f.annotation}"
            for f in self._fields(schema)
        ]
        return "{" + ", ".join(fields) + "}"


class ClassAnnotator(Annotator):
    """Declares each distinct object once, as a TypedDict."""

    def __init__(self, shadowed: Collection[str]) -> None:
        super().__init__(shadowed)
        self._taken = {*shadowed, *TYPING_NAMES, *vars(builtins)}
        self._name_of_fields: dict[tuple[Field, ...], str] = {}
        self._declarations: list[str] = []

    def take_declarations(self) -> list[str]:
        declarations, self._declarations = self._declarations, []
        return declarations

    def _record(self, schema: dict[str, Any], hint: str) -> str:
        name = self._free_name(schema["title"] if isinstance(schema.get("title"), str) else hint)
        self._taken.add(name)
        self._known[id(schema)] = [name]  # An object may contain itself.
        declared_before = len(self._declarations)
        fields = tuple(self._fields(schema))
        itself = re.compile(rf"(?<![\w'\"]){name}(?![\w'\"])")
        key = tuple(field._replace(annotation=itself.sub("Self", field.annotation)) for field in fields)
        if key in self._name_of_fields and len(self._declarations) == declared_before:
            earlier = self._name_of_fields[key]
            self._taken.remove(name)
            for members in self._known.values():
                members[:] = [itself.sub(earlier, member) if name in member else member for member in members]
            return earlier
        self._name_of_fields[key] = name
        self._declarations.append(self._declaration(name, fields))
        return name

    def _free_name(self, hint: str) -> str:
        stem = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z][A-Za-z0-9]*", hint))
        stem = stem[:40] or "Item"
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}{number}"
        return name

    def _declaration(self, name: str, fields: Iterable[Field]) -> str:
        base, optional = self.spell("TypedDict"), self.spell("NotRequired")
        types = {f.name: f.annotation if f.required else f"{optional}[{f.annotation}]" for f in fields}
        # A comment that starts with "type:" would be read by a type checker.
        notes = {f.name: f.note and f"  # {re.sub(r'^type:', 'Type:', f.note)}" for f in fields}
        if all(key == spelling for key, spelling in python_names(types).items()):
            lines = [f"  {key}: {annotation}{notes[key]}" for key, annotation in types.items()]
            return "\n".join([f"class {name}({base}):", *lines])
        lines = [f"  {key!r}: {annotation!r},{notes[key]}" for key, annotation in types.items()]
        return "\n".join([f"{name} = {base}({name!r}, {{", *lines, "})"])


def resolve(reference: str, root: Any) -> Any:
    """Follow a pointer within the document. Nothing is ever fetched."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    target = root
    for step in reference.split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, dict):
            return None
        target = target.get(unquote(step).replace("~1", "/").replace("~0", "~"))
    return target


def object_properties(schema: Any, root: Any) -> tuple[dict[str, Any], set[str]]:
    """An object's properties and which are required, with those it gets by `$ref` and `allOf`."""
    properties: dict[str, Any] = {}
    required: set[str] = set()
    pending, seen = [schema], set()
    for part in pending:
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part.get("properties"), dict):
            properties |= {key: value for key, value in part["properties"].items() if key not in properties}
        required.update(name for name in _list(part.get("required")) if isinstance(name, str))
        pending += _list(part.get("allOf"))
        if isinstance(part.get("$ref"), str):
            pending.append(resolve(part["$ref"], root))
    return properties, required


def note(schema: Any) -> str:
    """One line with what an annotation can't say: the description, bounds and format."""
    if not isinstance(schema, dict):
        return ""
    rules = [
        f"{sign}{bound}"
        for key, sign in _BOUNDS.items()
        if type(bound := schema.get(key)) in (int, float) and abs(bound) < _LARGEST_SAFE_INTEGER  # type: ignore[arg-type]
    ]
    rules += [schema[key] for key in ("format", "pattern") if isinstance(schema.get(key), str)]
    description = schema.get("description")
    text = description if isinstance(description, str) else ""
    return one_line(f"{text} ({', '.join(rules)})" if rules else text)


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
