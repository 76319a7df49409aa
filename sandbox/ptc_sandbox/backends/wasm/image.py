"""Keeps the compiled image in the cache, under a key of all that goes into it."""

import contextlib
import hashlib
import json
import os
import zlib
from importlib.util import find_spec
from pathlib import Path

import ptc_guest
from ptc_sandbox.folders import cache_folder
from ptc_sandbox.packages.kept import remove_unused

_CPU_INFO = "/proc/cpuinfo"
_TOOLCHAIN = ("componentize_py", "wasmtime", "tzdata")


def package_folder(name: str) -> Path:
    spec = find_spec(name)
    assert spec and spec.origin, f"{name} is not installed"
    return Path(spec.origin).parent


def image_path() -> Path:
    here, guest = Path(__file__).parent, Path(ptc_guest.__file__).parent
    key = hashlib.sha256(os.uname().machine.encode() + _processor_features())
    for source in sorted([*guest.rglob("*.py"), *guest.rglob("*.wit")]):
        key.update(f"{source.relative_to(guest)}\0".encode() + source.read_bytes())
    key.update((here / "build.py").read_bytes() + (here / "engine.py").read_bytes())
    for name in _TOOLCHAIN:
        # The folder's name has the version, and is far quicker to get than importlib.metadata.
        key.update(
            str(sorted(p.name for p in package_folder(name).parent.glob(f"{name}-*.dist-info"))).encode()
        )
    return cache_folder() / "images" / f"{key.hexdigest()[:24]}.cwasm"


def _processor_features() -> bytes:
    """Wasmtime compiles for them and refuses the image where one is missing, as with a shared home folder."""
    with contextlib.suppress(OSError), open(_CPU_INFO, "rb") as lines:
        return next((line for line in lines if line.startswith((b"flags", b"Features"))), b"")
    return b""


def ensure_image() -> tuple[Path, str]:
    """Return the image and its identity, building it if it is missing or damaged."""
    path = image_path()
    checksum = intact_checksum(path)
    if checksum is None:
        import filelock

        from ptc_sandbox.backends.wasm.build import build_image
        from ptc_sandbox.progress import progress

        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with progress("Preparing the Python sandbox (once; about half a minute)") as show:
            with filelock.FileLock(path.with_suffix(".lock")):
                checksum = intact_checksum(path)
                if checksum is None:
                    build_image(path, show)
                    checksum = zlib.crc32(path.read_bytes())
                    _stamp(path, checksum)
            remove_unused(path.parent.glob("*.json"))
    # Each build has its own hash seed, so the key alone doesn't fix the order of a set.
    return path, f"wasm-{path.stem}-{checksum:08x}"


def intact_checksum(path: Path) -> int | None:
    """The image is native code, so it is read through again whenever the file has been touched."""
    try:
        stamp = json.loads(path.with_suffix(".json").read_bytes())
        if stamp["file"] != _fingerprint(path):
            if zlib.crc32(path.read_bytes()) != stamp["checksum"]:
                return None
            _stamp(path, stamp["checksum"])
        if os.access(path.parent, os.W_OK):
            os.utime(path.with_suffix(".json"))
        return int(stamp["checksum"])
    except OSError, ValueError, KeyError, TypeError:
        return None


def _fingerprint(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _stamp(path: Path, checksum: int) -> None:
    if os.access(path.parent, os.W_OK):
        path.with_suffix(".json").write_text(json.dumps({"checksum": checksum, "file": _fingerprint(path)}))
