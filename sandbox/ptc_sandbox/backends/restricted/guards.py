"""The checks that the policy leaves for run time, and the allow-list of imports."""

import builtins
import importlib
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from types import BuiltinMethodType
from typing import Any

# The names under which rewritten scripts find the checks.
CHECK_VALUE, CHECK_IMPORT = "__checked__", "__check_import__"

EVALUATORS = ("eval", "exec")
INTERPRETER_ATTRIBUTES = frozenset(
    """__builtins__ __closure__ __code__ __globals__ _current_frames _getframe f_back f_builtins f_globals
    f_locals tb_frame gi_frame gi_code cr_frame cr_code ag_frame ag_code""".split()  # noqa: SIM905
)
# These work on the process, the terminal or the network, past the gate.
_LOW_LEVEL = frozenset(
    """antigravity ctypes curses ensurepip fcntl grp idlelib mmap posix pty pwd readline resource spwd ssl
    syslog termios tkinter tty turtle turtledemo venv""".split()  # noqa: SIM905
)
_STANDARD = frozenset(
    {name for name in sys.stdlib_module_names if not name.startswith("_")} - _LOW_LEVEL
    | {"__future__", "__main__", "_thread"}
)
# Allowed wherever the user has them installed. Any other package has to be listed.
DATA_PACKAGES = frozenset(
    """PIL bs4 dateutil docx jinja2 lxml matplotlib mpl_toolkits mpmath networkx numpy openpyxl pandas polars
    pyarrow pypdf pytz scipy seaborn sklearn statsmodels sympy tabulate typing_extensions tzdata xlrd
    xlsxwriter yaml""".split()  # noqa: SIM905
)

_package_folders: list[str] = []
_allowed = set(_STANDARD | DATA_PACKAGES)


class Refused(BaseException):
    """Not an Exception, so that a script's fallback does not turn a refusal into a different answer."""

    __module__ = "builtins"


def no_evaluator(name: str) -> str:
    return (
        f"{name}() is not allowed on the restricted backend; use ast.literal_eval, json.loads or plain code"
    )


def no_attribute(name: str) -> str:
    return f"the attribute {name} reaches into the interpreter, which the restricted backend does not allow"


def is_always_allowed(module: str) -> bool:
    return module.partition(".")[0] in _STANDARD


def check_import(module: str) -> None:
    """Lets through what is not installed, for the workspace to have or the import to miss."""
    name = module.partition(".")[0]
    if name in _allowed or not name:
        return
    message = f"{name!r} is not on the restricted backend's allow-list"
    if name in sys.stdlib_module_names or name in ("ptc_guest", "ptc_sandbox"):
        from ptc_guest.stdlib.unavailable import _REASON_FOR

        reason = _REASON_FOR.get(name, "use the standard library's public modules")
        raise ModuleNotFoundError(f"{message}: {reason}", name=name)
    if PathFinder.find_spec(name, _package_folders):
        found = (n for n in sorted(_allowed - _STANDARD) if PathFinder.find_spec(n, _package_folders))
        allowed = ", ".join(["the standard library", "workspace modules", *found])
        advice = "The user can add a package with the `packages` setting"
        raise ModuleNotFoundError(f"{message}, which has {allowed}. {advice}.", name=name)


def check_value(value: Any) -> Any:
    """The value itself, or the guarded form of a built-in."""
    if guarded := _GUARDED.get(id(value)):
        return guarded
    if type(value) is BuiltinMethodType:
        if value is eval or value is exec:
            raise Refused(no_evaluator(value.__name__))
        # A script may list the subclasses of its own classes.
        if value.__name__ == "__subclasses__" and _is_interpreters(value.__self__):
            raise Refused(no_attribute(value.__name__))
    elif value is _UNBOUND_SUBCLASSES:
        raise Refused(no_attribute(value.__name__))
    return value


def _is_interpreters(kind: Any) -> bool:
    return kind.__module__ != "__main__" and kind.__module__.partition(".")[0] in sys.stdlib_module_names


def _by_name(function: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(owner: Any, name: Any, /, *rest: Any) -> Any:
        if name in _WATCHED:
            if name in INTERPRETER_ATTRIBUTES:
                raise Refused(no_attribute(name))
            return check_value(function(owner, name, *rest))
        return function(owner, name, *rest)

    return guarded


def _importing(function: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(name: str, *rest: Any, **options: Any) -> Any:
        check_import(name)
        return function(name, *rest, **options)

    return guarded


_UNBOUND_SUBCLASSES = vars(type)["__subclasses__"]
_WATCHED = INTERPRETER_ATTRIBUTES | {*EVALUATORS, "__subclasses__"}
_GUARDED = {
    **{id(function): _by_name(function) for function in (getattr, setattr, delattr)},
    **{id(function): _importing(function) for function in (__import__, importlib.import_module)},
}


def install(package_folders: list[str], listed_modules: list[str]) -> None:
    _package_folders.extend(package_folders)
    _allowed.update(listed_modules)
    vars(builtins).update({CHECK_VALUE: check_value, CHECK_IMPORT: check_import})
