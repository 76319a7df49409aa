"""Ranks documents by the words that they share with a query (BM25)."""

import heapq
import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence

import Stemmer
from msgspec import Struct

from ptc_runtime.cache import CachedRecord, digest
from ptc_runtime.search.terms import telling_words

Document = tuple[str, str]
Ranking = list[tuple[int, float]]

MAX_QUERY_CHARACTERS = 2000
K1 = 1.2
B = 0.5
# Stems that begin alike count too, which joins `calculate` to `calc` and forgives a late typo.
PREFIX_LENGTH = 4
PREFIX_WEIGHT = 0.75
# Most requests are phrased with these, yet they do tell `get_issue` from `close_issue`.
# A lone character, which Chinese gives beside each pair, counts as little.
FILLER_WORDS = ["assist", "find", "get", "give", "help", "information", "provide", "specific", "tell", "use"]
FILLER_WEIGHT = 0.25
_WORTH_CACHING = 200


class _Postings(Struct):
    """Each term has a packed array that holds a document's position once for each time it occurs there."""

    documents_digest: str
    lengths: list[int]
    by_stem: dict[str, bytes]
    by_prefix: dict[str, bytes]


class KeywordIndex:
    """An index of (name, text) pairs. It never changes, so any thread may search it.

    With a `cache_key`, a large index is kept on disk for as long as its documents stay the same.
    """

    def __init__(self, documents: Sequence[Document], cache_key: str | None = None) -> None:
        self._names = [name.casefold() for name, _ in documents]
        if cache_key is None or len(documents) < _WORTH_CACHING:
            self._postings = _build(documents)
        else:
            self._postings = _load_or_build(documents, cache_key)
        lengths = self._postings.lengths
        average = sum(lengths) / len(lengths) if any(lengths) else 1
        self._saturation = [K1 * (1 - B + B * length / average) for length in lengths]

    def search(self, query: str, limit: int = 5) -> Ranking:
        """The best matches first, each as its position among the documents and its score."""
        return [(position, score) for position, score in best(self.scores(query), limit) if score]

    def scores(self, query: str) -> list[float]:
        """Every document's score, which is 0 where nothing matches."""
        weights: defaultdict[bytes, float] = defaultdict(float)
        for stem in dict.fromkeys(_stems(telling_words(query[:MAX_QUERY_CHARACTERS]))):
            weight = FILLER_WEIGHT if stem in _FILLER_STEMS or len(stem) == 1 else 1
            weights[self._postings.by_stem.get(stem, b"")] += weight
            weights[self._postings.by_prefix.get(stem[:PREFIX_LENGTH], b"")] += weight * PREFIX_WEIGHT
        saturation = self._saturation
        scores = [0.0] * len(saturation)
        for positions, weight in weights.items():
            counts = Counter(array("I", positions))
            weight *= (K1 + 1) * math.log(1 + (len(scores) - len(counts) + 0.5) / (len(counts) + 0.5))
            for position, count in counts.items():
                scores[position] += weight * count / (count + saturation[position])
        return self.named_first(query, scores)

    def named_first(self, query: str, scores: list[float]) -> list[float]:
        """Lift the document whose name is the whole query above the rest."""
        if (name := query.strip().casefold()) and name in self._names:
            scores[self._names.index(name)] = max(scores) + 1
        return scores


def best(scores: list[float], limit: int) -> Ranking:
    """Equal scores keep the documents' order."""
    return [(at, scores[at]) for at in heapq.nlargest(limit, range(len(scores)), scores.__getitem__)]


def _build(documents: Sequence[Document], documents_digest: str = "") -> _Postings:
    holders: defaultdict[str, list[int]] = defaultdict(list)
    lengths = []
    for position, (name, text) in enumerate(documents):
        found = telling_words(name) + telling_words(text)
        lengths.append(len(found))
        for word in found:
            holders[word].append(position)
    by_stem: defaultdict[str, list[int]] = defaultdict(list)
    by_prefix: defaultdict[str, list[int]] = defaultdict(list)
    for stem, positions in zip(_stems(list(holders)), holders.values(), strict=True):
        by_stem[stem] += positions
        by_prefix[stem[:PREFIX_LENGTH]] += positions
    return _Postings(documents_digest, lengths, _packed(by_stem), _packed(by_prefix))


def _load_or_build(documents: Sequence[Document], cache_key: str) -> _Postings:
    record = CachedRecord("keywords-v1", cache_key, _Postings)
    documents_digest = digest([Stemmer.version(), documents])
    postings = record.load()
    if postings is None or postings.documents_digest != documents_digest:
        postings = _build(documents, documents_digest)
        record.save(postings)
    return postings


def _packed(table: dict[str, list[int]]) -> dict[str, bytes]:
    return {term: array("I", positions).tobytes() for term, positions in table.items()}


def _stems(words: list[str]) -> list[str]:
    # A stemmer is cheap to make, and threads can't share one.
    return list(Stemmer.Stemmer("english", 0).stemWords(words))


_FILLER_STEMS = frozenset(_stems(FILLER_WORDS))
