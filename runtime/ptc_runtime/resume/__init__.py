"""Carries on an interrupted session: finished calls are answered from its log."""
