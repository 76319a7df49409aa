"""Builds the component with componentize-py and compiles it for this machine."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from ptc_sandbox.backends.wasm.image import package_folder
from ptc_sandbox.errors import PtcError
from ptc_sandbox.python_process import start_python


def build_image(target: Path, show: Callable[[str], None]) -> None:
    """The caller holds the image's lock, so the scratch folder is this build's alone."""
    scratch = target.with_suffix(".build")
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        for name in ("ptc_guest", "tzdata"):
            shutil.copytree(
                package_folder(name), scratch / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        shutil.copy(scratch / "ptc_guest/image/app.py", scratch)
        for step, label in (("componentize", "building CPython for WASM"), ("compile", "compiling it")):
            show(label)
            process = start_python(__name__, step, str(scratch))
            errors = process.communicate()[1].decode(errors="replace").strip()
            if process.returncode:
                raise PtcError(f"The sandbox image failed while {label}: {errors[-3000:]}")
        os.replace(scratch / "app.cwasm", target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def main(step: str, folder: str) -> None:
    os.chdir(folder)
    if step == "componentize":
        import componentize_py

        common = ["--quiet", "--no-default-registries", "--wit-path", "ptc_guest/image/guest.wit"]
        sys.argv = ["componentize-py", *common, "componentize", "-p", ".", "app", "-o", "app.wasm"]
        componentize_py.script()  # type: ignore[attr-defined]
    else:
        from wasmtime.component import Component

        from ptc_sandbox.backends.wasm.engine import make_engine

        with open("app.cwasm", "wb") as image:
            image.write(Component.from_file(make_engine(), "app.wasm").serialize())
            image.flush()
            os.fsync(image.fileno())
