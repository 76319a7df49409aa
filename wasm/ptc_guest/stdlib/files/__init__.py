"""Sends `open()`, `os` and all that is built on them through the gate."""

import errno
import io
import os
import posix
import sys
from typing import Any

from ptc_guest import link
from ptc_guest.stdlib.files import descriptors, errors, gate, handles, listing, paths, streams, unclosed
from ptc_guest.stdlib.files.replacing import replace
from ptc_guest.stdlib.on_import import on_import

_LINUX_ENOENT = 2


def install() -> None:
    if errno.ENOENT != _LINUX_ENOENT:
        errors.renumber_as_linux()
    link.before_call.append(gate.before_call)
    replace(io, {"open": streams.open, "open_code": streams.open_code, "FileIO": streams.FileIO})
    functions = {
        **paths.FUNCTIONS,
        **descriptors.FUNCTIONS,
        "listdir": listing.listdir,
        "scandir": listing.scandir,
    }
    trimmed = {name: errors.ending_in_caller(function) for name, function in functions.items()}
    replace(os, {**trimmed, "DirEntry": listing.DirEntry})
    replace(os.path, {"islink": listing.islink})
    os.walk = listing.as_one_search(os.walk)
    os.supports_follow_symlinks.update((os.stat, os.utime))
    os.supports_fd.update((os.stat, os.chmod, os.utime, os.truncate, os.listdir, os.scandir, os.chdir))
    os.supports_dir_fd.update((os.open, os.stat, os.mkdir, os.rmdir, os.rename, os.readlink, os.utime))
    if sys.platform != "wasi":
        # These open files from C. Without them `dbm` and `shelve` fall back on modules that use the gate.
        sys.modules.update(dict.fromkeys(("_dbm", "_gdbm")))  # type: ignore[arg-type]
    on_import("glob", _adjust_glob)
    # The host's tables of types are out of reach, and each try would be a refused call.
    on_import("mimetypes", lambda mimetypes: mimetypes.knownfiles.clear())
    on_import("pathlib", _adjust_pathlib)
    on_import("shutil", _adjust_shutil)
    on_import("tempfile", _adjust_tempfile)


def begin_run(setup: dict[str, Any]) -> None:
    gate.enter(setup["cwd"])
    handles.attach_standard_streams()


def end_run() -> None:
    unclosed.write_out()


def _adjust_glob(glob: Any) -> None:
    glob.glob = listing.as_one_search(glob.glob)
    glob.iglob = listing.as_one_search(glob.iglob)
    for name in ("scandir", "lstat"):
        if getattr(glob._StringGlobber, name, None) is getattr(posix, name):
            setattr(glob._StringGlobber, name, getattr(os, name))


def _adjust_pathlib(pathlib: Any) -> None:
    pathlib.Path.glob = listing.as_one_search(pathlib.Path.glob)
    pathlib.Path.rglob = listing.as_one_search(pathlib.Path.rglob)
    if copying := getattr(pathlib, "_os", None):
        copying._ficlone = copying._fcopyfile = copying._copy_file_range = copying._sendfile = None


def _adjust_shutil(shutil: Any) -> None:
    # The fast ways to copy need real descriptors, and the careful way to remove is the host's job.
    shutil._USE_CP_SENDFILE = shutil._USE_CP_COPY_FILE_RANGE = shutil._HAS_FCOPYFILE = False
    shutil._use_fd_functions = False
    shutil._rmtree_impl = shutil._rmtree_unsafe
    shutil.COPY_BUFSIZE = 1 << 20


def _adjust_tempfile(tempfile: Any) -> None:
    tempfile.tempdir = None
    tempfile._get_default_tempdir = gate.temp_folder
    tempfile._O_TMPFILE_WORKS = False
    for method in vars(tempfile._TemporaryFileCloser).values():
        if defaults := getattr(method, "__defaults__", None):
            method.__defaults__ = tuple(os.unlink if old is posix.unlink else old for old in defaults)
