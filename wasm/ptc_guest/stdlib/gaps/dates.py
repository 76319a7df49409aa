"""Date formats as glibc has them. The guest's C library gives an empty string for those it doesn't know."""

import re
import time
from typing import Any

_DIRECTIVE = re.compile(r"%([-_0^#]*)(\d*)[EO]?(.?)", re.DOTALL)
_KNOWN = frozenset("aAbBcCdDeFgGhHIjmMnprRsStTuUVwWxXyYzZ%")
_HOURS = {"k": "H", "l": "I"}


def install() -> None:
    format_in_c = time.strftime

    def expand(directive: re.Match[str], moment: Any) -> str:
        flags, width, letter = directive.groups()
        if letter in _HOURS:
            flags, letter = "_" + flags, _HOURS[letter]
        if letter not in _KNOWN and letter != "P":
            return directive[0]
        text = format_in_c("%p", moment).lower() if letter == "P" else format_in_c(f"%{letter}", moment)
        is_number = text.lstrip().isdigit()
        padding = (flags.replace("^", "").replace("#", "") or ("0" if is_number and letter != "e" else "_"))[
            -1
        ]
        size = max(int(width or 0), 0 if padding == "-" else len(text))
        if is_number:
            text = str(int(text))
        if "#" in flags and letter in "pZ":
            text = text.lower()
        elif letter != "P" and ("^" in flags or ("#" in flags and letter in "aAbBh")):
            text = text.upper()
        return text.rjust(size, "0" if padding == "0" else " ")

    def strftime(format: str, moment: Any = None, /) -> str:
        if not isinstance(format, str) or all(d[0][1:] in _KNOWN for d in _DIRECTIVE.finditer(format)):
            return format_in_c(format, moment)
        moment = moment or time.localtime()
        return _DIRECTIVE.sub(lambda directive: expand(directive, moment), format)

    vars(time).update(strftime=staticmethod(strftime))
    vars(time).update(thread_time=time.process_time, thread_time_ns=time.process_time_ns)
