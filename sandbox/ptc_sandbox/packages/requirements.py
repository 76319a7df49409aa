"""What a user may list under `packages`: a requirement such as `openpyxl>=3`, or the path of a wheel."""

import hashlib
import os
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from ptc_sandbox.errors import PtcError

MOST_PACKAGES = 200


class Wanted(NamedTuple):
    name: str
    text: str  # for the installer
    checksum: str = ""  # of a wheel on this machine, which may be rebuilt under the same name


def parse(packages: tuple[str, ...]) -> list[Wanted]:
    if len(packages) > MOST_PACKAGES:
        raise PtcError(f"At most {MOST_PACKAGES} packages can be listed, not {len(packages)}.")
    entries = filter(None, (entry.removeprefix("\ufeff").strip() for entry in packages))
    return sorted(set(map(_parse_one, entries)))


def _parse_one(entry: str) -> Wanted:
    if entry.endswith(".whl") and "://" not in entry:
        return _local_wheel(os.path.abspath(os.path.expanduser(entry)))
    try:
        requirement = Requirement(entry)
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or entry.endswith((".tar.gz", ".zip", ".txt")):
        message = f"{entry!r} is neither a package's name, as in `openpyxl>=3`, nor the path of a wheel."
        if os.path.isdir(entry):
            message += " Build a wheel of it first; for the pyodide backend, with `ptc wheel FOLDER`."
        raise PtcError(message)
    requirement.name = canonicalize_name(requirement.name)
    return Wanted(requirement.name, str(requirement))


def _local_wheel(path: str) -> Wanted:
    try:
        name = parse_wheel_filename(os.path.basename(path))[0]
        with open(path, "rb") as wheel:
            return Wanted(name, path, hashlib.file_digest(wheel, "sha256").hexdigest())
    except (InvalidWheelFilename, OSError) as error:
        raise PtcError(f"The wheel {path} can't be used: {error}") from None
