"""Packages for the wasm backend: their Python files and data, as archives that the guest holds in memory."""

import os
import shutil
import zipfile
import zlib
from pathlib import Path

from ptc_sandbox.backends import Launch
from ptc_sandbox.errors import PtcError
from ptc_sandbox.packages import requirements, store
from ptc_sandbox.packages.kept import Show

GUEST_PYTHON = "3.15"
_GUEST_FOLDER = "/ptc-packages"
_LARGEST_MB = 256
_SOURCES, _BYTECODE = "sources.zip", "bytecode.zip"


def with_packages(image: str, identity: str, packages: tuple[str, ...]) -> Launch:
    wanted = requirements.parse(packages)

    def launch(folder: Path, *archives: str) -> Launch:
        paths = [str(folder / name) for name in archives]
        versions = zlib.crc32((folder / "versions").read_bytes())
        return Launch(f"{__package__}.package_guest", (image, *paths), f"{identity}-{versions:08x}")

    def fill(scratch: Path, show: Show) -> None:
        from ptc_sandbox.packages import contents, trial

        show("downloading")
        site = scratch / "site"
        # For Linux, since some packages publish their Python files only beside an optional compiled part.
        options = f"--python-version={GUEST_PYTHON}", store.FOR_LINUX
        store.install([entry.text for entry in wanted], site, *options)
        found = contents.installed_in(site)
        stripped = contents.strip_libraries(found)
        (scratch / "versions").write_text("\n".join(store.versions(site)))
        _pack(site, scratch / _SOURCES)
        shutil.rmtree(site)
        show("trying them")
        trial.check_imports(launch(scratch, _SOURCES), "wasm", wanted, found, stripped)
        show("compiling them")
        (scratch / _BYTECODE).write_bytes(trial.compile_all(launch(scratch, _SOURCES), _GUEST_FOLDER))

    if not wanted:
        return Launch(f"{__package__}.guest", (image,), identity)
    return launch(store.package_set(f"wasm-{GUEST_PYTHON}", wanted, fill), _SOURCES, _BYTECODE)


def _pack(site: Path, target: Path) -> None:
    with zipfile.ZipFile(
        target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for folder, _, names in os.walk(site):
            for path in (Path(folder, name) for name in names):
                archive.write(path, path.relative_to(site))
    if target.stat().st_size > _LARGEST_MB << 20:
        raise PtcError(f"These packages are over {_LARGEST_MB} MB compressed. Use the `restricted` backend.")
