"""How to install an optional part of ptc."""

import json
import shlex
import sys
from importlib import metadata
from urllib.parse import unquote, urlsplit

_NOT_BUILT_FOR_3_15 = ("ray", "embeddings")


def install_command(extra: str) -> str:
    """It names the folder or wheel that ptc came from, since on PyPI the name `ptc` is not this project's."""
    try:
        distribution = metadata.distribution("ptc")
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        installer = distribution.read_text("INSTALLER") or ""
    except metadata.PackageNotFoundError:
        origin, installer = {}, ""
    url = urlsplit(origin.get("url", ""))
    source = unquote(url.path) if url.scheme == "file" else "/path/to/ptc"
    editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
    if installer.strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "install"]
    line = shlex.join([*command, *editable, f"{source}[{extra}]"])
    if extra in _NOT_BUILT_FOR_3_15 and sys.version_info >= (3, 15):
        return f"{line}  # if that finds no build for this Python, install ptc under Python 3.14"
    return line
