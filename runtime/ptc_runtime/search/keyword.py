"""Ranks documents by the words that they share with a query (BM25)."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import Stemmer

from ptc_runtime.search.terms import telling_words

Document = tuple[str, str]
Ranking = list[tuple[int, float]]

MAX_QUERY_CHARACTERS = 2000
K1 = 1.2
B = 0.5
PREFIX_LENGTH = 5
PREFIX_WEIGHT = 0.5


class KeywordIndex:
    """An index of (name, text) pairs. It never changes, so any thread may search it."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._names = [name.casefold() for name, _ in documents]
        holders: defaultdict[str, list[int]] = defaultdict(list)
        lengths = []
        for position, (name, text) in enumerate(documents):
            found = telling_words(name) + telling_words(text)
            lengths.append(len(found))
            for word in found:
                holders[word].append(position)
        average = sum(lengths) / len(lengths) if any(lengths) else 1
        self._saturation = [K1 * (1 - B + B * length / average) for length in lengths]
        self._by_stem: defaultdict[str, list[int]] = defaultdict(list)
        self._by_prefix: defaultdict[str, list[int]] = defaultdict(list)
        for stem, positions in zip(_stems(list(holders)), holders.values(), strict=True):
            self._by_stem[stem] += positions
            self._by_prefix[stem[:PREFIX_LENGTH]] += positions

    def search(self, query: str, limit: int = 5) -> Ranking:
        """The best matches first, each as its position among the documents and its score."""
        return best(self.scores(query), limit)

    def scores(self, query: str) -> dict[int, float]:
        """The score of each document that matches at all."""
        scores: defaultdict[int, float] = defaultdict(float)
        for stem in dict.fromkeys(_stems(telling_words(query[:MAX_QUERY_CHARACTERS]))):
            self._add(scores, self._by_stem.get(stem, ()), 1)
            self._add(scores, self._by_prefix.get(stem[:PREFIX_LENGTH], ()), PREFIX_WEIGHT)
        if (name := query.strip().casefold()) in self._names:
            scores[self._names.index(name)] = max(scores.values(), default=0) + 1
        return scores

    def _add(self, scores: dict[int, float], positions: Sequence[int], weight: float) -> None:
        counts = Counter(positions)
        saturation = self._saturation
        weight *= (K1 + 1) * math.log(1 + (len(saturation) - len(counts) + 0.5) / (len(counts) + 0.5))
        for position, count in counts.items():
            scores[position] += weight * count / (count + saturation[position])


def best(scores: dict[int, float], limit: int) -> Ranking:
    """Equal scores keep the documents' order."""
    return [
        (position, scores[position]) for position in heapq.nlargest(limit, sorted(scores), scores.__getitem__)
    ]


def _stems(words: list[str]) -> list[str]:
    # A stemmer is cheap to make, and threads can't share one.
    return list(Stemmer.Stemmer("english", 0).stemWords(words))
