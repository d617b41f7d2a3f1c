"""Finding an operator by a few typed letters."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from oddflow.engine.operator import Operator
from oddflow.gui.kit.names import short_title
from oddflow.gui.kit.widgets import plain

_ALIASES = {
    "read": "retrieve csv excel xlsx parquet json",
    "write": "csv excel xlsx parquet json",
    "load_model": "retrieve",
    "evaluate": "performance",
    "evaluate_clusters": "distance performance",
    "loop_parameters": "optimize grid",
    "run_process": "execute",
    "distance_table": "data to similarity",
    "pca": "principal component analysis",
}
"""What people who know RapidMiner will type."""
_CALCULATOR = "generate_attributes"


class Match(NamedTuple):
    operator: type[Operator]
    title: str
    summary: str


def search(query: str, operators: Iterable[type[Operator]]) -> list[Match]:
    """The operators that match, and then the functions that an expression can call."""
    from oddflow.operators.expressions.functions import FUNCTIONS

    operators, words = list(operators), _words(query)
    found = [Match(op, op.title, plain(op.summary())) for op in matching(query, operators)]
    for calculator in (op for op in operators if op.key == _CALCULATOR and len("".join(words)) > 1):
        summary = f"A function for {calculator.title}, which this adds, and for Filter Examples."
        found += [
            Match(calculator, f"{name}({function.signature.lower()})", summary)
            for name, function in FUNCTIONS.items()
            if _starts_all(words, _words(name))
        ]
    return found


def matching(query: str, operators: Iterable[type[Operator]]) -> list[type[Operator]]:
    """Best first: by the start of the title, by words of the title, then by words of the help."""
    words = _words(query)
    letters = "".join(words)

    def rank(operator: type[Operator]) -> int | None:
        title = _words(operator.title)
        tests = (
            letters in ("".join(title), "".join(_words(short_title(operator)))),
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
