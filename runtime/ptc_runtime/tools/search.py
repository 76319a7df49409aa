"""The search tools: glob and grep."""

import errno
import stat
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypedDict

from ptc_runtime.errors import ToolError
from ptc_runtime.files import text as texts
from ptc_runtime.files.disk import child_of, os_error
from ptc_runtime.files.globbing import GIT_DATA, Deadline, Globber, expand_braces
from ptc_runtime.tool import Context, tool
from ptc_runtime.wording import first_few

if TYPE_CHECKING:
    from ptc_runtime.runtime import Runtime

MAX_FILE_BYTES = 256 << 20
MAX_MATCHES = 1_000_000

_UNDECODED = "the rest was searched; pass the right `encoding`"
_CHARACTERS_SHOWN = 500


class Match(TypedDict):
    path: str
    line: int
    text: str


class _Told:
    """That grep leaves out .git is said once, not with every search."""

    def __init__(self, runtime: Runtime) -> None:
        self.of_git = False


class _Search:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.workspace = runtime.workspace
        self.deadline = Deadline(runtime.settings.limits.tool_timeout)
        self.globber = Globber(self.workspace, self.deadline, self.skip)
        self._skipped: dict[str, list[str]] = {}

    def skip(self, path: str, reason: str) -> None:
        self._skipped.setdefault(reason, []).append(path)

    def report(self, name: str) -> None:
        for reason, paths in self._skipped.items():
            if reason == GIT_DATA:
                if name == "glob" or (told := self.runtime.state(_Told)).of_git:
                    continue
                told.of_git = True
            named = first_few(sorted(paths))
            if reason == _UNDECODED:
                self.runtime.notify(f"{name} could not decode all of {named} ({reason})")
            else:
                self.runtime.notify(f"{name} skipped {named} ({reason})")

    def contents(self, path: str, include: str | None) -> Iterator[tuple[str, bytes | OSError]]:
        workspace, size = self.workspace, MAX_FILE_BYTES + 1
        if not stat.S_ISDIR(workspace.stat(path).st_mode):
            yield workspace.relative(workspace.locate(path)), workspace.read_bytes(path, 0, size)
            return
        patterns = [one if "/" in one else "**/" + one for one in expand_braces(include or "*")]
        patterns = [one + "**" if one.endswith("/") else one for one in patterns]
        for folder in self.globber.find(patterns, path):
            read = workspace.disk.read_each(folder.real, folder.files, size)
            for name, data in zip(folder.files, read, strict=True):
                yield folder.prefix + name, data
            for name in folder.links:
                try:
                    yield folder.prefix + name, workspace.read_bytes(child_of(folder.real, name), 0, size)
                except OSError as error:
                    yield folder.prefix + name, error

    def as_utf8(self, path: str, data: bytes | OSError, encoding: str | None) -> bytes:
        if isinstance(data, OSError):
            self.skip(path, str(data.strerror))
            return b""
        if len(data) > MAX_FILE_BYTES:
            self.skip(path, f"over {MAX_FILE_BYTES >> 20} MiB")
            return b""
        if not encoding and data.isascii() and b"\0" not in data:
            return data
        try:
            text, whole = texts.decode(data, encoding), True
        except UnicodeError:
            text, whole = texts.decode(data, encoding, "replace"), False
        if not encoding and "\0" in text:
            self.skip(path, "binary; pass `encoding` to search it")
            return b""
        if not whole:
            self.skip(path, _UNDECODED)
        return text.encode(errors="replace")


def _show_paths(paths: list[str], args: dict[str, Any]) -> str:
    return "\n".join(paths) or "No files match."


def _show_matches(matches: list[Match], args: dict[str, Any]) -> str:
    def shorten(text: str) -> str:
        left = len(text) - _CHARACTERS_SHOWN
        return f"{text[:_CHARACTERS_SHOWN]} ({left} more characters)" if left > 0 else text

    return "\n".join(f"{m['path']}:{m['line']}:{shorten(m['text'])}" for m in matches) or "No lines match."


@tool(read_only=True, confined=True, render=_show_paths)
def glob(ctx: Context, pattern: str, path: str | None = None) -> list[str]:
    """Sorted paths of the files matching a pattern like "**/*.{csv,tsv}". End it in / for folders."""
    search = _Search(ctx.runtime)
    if not stat.S_ISDIR(search.workspace.stat(path := path or ".").st_mode):
        raise os_error(errno.ENOTDIR, path)
    folders = search.globber.find(expand_braces(pattern), path)
    found = {folder.prefix + name for folder in folders for name in folder.files + folder.links}
    search.report("glob")
    return sorted(found)


@tool(read_only=True, confined=True, render=_show_matches)
def grep(
    ctx: Context,
    pattern: str,
    path: str | None = None,
    include: str | None = None,
    encoding: str | None = None,
) -> list[Match]:
    """Lines matching an RE2 regex; (?i) ignores case. `include` is a glob like "*.py"."""
    from ptc_runtime.files.matching import LineMatcher

    search = _Search(ctx.runtime)
    matcher = LineMatcher(pattern, search.deadline.check)
    found: dict[str, list[Match]] = {}
    count = 0
    is_kept = ctx.runtime.session.permissions.unreadable()
    for shown, data in search.contents(path or ".", include):
        search.deadline.check()
        if shown in found:
            continue
        if is_kept and is_kept(shown):
            search.skip(shown, "a permission rule on `read`")
            continue
        for group in matcher.lines(search.as_utf8(shown, data, encoding)):
            found.setdefault(shown, []).extend(
                [{"path": shown, "line": n, "text": text} for n, text in group]
            )
            if (count := count + len(group)) > MAX_MATCHES:
                raise ToolError(f"Over {MAX_MATCHES:,} lines match. Narrow the path or pattern.", "limit")
    search.report("grep")
    return [match for shown in sorted(found) for match in found[shown]]
