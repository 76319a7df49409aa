"""Small things that everyday scripts expect of CPython on Linux, and that a guest lacks."""

import sys
from typing import Any

from ptc_guest.stdlib.gaps import (
    dates,
    exit_handlers,
    key_derivation,
    local_time,
    machine,
    sources,
    word_size,
)


def install() -> None:
    for part in (exit_handlers, key_derivation, sources):
        part.install()
    if sys.platform in ("wasi", "emscripten"):
        dates.install()
        machine.install()
        word_size.install()
    local_time.install()


def begin_run(setup: dict[str, Any]) -> None:
    local_time.begin_run(setup.get("zone", "UTC"))


def end_run() -> None:
    exit_handlers.run_all()
