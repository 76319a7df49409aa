"""Search by keywords and meaning together, which falls back to keywords and says so."""

import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from ptc_runtime.cache import CachedRecord
from ptc_runtime.errors import PtcError
from ptc_runtime.extras import install_command
from ptc_runtime.search.keyword import MAX_QUERY_CHARACTERS, Document, KeywordIndex, Ranking, best
from ptc_runtime.search.terms import spaced_name
from ptc_runtime.settings import Embeddings

if TYPE_CHECKING:
    from ptc_runtime.search.vectors import VectorIndex

Method = Literal["keyword", "hybrid", "keyword-only"]

MAX_TEXT_CHARACTERS = 2000
RETRY_SECONDS = 60


class Results(NamedTuple):
    """`note` says why the method, or the model, is not the one that was asked for."""

    ranking: Ranking
    method: Method
    note: str = ""


class HybridIndex:
    """Embeds `documents` on a thread of its own. Nothing else reaches the model, but for queries.

    `cache_key` names the collection, so that the model it last used can serve while a new one catches up.
    """

    def __init__(self, documents: Sequence[Document], settings: Embeddings, cache_key: str) -> None:
        self._texts = [f"{spaced_name(name)}: {text}"[:MAX_TEXT_CHARACTERS] for name, text in documents]
        self._settings = settings
        self._last_model = CachedRecord("last-model-v1", cache_key, Embeddings)
        self._serving: VectorIndex | None = None
        self._failure = ""
        self._stop = threading.Event()
        self._start()

    def search(self, query: str, limit: int, keywords: KeywordIndex, patience: float | None) -> Results:
        """Wait `patience` seconds for some index to serve or, if None, until the wanted one is built."""
        if not (self._texts and query.strip()):
            return Results([], "hybrid")
        if self._failure and time.monotonic() > self._started + RETRY_SECONDS:
            self._start()
        if patience is None:
            self._builder.join()
        self._settled.wait(patience)
        serving, reason = self._serving, self._failure or "the index is still being built"
        if serving is not None:
            try:
                scores = serving.scores(query[:MAX_QUERY_CHARACTERS], keywords.scores(query))
            except Exception as error:
                reason = _explained(error)
            else:
                old, new = serving.settings, self._settings
                note = "" if old == new else f"{old.model} serves while the index for {new.model} is built"
                return Results(best(keywords.named_first(query, scores), limit), "hybrid", note)
        return Results(keywords.search(query, limit), "keyword-only", reason)

    def close(self) -> None:
        self._stop.set()
        # A thread that is inside the model when the interpreter exits can abort the process.
        self._builder.join(5)

    def _start(self) -> None:
        self._failure = ""
        self._started = time.monotonic()
        self._settled = threading.Event()
        self._builder = threading.Thread(target=self._build, args=[self._settled], daemon=True)
        self._builder.start()

    def _build(self, settled: threading.Event) -> None:
        try:
            from ptc_runtime.search.embedders import check_consent
            from ptc_runtime.search.vectors import VectorIndex

            check_consent(self._settings)
            if not self._texts:
                return
            if (old := self._old_model()) and not VectorIndex.stored(self._settings, self._texts):
                self._serving = VectorIndex.stored(old, self._texts)
                if self._serving:
                    settled.set()
            self._serving = VectorIndex.build(self._settings, self._texts, self._stop)
            self._last_model.save(self._settings)
        except Exception as error:
            self._serving, self._failure = None, _explained(error)
        finally:
            settled.set()

    def _old_model(self) -> Embeddings | None:
        """The last model, unless using it would send queries somewhere that is no longer agreed to."""
        old = self._last_model.load()
        if old is None or old == self._settings or old.base_url not in (None, self._settings.base_url):
            return None
        return replace(self._settings, model=old.model, base_url=old.base_url)


def _explained(error: Exception) -> str:
    if isinstance(error, ImportError):
        return f"hybrid search needs an extra ({error}): {install_command('embeddings')}"
    return str(error) if isinstance(error, PtcError) else f"embedding failed: {str(error)[:300]}"
