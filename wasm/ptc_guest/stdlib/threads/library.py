"""The library functions that a thread waits in. They get twins just as a script's functions do."""

import os
import sys
import threading
from collections.abc import Iterator
from types import CodeType
from typing import Any

_WAITING_FUNCTIONS = {
    "threading": """Barrier._enter Barrier._release Barrier._wait Barrier.wait Condition.__enter__
        Condition._acquire_restore Condition.wait Condition.wait_for Event.wait Semaphore.acquire
        Thread.run Timer.run _concurrent_tee.__next__ serialize_iterator.__next__""",
    "queue": "Queue.get Queue.join Queue.put _PySimpleQueue.get",
    "concurrent.futures._base": """Executor.__exit__ Executor.map Executor.map.<locals>.result_iterator
        Future.exception Future.result _result_or_cancel as_completed wait""",
    "concurrent.futures.thread": """ThreadPoolExecutor.shutdown WorkerContext.initialize WorkerContext.run
        _WorkItem.run _worker""",
    "contextlib": """ContextDecorator.__call__.<locals>.inner _BaseExitStack.enter_context
        _GeneratorContextManager.__enter__ _GeneratorContextManagerBase.__init__
        contextmanager.<locals>.helper""",
    "asyncio.base_events": "BaseEventLoop.run_forever BaseEventLoop.run_until_complete",
    "asyncio.runners": "Runner.run run",
    "logging.handlers": "QueueListener._monitor QueueListener.dequeue QueueListener.stop",
    "subprocess": "call check_call check_output getoutput getstatusoutput run",
    "sched": "scheduler.run",
    "ptc_guest.loop": "Loop.run_until_complete run",
    "ptc_guest.stdlib.processes.popen": "Popen.communicate Popen.wait",
    "ptc_guest.stdlib.processes.program": "Program.wait",
    "ptc_guest.stdlib.threads.pool": """AsyncResult.get AsyncResult.wait Pool.apply Pool.join
        Pool.map Pool.starmap _become_process _run_pickled""",
    "ptc_guest.stdlib.threads.processes": """Connection.poll Connection.recv Process._run_apart
        Process.join Process.run""",
}


def _read(module: str) -> str:
    owner: Any = sys.modules["ptc_guest"] if module.startswith("ptc_guest.") else threading
    root = os.path.dirname(owner.__file__).removesuffix("/ptc_guest")
    try:
        return str(owner.__loader__.get_data(f"{root}/{module.replace('.', '/')}.py"), "utf-8")
    except OSError:  # a library shipped as bytecode
        return ""


# Read now: later there are no files, or only the workspace's.
_sources = {module: _read(module) for module in _WAITING_FUNCTIONS}


def source_for(module: str, qualified_name: str) -> str | None:
    return _sources[module] if qualified_name in _WAITING_FUNCTIONS.get(module, "").split() else None


def loaded_functions() -> Iterator[tuple[CodeType, dict[str, Any]]]:
    """The code and globals of each listed function whose module is imported."""
    for module, names in _WAITING_FUNCTIONS.items():
        for name in names.split():
            outer, _, inner = name.partition(".<locals>.")
            function: Any = sys.modules.get(module)
            for part in outer.split("."):
                function = getattr(function, part, None)
            if code := getattr(function, "__code__", None):
                if inner:
                    code = next(c for c in code.co_consts if getattr(c, "co_name", "") == inner)
                yield code, function.__globals__
