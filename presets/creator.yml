description: The capabilities of `standard`, and tools that make new tools during the session.
extends: standard
