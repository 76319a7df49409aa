"""`ptc doctor`: what is installed, and what is enforced."""

import argparse
import json
import os
import platform
import tempfile
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version

from ptc.cli import options
from ptc.cli.terminal import printable
from ptc_sandbox.errors import PtcError

Row = tuple[str, str, bool, str]  # section, name, whether it works, detail
_LIBRARIES = ("ptc", "wasmtime", "componentize-py", "RestrictedPython", "openai", "mcp")
_EXTRAS = {"ray": "ray", "embeddings": "fastembed", "test": "hypothesis"}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_settings(parser)
    parser.add_argument("--json", action="store_true", help="print a list of objects")


def run(args: argparse.Namespace) -> int:
    """Fails only where the main job can't run: a missing extra is no fault."""
    from ptc_sandbox import backends, confine

    trials = list(_trials(args))
    walls = [("Confinement", *row) for row in confine.report()]
    choices = [("Backends", *row) for row in backends.report()]
    rows = [*_installed(), *walls, *choices, *trials]
    if args.json:
        print(
            json.dumps(
                [dict(zip(("section", "name", "ok", "detail"), row, strict=True)) for row in rows], indent=2
            )
        )
    else:
        for index, (section, name, ok, detail) in enumerate(rows):
            if not index or rows[index - 1][0] != section:
                print(section)
            print(printable(f"  {'ok' if ok else 'no':<3} {name:<18} {detail}"))
    return 0 if all(ok for _, name, ok, _ in trials if name != "model") else 1


def _installed() -> Iterator[Row]:
    from ptc_runtime.extras import install_command
    from ptc_sandbox.folders import cache_folder, home_folder

    yield (
        "Installed",
        "Python",
        True,
        f"{platform.python_version()} on {platform.system()} {platform.release()}",
    )
    for name, distribution in [*zip(_LIBRARIES, _LIBRARIES, strict=True), *_EXTRAS.items()]:
        try:
            yield "Installed", name, True, version(distribution)
        except PackageNotFoundError:
            yield "Installed", name, False, f"optional: {install_command(name)}"
    yield "Installed", "home", True, str(home_folder())
    yield "Installed", "cache", True, str(cache_folder())


def _trials(args: argparse.Namespace) -> Iterator[Row]:
    from ptc.sandbox import Sandbox

    try:
        settings = options.settings_from(args)
    except PtcError as error:
        yield "Checks", "settings", False, str(error)
        return
    yield "Checks", "settings", True, f"preset {settings.preset}, {settings.permissions.mode}"
    key = "OPENAI_API_KEY is set" if os.environ.get("OPENAI_API_KEY") else "OPENAI_API_KEY is not set"
    yield (
        "Checks",
        "model",
        bool(settings.model.name),
        f"{settings.model.name or 'none chosen; pass --model'} ({key})",
    )
    scripts = {
        "script": f"import sys; '{settings.backend} runs CPython ' + sys.version.split()[0]",
        "bash": "import subprocess; subprocess.check_output(['printf', 'runs confined'], text=True)",
    }
    with tempfile.TemporaryDirectory() as folder, Sandbox(workspace=folder, backend=settings.backend) as box:
        for name, code in scripts.items():
            try:
                result = box.run(code)
                yield "Checks", name, result.ok, result.error.message if result.error else result.value
            except PtcError as error:
                yield "Checks", name, False, str(error)
