"""The files that a confined native program needs in order to run at all."""

import glob
import os

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/nix/store")


def shared_libraries(prefix: str) -> list[str]:
    """The system's, and those of the installation at `prefix`."""
    # These folders may be anyone's, so only the libraries in them are opened.
    folders = [f"{prefix}/lib", "/usr/local/lib", *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    found = (glob.glob(f"{glob.escape(folder)}/*.so*") for folder in folders if os.path.isabs(folder))
    return [*_LIBRARIES, *(path for paths in found for path in paths)]
