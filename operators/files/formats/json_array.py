"""A JSON array of records, read by the rules of JSON Lines."""

import json
from collections.abc import Iterator
from typing import Any

from oddflow.operators.files.cells.layout import no_rows
from oddflow.operators.files.formats import text
from oddflow.operators.files.formats.json_lines import JsonLines

_FIRST_RECORDS = 1000
_RECORDS = 50_000


class JsonArray(JsonLines):
    unit = "record"
    longest_row = text.LONGEST_WHOLE

    def _chunks(self) -> Iterator[tuple[bytes, float]]:
        try:
            document = json.loads(text.whole(self) or "[]", parse_constant=_constant)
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
            yield "\n".join(map(encode, some)).encode(), start / len(records)

    def _records(self, document: Any) -> list[Any]:
        """The array, which web services wrap in an object."""
        if document == []:
            raise no_rows(self.path)
        if _is_records(document):
            return list(document)
        if isinstance(document, dict):
            keys = [key for key, value in document.items() if _is_records(value)]
            if len(keys) == 1:
                self.notices.append(f'read the records under "{keys[0]}".')
                return list(document[keys[0]])
        raise self.refusal(
            None,
            'it does not hold one array of records, such as [{"a": 1}, {"a": 2}]. Save it so '
            '(in pandas, with `orient="records"`), or as CSV.',
        )


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _constant(word: str) -> str | None:
    """Python writes NaN and Infinity, which JSON lacks."""
    return None if word == "NaN" else word
