"""The flags that several commands share, and the settings that they make."""

import argparse
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ptc_runtime.settings import Settings


def add_workspace(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workspace", "-w", default=".", metavar="FOLDER", help="the folder to work in (default: .)"
    )


def add_settings(parser: argparse.ArgumentParser) -> None:
    """Everything that `settings_from` reads."""
    add_workspace(parser)
    add = parser.add_argument
    add("--preset", help="ptc (default), standard, minimal, creator, or your own by name or path")
    add("--model", help="the model's name on the server")
    add("--base-url", metavar="URL", help="an OpenAI-compatible endpoint (default: $OPENAI_BASE_URL)")
    add("--provider", help="a provider named in the settings")
    add("--backend", choices=("wasm", "restricted", "pyodide"), help="what runs scripts (default: wasm)")
    add(
        "--package",
        "--packages",
        dest="packages",
        action="append",
        metavar="NAME",
        help="a package that scripts may import",
    )
    add("--tools", action="append", metavar="PLUGIN", help="a module or .py file with tools")
    add("--mcp-config", metavar="FILE", help='a {"mcpServers": {...}} file')
    add("--mode", choices=("read-only", "workspace-write", "full-access"), help="what may be changed")
    add("--plan", action="store_true", default=None, help="change nothing until you approve a plan")
    add("--timeout", type=float, metavar="SECONDS", help="a script's own time (default: 60)")
    add("--memory-mb", type=int, metavar="MB", help="a script's memory (default: 1024)")
    add("--patch", action="append", default=[], metavar="FILE", help="settings to lay over the others")


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run", action="store_true", help="preview the file changes; `ptc apply` makes them"
    )


def flags_from(args: argparse.Namespace) -> dict[str, Any]:
    from ptc_runtime.config import read_mcp_config

    return {
        "model": {"name": args.model, "base_url": args.base_url, "provider": args.provider},
        "backend": args.backend,
        "packages": args.packages,
        "plugins": args.tools
        and [os.path.abspath(spec) if os.path.exists(spec) else spec for spec in args.tools],
        "mcp_servers": args.mcp_config and read_mcp_config(args.mcp_config),
        "permissions": {"mode": args.mode, "plan": args.plan},
        "limits": {"timeout": args.timeout, "memory_mb": args.memory_mb},
    }


def settings_from(args: argparse.Namespace) -> Settings:
    from ptc_runtime.config import load_settings

    return load_settings(args.preset, args.workspace, args.patch, flags_from(args))


def origin_of(args: argparse.Namespace) -> dict[str, Any]:
    """For a session's header: where to find again the MCP settings, which may hold secrets."""
    from ptc_runtime.resume.origin import describe_origin

    return {"origin": describe_origin(args.preset, args.patch, args.mcp_config)}
