"""`ridge`, and its result."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, derived
from regx._backend.choice import move, to_host
from regx._backend.options import within_memory
from regx._display import Description, Table, to_frame
from regx._linalg.factor import Factor
from regx._model.fit import Fit
from regx._model.frame import Frame
from regx._model.inputs import as_array, is_weight
from regx._model.lines import Line, coefficients
from regx._model.procedure import Estimators, Procedure, starting_fit, working_fit
from regx._model.refit import Step
from regx._model.result import Status, blank, flag
from regx._model.sample import Sample
from regx._model.statistics import ratio
from regx._ridge.path import DEFAULT, Shrink, Spectrum, trace


class Ridge(Procedure):
    """The ridge path, and the penalty with the least PRESS. Make one with `regx.ridge`."""

    ORDER: ClassVar = 3
    COMPLEXITY: ClassVar = "penalty"
    FIELDS: ClassVar = (
        *("penalty", "names", "coef", "r2", "q2"),
        *("penalties", "df", "rss", "press", "gcv", "coef_path"),
    )

    penalty: Array
    coef: Array  #: on the columns' own scales, intercept first
    penalties: Array
    coef_path: Array  #: (penalties, coefficients)
    df: Array  #: the trace of the hat matrix, intercept included
    rss: Array
    press: Array  #: exact, with the columns' scaling held fixed
    gcv: Array  #: n·RSS/(n − df)²
    best: Array  #: the place of `penalty`
    line: Line
    spectrum: Spectrum
    given: Array | None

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
        ops = self.ops
        return 1 - ratio(ops, ops.xp.take(errors, self.best[None])[0], working_fit(self).tss)

    def _step(self) -> tuple[Step, Any]:
        if self.is_frozen:
            return Shrink(1), self.penalty[None]
        return Shrink(self.penalties.shape[0]), self.given

    def _final(self) -> tuple[Line, Array]:
        return self.line, self.ops.run(_maps, self.spectrum, self.best[None])[0, ...]

    def _along_path(self) -> Estimators:
        ops = self.ops
        cells = self.coef_path.shape[0] * self.coef.shape[0] * self.spectrum.right.shape[2]
        within_memory("the estimators of this ridge path", cells * ops.bits // 2, ops.memory())
        return Estimators(self.penalties, ops.run(_maps, self.spectrum, None))

    def _recipe(self) -> str:
        return "ridge"

    def _notes(self) -> list[str]:
        rows = self.base.labels.rows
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
        figures = {"penalty": self.penalty, "df": self.df[self.best], "R²": self.r2, "Q²": self.q2}
        table = Table("term", self.names, {"coef": self.coef}, most=200)
        title = f"{self._title()}: the best of {len(self.penalties):,} penalties by leave-one-out"
        return Description(title, table, figures, self.notes)


def ridge(model: Fit | Procedure, penalties: Any = None) -> Ridge:
    """Minimise RSS + penalty·‖b‖² for each penalty, and choose one by exact leave-one-out.

    b holds the coefficients of the columns standardised with divisor n, aliased ones too. The
    intercept is not penalised. The default penalties are 100, from n·1e-9 to n·1e3.

    Examples:
        >>> found = regx.ridge(regx.fit("y ~ x1 + x3", regx.example("hospital")), [0.01, 0.1, 1.0])
        >>> float(found.penalty)
        0.01
    """
    fit = starting_fit(model, Ridge, "ridge")
    ops, given = fit.ops, None
    if penalties is not None:
        with ops.scope():
            given = move(ops, as_array("penalties", penalties)) + 0
            if given.ndim > 1 or 0 in given.shape:
                raise ValueError(
                    f"penalties has shape {tuple(given.shape)}; it must be a number or a list"
                )
            given = ops.xp.reshape(given, (-1,))
    if len(fit.names) == fit.labels.intercept:
        raise ValueError("the fit has no columns to shrink")
    count = len(DEFAULT) if given is None else given.shape[0]
    within_memory(f"{count:,} penalties", 64 * count * (len(fit.names) + 256), ops.memory())
    columns = model._columns() if isinstance(model, Procedure) else None
    parts = model.status, fit.factor, fit.counts, columns, given
    values = ops.run(_ridge, *parts, intercept=fit.labels.intercept)
    if not ops.is_traced() and int(values["status"]):
        bad = (host := to_host(given))[~is_weight(np, host)][0]
        raise ValueError(f"penalties has {bad}; each must be finite and not negative")
    return Ridge(inner=model, is_frozen=False, given=given, **values)


def _ridge(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    columns: Array | None,
    given: Array | None,
    *,
    intercept: bool,
) -> dict[str, Any]:
    xp, sample = ops.xp, Sample(Frame(ops, factor, counts, intercept))
    found = trace(sample, None if columns is None else columns[None, :], given)
    if given is not None:
        status = status | flag(ops, Status.BAD_PARAMETER, ~xp.all(is_weight(xp, given)))
    n, nan = sample.n[0], blank(ops, status)
    penalties = found.spectrum.penalties[0, :] * n if given is None else given
    path = coefficients(ops, factor, found.line(ops, intercept, found.coef), intercept=intercept)
    df, rss, press = (a[0, :] for a in (found.df, found.rss, found.press))
    values = {
        "penalty": xp.take(penalties, found.best)[0],
        "coef": ops.pick(path, found.best)[0, :],
        "coef_path": path[0, ...],
        "df": df,
        "rss": rss,
        "press": xp.where(xp.isfinite(press), press, xp.nan),
        "gcv": ratio(ops, n * rss, xp.where(n - df > n * 16 * ops.eps, n - df, 0.0) ** 2),
    }
    return {name: value + nan for name, value in values.items()} | {
        "status": status,
        "penalties": penalties,
        "best": found.best[0],
        "line": Line(*(a[0, :] + nan for a in found.line(ops, intercept))),
        "spectrum": found.spectrum,
    }


def _maps(ops: Ops, spectrum: Spectrum, places: Array | None) -> Array:
    gains = spectrum.gains(ops)[0, ...]
    gains = gains if places is None else ops.xp.take(gains, places, axis=0)
    return (spectrum.left * gains[:, None, :]) @ spectrum.right
