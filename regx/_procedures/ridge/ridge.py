"""`ridge`, and its result."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived
from regx._backend.choice import move, to_host
from regx._backend.options import within_memory
from regx._display import Description, Table, to_frame
from regx._learning.data import MemoryData
from regx._learning.fitted import Choice, Predictor, Step
from regx._learning.linear import Linear, coefficients
from regx._learning.outline import Chart, Outline, OwnPath
from regx._learning.procedure import Procedure, Recipe, blanked, onward_of, start_after, title_of
from regx._learning.tuned import AtPlace, Tuned
from regx._model.fit import Fit
from regx._model.inputs import as_array, is_weight
from regx._model.result import Status, flag
from regx._model.statistics import ratio
from regx._procedures.ridge.path import DEFAULT, RidgePath
from regx._resampling.schemes import LeaveOneOut

_CELL_WORK = 150  # nanoseconds for each cell of the design
_MOST_TERMS = 200  # that are printed
# Each penalty takes this many bytes for each coefficient, and for each row of a block of PRESS.
_PENALTY_BYTES, _BLOCK_ROWS = 64, 256
_ROUNDING = 16  # n − df is taken as 0 within this many roundings of n


class Ridge(Procedure):
    """Ridge at K penalties, and the one with the least PRESS. Make one with `regx.ridge`.

    PRESS is the sum of the squared leave-one-out errors. It also has all that a `Procedure` has.

    Attributes
    ----------
    penalty : float
        The one that was chosen.
    coef : array of shape (coefficients,)
        At that penalty: on the columns' own scales, intercept first.
    r2, q2 : float
        1 − RSS/TSS and 1 − PRESS/TSS there. Q² is a little optimistic, since PRESS chose.
    penalties : array of shape (K,)
        Those that were tried.
    coef_path : array of shape (K, coefficients)
        The coefficients at each.
    df : array of shape (K,)
        The effective degrees of freedom: the trace of the hat matrix, intercept included.
    rss, press : arrays of shape (K,)
        PRESS is exact, with the columns' scaling held fixed.
    gcv : array of shape (K,)
        Generalised cross-validation, n·RSS/(n − df)².

    References
    ----------
    Hoerl and Kennard (1970), "Ridge regression: biased estimation for nonorthogonal problems",
    *Technometrics* 12, 55-67.

    Examples
    --------
    >>> found = regx.ridge(regx.fit("y ~ x1 + x3", regx.example("hospital")), [0.01, 0.1, 1.0])
    >>> found.coef_path.shape
    (3, 3)
    """

    _FIELDS: ClassVar = (
        *("penalty", "names", "coef", "r2", "q2"),
        *("penalties", "df", "rss", "press", "gcv", "coef_path"),
    )

    penalty: Array
    coef: Array
    penalties: Array
    coef_path: Array
    df: Array
    rss: Array
    press: Array
    gcv: Array
    _best: Array  # the place of `penalty`
    _predictor: Linear
    _given: Array | None

    @derived
    def r2(self) -> Array:
        return self._explained(self.rss)

    @derived
    def q2(self) -> Array:
        """Optimistic, since the same rows chose the penalty."""
        return self._explained(self.press)

    def to_frame(self) -> Any:
        """The path: its degrees of freedom and errors at each penalty."""
        host = self._single()
        columns = {name: getattr(host, name) for name in ("df", "rss", "press", "gcv")}
        return to_frame(Table("penalty", host.penalties, columns))

    def _explained(self, errors: Array) -> Array:
        ops = self._ops
        return 1 - ratio(ops, ops.xp.take(errors, self._best[None])[0], onward_of(self).fit.tss)

    @property
    def _recipe(self) -> Recipe:
        ops, path = self._ops, RidgePath(self.penalties.shape[0])
        with ops.scope():
            frozen = Step(AtPlace(RidgePath(1)), (ops.full((), 0, ops.integer), self.penalty[None]))
        steps = _tuned(self._given), frozen, Step(path, self.penalties)
        return Recipe("ridge", *steps, has_smoother=True, path_is_linear=True)

    @property
    def _own_predictor(self) -> Predictor:
        return self._predictor

    @property
    def _outline(self) -> Outline:
        return Outline("ridge", "Ridge", shrinks_least_squares=True)

    def _work(self, rows: int, columns: int) -> float:
        return _CELL_WORK * rows * columns

    def _own_r2(self) -> Array:
        return self.r2

    def _own_path(self) -> OwnPath:
        known = {"chosen": self.penalty, "mse": self.press / self.base.n, "coef": self.coef_path}
        return OwnPath("penalty", self.penalties, larger_is_simpler=True, **known)

    def _own_choices(self) -> dict[str, Choice]:
        return {"penalty": Choice(self.penalty[None])}

    def _charts(self, validation: Any, *, is_last: bool) -> Iterator[Chart]:
        yield Chart("ridge", (self,), "Coefficients that move early were poorly known.")

    def _notes(self) -> list[str]:
        rows = self.base._labels.rows
        notes = list(rows.notes) if rows else []
        if np.isnan(self.press).any():
            notes.append("With no penalty a row has a leverage of 1, so PRESS is undefined there.")
        if len(self.penalties) > 1:
            if self.penalty == self.penalties.min():
                notes.append("The smallest penalty predicts best, so shrinking gains nothing here.")
            elif self.penalty == self.penalties.max():
                notes.append("The largest penalty predicts best: a larger one may do better still.")
            notes.append("Q² is a little optimistic, since the same rows chose the penalty.")
        return notes

    def _describe(self) -> Description:
        figures = {"penalty": self.penalty, "df": self.df[self._best], "R²": self.r2, "Q²": self.q2}
        table = Table("term", self.names, {"coef": self.coef}, most=_MOST_TERMS)
        title = f"{title_of(self)}: the best of {len(self.penalties):,} penalties by leave-one-out"
        return Description(title, table, figures, self.notes)


def ridge(model: Fit | Procedure, penalties: Any = None) -> Ridge:
    """Shrink the coefficients by ridge regression, with a penalty chosen by exact leave-one-out.

    For each penalty it minimises RSS + penalty·‖b‖². Here b holds the coefficients of the columns
    standardised with divisor n, aliased ones too. The intercept is not penalised.

    Parameters
    ----------
    model : Fit, BoxCox or Selection
        Supplies the columns, the response and the weights. Its own steps come first.
    penalties : float or array of shape (K,), optional
        Those to try, each finite and not negative. By default there are 100, from n·1e-9 to n·1e3.

    Returns
    -------
    Ridge

    References
    ----------
    Hoerl and Kennard (1970), "Ridge regression: biased estimation for nonorthogonal problems",
    *Technometrics* 12, 55-67.

    Examples
    --------
    >>> found = regx.ridge(regx.fit("y ~ x1 + x3", regx.example("hospital")), [0.01, 0.1, 1.0])
    >>> float(found.penalty)
    0.01
    """
    onward = start_after(model, "ridge")
    fit = onward.fit._in_memory()
    ops, given = fit._ops, None
    if penalties is not None:
        with ops.scope():
            given = move(ops, as_array("penalties", penalties))
            if given.ndim > 1 or 0 in given.shape:
                raise ValueError(
                    f"penalties has shape {tuple(given.shape)}; it must be a number or a list"
                )
            given = ops.copy(ops.xp.reshape(given, (-1,)))
    if len(fit.names) == fit._labels.intercept:
        raise ValueError("the fit has no columns to shrink")
    count = len(DEFAULT) if given is None else given.shape[0]
    needed = _PENALTY_BYTES * count * (len(fit.names) + _BLOCK_ROWS)
    within_memory(f"{count:,} penalties", needed, ops.memory())
    values = ops.run(_ridge, model.status, MemoryData.of(fit), onward.then(_tuned(given)), given)
    if not ops.is_traced() and int(values["status"]):
        bad = (host := to_host(given))[~is_weight(np, host)][0]
        raise ValueError(f"penalties has {bad}; each must be finite and not negative")
    return Ridge(inner=model, is_frozen=False, _given=given, **values)


def _tuned(penalties: Array | None) -> Step:
    path = RidgePath(len(DEFAULT) if penalties is None else penalties.shape[0])
    return Step(Tuned(path, LeaveOneOut(), whole_groups=False), penalties)


def _ridge(
    ops: Ops, status: Array, data: MemoryData, step: Step, given: Array | None
) -> dict[str, Any]:
    xp, sets = ops.xp, data.sets(ops)
    fitted = step.fit(sets)
    if given is not None:
        status = status | flag(ops, Status.BAD_PARAMETER, ~xp.all(is_weight(xp, given)))
    path, penalty, n = fitted.path, fitted.choices["penalty"].values[0], sets.n[0]
    df, rss, mse = (path.measures[name][0, :] for name in ("df", "rss", "mse"))
    values = {
        "penalty": penalty,
        "coef": coefficients(ops, fitted.predictor, intercept=data.intercept)[0, :],
        "coef_path": coefficients(ops, path.predictor, intercept=data.intercept)[0, ...],
        "df": df,
        "rss": rss,
        "press": xp.where(xp.isfinite(mse), mse * n, xp.nan),
        "gcv": ratio(ops, n * rss, xp.where(n - df > n * _ROUNDING * ops.eps, n - df, 0.0) ** 2),
        "_predictor": fitted.predictor,
    }
    penalties = path.values[0, :]
    found = {"status": status, "penalties": penalties, "_best": ops.first(penalties == penalty)}
    return blanked(ops, status, values) | found  # type: ignore[no-any-return]
