"""Work on packages that only the guest's own Python can do, in a sandbox with no tools."""

import asyncio
import errno
import pickle
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ptc_guest.frames import RESULT
from ptc_sandbox.backends import Launch
from ptc_sandbox.errors import PtcError
from ptc_sandbox.execution import Execution
from ptc_sandbox.messages import Done, Stopped
from ptc_sandbox.packages.bare_run import bare_run
from ptc_sandbox.packages.contents import Contents
from ptc_sandbox.packages.requirements import Wanted
from ptc_sandbox.template import Template
from ptc_sandbox.worker import Worker

_SECONDS, _MEMORY_MB, _OUTPUT_MB = 900, 2048, 100
_REFUSAL = pickle.dumps(("there are no tools here", "denied", "", errno.EACCES))

_TRY_IMPORTS = """
import importlib, sys
sought, failures = set(), {}
class Witness:
    def find_spec(self, name, path=None, target=None):
        sought.add(name)
sys.meta_path.insert(0, Witness())
for module in modules:
    try:
        importlib.import_module(module)
    except (Exception, SystemExit) as error:
        failures[module] = f"{type(error).__name__}: {error}".strip().splitlines()[0][:300]
sorted(sought), failures
"""

_COMPILE = """
import importlib.util, io, marshal, os, warnings, zipfile
warnings.simplefilter("ignore")
UNCHECKED = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)
with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name != "tests"]
        for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
            try:
                with open(path, "rb") as file:
                    code = compile(file.read(), path, "exec", dont_inherit=True)
            except (SyntaxError, ValueError, RecursionError):
                continue
            name = os.path.relpath(importlib.util.cache_from_source(path), root)
            archive.writestr(name, UNCHECKED + marshal.dumps(code))
packed.getvalue()
"""


def check_imports(
    launch: Launch, backend: str, wanted: list[Wanted], found: list[Contents], stripped: list[Contents]
) -> None:
    """Refuse packages that don't load. The `stripped` ones have lost their compiled files."""
    listed = [package for package in found if package.name in {w.name for w in wanted}]
    modules = [module for package in (*stripped, *listed) for module in _public(package)]
    sought, failures = _run(launch, _TRY_IMPORTS, modules=modules)
    others = "`restricted` backend" + (", or `pyodide` if it has a wheel for that" * (backend == "wasm"))
    for package in stripped:
        # A package is known to do without its compiled part only if it has looked for it and carried on.
        is_proven = package.extensions.intersection(sought) and not failures.keys() >= set(_public(package))
        if package.extensions and not is_proven:
            raise PtcError(
                f"{package.name} needs compiled code that the {backend} backend can't load. Use the {others}."
            )
    for package in listed:
        if package.modules and failures.keys() >= set(_public(package)):
            cause = failures[_public(package)[0]]
            raise PtcError(
                f"{package.name} does not load on the {backend} backend ({cause}). Try `restricted`."
            )


def compile_all(launch: Launch, root: str) -> bytes:
    """A zip archive of `__pycache__` files for the modules under the guest's folder `root`."""
    return bytes(_run(launch, _COMPILE, root=root))


def _public(package: Contents) -> list[str]:
    return [module for module in package.modules if not module.startswith("_")] or package.modules


def _run(launch: Launch, code: str, **variables: Any) -> Any:
    template = Template(launch)
    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's may have an event loop already.
            return thread.submit(asyncio.run, _serve(template, bare_run(code, **variables))).result()
    finally:
        template.close()
        template._process.wait()


async def _serve(template: Template, setup: dict[str, Any]) -> Any:
    worker = Worker(*template.take(_MEMORY_MB))
    try:
        if not await worker.start():
            raise PtcError(f"The sandbox could not start: {template.last_words()}")
        execution = Execution(worker.channel, _SECONDS, _OUTPUT_MB, None)
        execution.begin(setup)
        while not isinstance(turn := await execution.next(eager=False), Done):
            execution.answer([RESULT.pack(call[0], False, len(_REFUSAL)) + _REFUSAL for call in turn.calls])
        if turn.error:
            raise Stopped(turn.error.kind, turn.error.message)
        return turn.value
    except Stopped as stop:
        raise PtcError(f"The packages failed to load in the sandbox: {stop}") from None
    finally:
        worker.close()
