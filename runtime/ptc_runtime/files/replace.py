"""Replaces text in a file without disturbing its line ends."""

from bisect import bisect_left
from itertools import accumulate

from ptc_runtime.files.text import line_end


def replace_text(text: str, old: str, new: str) -> tuple[str, int]:
    """Replace every `old`, and count them. An LF in `old` or `new` stands for the file's line end.

    An `old` that spells out a CR is about line ends, so it and `new` are taken literally.
    """
    if "\r" in old and old in text:
        return text.replace(old, new), text.count(old)
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if "\r\n" in text:
        return _replace_among_crlf(text, old, new)
    end = line_end(text)
    old = old.replace("\n", end)
    return text.replace(old, new.replace("\n", end)), text.count(old)


def _replace_among_crlf(text: str, old: str, new: str) -> tuple[str, int]:
    """Search with every line end as LF. New lines end as the lines that they replace did."""
    between = text.split("\r\n")
    plain = "\n".join(between)
    crlf_at = [end - 1 for end in accumulate(len(piece) + 1 for piece in between[:-1])]
    is_crlf = set(crlf_at)
    first_line, *more_lines = new.split("\n")
    pieces: list[str] = []
    count = done = kept_from = 0
    newline = -1
    while (start := plain.find(old, done)) >= 0:
        count, done = count + 1, start + len(old)
        pieces += text[kept_from : start + bisect_left(crlf_at, start)], first_line
        if more_lines and newline < start:
            newline = _next_newline(plain, start)
        at = newline
        for line in more_lines:
            pieces += "\r\n" if at in is_crlf or at == len(plain) else "\n", line
            if at < done:
                at = _next_newline(plain, at + 1)
        kept_from = done + bisect_left(crlf_at, done)
    return "".join([*pieces, text[kept_from:]]), count


def _next_newline(text: str, start: int) -> int:
    return found if (found := text.find("\n", start)) >= 0 else len(text)
