"""Carries on an interrupted session: finished calls are answered from its log."""

from ptc_runtime.errors import PtcError


class CannotResume(PtcError):
    """The log can't be replayed faithfully."""
