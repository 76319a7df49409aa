"""What an agent is told beyond the user's words: its surroundings and the project's instructions."""

from ptc_runtime.plugin import Plugin
from ptc_runtime.settings import Settings


def context_plugins(settings: Settings) -> list[type[Plugin]]:
    from ptc_runtime.context.instructions import InstructionsPlugin
    from ptc_runtime.context.surroundings import SurroundingsPlugin

    wanted = (
        (SurroundingsPlugin, settings.context.runtime),
        (InstructionsPlugin, settings.instructions.enabled),
    )
    return [plugin for plugin, is_wanted in wanted if is_wanted]
