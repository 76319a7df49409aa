"""Small things that everyday scripts expect of CPython on Linux, and that a guest lacks."""

import sys

from ptc_guest.stdlib.gaps import dates, exit_handlers, key_derivation, machine, sources, word_size


def install() -> None:
    for part in (exit_handlers, key_derivation, sources):
        part.install()
    if sys.platform in ("wasi", "emscripten"):
        dates.install()
        machine.install()
        word_size.install()


def end_run() -> None:
    exit_handlers.run_all()
