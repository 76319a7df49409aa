"""Which server to ask, for which model, with which key."""

import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ptc_runtime.models.base import ModelError
from ptc_runtime.settings import Provider, Settings

_OPENAI = Provider(base_url="https://api.openai.com/v1", api_key_env="OPENAI_API_KEY")
SHIPPED_PROVIDERS = {
    "openai": _OPENAI,
    "deepseek": Provider(base_url="https://api.deepseek.com/v1", api_key_env="DEEPSEEK_API_KEY"),
    "ollama": Provider(base_url="http://127.0.0.1:11434/v1", api_key_env=""),
}


@dataclass(frozen=True)
class Endpoint:
    model: str
    base_url: str = field(repr=False)
    key_variable: str
    key: str = field(repr=False)

    @property
    def shown_url(self) -> str:
        """The URL without a password or a query, either of which may be a secret."""
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.base_url).hostname or ""
        with suppress(ValueError):
            return ipaddress.ip_address(host).is_loopback
        return host == "localhost"


def find_endpoint(settings: Settings) -> Endpoint:
    name = (settings.model.name or "").strip()
    if not name:
        raise ModelError("No model is chosen: pass --model NAME, or set model.name in settings")
    provider = _find_provider(settings)
    url = (
        settings.model.base_url or provider.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI.base_url
    )
    variable = provider.api_key_env or ""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ModelError(f"{variable} holds characters that no API key has; copy the key again")
    if not key and any(url == known.base_url and known.api_key_env for known in SHIPPED_PROVIDERS.values()):
        raise ModelError(
            f"No API key for {url}: set {variable or 'the provider’s api_key_env'}, "
            "or name a local server with --base-url or OPENAI_BASE_URL"
        )
    return Endpoint(name, _checked_url(str(url)), variable, key)


def _find_provider(settings: Settings) -> Provider:
    providers = SHIPPED_PROVIDERS | settings.providers
    name = settings.model.provider
    if not name:
        return Provider(api_key_env="OPENAI_API_KEY")
    if name not in providers:
        raise ModelError(f"No provider is named {name!r}; there are: {', '.join(sorted(providers))}")
    return providers[name]


def _checked_url(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()
    shown = url.rpartition("@")[2].partition("?")[0]
    raise ModelError(f"The base URL {shown!r} is not an http(s) URL such as http://localhost:8000/v1")
