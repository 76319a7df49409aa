"""Runs one task or script over many inputs. docs/batch.md is its manual."""
