"""What an installed package holds, read from its list of files."""

import re
from collections.abc import Callable
from importlib.metadata import Distribution, distributions
from pathlib import Path, PurePath
from typing import NamedTuple

from packaging.utils import canonicalize_name

_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_FOR_PYODIDE = b"\0asm"


class Contents(NamedTuple):
    name: str
    version: str
    modules: list[str]  # what a script would import, such as `yaml` or `google.protobuf`
    libraries: list[Path]  # compiled files
    extensions: set[str]  # compiled modules that have no Python file to stand in for them


def installed_in(folder: Path) -> list[Contents]:
    return sorted(map(contents_of, distributions(path=[str(folder)])))


def contents_of(distribution: Distribution) -> Contents:
    files = {PurePath(file) for file in distribution.files or ()}
    libraries = [file for file in files if _LIBRARY.search(file.name)]
    modules = {_outermost_module(file, files) for file in files if file.suffix in (".py", ".so")}
    extensions = {
        _dotted(file)
        for file in libraries
        if file.with_name(f"{_stem(file)}.py") not in files and "__mypyc" not in file.name
    }
    return Contents(
        canonicalize_name(distribution.name),
        distribution.version,
        sorted(filter(_is_importable, modules)),
        [Path(str(distribution.locate_file(file))) for file in libraries],
        set(filter(_is_importable, extensions)),
    )


def strip_libraries(found: list[Contents], keep: Callable[[Path], bool] = lambda _: False) -> list[Contents]:
    """Delete the compiled files that a guest can't load, and return the packages that had some."""
    stripped = [package for package in found if not all(map(keep, package.libraries))]
    for package in stripped:
        for library in package.libraries:
            library.unlink(missing_ok=True)
    return stripped


def is_for_pyodide(library: Path) -> bool:
    with library.open("rb") as file:
        return file.read(len(_FOR_PYODIDE)) == _FOR_PYODIDE


def _outermost_module(file: PurePath, files: set[PurePath]) -> str:
    """Passes over namespace packages, which import whatever they hold."""
    for folder in reversed(file.parents[:-1]):
        if folder / "__init__.py" in files:
            return _dotted(folder)
    return _dotted(file)


def _stem(file: PurePath) -> str:
    return file.name.partition(".")[0]


def _dotted(file: PurePath) -> str:
    # A folder with a dot, as in `numpy.libs`, holds no modules.
    return ".".join([*(part.replace(".", "-") for part in file.parent.parts), _stem(file)])


def _is_importable(module: str) -> bool:
    return all(part.isidentifier() for part in module.split("."))
