"""Values as people read them, in the report and the editor."""

import math

_LONGEST_TEXT = 120


def verbatim(value: object) -> str:
    """Unrounded, as an id must be, though long text is cut short."""
    text = "" if value is None else str(value)
    if isinstance(value, bool):
        return text.lower()
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def readable(value: object, digits: int = 4) -> str:
    """A number to about `digits` significant digits, though never rounded before the point."""
    if not isinstance(value, float):
        return verbatim(value)
    if not 1 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(digits - len(str(int(abs(value)))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def contrasted(value: object, usual: object) -> tuple[str, str]:
    """A value and its usual value, with enough digits to tell them apart."""
    if type(value) is int and isinstance(usual, float) and abs(value) < 1e15:
        value = float(value)  # so that both have their thousands marked
    digits = next((n + 1 for n in range(3, 16) if readable(value, n) != readable(usual, n)), 4)
    return readable(value, digits) or "missing", readable(usual, digits)


def measured(value: object) -> str:
    """A metric. Rates keep four decimals, so that a column of them lines up."""
    if isinstance(value, float) and (value == 0 or 0.001 <= value <= 1):
        return f"{value:.4f}"
    return f"{value:,}" if type(value) is int else readable(value, 5) or "–"


def percent(share: float) -> str:
    """Never 0% for a few, nor 100% for nearly all."""
    if 0 < share < 0.1:
        decimals = 1 - math.floor(math.log10(100 * share))
        return f"{100 * share:.{decimals}f}".rstrip("0").rstrip(".") + "%"
    return f"{min(share, 0.99) if share < 1 else share:.0%}"


def money(amount: float) -> str:
    """With two decimals, so that a column of amounts lines up. A tiny one keeps its digits."""
    return f"{amount:,.2f}" if 0.01 <= amount < 1e15 else readable(float(amount))
