"""CPython on wasmtime."""

from ptc_sandbox.backends import Launch
from ptc_sandbox.backends.wasm.image import ensure_image


def prepare(packages: tuple[str, ...]) -> Launch:
    path, identity = ensure_image()
    return Launch(f"{__name__}.guest", (str(path),), identity)
