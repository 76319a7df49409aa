"""Splits names and prose into the words that a search matches."""

import re
import unicodedata

# Chinese, Japanese and Thai put no spaces between words, and Korean joins particles to them.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U000323af"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_SPACED_WORD = re.compile(f"[^\\W_{_UNSPACED}]+[+#]*")
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{2})(?=\d)")
_ACCENT = re.compile("[\u0300-\u036f]")

_STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between both but by
    can could d did do does doing during each few for from further had has have having he her here hers him
    his how i if in into is it its just ll m may me might more most must my myself no nor not of on once only
    or other our ours own re s same shall she should so some such t than that the their them then there these
    they this those through to too until ve very was we were what when where which while who whom why will
    with would you your yours please hello hi hey thanks need want like looking know""".split()  # noqa: SIM905
)


def spaced_name(name: str) -> str:
    """`getHTTPStatus_v2` as `get HTTP Status v2`."""
    return " ".join(_HUMP.sub(" ", part) for part in re.split(r"[\W_]+", name) if part)


def is_latin(word: str) -> bool:
    return all(character < "\u0250" for character in word)


def words(text: str) -> list[str]:
    """Lower-case words without accents; unspaced scripts give each character and each pair."""
    found = []
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
        for run in _UNSPACED_RUN.findall(text):
            found += [*run, *map(str.__add__, run, run[1:], strict=False)]
    for word in _SPACED_WORD.findall(text):
        found.append(word.casefold())
        if not word[1:].islower() and len(parts := _HUMP.split(word)) > 1:
            found += map(str.casefold, parts)
    return found


def telling_words(text: str) -> list[str]:
    """The words less the commonest, unless nothing else is there."""
    found = words(text)
    return [word for word in found if word not in _STOP_WORDS] or found
