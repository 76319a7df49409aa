"""Describes a script's failure so that a model can mend it in one turn."""

import sys
import traceback
from typing import Any

from ptc_guest.toolbox import tools

_LONGEST_MESSAGE = 20_000
_LONGEST_TRACEBACK = 200_000
# How a 32-bit interpreter refuses to make an object of over 2 GiB, where another runs out of memory.
_TOO_LARGE = ("into an index-sized integer", "repeated string is too long", "repeated bytes are too long")


def describe(error: BaseException, kind: str, cwd: str | None) -> dict[str, Any]:
    report = traceback.TracebackException.from_exception(error)
    _keep_own_frames(report, ("<script", "<string>", *([cwd.rstrip("/") + "/"] if cwd else [])))
    if isinstance(error, SyntaxError):
        message = f"{type(error).__name__}: {error.msg}" + (f" (line {error.lineno})" if error.lineno else "")
    else:
        message = "".join(report.format_exception_only()).strip()
    text = "".join(report.format())
    if hint := _hint(error):
        message, text = f"{message}\nHint: {hint}", f"{text}Hint: {hint}\n"
    if type(error) is OverflowError and str(error).endswith(_TOO_LARGE):
        kind, message = "memory", "The script asked for over 2 GiB at once. Stream or chunk the data."
        text += f"{message}\n"
    if len(text) > _LONGEST_TRACEBACK:
        text = f"{text[: _LONGEST_TRACEBACK // 2]}\n...\n{text[-_LONGEST_TRACEBACK // 2 :]}"
    return {"kind": kind, "message": message[:_LONGEST_MESSAGE], "traceback": text}


def _keep_own_frames(first: traceback.TracebackException, prefixes: tuple[str, ...]) -> None:
    reports = [first]
    while reports:
        report = reports.pop()
        report.stack[:] = [frame for frame in report.stack if frame.filename.startswith(prefixes)]
        reports.extend(filter(None, [report.__cause__, report.__context__, *(report.exceptions or ())]))


def _hint(error: BaseException) -> str | None:
    name = getattr(error, "name", None) if isinstance(error, NameError | ImportError) else None
    text = str(error) if isinstance(error, TypeError | AttributeError) else ""
    if isinstance(error, ImportError) and name == "tools":
        return "`tools` is predefined; don't import it."
    if isinstance(error, NameError) and name and name in tools:
        return f"call it as `await tools.{name}(...)`."
    shadow = vars(sys.modules["__main__"]).get("tools", tools)
    if isinstance(error, AttributeError) and shadow is not tools and error.obj is shadow:
        return "a variable named `tools` hides the tools. Run `del tools`, and use another name."
    if isinstance(error, OverflowError | ValueError) and str(error).endswith(("C ssize_t", "sys.maxsize.")):
        return "here a length, index or count must be below 2**31. For no limit, pass None or leave it out."
    if type(error) is RuntimeError and error.args == ("no running event loop",):
        return "await the task at the top level, or put this in an `async def` for `asyncio.run`."
    if "coroutine" in text and "await" not in text:
        return "an `await` is missing. Every tool call needs one."
    if "the JSON object must be str" in text or "'dict' object has no attribute 'std" in text:
        return "tools return Python values, already parsed; index a dict as result['key']."
    if isinstance(error, SyntaxError) and "'await' outside" in error.msg:
        return "declare the function with `async def`, and await it."
    return None


def describe_forgotten(forgotten: list[tuple[str, int]]) -> str:
    places = list(dict.fromkeys(f"{label}(...) on line {line}" for label, line in forgotten))
    listed = ", ".join(places[:5]) + (", ..." if len(places) > 5 else "")
    return f"Never awaited, so not run: {listed}. Put `await` before each call, or gather them."
