"""What a script cannot have: says why, and what to use."""

import errno
import os
import signal
import socket
import sys
import traceback
from collections.abc import Sequence
from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from ptc_guest.stdlib.on_import import find_after, on_import

_NO_NETWORK = "scripts have no network access; call a tool that fetches, if `tools` has one"
_NEEDS_BACKEND = "; the user can list it under `packages` on the `pyodide` or `restricted` backend"
_NEEDS_PACKAGE = "; the user can add pure-Python packages with the `packages` setting"
_ABSENT = "it is not installed"

_REASONS = {
    "ssl requests httpx aiohttp urllib3 websockets boto3 paramiko": _NO_NETWORK,
    "ctypes cffi": "the sandbox cannot call C libraries; use struct, array or memoryview for binary data",
    "mmap": "the sandbox cannot map files; use open(path, 'rb') with seek() and read()",
    "fcntl": "the sandbox has no file locks; open(path, 'x') creates a lock file atomically",
    "pwd grp": "the sandbox has no user database; use getpass.getuser()",
    "resource psutil": "the sandbox cannot see processes; use time.process_time() or tracemalloc",
    "curses pty readline termios tkinter tty turtle": "scripts have no screen or terminal; use print()",
    "_multiprocessing _posixshmem _interpreters": (
        "the sandbox is one process; use concurrent.futures or multiprocessing.Pool"
    ),
    "_zstd zstandard": "the sandbox has no Zstandard; use gzip or zlib",
    "_gdbm _dbm": "the sandbox has no such database library; use dbm.dumb or sqlite3",
    "pip ensurepip venv setuptools": f"scripts cannot install anything{_NEEDS_PACKAGE}",
    "numpy scipy sympy sklearn torch": f"{_ABSENT}: use math, statistics and fractions{_NEEDS_BACKEND}",
    "pandas polars pyarrow duckdb": f"{_ABSENT}: use csv, json, collections and sqlite3{_NEEDS_BACKEND}",
    "matplotlib seaborn plotly PIL cv2": f"{_ABSENT}: write SVG or print a table{_NEEDS_BACKEND}",
    "pydantic attr attrs": f"{_ABSENT}: use dataclasses",
    "yaml ruamel toml tomli": f"{_ABSENT}: it reads JSON, TOML (tomllib) and INI{_NEEDS_PACKAGE}",
    "bs4 lxml html5lib": f"{_ABSENT}: use html.parser or xml.etree.ElementTree{_NEEDS_PACKAGE}",
    "dateutil pytz arrow pendulum": f"{_ABSENT}: use datetime and zoneinfo{_NEEDS_PACKAGE}",
    "openpyxl xlrd docx": f"{_ABSENT}: use zipfile and xml.etree.ElementTree{_NEEDS_PACKAGE}",
    "tabulate rich tqdm colorama jinja2": f"{_ABSENT}: use print() and f-strings{_NEEDS_PACKAGE}",
    "pytest": f"{_ABSENT}: use assert or unittest",
    "aiofiles": f"{_ABSENT}: plain open() works in async code",
    "nest_asyncio": "it is not needed, since asyncio.run() and top-level await both work",
}
_REASON_FOR = {name: reason for names, reason in _REASONS.items() for name in names.split()}

_MISSING_FUNCTIONS = {
    os: ("fork forkpty kill killpg waitpid execv execvp", "use subprocess or multiprocessing"),
    signal: ("alarm setitimer pause", "use asyncio.timeout(), or a deadline on time.monotonic()"),
}


def _explain_missing(module: ModuleType, names: str, advice: str) -> None:
    def missing(name: str) -> NoReturn:
        reason = f": the sandbox lacks it; {advice}" if name in names.split() else ""
        raise AttributeError(
            f"module {module.__name__!r} has no attribute {name!r}{reason}", name=name, obj=module
        )

    for name in names.split():  # Other backends have them, and they would work past the gate.
        vars(module).pop(name, None)
    vars(module)["__getattr__"] = missing


class _ExplainingFinder:
    """Has the last word on a top-level module that nothing else finds."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = find_after(self, name, path)
        # importlib.util.find_spec() asks too, and expects None for a missing module.
        if spec is not None or path is not None or sys._getframe(2).f_code.co_name == "find_spec":
            return spec
        message = f"No module named {name!r}"
        if name in _REASON_FOR:
            raise ModuleNotFoundError(f"{message}: {_REASON_FOR[name]}", name=name)
        error = ModuleNotFoundError(message, name=name)
        error.add_note(f"Scripts can import the standard library and workspace modules{_NEEDS_PACKAGE}.")
        raise error


def _refuse_network(*args: object, **kwargs: object) -> NoReturn:
    raise OSError(errno.ENETUNREACH, _NO_NETWORK)


def _close_network() -> None:
    open_socket = socket.socket.__init__

    def adopt_only(self: Any, family: int = -1, type: int = -1, proto: int = -1, fileno: Any = None) -> None:
        if fileno is None:
            _refuse_network()
        open_socket(self, family, type, proto, fileno)

    socket.socket.__init__ = adopt_only  # type: ignore[method-assign]
    for name in ("getaddrinfo", "getnameinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        setattr(socket, name, _refuse_network)


def _explain_https(request: Any) -> None:
    # Without ssl, urlopen would say only "unknown url type: https".
    def https_open(self: object, req: object) -> NoReturn:
        raise request.URLError(OSError(errno.ENETUNREACH, _NO_NETWORK))

    request.UnknownHandler.https_open = https_open


def _keep_import_advice() -> None:
    """From 3.15, a traceback rewords a failed import for an installation that the sandbox is not."""
    describe = traceback.TracebackException.__init__

    @wraps(describe)
    def keeping_message(self: Any, exc_type: Any, exc_value: Any, *args: Any, **options: Any) -> None:
        describe(self, exc_type, exc_value, *args, **options)
        if isinstance(exc_value, ModuleNotFoundError):
            self._str = str(exc_value)

    traceback.TracebackException.__init__ = keeping_message  # type: ignore[method-assign]
    # It would list every folder on sys.path through the gate, and fail where there is none.
    vars(traceback)["_find_incompatible_extension_module"] = lambda name: None


def install() -> None:
    _keep_import_advice()
    sys.meta_path.append(_ExplainingFinder())
    _close_network()
    for module, (names, advice) in _MISSING_FUNCTIONS.items():
        _explain_missing(module, names, advice)
    on_import("urllib.request", _explain_https)
