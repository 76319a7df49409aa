"""The two jobs of pyodide-build: precompiling packages, and building a user's own."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from ptc_sandbox.backends.pyodide.runtime import PYTHON
from ptc_sandbox.errors import PtcError
from ptc_sandbox.packages.programs import run_step

_MAGIC_OF_THE_GUEST = b"\x2b\x0e\r\n"  # starts every .pyc of Python 3.14


def find_command() -> str | None:
    return shutil.which("pyodide", path=os.path.dirname(sys.executable)) or shutil.which("pyodide")


def precompile(site: Path) -> bool:
    """Add bytecode with `pyodide py-compile`. False means that it is missing, or on another Python."""
    if not (command := find_command()):
        return False
    with tempfile.TemporaryDirectory() as scratch, contextlib.suppress(PtcError):
        archive = Path(scratch, "site.zip")
        with zipfile.ZipFile(archive, "w", strict_timestamps=False) as sources:
            for path in site.rglob("*.py"):
                sources.write(path, path.relative_to(site))
        run_step([command, "py-compile", "--silent", "--compression-level=0", scratch], "py-compile failed")
        with zipfile.ZipFile(archive) as compiled:
            bytecode = {
                Path(name): compiled.read(name) for name in compiled.namelist() if name.endswith(".pyc")
            }
        if bytecode and all(data.startswith(_MAGIC_OF_THE_GUEST) for data in bytecode.values()):
            for name, data in bytecode.items():
                _store_beside_source(site / name, data)
            return True
    return False


def _store_beside_source(path: Path, bytecode: bytes) -> None:
    """Sources stay, for tracebacks and `inspect`, and the header tells Python not to compare their times."""
    cache = path.parent / "__pycache__" / f"{path.stem}.cpython-{PYTHON.replace('.', '')}.pyc"
    cache.parent.mkdir(exist_ok=True)
    cache.write_bytes(bytecode[:4] + (1).to_bytes(4, "little") + bytecode[8:])


def build(project: Path, output: Path) -> list[Path]:
    """Build a project's wheel with `pyodide build`, which runs the project's own build code on the host."""
    if not any((project / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise PtcError(f"{project} is not a Python project: it has no pyproject.toml or setup.py.")
    if not (command := find_command()):
        raise PtcError(f"Building needs pyodide-build: under Python {PYTHON}, `pip install 'ptc[pyodide]'`.")
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [command, "build", str(project.absolute()), "--outdir", scratch]
        if status := subprocess.run(arguments, cwd=project, stdout=2).returncode:
            raise PtcError(f"`pyodide build` failed with status {status}; its own account is above.")
        output.mkdir(parents=True, exist_ok=True)
        return [Path(shutil.move(wheel, output / wheel.name)) for wheel in Path(scratch).glob("*.whl")]
