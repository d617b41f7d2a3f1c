"""Between a value and the one line of text that stands for it in a field."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args, get_origin

from oddflow.engine.errors import InvalidProcess
from oddflow.engine.process.strict_yaml import parse, scalar
from oddflow.engine.process.writer import inline, plain


def text_of(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return inline(plain(value))


def value_of(text: str, types: Sequence[Any]) -> Any:
    """What `text` means for a value of one of `types`. Text that fits none is kept as it is, so
    that checking can say what is wrong with it."""
    if all(map(_is_text, types)):
        return text or None
    text = text.strip()
    if text and get_origin(types[0]) is tuple and not text.startswith(("[", "$")):
        text = f"[{text}]"
    if text.startswith(("[", "{")):
        with suppress(InvalidProcess):
            return parse(text).value
    return scalar(text)


def _is_text(kind: Any) -> bool:
    return kind is str or (bool(get_args(kind)) and all(isinstance(a, str) for a in get_args(kind)))
