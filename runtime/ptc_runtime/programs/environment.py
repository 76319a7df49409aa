"""The environment of a command: an allow-list of the host's, and a home of its own."""

import os
import subprocess
from fnmatch import fnmatchcase
from functools import lru_cache

from ptc_sandbox.confine.system import system_program

_INHERITED = ("PATH", "LANG", "LANGUAGE", "TZ", "USER", "LOGNAME", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME")
_TOOLCHAIN_CHOICES = ("GOROOT", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")
_LOCALE = tuple(f"LC_{part}" for part in ("ALL", "CTYPE", "COLLATE", "MESSAGES", "NUMERIC", "TIME"))
_CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
)
# In a preview, refreshing a cache would count as an attempt to change the workspace.
WITHOUT_CACHES = {"GIT_OPTIONAL_LOCKS": "0", "PYTHONDONTWRITEBYTECODE": "1"}
_UNATTENDED = {"TERM": "dumb", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true"}


def base_environment(home: str, temp: str, shell: str) -> dict[str, str]:
    names = (*_INHERITED, *_TOOLCHAIN_CHOICES, *_LOCALE, *_CERTIFICATES)
    inherited = {name: os.environ[name] for name in names if name in os.environ}
    defaults = {"PATH": os.defpath, "LANG": "C.UTF-8", **_UNATTENDED}
    return {**defaults, **inherited, "HOME": home, "TMPDIR": temp, "SHELL": shell}


def variables_matching(patterns: tuple[str, ...]) -> dict[str, str]:
    return {
        name: os.environ[name] for pattern in patterns for name in os.environ if fnmatchcase(name, pattern)
    }


@lru_cache(maxsize=4)
def git_identity(home: str) -> bytes:
    """A git config with the user's name and address, and none of the tokens that theirs may hold."""
    if not (git := system_program("git")):
        return b""
    asked = [git, "config", "--global", "--includes", "--null", "--get-regexp", r"^user\.(name|email)$"]
    listed = subprocess.run(
        asked, cwd="/", env={**os.environ, "HOME": home}, stdin=subprocess.DEVNULL, capture_output=True
    ).stdout
    lines = [b"[user]\n"]
    for item in filter(None, listed.split(b"\0")):
        key, _, value = item.partition(b"\n")
        quoted = value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b" ")
        lines.append(b'\t%s = "%s"\n' % (key.removeprefix(b"user."), quoted))
    return b"".join(lines)
