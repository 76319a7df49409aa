"""Questions for the user. With nobody to ask, there is no answer."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ptc_runtime.background import on_thread
from ptc_runtime.call import Call

APPROVAL_OPTIONS = ("once", "session", "no")


class Question(NamedTuple):
    """For an approval, `call` is the waiting call and the options are "once", "session" and "no"."""

    text: str
    options: tuple[str, ...] = ()
    call: Call | None = None


Answer = str | bool | None
Asker = Callable[[Question], Answer | Awaitable[Answer]]


class Person:
    """Puts one question at a time to a sync or async callback. True stands for the first option."""

    def __init__(self, asker: Asker | None) -> None:
        self._asker = asker
        self._attention = asyncio.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def present(self) -> bool:
        return self._asker is not None

    async def ask(self, question: Question, settled: Callable[[], bool] = bool) -> str | None:
        """`settled` tells whether an earlier answer has made this question needless."""
        if self._asker is None:
            return None
        if self._loop is not asyncio.get_running_loop():  # A lock belongs to one loop.
            self._loop, self._attention = asyncio.get_running_loop(), asyncio.Lock()
        async with self._attention:
            if settled():
                return question.options[0]
            answer = await on_thread(self._asker, question)
            if inspect.isawaitable(answer):
                answer = await answer
        if answer is True:
            return question.options[0] if question.options else "yes"
        return answer or None
