"""Numbers as the book prints them."""

from typing import Any

__all__ = ["duration", "number", "plus_minus", "span"]

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: Any, digits: int = 3) -> str:
    """A number as prose would print it: 0.812, 4,096 or 3.14 × 10⁻⁴."""
    if isinstance(value, int):
        return f"{value:,}".replace("-", "−")
    value = float(value)
    if value == 0 or not abs(value) < float("inf"):
        return {"inf": "∞", "-inf": "−∞", "nan": "undefined"}.get(str(value), "0")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -3 < int(exponent) < 5:
        return f"{value:,.{max(digits - 1 - int(exponent), 0)}f}".replace("-", "−")
    power = str(int(exponent)).translate(_SUPERSCRIPTS)
    return f"{mantissa}\u00a0×\u00a010{power}".replace("-", "−")


def span(values: Any, digits: int = 3) -> str:
    """The least and the greatest of some numbers, as prose."""
    ends = (number(end(values), digits) for end in (min, max)) if len(values) else ["not run"]
    return " to ".join(dict.fromkeys(ends))


def plus_minus(
    estimate: Any, decimals: int, unit: float = 1, *, spread: bool = True, stderr: bool = True
) -> str:
    """An `Estimate` as `value ± spread`, as in Paper A, with the standard error in brackets."""
    if estimate is None:
        return "not run"
    text = f"{estimate.value / unit:.{decimals}f}"
    if spread and estimate.spread is not None:
        text += f" ± {estimate.spread / unit:.{decimals}f}"
    if stderr and estimate.stderr is not None:
        error, least = estimate.stderr / unit, 10**-decimals
        text += f" ({error:.{decimals}f})" if error >= least / 2 else f" (<{least:.{decimals}f})"
    return text.replace("-", "−")


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3_600:.1f} h"
