"""One clock behind `time` and `datetime`. Its readings can be recorded, and played back on resume."""

import datetime as dt
import gc
import os
import sys
import time
import uuid
from collections.abc import Callable
from typing import Any

_MONOTONIC_ORIGIN = 1_700_000_000 * 10**9
_EXACT_READINGS = 512
_real_wall, _real_monotonic = time.time_ns, time.monotonic_ns

# Flat pairs of (nanoseconds, how many times in a row). A count of 0 marks a pause of that length.
readings: list[int] = []
_tape: list[int] = []
_recording = False
_offset = 0
_latest = 0
_was_playing = False
_paused = 0


def now_ns() -> int:
    global _latest
    if _tape:
        return _play()
    if _was_playing:
        _go_live()
    now = _real_monotonic() + _offset
    if _recording:
        if len(readings) < _EXACT_READINGS or now - _latest >= 1_000_000:
            readings.extend((now, 1))
        else:
            # A loop that spins on the clock sees it tick once a millisecond, which bounds the log.
            readings[-1] += 1
            return _latest
    _latest = now
    return now


def _play() -> int:
    global _latest, _paused, _was_playing
    if not _tape[-2]:
        _paused += _tape[-1]
        del _tape[-2:]
    _latest, _was_playing = _tape[-1], True
    _tape[-2] -= 1
    if not _tape[-2]:
        del _tape[-2:]
    return _latest


def _go_live() -> None:
    """The monotonic clock leaves out the time until a resume, or every pending timeout would fire."""
    global _paused, _was_playing
    _set_to_wall()
    pause = _real_monotonic() + _offset - _latest
    readings.extend((pause, 0))
    _paused, _was_playing = _paused + pause, False


def play(tape: list[int]) -> None:
    """Have the next readings be these."""
    _tape[:] = reversed(tape)


def _set_to_wall() -> None:
    global _offset
    _offset = max(_real_wall(), _latest) - _real_monotonic()


def take_readings() -> list[int]:
    taken = readings[:]
    readings.clear()
    return taken


def begin_run(setup: dict[str, Any]) -> None:
    global _recording
    _recording = setup.get("record_clock", False)
    readings.clear()
    play(setup.get("clock", []))
    _set_to_wall()


def _seconds() -> float:
    return now_ns() / 1e9


def _monotonic_ns() -> int:
    return now_ns() - _MONOTONIC_ORIGIN - _paused


def _monotonic() -> float:
    return (now_ns() - _MONOTONIC_ORIGIN - _paused) / 1e9


def _clock_ns(clock: int, /) -> int:
    return now_ns() if clock == time.CLOCK_REALTIME else _monotonic_ns()


def _process_times() -> Any:
    return os.times_result((seconds := _monotonic(), 0.0, 0.0, 0.0, seconds))


def _defaulting(function: Callable[..., Any], position: int, default: Callable[[], Any]) -> Any:
    def with_default(*args: Any) -> Any:
        if args[position:] in ((), (None,)):
            return function(*args[:position], default())
        return function(*args)

    return staticmethod(with_default)


def install() -> None:
    _set_to_wall()
    # staticmethod objects are callable, and like built-ins they don't bind when kept on a class.
    replacements: dict[str, Any] = {"time": staticmethod(_seconds), "time_ns": staticmethod(now_ns)}
    for name in ("monotonic", "perf_counter", "process_time"):
        replacements |= {name: staticmethod(_monotonic), f"{name}_ns": staticmethod(_monotonic_ns)}
    for name in ("gmtime", "localtime", "ctime"):
        replacements[name] = _defaulting(getattr(time, name), 0, _seconds)
    replacements["asctime"] = _defaulting(time.asctime, 0, lambda: time.localtime())
    replacements["strftime"] = _defaulting(time.strftime, 1, lambda: time.localtime())
    if hasattr(time, "clock_gettime"):
        replacements["clock_gettime_ns"] = staticmethod(_clock_ns)
        replacements["clock_gettime"] = staticmethod(lambda clock, /: _clock_ns(clock) / 1e9)
    for name, replacement in replacements.items():
        vars(replacement).update(__name__=name, __qualname__=name, __module__="time")
    vars(time).update(replacements)
    vars(os)["times"] = _process_times
    vars(uuid)["_generate_time_safe"] = None  # libuuid reads the clock by itself

    def now(cls: type[dt.datetime], tz: dt.tzinfo | None = None) -> dt.datetime:
        return cls.fromtimestamp(_seconds(), tz)

    def utcnow(cls: type[dt.datetime]) -> dt.datetime:
        return now(cls, dt.UTC).replace(tzinfo=None)

    def today(cls: type[dt.date]) -> dt.date:
        return cls.fromtimestamp(_seconds())

    # These read the system clock in C. A subclass would show in reprs and type checks, so the types'
    # own dictionaries are changed.
    for kind, method in ((dt.datetime, now), (dt.datetime, utcnow), (dt.date, today)):
        gc.get_referents(vars(kind))[0][method.__name__] = classmethod(method)  # type: ignore[arg-type]
    sys._clear_internal_caches()
