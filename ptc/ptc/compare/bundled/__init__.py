"""The bundled suite: generated workspaces, checkers, and a scripted solution for each presentation."""
