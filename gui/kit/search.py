"""Finding an operator by a few typed letters."""

import re
from collections.abc import Iterable

from oddflow.engine.operator import Operator

_ALIASES = {
    "read": "retrieve csv excel",
    "write": "csv excel",
    "load_model": "retrieve",
    "evaluate": "performance",
    "evaluate_clusters": "distance performance",
    "loop_parameters": "optimize grid",
    "run_process": "execute",
    "distance_table": "data to similarity",
    "pca": "principal component analysis",
}
"""What people who know RapidMiner will type."""


def matching(query: str, operators: Iterable[type[Operator]]) -> list[type[Operator]]:
    """Best first: by the start of the title, by words of the title, then by words of the help."""
    words = _words(query)
    letters = "".join(words)

    def rank(operator: type[Operator]) -> int | None:
        title = _words(operator.title)
        tests = (
            "".join(title) == letters,
            "".join(title).startswith(letters),
            _starts_all(
                words, [*title, *_words(operator.key), *_words(_ALIASES.get(operator.key, ""))]
            ),
            letters in "".join(title),
            _starts_all(words, [*title, operator.family, *_words(operator.help())]),
        )
        return tests.index(True) if any(tests) else None

    ranks = {operator: found for operator in operators if (found := rank(operator)) is not None}
    return sorted(ranks, key=ranks.__getitem__)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _starts_all(starts: list[str], words: list[str]) -> bool:
    return all(any(word.startswith(start) for word in words) for start in starts)
