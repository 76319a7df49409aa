"""A text file whose buffering and decoding layers are built on first need.

Most small files are only ever read whole, and making those layers would cost more than the read.
"""

import io
from collections.abc import Callable
from typing import Any

_ATTRIBUTES = "_CHUNK_SIZE buffer encoding errors line_buffering mode name write_through"
_METHODS = """detach fileno flush isatty readable readline readlines reconfigure seek seekable tell truncate
    writable write writelines"""


class UnbuiltText(io.TextIOWrapper):
    """Stands in for a UTF-8 `TextIOWrapper` with the default options. Its own C part is never set up."""

    __qualname__, __module__ = "TextIOWrapper", "_io"
    _stream: Any = None
    _endings: tuple[str, ...] = ()  # those that the layers did not see

    def __init__(self, raw: Any, build: Callable[[], Any]) -> None:
        self._raw = raw
        self._build = build

    def _built(self) -> Any:
        if self._stream is None:
            # The layers refuse a closed file, but `name` and the like still work on one.
            was_closed, self._raw.closed = self._raw.closed, False
            self._stream = self._build()
            self._raw.closed = was_closed
        return self._stream

    def read(self, size: int | None = -1, /) -> str:
        if self._stream is not None or size != -1 or self._raw.closed:
            return self._built().read(size)  # type: ignore[no-any-return]
        text: str = self._raw.handle.read(-1).decode()
        if "\r" in text:
            translator = io.IncrementalNewlineDecoder(None, True)
            text = translator.decode(text, True)
            self._endings += _as_tuple(translator.newlines)
        elif "\n" in text:
            self._endings += ("\n",)
        return text

    @property
    def newlines(self) -> str | tuple[str, ...] | None:  # type: ignore[override]
        seen = self._endings + _as_tuple(self._built().newlines)
        kinds = tuple(kind for kind in ("\r", "\n", "\r\n") if kind in seen)
        return kinds[0] if len(kinds) == 1 else kinds or None

    @property
    def closed(self) -> bool:
        return (self._raw if self._stream is None else self._stream).closed  # type: ignore[no-any-return]

    def close(self) -> None:
        (self._raw if self._stream is None else self._stream).close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Any:
        return iter(self._built())  # the real stream, which gives lines at the speed of C

    def __next__(self) -> str:  # type: ignore[override]
        return next(self._built())  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return repr(self._built())

    def __del__(self) -> None:
        """What is beneath closes itself, once no iterator holds it either."""


def _as_tuple(newlines: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (newlines,) if isinstance(newlines, str) else newlines or ()


class _Method:
    """Gives the real stream's own method, which the file then keeps, so later calls go straight to C."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, file: UnbuiltText | None, owner: object = None) -> Any:
        if file is None:
            return self
        method = vars(file)[self._name] = getattr(file._built(), self._name)
        return method

    def __call__(self, file: UnbuiltText, /, *args: Any, **named: Any) -> Any:
        return getattr(file._built(), self._name)(*args, **named)


def _forwarded(name: str) -> property:
    return property(
        lambda self: getattr(self._built(), name), lambda self, value: setattr(self._built(), name, value)
    )


UnbuiltText.__name__ = "TextIOWrapper"
for _name in _ATTRIBUTES.split():
    setattr(UnbuiltText, _name, _forwarded(_name))
for _name in _METHODS.split():
    setattr(UnbuiltText, _name, _Method(_name))
