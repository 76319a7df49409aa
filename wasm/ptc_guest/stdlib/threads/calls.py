"""What twins call while they run. In a twin, `f(x)` reads:

take() if is_done(pick(f)(x)) else finish(await take())
"""

import itertools
import sys
from collections.abc import Callable, Coroutine, Generator, Iterator
from contextvars import Context
from functools import partial
from inspect import CO_GENERATOR
from types import BuiltinFunctionType, CodeType, CoroutineType, FunctionType, GeneratorType, MethodType
from types import coroutine as awaitable
from typing import Any

from ptc_guest.stdlib.threads import scheduler, twins
from ptc_guest.stdlib.threads.rewrite import ITEM
from ptc_guest.stdlib.threads.scheduler import WAITING, suspend

__all__ = ["WAITING", "suspend"]


ITERATIONS_A_CHECK = 64
Stop = StopIteration
tick = itertools.cycle([False] * (ITERATIONS_A_CHECK - 1) + [True]).__next__

# By the id of a function's code, which each entry keeps alive: its twin's code, a ready-made twin, or None.
_twins: dict[int, tuple[CodeType, Any]] = {}
_resumable_code: set[int] = set()
_results: list[Any] = []
take = _results.pop
# Whether the stream that is about to be advanced may answer with WAITING.
_caller_can_pause = False


def resumable[F: Callable[..., Any]](function: F) -> F:
    """Marks an async function whose coroutines twins await rather than pass on."""
    _resumable_code.add(id(function.__code__))
    return function


def twin_of[F: Callable[..., Any]](plain: Callable[..., Any]) -> Callable[[F], F]:
    """Declares the async function that twins call in place of `plain`."""

    def register(twin: F) -> F:
        _twins[id(plain.__code__)] = plain.__code__, resumable(twin)
        return twin

    return register


def is_twin(code: CodeType) -> bool:
    return id(code) in _resumable_code


def prepare(code: CodeType, namespace: dict[str, Any]) -> tuple[CodeType, Any]:
    twin = twins.compile_twin(code, namespace, sys.modules[__name__])
    if twin:
        _resumable_code.add(id(twin))
    return _twins.setdefault(id(code), (code, twin))


def pick(function: Any) -> Any:
    """The resumable form of a callable, or else the callable itself."""
    kind = type(function)
    if kind is BuiltinFunctionType:
        if type(function.__self__) is Context and function.__name__ == "run":
            return partial(_run_in, function.__self__)
        return _iter if function is iter else _next if function is next else function
    if kind is FunctionType:
        code = function.__code__
        twin = (_twins.get(id(code)) or prepare(code, function.__globals__))[1]
        return _instantiate(twin, function) if type(twin) is CodeType else twin or function
    if kind is MethodType:
        picked = pick(function.__func__)
        return function if picked is function.__func__ else MethodType(picked, function.__self__)
    if kind is staticmethod:
        return pick(function.__func__)
    if kind is partial:
        return partial(pick(function.func), *function.args, **function.keywords)
    if kind is type:
        initializer = function.__init__
        if function.__new__ is object.__new__ and (picked := pick(initializer)) is not initializer:
            return partial(_construct, function, picked)
        return function
    return _special(function, "__call__") or function


def _special(instance: Any, name: str) -> Any:
    """The resumable form of a special method that is written in Python."""
    for kind in type(instance).__mro__:
        if (method := vars(kind).get(name)) is not None:
            return MethodType(pick(method), instance) if type(method) is FunctionType else None
    return None


