"""Runs code in isolation. Knows nothing of agents or of any one tool."""
