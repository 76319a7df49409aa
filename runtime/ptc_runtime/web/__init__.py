"""Reaching the web on a model's behalf, within what the user allows."""
