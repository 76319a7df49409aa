"""Shows on stderr that a long set-up step is under way."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Yields a function that names the current stage."""
    if not sys.stderr.isatty():
        print(f"ptc: {title}", file=sys.stderr, flush=True)
        yield lambda stage: print(f"ptc:   {stage}", file=sys.stderr, flush=True)
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task(title)
        yield lambda stage: display.update(task, description=f"{title}: {stage}")
