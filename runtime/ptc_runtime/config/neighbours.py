"""The Python files beside a script that running it could run too."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path


def with_neighbours(script: Path) -> set[Path]:
    """What it imports, directly or not, and whatever could stand in for a module of the standard library."""
    folder = script.parent
    present = {path.name.partition(".")[0] for path in folder.iterdir()}
    names = present & sys.stdlib_module_names
    files, unread = {script}, [script]
    while unread or names:
        if unread:
            names |= present.intersection(_imported(unread.pop()))
            continue
        name = names.pop()
        present.discard(name)
        found = {path for path in (folder / f"{name}.py", *(folder / name).glob("**/*.py")) if path.is_file()}
        unread += found - files
        files |= found
    return files


def _imported(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            yield from (
                name.partition(".")[0] for name in ([module] if module else [a.name for a in node.names])
            )
