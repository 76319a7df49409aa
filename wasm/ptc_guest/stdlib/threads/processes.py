"""`multiprocessing` on threads: each process has its own variables, and values travel as pickles."""

import array
import itertools
import pickle
import queue
import sys
import threading
import time
import weakref
from types import SimpleNamespace
from typing import Any

from ptc_guest.stdlib.threads import locks, memory, thread

_numbers = itertools.count(1)
_shared: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def sent(value: Any) -> Any:
    """What another process would receive."""
    return pickle.loads(pickle.dumps(value))


class Process:
    def __init__(
        self,
        group: None = None,
        target: Any = None,
        name: str | None = None,
        args: Any = (),
        kwargs: Any = None,
        *,
        daemon: bool | None = None,
    ) -> None:
        self._target, self._args, self._kwargs = target, tuple(args), dict(kwargs or {})
        self.name = name or f"{type(self).__name__}-{next(_numbers)}"
        self.daemon = bool(daemon)
        self.exitcode: int | None = None
        self._thread: threading.Thread | None = None

    def run(self) -> None:
        if self._target:
            self._target(*self._args, **self._kwargs)

    def start(self) -> None:
        assert self._thread is None, "cannot start a process twice"
        self._thread = threading.Thread(target=self._run_apart, name="MainThread", daemon=self.daemon)
        self._thread.start()

    def _run_apart(self) -> None:
        child = object.__new__(type(self))
        vars(child).update(zip(vars(self), memory.fork(child, *vars(self).values()), strict=True))
        time.sleep(0)  # a parent goes on before its child has started
        try:
            child.run()
            self.exitcode = 0
        except SystemExit as stop:
            self.exitcode = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        except Exception as error:
            thread.report(f"Process {self.name}", error)
            self.exitcode = 1

    def join(self, timeout: float | None = None) -> None:
        assert self._thread, "can only join a started process"
        self._thread.join(timeout)

    def is_alive(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def pid(self) -> int | None:
        return self._thread.ident if self._thread else None

    def terminate(self, _signal: int = 15) -> None:
        if self.is_alive():
            thread.stop(self._thread)
            self.exitcode = -_signal

    def kill(self) -> None:
        self.terminate(9)

    def close(self) -> None:
        pass


_main_process = Process(name="MainProcess")


def current_process() -> Any:
    return memory.current_process() or _main_process


class _Shared:
    """The same object in every process."""

    def __reduce_ex__(self, protocol: object) -> Any:
        _shared[id(self)] = self
        return _find_shared, (id(self),)

    def __deepcopy__(self, memo: object) -> Any:
        return self


def _find_shared(key: int) -> Any:
    return _shared[key]


class Queue(_Shared, queue.Queue[Any]):
    def _put(self, item: Any) -> None:
        super()._put(pickle.dumps(item))

    def _get(self) -> Any:
        return pickle.loads(super()._get())

    def close(self) -> None:
        pass

    join_thread = cancel_join_thread = close


class Connection(_Shared):
    def __init__(self, incoming: Queue, outgoing: Queue) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._closers: set[Any] = set()

    def send(self, value: Any) -> None:
        self._outgoing.put((value,))

    def poll(self, timeout: float | None = 0.0) -> bool:
        with self._incoming.not_empty:
            return bool(self._incoming.not_empty.wait_for(self._incoming._qsize, timeout))

    def recv(self) -> Any:
        message = self._incoming.get()
        if not message:
            self._incoming.put(message)
            raise EOFError
        return message[0]

    def close(self) -> None:
        # Each process has its own copy of an end, and the other end reads on until all are closed.
        self._closers.add(current_process())
        if len(self._closers) == 2:
            self._outgoing.put(())


def _pipe(duplex: bool = True) -> tuple[Connection, Connection]:
    one, other = Queue(), Queue()
    return Connection(one, other), Connection(other, one)


Lock, RLock, Event, Condition, Semaphore, BoundedSemaphore, Barrier = (
    type(kind.__name__, (_Shared, kind), {})
    for kind in (
        locks.Lock,
        locks.RLock,
        threading.Event,
        threading.Condition,
        threading.Semaphore,
        threading.BoundedSemaphore,
        threading.Barrier,
    )
)


class Array(_Shared, array.array):  # type: ignore[type-arg]
    _lock: Any

    def __new__(cls, typecode: str, size_or_initializer: Any, *, lock: Any = True) -> Array:
        items = [0] * size_or_initializer if isinstance(size_or_initializer, int) else size_or_initializer
        self: Array = super().__new__(cls, typecode, items)
        self._lock = RLock() if isinstance(lock, bool) else lock
        return self

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index] if isinstance(index, slice) else super().__getitem__(index)

    def get_lock(self) -> Any:
        return self._lock


class Value(_Shared):
    def __init__(self, typecode: str, value: Any = 0, *, lock: Any = True) -> None:
        self._cell = Array(typecode, [value], lock=lock)
        self.get_lock = self._cell.get_lock

    @property
    def value(self) -> Any:
        return self._cell[0]

    @value.setter
    def value(self, value: Any) -> None:
        self._cell[0] = value


class _Managed(_Shared):
    """A manager's container hands out copies, so changing an item in place changes nothing."""

    def __getitem__(self, key: Any) -> Any:
        return sent(super().__getitem__(key))  # type: ignore[misc]

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, sent(value))  # type: ignore[misc]


class _DictProxy(_Managed, dict[Any, Any]):
    def keys(self) -> Any:
        return list(super().keys())

    def values(self) -> Any:
        return sent(list(super().values()))

    def items(self) -> Any:
        return sent(list(super().items()))


class _ListProxy(_Managed, list[Any]):
    def append(self, value: Any) -> None:
        super().append(sent(value))


class _Namespace(_Shared, SimpleNamespace):
    pass


class Manager:
    def __init__(self) -> None:
        vars(self).update(_SHARED_KINDS, dict=_DictProxy, list=_ListProxy, Namespace=_Namespace)
        vars(self)["Value"] = lambda typecode, value: _Namespace(value=value)

    def __enter__(self) -> Manager:
        return self

    def shutdown(self, *error: object) -> None:
        pass

    __exit__ = shutdown


_SHARED_KINDS = {
    name: globals()[name]
    for name in "Array Barrier BoundedSemaphore Condition Event Lock Queue RLock Semaphore Value".split()  # noqa: SIM905
}


def adjust(package: Any) -> None:
    vars(package).update(
        _SHARED_KINDS,
        JoinableQueue=Queue,
        SimpleQueue=Queue,
        Manager=Manager,
        Pipe=_pipe,
        Process=Process,
        current_process=current_process,
        get_context=lambda method=None: sys.modules["multiprocessing"],
        get_start_method=lambda allow_none=False: "fork",
        set_start_method=lambda method, force=False: None,
    )
