"""Starts a Python process that has ptc's code and nothing else of the host's."""

import os
import subprocess
import sys
from collections.abc import Sequence

_BOOT = (
    "import sys, importlib; sys.path[:] = sys.argv[1].split('\\n');"
    "importlib.import_module(sys.argv[2]).main(*sys.argv[3:])"
)


def start_python(module: str, *arguments: str, descriptors: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    """Run `module.main(*arguments)` in a new session, with no environment and stderr piped."""
    # Leaves out the script's folder and the working directory, either of which a model may write to.
    own = {os.path.dirname(os.path.dirname(sys.modules[name].__file__ or "")) for name in ("ptc_sandbox",)}
    try:
        writable = {os.getcwd(), os.path.dirname(os.path.abspath(sys.argv[0] if sys.argv else ""))} - own
        path = [entry for entry in sys.path if os.path.abspath(entry) not in writable]
    except FileNotFoundError:  # The working directory has been removed.
        writable = {os.path.dirname(sys.argv[0] if sys.argv else "")} - own
        path = [entry for entry in sys.path if os.path.isabs(entry) and entry not in writable]
    environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-S", "-P", "-X", "utf8", "-c", _BOOT, "\n".join(path), module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd="/",
        # A fixed hash seed keeps the order of sets the same when a session is resumed.
        env={**environment, "PYTHONHASHSEED": "1", "TZ": "UTC"},
        pass_fds=descriptors,
        start_new_session=True,
    )
