"""Test doubles and fixtures for plugin authors."""
