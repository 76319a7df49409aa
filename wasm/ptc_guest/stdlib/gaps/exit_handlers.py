"""`atexit`: a script's handlers run when the script ends, though the interpreter lives on."""

import atexit
from collections.abc import Callable
from typing import Any

from ptc_guest.stdlib.callers import is_called_by_library

_handlers: list[tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]] = []


def register(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Callable[..., Any]:
    if not callable(function):
        raise TypeError("the first argument must be callable")
    # The library's own handlers tear down what the next script may still use.
    if not is_called_by_library():
        _handlers.append((function, args, kwargs))
    return function


def unregister(function: Callable[..., Any], /) -> None:
    _handlers[:] = [handler for handler in _handlers if handler[0] != function]


def run_all() -> None:
    """Runs every handler, and then raises the first error."""
    due = _handlers[::-1]
    errors = []
    for function, args, kwargs in due:
        try:
            function(*args, **kwargs)
        except Exception as error:
            errors.append(error)
        except SystemExit:
            pass
    _handlers.clear()
    if errors:
        raise errors[0]


def install() -> None:
    vars(atexit).update(register=register, unregister=unregister, _run_exitfuncs=run_all)
