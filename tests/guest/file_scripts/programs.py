import asyncio
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

print(subprocess.run(["printf", "%s|", "a b", "$HOME", "it's"], capture_output=True, text=True))
print(subprocess.run("echo out; echo err >&2; exit 3", shell=True, stdout=PIPE, stderr=STDOUT))
print(subprocess.check_output(["cat"], input=b"\0\xff"), subprocess.getstatusoutput("echo hi; false"))
print(
    os.popen("echo piped").read(), os.system("exit 2"), bool(shutil.which("sort")), shutil.which("absent-x")
)
for args, options in [
    (["absent-program"], {}),
    (["false"], {"check": True}),
    (["sleep", "20"], {"timeout": 0.2}),
    (["true"], {"cwd": "absent"}),
    (["ls", "absent"], {"check": True, "stderr": DEVNULL}),
]:
    try:
        subprocess.run(args, **options)
    except (OSError, subprocess.SubprocessError) as error:
        print(type(error).__name__, getattr(error, "cmd", error), getattr(error, "returncode", None))

os.mkdir("sub")
Path("sub/names.txt").write_text("b\na\n")
with open("sub/names.txt") as source, open("sorted.txt", "w") as target:
    subprocess.check_call(["sort"], stdin=source, stdout=target)
os.environ["GREETING"] = "hello"
print(subprocess.check_output("ls; echo $GREETING", shell=True, cwd="sub"))
print(subprocess.check_output("echo $EXTRA", shell=True, env={**os.environ, "EXTRA": "1"}))
with tempfile.NamedTemporaryFile("w+") as file:
    subprocess.run(["sort", "-o", file.name, "sub/names.txt"])
    print(file.read())

first = Popen(["cat", "sub/names.txt"], stdout=PIPE)
second = Popen(["sort"], stdin=first.stdout, stdout=PIPE, text=True)
first.stdout.close()
print(second.communicate(), first.wait())
with Popen(["tr", "a-z", "A-Z"], stdin=PIPE, stdout=PIPE, text=True) as upper:
    upper.stdin.write("one\ntwo\n")
    upper.stdin.close()
    print(list(upper.stdout))
sleeper = Popen(["sleep", "20"])
try:
    sleeper.wait(0.05)
except subprocess.TimeoutExpired:
    print(sleeper.poll())
sleeper.terminate()
print(sleeper.wait())
waiter = Popen("while [ ! -e go ]; do sleep 0.02; done; echo went", shell=True, stdout=PIPE)
Path("go").touch()
print(waiter.communicate())
with ThreadPoolExecutor() as pool:
    print(list(pool.map(subprocess.getoutput, ["sleep 0.05; echo slow", "echo quick"])))


async def shout(word):
    process = await asyncio.create_subprocess_exec("tr", "a-z", "A-Z", stdin=PIPE, stdout=PIPE)
    return await process.communicate(word), process.returncode


async def main():
    print(await asyncio.gather(shout(b"a"), shout(b"b")))
    process = await asyncio.create_subprocess_shell("echo 1; echo 2", stdout=PIPE)
    print([line async for line in process.stdout], await process.wait())


asyncio.run(main())
print("before", flush=True)
os.system("echo inherited")
