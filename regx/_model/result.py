"""What every result has: a status, notes, and its renderings."""

from enum import IntFlag
from typing import Any, ClassVar, Self

from regx import _display
from regx._backend import Array, Ops, Record
from regx._backend.options import listing, nearest
from regx._pickling import stored


@stored
class Status(IntFlag):
    """Why a result is all NaN. Outside a jax transformation these are raised instead.

    Every result's `status` is 0, or a union of these flags. Its `ok` says whether that is 0, and
    its `notes` give the reasons in words.

    Attributes
    ----------
    NOT_FINITE
        The data hold NaN or infinity.
    BAD_WEIGHTS
        A weight is negative or not finite.
    BAD_COUNTS
        A count is negative or not a whole number, or their sum is too large.
    NO_ROWS
        No row has a positive weight and count.
    OUT_OF_RANGE
        Sums of squares of the data do not fit the float type.
    NO_RESIDUAL
        The procedure needs residuals, and the model fits every row.
    DIFFERENT_DATA
        Fits that are compared differ in their response, rows or weights.
    NOT_POSITIVE
        Box-Cox was given a response that is not positive.
    BAD_PARAMETER
        A penalty is negative, or a given number is not finite.
    NO_MODEL
        A learner could make no model from the rows.

    Examples
    --------
    >>> regx.Status.BAD_WEIGHTS in regx.Status(3)
    True
    """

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
    """An immutable record that prints, pickles and passes through jax's transformations.

    Attributes
    ----------
    status : int
        0, or the `Status` flags of the input that was refused.
    ok : bool
        Whether the input was accepted. Only inside a jax transformation can it be False.
    notes : tuple of str
        Why any value is undefined, and what else a reader should know.
    """

    #: The attributes that `to_dict` holds, besides `ok` and `notes`.
    _FIELDS: ClassVar[tuple[str, ...]] = ()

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

    def on_host(self) -> Self:
        """Bring a result back from its device.

        Returns
        -------
        Result
            One of the same class in numpy arrays, or itself if it is in them already.

        Examples
        --------
        >>> type(regx.fit([1, 2, 3], [2, 4, 7]).on_host().coef)
        <class 'numpy.ndarray'>
        """
        return super().on_host()

    def to_frame(self) -> Any:
        """The main table, with all its rows.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> regx.fit([1, 2, 3], [2, 4, 7]).to_frame().columns.tolist()
        ['coef', 'stderr', 't_values', 'p_values']
        """
        return _display.to_frame(self._description().table)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, ready for JSON.

        Returns
        -------
        dict
            It has `ok` and `notes` too. Arrays are lists, and NaN and infinity are None.

        Examples
        --------
        >>> regx.fit([1, 2, 3], [2, 4, 7]).to_dict()["names"]
        ['Intercept', 'x1']
        """
        host = self._single()
        return _display.to_json_value(  # type: ignore[no-any-return]
            {name: getattr(host, name) for name in (*self._FIELDS, "ok", "notes")}
        )

    def to_markdown(self) -> str:
        """Its tables in Markdown, with all their rows, and rounded as a paper would print them.

        Returns
        -------
        str

        Examples
        --------
        >>> print(regx.fit([1, 2, 3], [2, 4, 7]).predict_interval([4]).to_markdown())
        | row |  mean | std. error |   lower | upper |
        |:----|------:|-----------:|--------:|------:|
        | 0   | 9.333 |     0.6236 | -0.1373 |  18.8 |
        """
        from regx._display.paper import to_markdown

        return to_markdown(self._description())

    def to_latex(self) -> str:
        """The same as `to_markdown`, as LaTeX `tabular` environments that need booktabs.

        Returns
        -------
        str
        """
        from regx._display.paper import to_latex

        return to_latex(self._description())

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


class WithCoefficients(Result):
    """A result that has `names` and `coef`."""

    def coefficient(self, name: str) -> Array:
        """The entry of `coef` that has this name.

        Parameters
        ----------
        name : str
            One of `names`.

        Returns
        -------
        float

        Examples
        --------
        >>> fit = regx.fit("y ~ x2 + x3", regx.example("hospital"))
        >>> round(float(fit.coefficient("x3")), 4)
        0.8229
        """
        own: Any = self
        if own.coef is None:
            raise ValueError("this model is not linear, so it has no coefficients")
        return own.coef[..., place_of(name, own.names)][()]


def place_of(name: Any, names: tuple[str, ...]) -> int:
    if name not in names:
        raise ValueError(
            f"there is no column {name!r} among {listing(names)}{nearest(name, names)}"
        )
    return names.index(name)
