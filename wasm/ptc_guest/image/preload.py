"""Puts the standard library into the image, which has no files to import from once it is built."""

import importlib
import importlib.machinery
import importlib.util
import io
import marshal
import os
import sys
import warnings
import zlib
from collections.abc import Iterator, Sequence
from types import CodeType, ModuleType

# Imported now, so that a script's import costs nothing. Every other module is archived.
_EVERYDAY = """
    _strptime abc argparse array ast asyncio base64 binascii bisect calendar cmath collections
    concurrent.futures.thread configparser contextlib contextvars copy csv dataclasses datetime decimal
    difflib encodings.ascii encodings.cp1252 encodings.cp437 encodings.idna encodings.latin_1
    encodings.unicode_escape encodings.utf_16 encodings.utf_8_sig enum fnmatch fractions functools glob
    graphlib gzip hashlib heapq hmac html.parser inspect io ipaddress itertools json linecache logging
    math numbers operator pathlib pickle pprint queue random re secrets shlex shutil sqlite3 statistics
    string struct subprocess tarfile tempfile textwrap threading time tokenize tomllib traceback typing
    unicodedata urllib.parse uuid warnings weakref xml.etree.ElementTree zipfile zlib zoneinfo
""".split()  # noqa: SIM905

# Programs, data for CPython's own tools, and what needs a screen or a C library that WASI lacks.
_LEFT_OUT = frozenset(
    """__main__ __pycache__ antigravity ctypes curses ensurepip idlelib pty pydoc_data site-packages ssl
    test tkinter tty turtle turtledemo venv""".split()  # noqa: SIM905
)


class ArchivedModules:
    """Finds and loads modules that are kept as compressed bytecode."""

    def __init__(self, root: str) -> None:
        self._modules: dict[str, tuple[str, bytes]] = {}
        for name, path in _walk(root, ""):
            if name not in sys.modules:
                with io.FileIO(path) as file:
                    code = compile(file.readall(), path, "exec", dont_inherit=True)
                self._modules[name] = path, zlib.compress(marshal.dumps(code), 1)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._modules:
            return None
        origin = self._modules[name][0]
        spec = importlib.machinery.ModuleSpec(name, self, origin=origin)  # type: ignore[arg-type]
        spec.has_location = True
        if origin.endswith("/__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(origin)]
        return spec

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def get_code(self, name: str) -> CodeType:
        code: CodeType = marshal.loads(zlib.decompress(self._modules[name][1]))
        return code

    def exec_module(self, module: ModuleType) -> None:
        exec(self.get_code(module.__name__), vars(module))


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    for entry in sorted(os.listdir(folder)):
        name, path = entry.removesuffix(".py"), f"{folder}/{entry}"
        if name in _LEFT_OUT or name == "__init__":
            continue
        if entry.endswith(".py"):
            yield prefix + name, path
        elif os.path.isfile(f"{path}/__init__.py"):
            yield prefix + name, f"{path}/__init__.py"
            yield from _walk(path, f"{prefix}{name}.")


def _bundle_time_zones() -> None:
    import zoneinfo

    package = importlib.util.find_spec("tzdata")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("the tzdata package must be on the image build's path")
    folder = os.path.dirname(package.origin)
    with io.FileIO(f"{folder}/zones") as file:
        keys = file.readall().decode().split()
    zones = {}
    for key in keys:
        with io.FileIO(f"{folder}/zoneinfo/{key}") as file:
            zones[key] = file.readall()

    def load_tzdata(key: str) -> io.BytesIO:
        if key not in zones:
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
        return io.BytesIO(zones[key])

    def available_timezones() -> set[str]:
        return set(zones)

    zoneinfo.reset_tzpath(())
    # The C implementation looks this function up on each use.
    sys.modules["zoneinfo._common"].load_tzdata = load_tzdata  # type: ignore[attr-defined]
    zoneinfo.available_timezones = available_timezones


def preload() -> None:
    """Call while the image is being built, before anything replaces the file functions."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in _EVERYDAY:
            importlib.import_module(name)
        _bundle_time_zones()
        archive = ArchivedModules(os.path.dirname(warnings.__file__))
    sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), archive)
