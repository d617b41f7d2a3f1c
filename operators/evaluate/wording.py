"""Values as people read them, in the report and the editor."""

import math

_LONGEST_TEXT = 120


def readable(value: object, digits: int = 4) -> str:
    """A number to about `digits` significant digits, though never rounded before the point."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if not math.isfinite(value) or not 1 <= abs(value) < 1e15:
            return f"{value + 0.0:.{digits}g}"
        text = f"{value:,.{max(digits - len(str(int(abs(value)))), 0)}f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def contrasted(value: object, usual: object) -> tuple[str, str]:
    """A value and its usual value, with enough digits to tell them apart."""
    digits = next((n for n in range(4, 17) if readable(value, n) != readable(usual, n)), 3)
    digits += digits != 4
    return readable(value, digits) or "missing", readable(usual, digits)


def percent(share: float) -> str:
    """Never 0% for a few, nor 100% for nearly all."""
    if 0 < share < 0.1:
        return (
            f"{100 * share:.{1 - math.floor(math.log10(100 * share))}f}".rstrip("0").rstrip(".")
            + "%"
        )
    return f"{min(share, 0.99) if share < 1 else share:.0%}"
