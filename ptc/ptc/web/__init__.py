"""The browser viewer: served by `ptc web`, and written into exported sessions and reports."""
