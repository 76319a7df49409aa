description: The capabilities of `standard`, and tools that make new tools during the session.
extends: standard
tools+: [inspect_runtime, define_tool, remove_tool, save_tool]
