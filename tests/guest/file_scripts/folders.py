import filecmp
import glob
import os
import shutil
from pathlib import Path

for name in ("a/one.csv", "a/b/two.csv", "a/b/c/three.txt", "a/.hidden.csv", "größe 1.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(name)
os.symlink("a/b", "shortcut")
os.symlink("nowhere", "dangling")
os.makedirs(os.path.abspath("deep/er"), exist_ok=True)

print(sorted((top, sorted(folders), sorted(files)) for top, folders, files in os.walk(".")))
print([top for top, _, _ in os.walk("a", topdown=False)])
print(sorted(top for top, *_ in os.walk(".", followlinks=True)))
print(
    sorted(glob.glob("a/**/*.csv", recursive=True)),
    sorted(glob.iglob("*/")),
    glob.glob("b/*.csv", root_dir="a"),
)
print(sorted(map(str, Path("a").rglob("*.csv"))), sorted(map(str, Path().iterdir())))
with os.scandir() as entries:
    print(sorted((e.name, e.path, e.is_dir(), e.is_file(), e.is_symlink()) for e in entries))
print(sorted(os.listdir(b"a")), [e.stat().st_size for e in os.scandir("a/b/c")])
print(os.path.exists("dangling"), os.path.lexists("dangling"), os.readlink("shortcut"))
print(Path("shortcut/c/..").resolve(strict=True).relative_to(Path.cwd()), os.path.samefile("shortcut", "a/b"))

os.utime("a/one.csv", (1_000_000_000, 1_234_567_890.5))
os.chmod("a/one.csv", 0o755)
shutil.copytree("a", "copy", ignore=shutil.ignore_patterns("*.txt"))
print(os.path.getmtime("copy/one.csv"), os.access("copy/one.csv", os.X_OK), os.access("a/b/two.csv", os.X_OK))
print(filecmp.cmp("a/one.csv", "copy/one.csv", shallow=False), filecmp.dircmp("a/b/c", "copy/b/c").left_only)
print(shutil.move("copy/b", "deep/er"), shutil.copy2("größe 1.csv", "deep"))
shutil.copytree("deep", "deep2", symlinks=True)
shutil.rmtree("copy")
os.renames("deep/er/b/two.csv", "x/y/two.csv")
os.link("x/y/two.csv", "hard")

start = os.getcwd()
os.chdir("shortcut")
print(os.path.relpath(os.getcwd(), start), sorted(os.listdir("..")), open("two.csv").read())
os.chdir(start)
folder = os.open("a", os.O_RDONLY)
print(os.stat("one.csv", dir_fd=folder).st_size, sorted(os.listdir(folder)))
os.fsync(folder)
os.close(folder)
odd = os.fsdecode(b"caf\xe9.txt")
Path(odd).write_bytes(b"x")
print(odd in os.listdir(), Path(odd).read_bytes())
