import fileinput
import logging
import logging.handlers
import os
import sys
import tempfile
from pathlib import Path

Path("a.txt").write_text("one\ntwo\n")
with open("a.txt") as reader:
    os.remove("a.txt")
    print(reader.read(), os.path.exists("a.txt"))

os.mkdir("logs")
with open("logs/old.log", "w") as log:
    log.write("before\n")
    log.flush()
    os.rename("logs/old.log", "logs/new.log")
    os.rename("logs", "archive")
    log.write("after\n")

Path("data.txt").write_text("old\n")
with open("data.txt") as source, open("data.tmp", "w") as target:
    os.replace("data.tmp", "data.txt")
    target.write(source.read().upper())

os.symlink("data.txt", "link")
with open("link", "a") as through:
    os.remove("link")
    through.write("through the link\n")

with open("tail.log", "w", buffering=1) as writer, open("tail.log") as follower:
    for number in range(3):
        print(number, file=writer)
        print(repr(follower.readline()), repr(follower.readline()))

with open("data.txt", "w"):
    print(os.path.getsize("data.txt"))
Path("data.txt").write_text("a\nb\n")
for line in fileinput.input("data.txt", inplace=True, backup=".bak"):
    print(line.upper(), end="")
open("dropped.txt", "w").write("closed when dropped")
print(Path("dropped.txt").read_text())

with tempfile.TemporaryFile("w+") as file:
    file.write("unnamed")
    file.seek(0)
    print(file.read(), os.fstat(file.fileno()).st_size)
with tempfile.SpooledTemporaryFile(max_size=10) as file:
    for _ in range(10):
        file.write(b"x" * 1_000_000)
    file.seek(-3, os.SEEK_END)
    print(file.tell(), file.read())
with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
    file.write("{}")
    file.flush()
    print(Path(file.name).read_text())
print(os.path.exists(file.name))
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "inner").mkdir()
    Path(folder, "inner", "file").write_text("x")
print(os.path.exists(folder))
descriptor, name = tempfile.mkstemp(dir=".")
with os.fdopen(descriptor, "w") as file:
    file.write("atomic")
os.replace(name, "result.txt")

first = os.open("low.bin", os.O_RDWR | os.O_CREAT, 0o644)
second = os.dup(first)
os.write(first, b"abcdef")
os.close(first)
print(
    os.lseek(second, 0, os.SEEK_CUR), os.pread(second, 2, 1), os.pwrite(second, b"Z", 0), os.read(second, 9)
)
os.close(second)
sys.stdout.flush()
os.write(1, b"straight to 1\n")
with open(sys.stdout.fileno(), "w", closefd=False) as out:
    out.write("reopened\n")

logger = logging.getLogger("job")
logger.addHandler(logging.handlers.RotatingFileHandler("job.log", maxBytes=30, backupCount=2))
for number in range(12):
    logger.warning("step %d", number)
left_open = open("left_open.txt", "w")
left_open.write("never closed")
