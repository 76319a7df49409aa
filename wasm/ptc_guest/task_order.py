"""asyncio keeps tasks in sets, whose order follows memory addresses, which a replay can't repeat."""

import asyncio
from asyncio import taskgroups, tasks
from collections.abc import Iterator
from functools import wraps
from typing import Any

_all_tasks, _as_completed, _wait = tasks.all_tasks, tasks.as_completed, tasks.wait


def _age(task: Any) -> tuple[int, str]:
    """Tasks are named Task-1, Task-2 and so on."""
    name = task.get_name() if isinstance(task, asyncio.Task) else ""
    return len(name), name


class _OldestFirst(set[Any]):
    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=_age))

    def __repr__(self) -> str:
        return repr(set(self))

    def pop(self) -> Any:
        if not self:
            return super().pop()
        self.remove(oldest := min(super().__iter__(), key=_age))
        return oldest


@wraps(_all_tasks)
def all_tasks(loop: Any = None) -> set[Any]:
    return _OldestFirst(_all_tasks(loop))


@wraps(_wait)
async def wait(fs: Any, **options: Any) -> tuple[set[Any], set[Any]]:
    done, pending = await _wait(fs, **options)
    return _OldestFirst(done), _OldestFirst(pending)


@wraps(_as_completed)
def as_completed(fs: Any, **options: Any) -> Any:
    if asyncio.isfuture(fs) or asyncio.iscoroutine(fs):
        return _as_completed(fs, **options)  # type: ignore[arg-type]  # which refuses it
    given = _OldestFirst(fs) if isinstance(fs, set) else dict.fromkeys(fs)
    places = {asyncio.ensure_future(each): place for place, each in enumerate(given)}
    ready = asyncio.get_event_loop()._ready  # type: ignore[attr-defined]
    before = len(ready)
    completions = _as_completed(list(places), **options)
    # Those that are done already have just had their callbacks queued, in the order of a set.
    queued = [ready.pop() for _ in range(len(ready) - before)]
    ready.extend(sorted(queued, key=lambda callback: places[callback._args[0]]))
    return completions


def install() -> None:
    for module in (asyncio, tasks):
        vars(module).update(all_tasks=all_tasks, as_completed=as_completed, wait=wait)
    vars(taskgroups)["set"] = _OldestFirst
