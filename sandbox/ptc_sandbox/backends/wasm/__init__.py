"""CPython on wasmtime."""

from ptc_sandbox.backends import Launch
from ptc_sandbox.backends.wasm.image import ensure_image


def prepare(packages: tuple[str, ...]) -> Launch:
    path, identity = ensure_image()
    if packages:
        from ptc_sandbox.backends.wasm.packages import with_packages

        return with_packages(str(path), identity, packages)
    return Launch(f"{__name__}.guest", (str(path),), identity)
