"""Models: the protocol, the client for OpenAI-compatible endpoints, and scripted test doubles."""

from ptc_runtime.models.base import ContextOverflow, Model, ModelError, Reply, Usage, stray_tool_call
from ptc_runtime.settings import Settings

__all__ = ["ContextOverflow", "Model", "ModelError", "Reply", "Usage", "open_model", "stray_tool_call"]


def open_model(settings: Settings) -> Model:
    """Checks the settings at once. Nothing is sent, and `openai` is not imported, until the first request."""
    from ptc_runtime.models.endpoint import find_endpoint
    from ptc_runtime.models.remote import RemoteModel

    return RemoteModel(find_endpoint(settings), settings.model)
