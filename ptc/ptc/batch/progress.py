"""A progress bar on stderr. A pipe gets a line every ten seconds instead."""

import sys
from time import monotonic
from typing import TYPE_CHECKING, Self

from ptc.cli.terminal import printable, say

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BETWEEN_LINES = 10


class Progress:
    """Use it in a `with`, and call `advance` as each job ends. `done` counts those of an earlier run."""

    def __init__(self, total: int, label: str = "", done: int = 0) -> None:
        self.total, self.done, self.failed, self.tokens = total, done, 0, 0
        self._label = printable(label)
        self._done_before = done
        self._began = self._last_line = monotonic()
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(bar_width=24),
                progress.TextColumn("{task.description}", markup=False),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task(self._status(), total=self.total, completed=self.done)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def advance(self, failed: bool = False, tokens: int = 0) -> None:
        self.done += 1
        self.failed += failed
        self.tokens += tokens
        if self._bar:
            self._bar.update(self._task, completed=self.done, description=self._status())
        elif monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = monotonic()
            say(self._status())

    def line(self, text: str) -> None:
        """Print above the bar."""
        if self._bar:
            self._bar.console.out(printable(text), highlight=False)
        else:
            say(text)

    def _status(self) -> str:
        rate = (self.done - self._done_before) / max(monotonic() - self._began, 0.001)
        parts = [
            f"{self._label} {self.done:,} of {self.total:,}".lstrip(),
            f"{self.failed:,} failed" if self.failed else "",
            f"{rate:,.1f} a second",
            f"{self.tokens:,} tokens" if self.tokens else "",
        ]
        return ", ".join(filter(None, parts))
