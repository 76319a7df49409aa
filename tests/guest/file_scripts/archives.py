import bz2
import gzip
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

os.chdir(tempfile.mkdtemp())
Path("src/sub").mkdir(parents=True)
text = "".join(f"row {number} {number**3}\n" for number in range(20_000))
Path("src/big.txt").write_text(text)
Path("src/sub/small.txt").write_text("small")

for module in (gzip, bz2, lzma):
    name = f"rows.{module.__name__}"
    with module.open(name, "wt") as file:
        file.write(text)
    with module.open(name, "at") as file:
        file.write("zweiter Ström\n")
    with module.open(name, "rt") as file:
        print(name, file.read() == text + "zweiter Ström\n")
    packed = module.compress(text.encode())
    print(module.decompress(packed) == text.encode())
    for damaged in (packed[:-20], b"not compressed at all"):
        try:
            module.decompress(damaged)
        except Exception as error:
            print(type(error).__name__, error)

for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
    with zipfile.ZipFile("out.zip", "w", method) as archive:
        archive.write("src/big.txt")
    with zipfile.ZipFile("out.zip", "a") as archive:
        archive.writestr("note.txt", "added")
    with zipfile.ZipFile("out.zip") as archive:
        print(archive.namelist(), archive.testzip(), archive.read("src/big.txt") == text.encode())

for kind in ("zip", "tar", "gztar", "bztar", "xztar"):
    shutil.unpack_archive(shutil.make_archive(kind, kind, "src"), kind)
    print(kind, Path(kind, "big.txt").read_text() == text, Path(kind, "sub/small.txt").read_text())
with tarfile.open("xztar.tar.xz") as archive:
    print(sorted(archive.getnames()))
shutil.rmtree(os.getcwd())
