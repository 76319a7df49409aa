"""Packages for the pyodide backend: pure wheels, and those compiled for Pyodide."""

import contextlib
import io
import zipfile
from collections.abc import Callable
from pathlib import Path

from ptc_sandbox.backends import Launch
from ptc_sandbox.backends.pyodide import wheels
from ptc_sandbox.backends.pyodide.runtime import GUEST_PACKAGES, PLATFORM, PYTHON
from ptc_sandbox.packages import requirements, store
from ptc_sandbox.packages.kept import Show
from ptc_sandbox.packages.programs import StepFailed

_FOR_PYODIDE = f"--python-version={PYTHON}", f"--python-platform={PLATFORM}"


def provide(packages: tuple[str, ...], launch: Callable[[Path], Launch]) -> Path | None:
    wanted = requirements.parse(packages)

    def fill(site: Path, show: Show) -> None:
        from ptc_sandbox.packages import contents, trial

        show("downloading")
        _install([entry.text for entry in wanted], site)
        found = contents.installed_in(site)
        stripped = contents.strip_libraries(found, keep=contents.is_for_pyodide)
        show("trying them")
        trial.check_imports(launch(site), "pyodide", wanted, found, stripped)
        show("compiling them")
        if not wheels.precompile(site):
            zipfile.ZipFile(io.BytesIO(trial.compile_all(launch(site), GUEST_PACKAGES))).extractall(site)

    return store.package_set(PLATFORM, wanted, fill) if wanted else None


def _install(texts: list[str], site: Path) -> None:
    from ptc_sandbox.packages import contents

    try:
        return store.install(texts, site, *_FOR_PYODIDE)
    except StepFailed as refusal:
        # One of them may have its Python files only in wheels for other systems, as PyYAML does.
        try:
            store.install(texts, site, f"--python-version={PYTHON}", store.FOR_LINUX)
        except StepFailed:
            raise refusal from None
    for package in contents.installed_in(site):
        if package.libraries:
            with contextlib.suppress(StepFailed):
                pinned = f"{package.name}=={package.version}"
                store.install([pinned], site, "--no-deps", "--reinstall", *_FOR_PYODIDE)
