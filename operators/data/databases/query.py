"""The little that is understood of a query: where its variables are, and what tables it names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from oddflow.engine.errors import OddflowError
from oddflow.engine.process.variables import substituted

_TOKEN = re.compile(
    r"""(?P<quoted>(?<!\w)[eE]'(?:[^'\\]|\\.|'')*+'|'[^']*'|"[^"]*"
        |(?<!\w)\$(?P<tag>\w*)\$.*?\$(?P=tag)\$)
    |(?P<comment>--[^\n]*|/\*(?:/\*.*?\*/(?=.*\*/)|.)*?\*/)
    |(?<!\w)\$\{?(?P<variable>[^\W\d]\w*)\}?""",
    re.DOTALL | re.VERBOSE,
)
_NAME = r'"(?:[^"]|"")+"|[^\W\d]\w*'
_WORD = re.compile(rf"'[^']*'|(?:{_NAME})(?:\.(?:{_NAME}))*|\S")
_AFTER_FROM = {"select", "where", "group", "having", "window", "order", "limit", "values"}


@dataclass(frozen=True)
class Query:
    pieces: tuple[str, ...]
    """The SQL before, between and after the values."""
    values: tuple[object, ...] = ()

    @classmethod
    def of(cls, text: str, variables: Mapping[str, object]) -> "Query":
        pieces, values, done = [""], [], 0
        for token in _TOKEN.finditer(text):
            for name in re.findall(r"\$\{?(\w+)", token["quoted"] or ""):
                if name in variables:
                    raise OddflowError(
                        f"${name} is inside quotes, where it would stay as written. Remove them.",
                        parameter="query",
                    )
            pieces[-1] += text[done : token.start()] + (token["quoted"] or " ")
            done = token.end()
            if token["variable"]:
                value = substituted(f"${token['variable']}", variables)
                values.append(str(value) if isinstance(value, str) else value)
                pieces.append("")
        pieces[-1] = (pieces[-1] + text[done:]).rstrip("; \t\r\n")
        return cls(tuple(pieces), tuple(values))

    def sql(self, placed: Callable[[object], str]) -> str:
        """With what `placed` gives for each value."""
        rest = zip(self.values, self.pieces[1:], strict=True)
        return self.pieces[0] + "".join(f"({placed(value)}){piece}" for value, piece in rest)

    @property
    def tables(self) -> list[str]:
        """The names in its FROM clauses. Only the database knows what lies behind a view."""
        words = _WORD.findall(self.sql(lambda _: "?"))
        lower = [word.lower() for word in words]
        made_here = {
            a for a, b, c in zip(lower, lower[1:], lower[2:], strict=False) if (b, c) == ("as", "(")
        }
        clauses, found = [""], []  # the clause that is open at each depth of brackets
        for before, word, written, after in zip(
            ["", *lower], lower, words, [*lower[1:], ""], strict=False
        ):
            if word == "(":
                clauses.append("")
            elif word == ")":
                clauses = clauses[:-1] or [""]
            elif word in _AFTER_FROM or (word == "from" and clauses[-1] and before != "distinct"):
                clauses[-1] = word  # with no SELECT before it, FROM is as in extract(day from x)
            elif clauses[-1] == "from" and before in ("from", "join", ",") and after != "(":
                found += [] if word in made_here else [_as_parameter(written)]
        return list(dict.fromkeys(found))


def _as_parameter(name: str) -> str:
    """As `table` would give it: SQL takes a name outside quotes to be in lower case."""
    parts = re.findall(_NAME, name)
    return ".".join(p if "." in p else p[1:-1] if p[0] == '"' else p.lower() for p in parts)
