"""The settings of sessions that start in the browser: the command's flags, under the form's choices."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ptc.web.shapes import Defaults, NewSession
from ptc_runtime.config import load_settings, preset_names
from ptc_runtime.files.access import checked_root
from ptc_runtime.settings import Settings

_ASKED_ABOUT = ("write", "bash")  # which cover edit, open(), shell and jobs


@dataclass(frozen=True)
class Launch:
    """`details` go into each session's header."""

    workspace: str = "."
    preset: str | None = None
    patches: Sequence[str] = ()
    flags: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)

    def defaults(self, workspace: str | None) -> Defaults:
        root = self._root(workspace)
        settings = load_settings(self.preset, root, self.patches, self.flags)
        preset = self.preset or settings.preset
        return Defaults(
            workspace=root,
            preset=preset,
            presets=sorted({preset, *preset_names(root)}),
            model=settings.model.name,
        )

    def settings_for(self, wish: NewSession) -> tuple[str, Settings]:
        """The workspace, and the settings."""
        root = self._root(wish.workspace)
        rules = [{"action": "ask", "tool": name} for name in _ASKED_ABOUT] if wish.ask else None
        chosen: dict[str, dict[str, Any]] = {
            "model": {"name": wish.model or None},
            "permissions": {"mode": wish.mode, "plan": wish.plan, "rules": rules},
        }
        flags = self.flags | {
            section: self.flags.get(section, {}) | {k: v for k, v in values.items() if v is not None}
            for section, values in chosen.items()
        }
        return root, load_settings(wish.preset or self.preset, root, self.patches, flags)

    def _root(self, workspace: str | None) -> str:
        return checked_root(
            os.path.join(self.workspace, os.path.expanduser(workspace)) if workspace else self.workspace
        )
