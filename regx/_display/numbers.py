"""Numbers as a reader wants them: no more digits than they deserve."""

import math
from typing import Any

_ERROR_DIGITS = 3  # of a standard error, which settle those of its estimate
_MOST_DIGITS, _MOST_PLACES = 10, 7
_LARGEST_PLAIN = 1e10
_LEAST_P = 0.001


def significant(value: float, digits: int) -> str:
    if math.isnan(value):
        return "NaN"
    value += 0.0  # No −0
    if 10**digits - 0.5 <= abs(value) < _LARGEST_PLAIN:
        return f"{value:.0f}"
    # An R² of 0.99999 is not 1.
    while 0 < 1 - value < 10.0**-digits and digits < _MOST_DIGITS:
        digits += 1
    return f"{value:.{digits}g}"


def p_value(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    return f"<{_LEAST_P}" if value < _LEAST_P else f"{value:.3f}"


def statistic(value: float) -> str:
    """Such as t or F."""
    return f"{value:z.2f}" if abs(value) < 1e4 else significant(value, 4)


def to_error(value: float, stderr: float) -> str:
    """To the decimal place that shows its standard error to three digits."""
    if not (math.isfinite(value) and 0 < stderr < math.inf):
        return significant(value, 6)
    size = math.floor(math.log10(max(abs(value), stderr)))
    places = _ERROR_DIGITS - 1 - math.floor(math.log10(stderr))
    if size + 1 + places > _MOST_DIGITS:  # The error is rounding, or nearly.
        return significant(value, _MOST_DIGITS)
    if places > _MOST_PLACES or abs(value) >= _LARGEST_PLAIN:
        return f"{value:z.{size + places}e}"
    return f"{value:z.{max(places, 0)}f}"


class ToErrors:
    """A table's column of estimates, which are rounded only if they are shown."""

    def __init__(self, values: Any, stderr: Any) -> None:
        self.values, self.stderr = values, stderr

    def __getitem__(self, rows: slice) -> list[str]:
        return list(map(to_error, self.values[rows].tolist(), self.stderr[rows].tolist()))
