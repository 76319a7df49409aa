"""Writes what a script has left open, as the interpreter would when it exits."""

import gc
import io
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ptc_guest.stdlib.files import handles
from ptc_guest.stdlib.files.content import StandardStream
from ptc_guest.stdlib.files.streams import FileIO, unseen_failures

# Outermost first, each with the attribute that holds the file below. They are valid only once closed.
_ARCHIVES = (
    ("tarfile", "TarFile", "fileobj"),
    ("zipfile", "ZipFile", "fp"),
    ("gzip", "GzipFile", "fileobj"),
    ("bz2", "BZ2File", "_fp"),
    ("lzma", "LZMAFile", "_fp"),
)


def write_out() -> None:
    """Tries every file, and then raises the first failure."""
    failures = unseen_failures.copy()
    unseen_failures.clear()
    for step in _steps():
        try:
            step()
        except OSError as failure:
            failures.append(failure)
        except ValueError:
            pass  # It was closed or detached meanwhile.
    if failures:
        raise failures[0]


def _steps() -> Iterator[Callable[[], object]]:
    writers = [
        handle
        for handle in handles.opened
        if handle.writable and (handle.text_stream or not isinstance(handle.content, StandardStream))
    ]
    streams = [handle.text_stream and handle.text_stream() for handle in writers]
    yield from (stream.flush for stream in streams if stream is not None)
    if None in streams:
        yield from _binary_steps()
    yield from (handle.content.save for handle in writers)


def _binary_steps() -> Iterator[Callable[[], object]]:
    """Anything may have been wrapped around a binary file, and only the collector knows what."""
    archives = {
        getattr(sys.modules[module], name): below
        for module, name, below in _ARCHIVES
        if module in sys.modules
    }
    layers = {io.TextIOWrapper: "buffer", **archives, io.BufferedWriter: "raw", io.BufferedRandom: "raw"}
    everything = gc.get_objects()
    kinds = {kind for kind in set(map(type, everything)) if issubclass(kind, tuple(layers))}
    found = [item for item in everything if type(item) in kinds and _writes_a_file(item, layers)]
    for kind in layers:
        for item in found:
            if issubclass(type(item), kind):
                yield item.close if kind in archives else item.flush


def _writes_a_file(item: Any, layers: dict[type, str]) -> bool:
    while not isinstance(item, FileIO):
        below = next((name for kind, name in layers.items() if isinstance(item, kind)), None)
        if below is None:
            return False
        try:
            item = getattr(item, below, None)
        except ValueError:
            return False
    # An archive in a file that has no name can be seen by nobody else, so it may stay open.
    return not item.closed and item.writable() and bool(item.handle.content.path)
