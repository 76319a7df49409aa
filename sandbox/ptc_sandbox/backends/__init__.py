"""Backends. Each is a package with `prepare(packages) -> Launch`, which may take a while the first time."""

import importlib
from typing import NamedTuple

from ptc_sandbox.errors import PtcError

NAMES = ("wasm", "restricted", "pyodide")


class Launch(NamedTuple):
    """How to start a template: `module.main(requests_socket, *arguments)` runs in a clean process.

    `identity` changes whenever a script could behave differently, in the order of a set for example.
    """

    module: str
    arguments: tuple[str, ...]
    identity: str


def prepare(backend: str, packages: tuple[str, ...]) -> Launch:
    if backend not in NAMES:
        raise PtcError(f"There is no backend {backend!r}. Choose from {', '.join(NAMES)}.")
    launch: Launch = importlib.import_module(f"{__name__}.{backend}").prepare(packages)
    return launch


def report() -> list[tuple[str, bool, str]]:
    """Each backend's name, whether it can run here, and how it compares. Installs nothing."""
    from ptc_sandbox.backends.comparison import compare

    return compare()
