"""The list of summaries that tells a model which skills there are."""

from bisect import bisect_left
from typing import NamedTuple

from ptc_runtime.skills.front_matter import Summary
from ptc_runtime.skills.roots import Skill
from ptc_runtime.wording import clipped

_SUMMARY_LENGTHS = (1500, 1000, *range(700, 50, -10), 0)
_HEADING = "Skills (replacing any earlier list). When one fits the task, load it first with the skill tool.\n"


class Catalogue(NamedTuple):
    """`longest` is the length that summaries were cut to in order to fit, or None if there was room."""

    text: str
    omitted: list[Skill]
    longest: int | None


def build_catalogue(skills: list[Skill], max_bytes: int, searchable: int | None = None) -> Catalogue:
    """Summaries shrink before any skill is left out, and the lowest in rank go first."""
    room = max_bytes - len(_HEADING) - len(_footer(len(skills), searchable))

    def all_fit(length: int) -> bool:
        return len(_fitting(skills, length, room)) == len(skills)

    length = _SUMMARY_LENGTHS[bisect_left(_SUMMARY_LENGTHS[:-1], True, key=all_fit)]
    lines = _fitting(skills, length, room)
    omitted = skills[len(lines) :]
    text = _HEADING + "".join(sorted(lines)) + _footer(len(omitted), searchable)
    return Catalogue(text.rstrip(), omitted, None if length == _SUMMARY_LENGTHS[0] else length)


def _fitting(skills: list[Skill], length: int, room: int) -> list[str]:
    lines = []
    for skill in skills:
        line = _line(skill.summary, length)
        room -= len(line.encode())
        if room < 0:
            break
        lines.append(line)
    return lines


def _line(summary: Summary, length: int) -> str:
    if not length:
        return f"- {summary.name}\n"
    when = summary.when_to_use and f" Use when: {shortened(summary.when_to_use, length // 2)}"
    return f"- {summary.name}: {shortened(summary.description, length)}{when}\n"


def shortened(text: str, length: int) -> str:
    """On one line, so that a description can't pass for another entry."""
    return clipped(" ".join(text.split()), length)


def _footer(omitted: int, searchable: int | None) -> str:
    if searchable is not None:
        return f"skill_search looks through all {searchable} skills by topic."
    return f"{omitted} more did not fit. Give the skill tool a topic to be told the nearest names." * bool(
        omitted
    )
