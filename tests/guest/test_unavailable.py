import socket

import pytest

import ptc


@pytest.mark.parametrize(
    ("code", "kind", "advice"),
    [
        ("import numpy.linalg", "ModuleNotFoundError", "`pyodide` or `restricted` backend"),
        ("import pandas as pd", "ModuleNotFoundError", "use csv"),
        ("import yaml", "ModuleNotFoundError", "`packages`"),
        ("import requests", "ModuleNotFoundError", "no network"),
        ("import ssl", "ModuleNotFoundError", "no network"),
        ("import ctypes", "ModuleNotFoundError", "use struct"),
        ("import mmap", "ModuleNotFoundError", "seek()"),
        ("import unheard_of", "ModuleNotFoundError", "`packages`"),
        ("import os; os.fork()", "AttributeError", "use subprocess"),
        ("import signal; signal.alarm(1)", "AttributeError", "asyncio.timeout()"),
    ],
)
def test_what_is_missing_says_what_to_use(code, kind, advice):
    with ptc.Sandbox() as box:
        error = box.run(code).error
    assert error.message.startswith(kind)
    assert advice in error.message


@pytest.mark.parametrize(
    "attempt",
    [
        "socket.create_connection(('127.0.0.1', port))",
        "urllib.request.urlopen(f'http://127.0.0.1:{port}')",
        "urllib.request.urlopen(f'https://127.0.0.1:{port}')",
        "await asyncio.open_connection('127.0.0.1', port)",
    ],
)
def test_the_network_is_refused_with_the_reason(attempt):
    code = f"""
import asyncio, socket, urllib.request
try:
    {attempt}
except OSError as error:
    print(error)
"""
    with socket.create_server(("127.0.0.1", 0)) as server, ptc.Sandbox() as box:
        result = box.run(code, variables={"port": server.getsockname()[1]})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "no network access" in result.stdout


def test_every_codec_and_standard_module_that_wasi_allows_imports():
    code = """
import codecs, encodings.aliases, importlib, sys
def failing(load, names):
    failed = []
    for name in sorted(names):
        try:
            load(name)
        except (ImportError, LookupError):
            failed.append(name)
    return " ".join(failed)
public = [name for name in sys.stdlib_module_names if name[0] != "_"]
failing(codecs.lookup, set(encodings.aliases.aliases.values())), failing(importlib.import_module, public)
"""
    with ptc.Sandbox() as box:
        codecs, modules = box.run(code).value
    assert codecs == "mbcs"
    assert modules == (
        "antigravity ctypes curses ensurepip fcntl grp idlelib mmap msvcrt nt pty pwd pydoc_data readline "
        "resource ssl syslog termios tkinter tty turtle turtledemo venv winreg winsound"
    )
