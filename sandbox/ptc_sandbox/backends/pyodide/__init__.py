"""Pyodide under Node, inside the OS wall."""

import zlib
from pathlib import Path

from ptc_sandbox.backends import Launch
from ptc_sandbox.backends.pyodide.runtime import ensure_runtime, ensure_snapshot, find_node


def prepare(packages: tuple[str, ...]) -> Launch:
    node = find_node()
    runtime = ensure_runtime()
    snapshot = ensure_snapshot(node, runtime)

    def launch(site: Path | None) -> Launch:
        versions = sorted(path.name for path in site.glob("*.dist-info")) if site else []
        identity = f"pyodide-{snapshot.parent.name}-{zlib.crc32(repr(versions).encode()):08x}"
        return Launch(f"{__name__}.guest", (node, str(runtime), str(snapshot), str(site or "")), identity)

    if not packages:
        return launch(None)
    from ptc_sandbox.backends.pyodide.packages import provide

    return launch(provide(packages, launch))
