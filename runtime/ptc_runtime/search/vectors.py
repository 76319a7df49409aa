"""One model's vectors for a list of texts: kept on disk, and compared with a query."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np

from ptc_runtime.cache import digest
from ptc_runtime.errors import PtcError
from ptc_runtime.search.embedders import Vectors, embed, unit
from ptc_runtime.search.terms import is_latin, telling_words
from ptc_runtime.settings import Embeddings
from ptc_sandbox.folders import cache_folder

BATCH = 32
MAX_QUERY_WORDS = 16
WORDS_REMEMBERED = 5000
WORD_WEIGHT = 0.4
KEYWORD_WEIGHT = 1.5
# The default model knows only English, so its opinion of another script is mostly noise.
KEYWORD_WEIGHT_IN_OTHER_SCRIPTS = 15


class VectorIndex:
    def __init__(self, settings: Embeddings, vectors: Vectors) -> None:
        self.settings = settings
        self._word_vectors: dict[str, Vectors] = {}
        # Taking away what all documents have in common stops a vague one from matching every query.
        self._vectors = unit(vectors - vectors.mean(axis=0))

    @classmethod
    def stored(cls, settings: Embeddings, texts: Sequence[str]) -> VectorIndex | None:
        """The index, if every text has been embedded before."""
        with _database(settings) as database:
            known = _known(database)
        keys = list(map(digest, texts))
        return cls._of(settings, [known[key] for key in keys]) if known.keys() >= set(keys) else None

    @classmethod
    def build(cls, settings: Embeddings, texts: Sequence[str], stop: threading.Event) -> VectorIndex:
        """Embed the texts that are new. Each batch is saved, so a stopped build loses nothing."""
        with _database(settings) as database:
            known = _known(database)
            keys = {text: digest(text) for text in texts}
            missing = sorted((text for text, key in keys.items() if key not in known), key=len)
            for start in range(0, len(missing), BATCH):
                if stop.is_set():
                    raise PtcError("the index was closed")
                batch = missing[start : start + BATCH]
                rows = {keys[t]: v.tobytes() for t, v in zip(batch, embed(settings, batch), strict=True)}
                with database:
                    database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows.items())
                known.update(rows)
        return cls._of(settings, [known[keys[text]] for text in texts])

    @classmethod
    def _of(cls, settings: Embeddings, rows: list[bytes]) -> VectorIndex:
        if len(set(map(len, rows))) > 1:
            raise _size_changed(settings)
        return cls(settings, np.frombuffer(b"".join(rows), np.float32).reshape(len(rows), -1))

    def scores(self, query: str, keyword_scores: list[float]) -> list[float]:
        """Nearness to the whole query and to its best single word, plus the keyword score."""
        words = telling_words(query) or [query]
        single = {word: self._word_vectors.get(word) for word in list(dict.fromkeys(words))[:MAX_QUERY_WORDS]}
        new = [word for word, vector in single.items() if vector is None]
        asked = embed(self.settings, [query, " ".join(words)], new)
        if asked.shape[1] != self._vectors.shape[1]:
            raise _size_changed(self.settings)
        single.update(zip(new, asked[2:], strict=True))
        if len(self._word_vectors) < WORDS_REMEMBERED:
            self._word_vectors.update(single)
        rows = np.vstack([unit(asked[0] + asked[1]), *single.values()])
        # `@` would use BLAS threads, which wait on each other when the cores are busy.
        nearness = np.einsum("qd,nd->qn", rows, self._vectors)
        meaning = nearness[0] + WORD_WEIGHT * nearness[1:].max(axis=0)
        meaning = (meaning - meaning.mean()) / max(meaning.std(), 1e-6)
        keywords = np.array(keyword_scores) / (max(keyword_scores) or 1)
        foreign = self.settings.model == Embeddings().model and not all(map(is_latin, words))
        weight = KEYWORD_WEIGHT_IN_OTHER_SCRIPTS if foreign else KEYWORD_WEIGHT
        return list((meaning + weight * keywords).tolist())


def _path(settings: Embeddings) -> str:
    folder = cache_folder() / "vectors-v1"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return str(folder / f"{digest([settings.base_url, settings.model])}.sqlite")


@contextmanager
def _database(settings: Embeddings) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(_path(settings), timeout=30)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (text_digest TEXT PRIMARY KEY, vector BLOB)")
            yield database
    except sqlite3.Error as error:
        raise PtcError(f"{_path(settings)} can't be used ({error}); it is safe to delete") from error


def _known(database: sqlite3.Connection) -> dict[str, bytes]:
    return dict(database.execute("SELECT text_digest, vector FROM vectors"))


def _size_changed(settings: Embeddings) -> PtcError:
    return PtcError(f"{settings.model} now gives vectors of another size; delete {_path(settings)}")
