"""The host's time zone, as a script is told of it."""

import os
from functools import cache


def local_zone() -> str:
    """A key such as `Europe/Paris`, or a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`."""
    return _zone_named(os.environ.get("TZ", "/etc/localtime").removeprefix(":"))


@cache
def _zone_named(name: str) -> str:
    if not name.startswith("/"):
        return name or "UTC"
    if key := os.path.realpath(name).partition("/zoneinfo/")[2]:
        return key.removeprefix("posix/").removeprefix("right/")
    try:
        with open(name, "rb") as file:
            data = file.read(1 << 20)
    except OSError:
        return "UTC"
    # The last line of a zone file is its present rule.
    return (
        data.rstrip(b"\n").rpartition(b"\n")[2].decode("ascii", "replace") if data[:4] == b"TZif" else "UTC"
    )
