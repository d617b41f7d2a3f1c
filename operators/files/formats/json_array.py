"""A JSON array of records, read by the rules of JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from oddflow.operators.files.cells.layout import no_rows
from oddflow.operators.files.formats import text
from oddflow.operators.files.formats.json_lines import JsonLines, constant

_FIRST_RECORDS = 1000
_RECORDS = 50_000
_DEEPEST = 4


class JsonArray(JsonLines):
    unit = "record"
    longest_row = text.LONGEST_WHOLE

    def _chunks(self) -> Iterator[tuple[bytes, float]]:
        try:
            document = json.loads(text.whole(self) or "[]", parse_constant=constant)
        except (ValueError, RecursionError) as error:
            if getattr(error, "msg", "") != "Extra data":
                cause = f"this is not valid JSON: {error}. Correct it, or save it again."
                raise self.refusal(None, cause) from error
            self.unit = "line"  # JSON Lines often go by this name too
            yield from super()._chunks()
            return
        records = self._records(document)
        encode = json.JSONEncoder(separators=(",", ":")).encode
        start, size = 0, _FIRST_RECORDS
        while some := records[start : start + size]:
            start, size = start + len(some), _RECORDS
            yield "\n".join(map(encode, map(_flat, some))).encode(), start / len(records)

    def _records(self, document: Any) -> list[Any]:
        """The array, which web services wrap in an object."""
        if document == []:
            raise no_rows(self.path)
        found = dict(_arrays(document))
        if len(found) == 1:
            ((keys, records),) = found.items()
            if keys:
                self.notices.append(f'read the records under "{".".join(keys)}".')
            return records
        raise self.refusal(
            None,
            'it does not hold one array of records, such as [{"a": 1}, {"a": 2}]. Save it so '
            '(in pandas, with `orient="records"`), or as CSV.',
        )


def _arrays(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Each array of records, with the keys that lead to it."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield keys, value
    elif isinstance(value, dict) and len(keys) < _DEEPEST:
        for key, inner in value.items():
            yield from _arrays(inner, (*keys, key))


def _flat(record: Any, depth: int = 0) -> Any:
    """With the values of inner objects as columns such as "size.width"."""
    if not isinstance(record, dict) or dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and depth < _DEEPEST:
            inner = {f"{key}.{name}": item for name, item in _flat(value, depth + 1).items()}
            flat |= inner if record.keys().isdisjoint(inner) else {key: value}
        else:
            flat[key] = value
    return flat
