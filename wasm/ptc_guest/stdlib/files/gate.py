"""The guest's side of the `fs.*` routes, and the order in which changes reach them."""

import errno
import sys
from typing import Any, Protocol

from ptc_guest import link
from ptc_guest.stdlib.files import library
from ptc_guest.stdlib.files.errors import error, from_tool_error

LARGEST_PIECE = 16 << 20
_NO_PATH = "\0"


class Unsaved(Protocol):
    def save_quietly(self) -> None:
        """Write what is held back. A failure is kept for the owner's next use."""


root = "/"
cwd = "/"
# Counts the calls that may have changed a file. What was read at the same count is still good.
changes = 0
# Written, in order, before any call could see the difference.
unsaved: dict[Unsaved, None] = {}

_prefix = _NO_PATH
_temp = ""
_only_reading = False
_saving = False


def enter(workspace: str | None) -> None:
    global root, cwd, _prefix, changes
    root = cwd = workspace or "/"
    _prefix = f"{workspace}/" if workspace else _NO_PATH
    changes += 1
    library.settle(_prefix)


def temp_folder() -> str:
    global _temp
    if not _temp:
        _temp = _call("fs.temp", None, None)
    return _temp


def leads_to_workspace(path: str) -> bool:
    """Whether this is the workspace, the temp folder or a folder above one of them."""
    folder = path.rstrip("/") + "/"
    return _prefix.startswith(folder) or f"{_temp}/".startswith(folder)


def absolute(path: str | bytes, folder: str = "") -> str:
    """Keeps `..` and a final slash, whose meaning only the host can tell."""
    name = path if isinstance(path, str) else path.decode(sys.getfilesystemencoding(), "surrogateescape")
    if not name:
        raise error(errno.ENOENT, path)
    if "\0" in name:
        raise ValueError("embedded null byte")
    return name if name[0] == "/" else f"{(folder or cwd).rstrip('/')}/{name}"


def ask(route: str, path: str, shown: Any, **arguments: Any) -> Any:
    """Calls a route that changes nothing. Errors name the file as `shown`."""
    global _only_reading
    if library.holds(path):
        return library.answer(route, path, shown, arguments)
    if unsaved:
        save_all()
    _only_reading = True
    try:
        return _call(route, shown, None, path=shorten(path), **arguments)
    finally:
        _only_reading = False


def change(route: str, path: str, shown: Any, shown2: Any = None, **arguments: Any) -> Any:
    note_change()
    return _call(route, shown, shown2, path=shorten(path), **arguments)


def note_change() -> None:
    global changes
    changes += 1


def shorten(path: str) -> str:
    """As the tools, the trace and permission rules spell it."""
    if path.startswith(_prefix):
        return path[len(_prefix) :].lstrip("/") or "."
    return "." if f"{path}/" == _prefix else path


def before_call() -> None:
    global _only_reading, changes
    if _only_reading:
        _only_reading = False
    else:
        changes += 1
    if unsaved:
        save_all()


def save_all() -> None:
    global _saving
    if _saving:
        return
    _saving = True
    try:
        while unsaved:
            first = next(iter(unsaved))
            del unsaved[first]
            first.save_quietly()
    finally:
        _saving = False


def _call(route: str, shown: Any, shown2: Any, /, **arguments: Any) -> Any:
    try:
        return link.call_with(route, (), arguments)
    except link.ToolError as failure:
        # A cycle through the traceback would keep the callers' frames alive, and so their files open.
        failure.__traceback__ = None
        raise _explained(from_tool_error(failure, shown, shown2), arguments) from None


def _explained(problem: OSError, arguments: dict[str, Any]) -> OSError:
    paths = [str(arguments.get(name)) for name in ("path", "destination")]
    in_shared_temp = any(
        path.startswith("/tmp/") and not path.startswith(_temp or _NO_PATH) for path in paths
    )
    if problem.errno == errno.EACCES and in_shared_temp:
        problem.add_note("For scratch files, use the tempfile module or tempfile.gettempdir().")
    return problem
