"""What every result has: a status, notes, and its renderings."""

from enum import IntFlag
from typing import Any, ClassVar, Self

from regx import _display
from regx._backend import Array, Ops, Record
from regx._pickling import stored


@stored
class Status(IntFlag):
    """Why a result is all NaN. Outside a jax transformation these are raised instead."""

    NOT_FINITE = 1
    BAD_WEIGHTS = 2
    BAD_COUNTS = 4
    NO_ROWS = 8
    OUT_OF_RANGE = 16
    NO_RESIDUAL = 32
    DIFFERENT_DATA = 64
    NOT_POSITIVE = 128
    BAD_PARAMETER = 256
    NO_MODEL = 512


REASONS = {
    Status.NOT_FINITE: "The data hold NaN or infinity.",
    Status.BAD_WEIGHTS: "A weight is negative or not finite.",
    Status.BAD_COUNTS: "A count is negative or not a whole number, or their sum is too large.",
    Status.NO_ROWS: "No row has a positive weight and count.",
    Status.OUT_OF_RANGE: "Sums of squares of the data do not fit the float type: rescale them.",
    Status.NO_RESIDUAL: "The procedure needs a model with residuals, and this one fits every row.",
    Status.DIFFERENT_DATA: "The fits differ in their response, rows or weights.",
    Status.NOT_POSITIVE: "Box-Cox needs a positive response.",
    Status.BAD_PARAMETER: "A penalty is negative, or a given number is not finite.",
    Status.NO_MODEL: "The learner could make no model from these rows.",
}


def flag(ops: Ops, reason: Status, found: Array) -> Array:
    """`reason` where it is `found`, else 0."""
    return reason.value * ops.xp.astype(found, ops.integer)


def blank(ops: Ops, status: Array) -> Array:
    """NaN where the input was refused, else 0: add it to what must not look like an answer."""
    return ops.xp.where(status == 0, ops.full((), 0.0), ops.xp.nan)


class Result(Record):
    #: The attributes that `to_dict` holds, besides `ok` and `notes`.
    _FIELDS: ClassVar[tuple[str, ...]] = ()

    #: 0, or the `Status` flags of the input that was refused.
    status: Array

    @property
    def ok(self) -> Array:
        """Whether the input was accepted."""
        return self.status == 0

    @property
    def notes(self) -> tuple[str, ...]:
        """Why any value is undefined, and what else a reader should know."""
        host = self.on_host()
        refused = [why for flag, why in REASONS.items() if (host.status & flag).any()]
        return tuple(refused or ([] if host.status.ndim else host._notes()))

    def to_frame(self) -> Any:
        """The main table, as a pandas data frame."""
        return _display.to_frame(self._description().table)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, ready for JSON: NaN and infinity are None."""
        host = self._single()
        return _display.to_json_value(  # type: ignore[no-any-return]
            {name: getattr(host, name) for name in (*self._FIELDS, "ok", "notes")}
        )

    def _description(self) -> _display.Description:
        """The tables and notes that every rendering shows."""
        return self._single()._describe()

    def __repr__(self) -> str:
        if not self._has_values():
            return f"<{type(self).__name__}, traced or batched>"
        return _display.to_text(self._description())

    def _repr_html_(self) -> str | None:
        return _display.to_html(self._description()) if self._has_values() else None

    def _has_values(self) -> bool:
        return getattr(self.status, "shape", None) == () and not self._ops.is_traced()

    def _single(self) -> Self:
        if not self._has_values():
            raise ValueError("a traced or batched result cannot be shown: take one member of it")
        return self.on_host()

    # These two are called on a result in numpy arrays.

    def _notes(self) -> list[str]:
        return []

    def _describe(self) -> _display.Description:
        raise NotImplementedError
