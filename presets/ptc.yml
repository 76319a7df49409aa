description: The capabilities of `standard`, called from Python scripts through one run_code tool.
extends: standard
presentation: ptc
