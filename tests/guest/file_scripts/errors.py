import errno
import os
import shutil
import traceback
from pathlib import Path

os.makedirs("full/inner")
Path("file").write_text("x")
os.symlink("loop", "loop")
for action, *args in [
    (os.rmdir, "full"),
    (os.rmdir, "file"),
    (os.remove, "full"),
    (os.mkdir, "file"),
    (os.listdir, "file"),
    (os.listdir, Path("absent")),
    (os.rename, "absent", "other"),
    (os.rename, "full", "full/inner/deeper"),
    (os.replace, "file", "full"),
    (os.stat, "loop"),
    (os.readlink, "file"),
    (os.chdir, "file"),
    (os.symlink, "target", "file"),
    (os.path.getsize, "absent"),
    (os.close, 99),
    (os.makedirs, "full/inner"),
    (shutil.copy, "file", "file"),
    (shutil.rmtree, "absent"),
    (Path("absent").read_text,),
    (Path("file").touch, 0o666, False),
]:
    try:
        action(*args)
    except OSError as error:
        print(type(error).__name__, error, error.errno, errno.errorcode.get(error.errno), error.args)
        print(len(traceback.extract_tb(error.__traceback__)) == 1)
print(errno.ENOENT, errno.EACCES, errno.ENOTEMPTY, errno.ETIMEDOUT, errno.ESTALE, errno.ECANCELED)
for code in (errno.ENOENT, errno.EEXIST, errno.EACCES, errno.EPIPE, errno.ECONNREFUSED, errno.ENOSPC):
    print(repr(OSError(code, os.strerror(code))))
