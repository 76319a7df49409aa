"""Turns texts into unit vectors, with a local model or through an OpenAI-compatible endpoint."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ptc_runtime.errors import PtcError
from ptc_runtime.settings import Embeddings
from ptc_sandbox.folders import cache_folder

Vectors = Any

ENDPOINT_TIMEOUT = 20
_DEFAULT_MODEL_AS_ONNX = "Xenova/all-MiniLM-L6-v2"
# One lock a model, so that downloading a new one does not hold up the old.
_loading: dict[str, threading.Lock] = {}


def check_consent(settings: Embeddings) -> None:
    if settings.base_url and not settings.allow_remote:
        raise PtcError(
            "the embeddings endpoint would get skills' names and descriptions, and queries; "
            "set skills.embeddings.allow_remote to true to agree to that"
        )


def embed(settings: Embeddings, *groups: Sequence[str]) -> Vectors:
    """One row a text. A local model pads a group to its longest text, so group texts by length."""
    check_consent(settings)
    texts = [text for group in groups for text in group]
    if settings.base_url:
        client = _client(settings.base_url, os.environ.get(settings.api_key_env) or "none")
        reply = client.embeddings.create(model=settings.model, input=texts, encoding_format="float")
        rows = [item.embedding for item in sorted(reply.data, key=lambda item: item.index or 0)]
    else:
        with _loading.setdefault(settings.model, threading.Lock()):
            model = _local_model(settings.model)
        rows = [row for group in groups if group for row in model.embed(list(group))]
    vectors = np.array(rows, dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not (vectors.size and np.isfinite(vectors).all()):
        raise PtcError(f"{settings.model} did not give one vector of numbers for each text")
    return unit(vectors)


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


@lru_cache(maxsize=2)
def _client(base_url: str, api_key: str) -> Any:
    import openai

    return openai.OpenAI(base_url=base_url, api_key=api_key, timeout=ENDPOINT_TIMEOUT, max_retries=1)


@lru_cache(maxsize=2)
def _local_model(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name in (Embeddings().model, _DEFAULT_MODEL_AS_ONNX):
        name = _DEFAULT_MODEL_AS_ONNX
        if all(known["model"] != name for known in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    # More threads would spin between such small inputs, and cost more than they gain.
    return TextEmbedding(name, cache_dir=str(cache_folder() / "models"), threads=2)
