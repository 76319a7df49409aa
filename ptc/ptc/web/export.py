"""Sessions and comparisons as single HTML files, which load nothing and need no server."""

import base64
import hashlib
import html
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptc.web.assets import joined_script, joined_styles
from ptc.web.changes import read_changes
from ptc.web.display import shown
from ptc.web.trace import VERSION, CallDetail, as_json, read_details, read_page
from ptc_runtime.errors import PtcError
from ptc_runtime.sessions.summary import summarise

DETAIL_BYTES = 20_000_000
_LONGEST_DETAIL = 20_000
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="ptc viewer {version}">
<title>{title}</title>
<style>{style}</style>
<body>
<main id="main"><noscript>This page needs JavaScript.</noscript></main>
{data}
<script type="module">{script}</script>
</body>
</html>
"""


def session_html(folder: str | os.PathLike[str]) -> str:
    """`folder` is the session's own, which holds its log."""
    session = _session(Path(folder), DETAIL_BYTES)
    title = session["summary"].title or session["summary"].id
    return _page(title, "viewer/exported.js", joined_styles(), {"session": session})


def report_html(report: dict[str, Any], traces: Mapping[str, Path]) -> str:
    """`traces` gives the folder of each trial's session, by the trial's id."""
    blocks: dict[str, Any] = {"report": report}
    texts: dict[str, int] = {}
    for name, folder in traces.items():
        try:
            session = blocks[f"trace:{name}"] = _session(Path(folder), DETAIL_BYTES // len(traces))
        except (PtcError, OSError) as error:
            blocks[f"trace:{name}"] = {"problem": shown(str(error))}
            continue
        for entry in session["page"]["entries"]:
            if entry["kind"] == "context":  # Most trials have the same prompts and tools.
                entry["shared"] = texts.setdefault(entry.pop("text"), len(texts))
    blocks["texts"] = list(texts)
    return _page("ptc compare", "report/main.js", joined_styles("report"), blocks)


def _session(folder: Path, room: int) -> dict[str, Any]:
    return {
        "summary": summarise(folder),
        "page": read_page(folder),
        "details": _fitting(read_details(folder, _LONGEST_DETAIL), room),
        "changes": read_changes(folder, room),
    }


def _fitting(details: dict[int, CallDetail], room: int) -> dict[int, CallDetail]:
    """A call that is left out still has its one-line arguments and result."""
    return {number: each for number, each in details.items() if (room := room - len(as_json(each))) >= 0}


def _page(title: str, entry: str, style: str, blocks: dict[str, Any]) -> str:
    script = joined_script(entry)
    policy = f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; base-uri 'none'"
    data = "\n".join(_block(name, value) for name, value in blocks.items())
    title = html.escape(shown(title))
    return _PAGE.format(policy=policy, version=VERSION, title=title, style=style, data=data, script=script)


def _block(name: str, value: Any) -> str:
    text = as_json(value).decode().replace("<", "\\u003c")
    return f'<script type="application/json" id="{html.escape(name)}">{text}</script>'


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
