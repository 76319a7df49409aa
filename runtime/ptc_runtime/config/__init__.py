"""Builds `Settings` from presets, settings files, patches and flags."""

from ptc_runtime.config.documents import ConfigError
from ptc_runtime.config.layers import load_settings, resolve_settings
from ptc_runtime.config.mcp_file import read_mcp_config
from ptc_runtime.config.presets import preset_names

__all__ = ["ConfigError", "load_settings", "preset_names", "read_mcp_config", "resolve_settings"]
