# A file opened for "w+" calls its mode "rb+" before Python 3.15, and the guest's may not be the host's.
import copy
import io
import os
import pickle


def attempt(action, *args, **kwargs):
    try:
        print(action(*args, **kwargs))
    except Exception as error:
        print(type(error).__name__, error, getattr(error, "errno", ""), getattr(error, "filename", ""))


os.mkdir("folder")
for mode in ("r", "w", "a", "x", "r+", "w+", "a+", "x+", "rb", "wb", "ab+", "rw", "rr", "rtb"):
    for name in ("old.txt", "new.txt", "folder", "missing/file", "old.txt/file", "", "a\0b", "n" * 300):
        with open("old.txt", "w") as file:
            file.write("0123456789\n")
        try:
            with open(name, mode) as file:
                print(
                    mode,
                    name,
                    file.mode.replace("wb+", "rb+"),
                    file.name,
                    file.tell(),
                    file.readable(),
                    file.writable(),
                )
                attempt(file.read, 3)
                attempt(file.write, b"xy" if "b" in mode else "xy")
                attempt(file.seek, 0)
                attempt(file.read)
            attempt(file.read)
            print(open(name).read())
        except (OSError, ValueError) as error:
            print(mode, repr(error), error)
        if os.path.exists("new.txt"):
            os.remove("new.txt")

with open("text.txt", "w", encoding="utf-16", newline="\r\n") as file:
    print("größe", "二", sep="\n", file=file)
print(open("text.txt", "rb").read(), open("text.txt", encoding="utf-16").readlines())
attempt(lambda: open("text.txt").read())
attempt(open, "text.txt", "rb", encoding="utf-8")
attempt(open, "text.txt", encoding="no-such-codec")
attempt(open, "text.txt", buffering=0)
attempt(open, None)
attempt(open, b"absent")
attempt(lambda: open("out.bin", "wb", buffering=0).write("text"))

with io.FileIO("raw.bin", "w+") as raw:
    raw.write(b"abcdef")
    raw.seek(10)
    raw.write(memoryview(b"z"))
    raw.seek(-4, os.SEEK_END)
    room = bytearray(8)
    print(raw.readinto(room), room, raw.truncate(3), raw.tell(), raw.mode.replace("wb+", "rb+"), raw.isatty())
    attempt(raw.seek, -1)
with open("raw.bin", "rb") as file:
    print(isinstance(file, io.BufferedReader), isinstance(file.raw, io.FileIO), file.peek(1), file.raw)
with open("private", "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
    file.write("x")
    file.flush()
    os.fsync(file.fileno())
    print(os.fstat(file.fileno()).st_size, oct(os.stat("private").st_mode))


class Holder:
    opener = open


print(Holder().opener("private").read(), copy.deepcopy([open]), pickle.loads(pickle.dumps(os.stat)))
with open(os.devnull, "w") as nothing:
    print("gone", file=nothing)
print(repr(open(os.devnull).read()), len(open("/dev/urandom", "rb").read(5)))

# A text file read whole has no layers until something else is asked of it.
with open("whole.txt", "wb") as out:
    out.write("é one\r\ntwo\rthree\n".encode())
with open("whole.txt") as whole:
    print(repr(whole.read()), repr(whole.read()), whole.tell(), whole.seek(0), whole.readline(), next(whole))
with open("whole.txt", encoding="utf-8") as whole:
    whole.read()
print(
    whole.closed,
    whole.name,
    whole.mode,
    whole.encoding,
    isinstance(whole, io.TextIOBase),
    type(whole).__name__,
)
for use in (whole.read, whole.readline, whole.__enter__, lambda: list(whole)):
    try:
        use()
    except ValueError:
        print("closed")
lines = iter(open("whole.txt"))
print(list(lines), repr(open("whole.txt").read(2)))
growing = open("whole.txt")
growing.read()
with open("whole.txt", "ab") as out:
    out.write(b"four\xff")
try:
    growing.read()
except UnicodeDecodeError as error:
    print(error)
for data in (b"", b"a", b"a\n", b"a\r\n", b"a\rb\r\nc\n", b"a\r"):
    with open("endings.txt", "wb") as out:
        out.write(data)
    with open("endings.txt") as whole:
        print(repr(whole.newlines), repr(whole.read()), repr(whole.newlines))
    with open("endings.txt") as whole:
        print(repr(whole.read()), repr(whole.newlines), type(whole).seek(whole, 0))
        whole.readline = lambda: "replaced"
        print(whole.readline())
        del whole.readline
        print(repr(whole.readline()))
