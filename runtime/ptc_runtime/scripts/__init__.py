"""Runs scripts in the sandbox, with their calls going through the gate."""
