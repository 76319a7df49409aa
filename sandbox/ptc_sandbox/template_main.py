"""The entry point of a template process."""

import importlib
import resource
import socket

from ptc_sandbox.forkserver import die_with_host


def main(lifeline: str, requests: str, module: str, *arguments: str) -> None:
    die_with_host(int(lifeline))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    importlib.import_module(module).main(socket.socket(fileno=int(requests)), *arguments)
