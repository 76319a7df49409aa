"""Failures of ptc itself, as opposed to those of a script or a tool."""


class PtcError(Exception):
    """Something the user can put right. The message is whole without a traceback."""
