"""The two locks that the rest of `threading`, `queue` and `concurrent.futures` are built on."""

import threading
from typing import Any

from ptc_guest.stdlib.threads import scheduler
from ptc_guest.stdlib.threads.calls import twin_of
from ptc_guest.stdlib.threads.scheduler import Strand, Waiter


class Lock:
    __slots__ = ("__weakref__", "_depth", "_owner", "_waiters")
    _is_reentrant = False

    def __init__(self) -> None:
        self._at_fork_reinit()

    def _at_fork_reinit(self) -> None:
        self._owner: Strand | None = None
        self._depth = 0
        self._waiters: list[Waiter] = []

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout == -1 and self._try():
            return True
        return bool(scheduler.drive(self._acquire(blocking, timeout)))

    __enter__ = acquire

    @twin_of(acquire)
    async def _acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout != -1 and not blocking:
            raise ValueError("can't specify a timeout for a non-blocking call")
        if timeout != -1 and timeout < 0:
            raise ValueError("timeout value must be a non-negative number")
        if scheduler.stack[-1].waits_in_the_way:
            await scheduler.give_way()
        if self._try():
            return True
        if not blocking or timeout == 0:
            return False
        waiter = Waiter()
        self._waiters.append(waiter)
        try:
            return await scheduler.wait(waiter, None if timeout == -1 else timeout)
        finally:
            self._waiters.remove(waiter)

    def _try(self) -> bool:
        me = scheduler.stack[-1]
        if self._owner is None or (self._is_reentrant and self._owner is me):
            self._owner = me
            self._depth += 1
            return True
        return False

    def release(self) -> None:
        if self._owner is None:
            raise RuntimeError("release unlocked lock")
        self._owner, self._depth = None, 0
        if self._waiters and (waiting := [waiter for waiter in self._waiters if waiter.outcome is None]):
            # Handed over, so that a thread that takes it in a loop cannot keep it from the others.
            heir = next((waiter for waiter in waiting if not scheduler.is_buried(waiter.strand)), waiting[0])
            self._owner, self._depth = heir.strand, 1
            scheduler.wake(heir)

    def __exit__(self, *error: object) -> None:
        self.release()

    def locked(self) -> bool:
        return self._owner is not None

    def __repr__(self) -> str:
        state = "locked" if self.locked() else "unlocked"
        return f"<{state} _thread.{type(self).__name__} object at {id(self):#x}>"

    def __reduce__(self) -> Any:
        raise TypeError(f"cannot pickle '_thread.{type(self).__name__}' object")


class RLock(Lock):
    __slots__ = ()
    _is_reentrant = True

    def release(self) -> None:
        if not self._is_owned():
            raise RuntimeError("cannot release un-acquired lock")
        if self._depth > 1:
            self._depth -= 1
        else:
            Lock.release(self)

    # The rest is what Condition asks of a reentrant lock.

    def _is_owned(self) -> bool:
        return self._owner is scheduler.stack[-1]

    def _release_save(self) -> int:
        depth = self._depth
        Lock.release(self)
        return depth

    def _acquire_restore(self, depth: int) -> None:
        scheduler.drive(self._restore(depth))

    @twin_of(_acquire_restore)
    async def _restore(self, depth: int) -> None:
        await self._acquire()
        self._depth = depth


def install() -> None:
    Lock.__name__, Lock.__module__, RLock.__module__ = "lock", "_thread", "_thread"
    vars(threading).update(Lock=Lock, _allocate_lock=Lock, _CRLock=RLock)
