"""Programmatic tool calling."""
