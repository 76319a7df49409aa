"""Runs shell commands for the bash, job and shell tools, confined by the OS."""
