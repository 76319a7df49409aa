"""The executor's pool on a Ray cluster."""

import contextlib
import logging
import os
import socket
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ptc.batch.executor import MAX_WORKERS, JobFailure, attempt
from ptc_runtime.background import wait_for
from ptc_runtime.errors import PtcError
from ptc_runtime.extras import install_command

_RETRIES_AFTER_A_DEATH = 3
_PATIENCE_SECONDS = 5


@contextlib.contextmanager
def joined(address: str) -> Iterator[Any]:
    """Gives the `ray` module, joined to a running cluster. Ray prints its news, so stdout is stderr here."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise PtcError(f"--ray needs the ray extra: {install_command('ray')}") from None
    with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as stack:
        if not ray.is_initialized():
            try:
                _check_listening(address)
                # Ray puts the working folder on its workers' import path, and scripts may write there.
                with contextlib.chdir("/"):
                    ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, ValueError, OverflowError, RuntimeError, ray.exceptions.RayError) as error:
                raise PtcError(f"Can't join the Ray cluster at {address}: {error}") from None
            stack.callback(ray.shutdown)
        yield ray


def _check_listening(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    if address != "auto":
        host, _, port = address.removeprefix("ray://").rpartition(":")
        if not (host and port.isdecimal()):
            raise ValueError("give HOST:PORT, or auto")
        socket.create_connection((host.strip("[]"), int(port)), _PATIENCE_SECONDS).close()


def cluster_cores(address: str) -> int:
    with joined(address) as ray:
        return max(1, min(int(ray.cluster_resources().get("CPU", 0)), MAX_WORKERS))


class RayPool[Job]:
    def __init__(self, work: Callable[[Job], Any], size: int | None, address: str) -> None:
        self._stack = contextlib.ExitStack()
        self._ray = self._stack.enter_context(joined(address))
        self._work = work
        cores = cluster_cores(address)
        self.size = size or cores
        share = min(1, cores * 1000 // self.size / 1000) or 0.001
        self._remote = self._ray.remote(num_cpus=share, max_retries=_RETRIES_AFTER_A_DEATH)(_on_node)
        self._running: dict[Any, Job] = {}

    def start(self, job: Job) -> None:
        self._running[self._remote.remote(self._work, job)] = job

    def next_finished(self) -> tuple[Job, Any]:
        (finished,), _ = self._ray.wait(list(self._running))
        job = self._running.pop(finished)
        try:
            return job, self._ray.get(finished)
        except self._ray.exceptions.RayError as error:
            return job, JobFailure(f"Ray: {str(error).strip().splitlines()[-1]}")

    def close(self) -> None:
        with self._stack:
            for each in (running := list(self._running)):
                self._ray.cancel(each)
            if running:
                self._ray.wait(running, num_returns=len(running), timeout=_PATIENCE_SECONDS)


def _on_node[Job](work: Callable[[Job], Any], job: Job) -> Any:
    return wait_for(attempt(work, job))
