"""Confinement by the operating system. Everything that only Linux can do is in this package."""


def report() -> list[tuple[str, bool, str]]:
    """What this machine can enforce, as rows of name, whether it works, and detail."""
    from ptc_sandbox.confine.probe import rows

    return rows()
