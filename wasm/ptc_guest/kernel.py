"""Runs scripts one after another in one namespace. Every backend runs this same kernel."""

import builtins
import importlib
import sys
from collections.abc import Callable
from types import CoroutineType, ModuleType
from typing import Any

from ptc_guest import clock

clock.install()  # before any module binds `from time import ...`

from ptc_guest import entropy, failure, link, loop, stdlib, streams, task_order, toolbox  # noqa: E402
from ptc_guest.script import VALUE, Script  # noqa: E402

_REHEARSAL: dict[str, Any] = {
    "rehearsal": True,
    "code": "result = [1 + 1, 'a']\nlen(result)",
    "filename": "<rehearsal>",
    "cwd": None,
    "tools": {},
    "seed": b"",
}


class Kernel:
    def __init__(self, transport: link.Transport) -> None:
        link.connect(transport)
        shims = [importlib.import_module(f"{stdlib.__name__}.{name}") for name in stdlib.MODULES]
        for module in (task_order, entropy, streams, loop, *shims):
            module.install()
        self._beginnings = _hooks("begin_run", clock, entropy, streams, loop, toolbox, *shims)
        self._endings = _hooks("end_run", loop, *reversed(shims), streams)
        self._is_unused = True
        self._rehearsal = _REHEARSAL.copy()
        self.main = ModuleType("__main__")
        vars(self.main)["__builtins__"] = builtins
        vars(builtins).update(tools=toolbox.tools, ToolError=link.ToolError, exit=sys.exit, quit=sys.exit)

    def serve(self) -> None:
        """Wait for a script and run it."""
        setup = link.next_request()
        if "rehearsal" in setup:
            return self._rehearse()
        self._is_unused = False
        self._rehearsal |= {key: setup[key] for key in ("cwd", "tools", "zone") if key in setup}
        return self._serve(setup, self.main)

    def _rehearse(self) -> None:
        """Go through the motions of a run. Once scripts have left state, only those that the next redoes."""
        setup = self._rehearsal | {"reseed": self._is_unused}
        if self._is_unused:
            setup["code"] = f"import asyncio\nawait asyncio.sleep(0)\n{setup['code']}"
            return self._serve(setup, ModuleType("__main__"))
        with link.collector_paused():  # A finalizer could make a call, with no host to answer it.
            for begin in self._beginnings:
                begin(setup)
            return link.send_outcome(self._run(setup, {})[0], True, None)

    def _serve(self, setup: dict[str, Any], main: ModuleType) -> None:
        sys.modules["__main__"] = main
        sys.argv = list(setup.get("argv", ["script.py"]))
        namespace = vars(main)
        file = setup.get("file", f"{setup['cwd'] or ''}/script.py")
        namespace.update(setup.get("variables", {}), __file__=file)
        for begin in self._beginnings:
            begin(setup)
        if "file" in setup and (folder := file.rpartition("/")[0]) not in sys.path:
            sys.path.insert(
                sys.path.index(setup["cwd"]) if setup["cwd"] in sys.path else len(sys.path), folder
            )
        try:
            value, error = self._run(setup, namespace)
            error = self._finish(setup, error)
            link.send_outcome(value, value is not None, error)
        except MemoryError:
            namespace.clear()  # The host goes back to the variables from before this run.
            message = "The script ran out of memory. Stream or chunk the data instead of holding it all."
            link.send_outcome(None, False, {"kind": "memory", "message": message, "traceback": ""})

    def _run(self, setup: dict[str, Any], namespace: dict[str, Any]) -> tuple[Any, dict[str, Any] | None]:
        kind = "syntax"
        try:
            script = Script(setup["code"], setup["filename"])
            kind = "exception"
            value, is_async = script.start(namespace)
            if is_async:
                value = loop.run_script(value)
            value = namespace.pop(VALUE, value)
            if isinstance(value, CoroutineType) and not value.__name__.startswith("tools."):
                value.close()
                raise RuntimeError(
                    f"{value.__name__}() was never awaited, so it did not run. Put `await` before it."
                )
            return (None if isinstance(value, CoroutineType) else value), None
        except MemoryError:
            raise
        except SystemExit as stop:
            if stop.code is None or stop.code == 0:
                return None, None
            status = stop.code if isinstance(stop.code, int) else 1
            return None, failure.describe(stop, kind, setup["cwd"]) | {"exit_code": status}
        except BaseException as error:
            if isinstance(error, BaseExceptionGroup) and error.subgroup(MemoryError):
                raise MemoryError from None
            return None, failure.describe(error, kind, setup["cwd"])

    def _finish(self, setup: dict[str, Any], error: dict[str, Any] | None) -> dict[str, Any] | None:
        setup["failed"] = error is not None
        for end in self._endings:
            try:
                end()
            except MemoryError:
                raise
            except BaseException as late:  # such as a full disk under a file that was left open
                error = error or failure.describe(late, "exception", setup["cwd"])
        if forgotten := toolbox.take_forgotten():
            note = failure.describe_forgotten(forgotten)
            if error is None:
                return {"kind": "exception", "message": note, "traceback": ""}
            error["message"] += f"\n{note}"
            error["traceback"] += f"{note}\n"
        return error


def _hooks(name: str, *modules: ModuleType) -> list[Callable[..., None]]:
    return [getattr(module, name) for module in modules if hasattr(module, name)]