def _instantiate(twin: CodeType, function: FunctionType) -> Any:
    code, closure = function.__code__, function.__closure__
    if closure and twin.co_freevars != code.co_freevars:
        closure = tuple(closure[code.co_freevars.index(name)] for name in twin.co_freevars)
    made = FunctionType(twin, function.__globals__, None, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return partial(_start_stream, made) if code.co_flags & CO_GENERATOR else made


def is_done(result: Any) -> bool:
    _results.append(result)
    return type(result) is not CoroutineType or id(result.cr_code) not in _resumable_code


class Escaped:
    """A StopIteration on its way from a twin to its caller."""

    def __init__(self) -> None:
        self.error = sys.exception()


def finish(result: Any) -> Any:
    if type(result) is Escaped and result.error:
        raise result.error
    return result


async def settle(result: Any) -> Any:
    """The outcome of a call to something picked, for `finish`."""
    return take() if is_done(result) else await take()


def without_item(names: Any) -> Any:
    """What `locals()` or `dir()` gave, as the plain function would have had it."""
    if type(names) is dict:
        names.pop(ITEM, None)
    elif type(names) is list and ITEM in names:
        names.remove(ITEM)
    return names


async def take_turns() -> None:
    if scheduler.is_slice_over():
        await scheduler.give_way()


class Managed:
    """Turns `with` into `async with`."""

    def __init__(self, manager: Any) -> None:
        if not (hasattr(type(manager), "__enter__") and hasattr(type(manager), "__exit__")):
            with manager:  # for Python's own error
                pass
        self._manager = manager

    async def __aenter__(self) -> Any:
        enter = _special(self._manager, "__enter__") or self._manager.__enter__
        return take() if is_done(enter()) else finish(await take())

    async def __aexit__(self, *error: Any) -> Any:
        leave = _special(self._manager, "__exit__") or self._manager.__exit__
        return take() if is_done(leave(*error)) else finish(await take())


@resumable
async def _construct(kind: type, initializer: Any, /, *args: Any, **named: Any) -> Any:
    instance: Any = object.__new__(kind)
    outcome = await settle(initializer(instance, *args, **named))
    return outcome if type(outcome) is Escaped else instance


@resumable
async def _run_in(context: Context, function: Any, /, *args: Any, **named: Any) -> Any:
    try:
        result = context.run(pick(function), *args, **named)
    except StopIteration:
        return Escaped()
    if is_done(result):
        return take()
    body = take()
    return await _relay(lambda method, value: context.run(getattr(body, method), value))


@awaitable
def _relay(resume: Callable[[str, Any], Any]) -> Generator[Any, Any, Any]:
    """`yield from`, with each send and throw made through `resume`."""
    method, value = "send", None
    while True:
        try:
            signal = resume(method, value)
        except StopIteration as stop:
            return stop.value
        try:
            method, value = "send", (yield signal)
        except BaseException as error:
            method, value = "throw", error


# A generator function's twin is a coroutine too. It yields WAITING to wait, and each item in a tuple.
# A stream is the real generator around it, which any code can consume.


@awaitable
def emit(item: Any) -> Generator[Any, Any, Any]:
    return (yield (item,))


def emit_all(items: Any) -> Any:
    def delegate() -> Generator[Any, Any, Any]:
        return (yield from items)

    source = items if type(items) is GeneratorType else delegate()

    def resume(method: str, value: Any) -> Any:
        item = _advance(source, method, value)
        return item if item is WAITING else (item,)

    return _relay(resume)


def _start_stream(twin: FunctionType, /, *args: Any, **named: Any) -> Any:
    body = twin(*args, **named)
    body.send(None)  # runs none of the function; an unstarted coroutine would warn if it were dropped
    stream: Any = _stream(body)
    stream.__name__, stream.__qualname__ = body.__name__, body.__qualname__
    return stream


def _stream(body: Coroutine[Any, Any, Any]) -> Generator[Any, Any, Any]:
    def resume(method: str, value: Any) -> Any:
        global _caller_can_pause
        can_pause, _caller_can_pause = _caller_can_pause, False
        signal = getattr(body, method)(value)
        while signal is WAITING and not can_pause:
            signal = scheduler.block_and_resume(body)
        return signal if signal is WAITING else signal[0]

    return (yield from _relay(resume))


def _is_stream(items: Any) -> bool:
    return type(items) is GeneratorType and items.gi_code is _stream.__code__


def _advance(items: Any, method: str = "send", value: Any = None) -> Any:
    global _caller_can_pause
    _caller_can_pause = _is_stream(items)
    try:
        return getattr(items, method)(value)
    finally:
        _caller_can_pause = False


def watch(items: Any) -> Any:
    """What a twin's loop iterates over: the same items, with WAITING wherever a stream waits."""
    if type(items) is not GeneratorType and (start := _special(items, "__iter__")):
        function = type(items).__iter__
        if function.__code__.co_flags & CO_GENERATOR:
            items = start()
        elif _can_pause_in_next(items):
            items = _stream(_step_through(iter(items)))
    return iter(partial(_advance, items), object()) if _is_stream(items) else items


def gather(items: Any) -> Any:
    return _gather_stream(items) if _is_stream(items) else items


@resumable
async def _gather_stream(stream: Any) -> list[Any]:
    items = []
    for item in watch(stream):
        if item is WAITING:
            await suspend()
        else:
            items.append(item)
    return items


def _next(items: Iterator[Any], /, *default: Any) -> Any:
    if _is_stream(items):
        return _next_of_stream(items, default)
    return _next_by_method(items, default) if _can_pause_in_next(items) else next(items, *default)


def _can_pause_in_next(items: Any) -> bool:
    """As an iterator must that threads share under a lock, such as `threading.serialize_iterator`."""
    method = getattr(type(items), "__next__", None)
    return type(method) is FunctionType and pick(method) is not method


@resumable
async def _next_by_method(items: Any, default: tuple[Any, ...]) -> Any:
    item = await settle(pick(items.__next__)())
    return default[0] if default and type(item) is Escaped else item


async def _step_through(items: Iterator[Any]) -> None:
    end = object()
    while (item := await settle(_next(items, end))) is not end:
        await emit(item)


@resumable
async def _next_of_stream(stream: Any, default: tuple[Any, ...]) -> Any:
    try:
        while (item := _advance(stream)) is WAITING:
            await suspend()
    except StopIteration:
        return default[0] if default else Escaped()
    return item


def _iter(*args: Any) -> Any:
    plain = iter(*args)
    if len(args) == 1 or pick(args[0]) is args[0]:
        return plain
    return _stream(_call_until(*args))


async def _call_until(function: Any, sentinel: Any) -> None:
    while type(item := await settle(pick(function)())) is not Escaped:
        if item is sentinel or item == sentinel:
            return
        await emit(item)
