"""Connections live on ptc's own event loop, which outlasts any loop of the user's."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from ptc_runtime.background import own_loop


async def on_own_loop[T](work: Coroutine[Any, Any, T]) -> T:
    loop = own_loop()
    if loop is asyncio.get_running_loop():
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
