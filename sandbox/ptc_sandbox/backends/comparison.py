"""How the backends compare, and which of them this machine can run."""

import shutil

from ptc_sandbox.backends.pyodide.runtime import find_node, runtime_folder
from ptc_sandbox.confine.worker import confine_worker
from ptc_sandbox.errors import PtcError
from ptc_sandbox.python_process import start_python

_TRAITS = {
    "wasm": "isolated by WASM and the OS; about a third of native speed; pure-Python packages; "
    "variables survive a timeout",
    "restricted": "isolated by the OS alone; native speed; any package with a wheel; "
    "variables survive a timeout unless a package starts threads",
    "pyodide": "isolated by the OS alone; WASM speed and slow to start; pure-Python and Pyodide wheels; "
    "a timeout loses the variables",
}


def compare() -> list[tuple[str, bool, str]]:
    no_wall = _wall_problem()
    problems = {"wasm": "", "restricted": no_wall, "pyodide": no_wall or _node_problem()}
    return [
        (name, not problems[name], f"{problems[name]} Otherwise: {traits}" if problems[name] else traits)
        for name, traits in _TRAITS.items()
    ]


def _wall_problem() -> str:
    return start_python(__name__).communicate()[1].decode(errors="replace").strip()


def _node_problem() -> str:
    try:
        find_node()
    except PtcError as error:
        return str(error)
    return "" if runtime_folder().is_dir() or shutil.which("npm") else "It needs npm to fetch Pyodide."


def main() -> None:
    """Tries the wall, in a process of its own."""
    try:
        confine_worker(required=True)
    except PtcError as error:
        raise SystemExit(str(error)) from None
