"""Standard-library features that the guest lacks, rebuilt on the gate.

Each module named here has `install()`, and may have `begin_run(setup)` and `end_run()`. Runs end in
the reverse order, so that threads finish before files are flushed.
"""

MODULES = (
    "files",
    "processes",
    "sqlite",
    "workspace_imports",
    "compression",
    "gaps",
    "unavailable",
    "threads",
)
