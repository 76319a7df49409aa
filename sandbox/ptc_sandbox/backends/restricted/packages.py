"""Packages for the restricted backend: the user's own installation where it serves, or else wheels."""

import sys
import sysconfig
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement

from ptc_sandbox.backends.restricted import site_folders
from ptc_sandbox.errors import PtcError
from ptc_sandbox.packages import requirements, store
from ptc_sandbox.packages.contents import contents_of, installed_in
from ptc_sandbox.packages.kept import Show


def provide(packages: tuple[str, ...]) -> tuple[str, list[str], list[str]]:
    """The folder that was installed, if any; the modules that scripts may import; and the versions."""
    wanted = requirements.parse(packages)
    present = {entry: found for entry in wanted if (found := _already_installed(entry))}
    contents = [contents_of(distribution) for distribution in present.values()]
    folder = ""
    if len(present) < len(wanted):
        # One resolution for all, so that they agree on what they share.
        pins = {entry.name: f"{entry.name}=={found.version}" for entry, found in present.items()}
        missing = [entry for entry in wanted if entry not in present]

        def fill(scratch: Path, show: Show) -> None:
            show("downloading")
            (constraints := scratch / "constraints.txt").write_text("\n".join(pins.values()))
            options = "--compile-bytecode", f"--constraints={constraints}"
            store.install([entry.text for entry in missing], scratch, *options)

        target = f"restricted-{sysconfig.get_config_var('SOABI') or sys.implementation.cache_tag}"
        key = [entry._replace(text=pins.get(entry.name, entry.text)) for entry in wanted]
        folder = str(store.package_set(target, key, fill))
        contents += installed_in(Path(folder))
    modules = sorted({module.partition(".")[0] for package in contents for module in package.modules})
    return folder, modules, [f"{package.name}-{package.version}" for package in contents]


def _already_installed(entry: requirements.Wanted) -> Distribution | None:
    if entry.checksum:
        return None
    requirement = Requirement(entry.text)
    found = next(iter(distributions(name=entry.name, path=site_folders())), None)
    if found and '"editable":true' in (found.read_text("direct_url.json") or "").replace(" ", ""):
        raise PtcError(
            f"{entry.name} is installed in editable mode, and scripts may not read its project's folder. "
            "Build a wheel of it, and list the wheel's path."
        )
    if found and not requirement.extras and requirement.specifier.contains(found.version, prereleases=True):
        return found
    return None
