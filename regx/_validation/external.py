"""How well a model predicts rows that played no part in making it."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.choice import move
from regx._backend.tree import static
from regx._display import Description, Table, to_frame
from regx._learning.data import Data, data_of
from regx._learning.fitted import Step
from regx._learning.procedure import Procedure, base_of, encoded, held_step, onward_of, predictor_of
from regx._linalg.factor import Factor
from regx._linalg.rows import weigh
from regx._model.fit import Fit
from regx._model.inputs import as_column, refuse_first
from regx._model.labels import Labels
from regx._model.prediction import plus_offset, predict_rows, variance_of_means
from regx._model.result import Result, blank
from regx._model.statistics import Summary, ratio, root

# A row is outside the domain past this many times the training rows' mean leverage.
_DOMAIN_MULTIPLE = 3
# Values whose spread is within this many units in the last place of their mean do not vary.
_ROUNDING_UNITS = 8
# Golbraikh and Tropsha's limits, in the order of their checks.
_LEAST_R2, _MOST_SLOPE_ERROR, _MOST_R2_LOST, _MOST_R2_APART = 0.6, 0.15, 0.1, 0.3
_CHECKS = (
    "r² > 0.6",
    "a slope through the origin is within 0.85 to 1.15",
    "a line through the origin loses under 10% of r²",
    "the two lines through the origin differ by under 0.3 in r²",
)


class External(Result):
    """Errors on new rows, with y their response and f its prediction. They are not weighted.

    Attributes
    ----------
    q2_f1, q2_f2 : float
        1 − Σ(y − f)²/Σ(y − ȳ)², with ȳ the training mean, and with the new rows' own.
    q2_f3 : float
        1 − their mean squared error over the training variance.
    ccc : float
        Lin's concordance, 2 cov(y, f)/(var y + var f + (mean y − mean f)²).
    rmse, mae : float
        The root mean squared error, and the mean absolute one.
    r2 : float
        The squared correlation of y and f, which is blind to a wrong scale or level.
    slope_y_on_f, slope_f_on_y : float
        The slopes through the origin, which others call k and k'.
    r2_y_on_f, r2_f_on_y : float
        The r² of those two lines.
    checks : array of shape (4,)
        Whether r² > 0.6; either slope is within 0.85 to 1.15; either line loses under 10% of r²;
        and the two lines' r² differ by under 0.3.
    golbraikh_tropsha : bool
        Whether all four hold. Their fifth check, Q² > 0.5, is for `validate`.
    observed, predicted : arrays of shape (rows,)
        y and f.
    leverage : array of shape (rows,), or None
        x(XᵀX)⁻¹xᵀ on the model's own columns, and NaN outside their span. For a ridge it is the
        prediction's variance over σ². It is None for a learner that gives no `smoother`.
    leverage_cutoff : float or None
        3p/n, three times the training rows' mean leverage.
    in_domain : array of shape (rows,), or None
        Where the leverage is at most that. The other rows are scored all the same.
    n_scored, n_unscored : int
        A row is unscored if it has a missing cell or no prediction.
    rows : list
        The new rows' labels.
    """

    _FIELDS: ClassVar = (
        *("q2_f1", "q2_f2", "q2_f3", "ccc", "rmse", "mae", "n_scored", "n_unscored"),
        *("r2", "slope_y_on_f", "slope_f_on_y", "r2_y_on_f", "r2_f_on_y", "golbraikh_tropsha"),
        *("leverage_cutoff", "rows", "observed", "predicted", "leverage", "in_domain"),
    )

    q2_f1: Array
    q2_f2: Array
    q2_f3: Array
    ccc: Array
    rmse: Array
    mae: Array
    r2: Array
    slope_y_on_f: Array
    slope_f_on_y: Array
    r2_y_on_f: Array
    r2_f_on_y: Array
    checks: Array
    observed: Array
    predicted: Array
    leverage: Array | None
    leverage_cutoff: Array | None
    in_domain: Array | None
    n_scored: Array
    n_unscored: Array
    _labels: Labels = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.rmse)

    @property
    def golbraikh_tropsha(self) -> Array:
        """Whether all four `checks` hold."""
        return self._ops.xp.all(self.checks, axis=-1)

    @property
    def rows(self) -> list[Any]:
        """The new rows' labels."""
        return self._labels.of_rows(self.observed.shape[-1]).tolist()  # type: ignore[attr-defined,no-any-return]

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, with `checks` as a dictionary by their wording."""
        checks = self._single().checks.tolist()
        return super().to_dict() | {"checks": dict(zip(_CHECKS, checks, strict=True))}

    def to_frame(self) -> Any:
        """Each new row's response, prediction and leverage.

        Returns
        -------
        pandas.DataFrame
            `observed`, `predicted` and, if the model has them, `leverage` and `in_domain`.
        """
        host = self._single()
        columns = {name: getattr(host, name) for name in self._FIELDS[-4:]}
        columns = {name: values for name, values in columns.items() if values is not None}
        return to_frame(Table("row", self._labels.of_rows(len(host.observed)), columns))

    def _notes(self) -> list[str]:
        notes = list(self._labels.rows.notes) if self._labels.rows else []
        lost = np.isnan(self.observed - self.predicted)
        if lost.any():
            notes.append(
                f"Not scored, for a missing cell or no prediction: {self._labels.name_rows(lost)}."
            )
        if self.in_domain is None:
            notes.append("This learner gives no leverage, so the applicability domain is unknown.")
        elif (outside := ~self.in_domain & ~lost).any():
            notes.append(
                f"Outside the domain, with a leverage above {self.leverage_cutoff:.3g}, and scored "
                f"all the same: {self._labels.name_rows(outside)}."
            )
        if self.n_scored and np.isnan(self.r2):
            notes.append("The new responses or predictions do not vary, so some figures are NaN.")
        return notes

    def _describe(self) -> Description:
        holds = ["yes" if check else "no" for check in self.checks]
        figures = {
            **{"Q²F1": self.q2_f1, "Q²F2": self.q2_f2, "Q²F3": self.q2_f3, "CCC": self.ccc},
            **{"RMSE": self.rmse, "r²": self.r2},
            **{"slope of y on f": self.slope_y_on_f, "of f on y": self.slope_f_on_y},
        }
        title = f"External validation: {self.n_scored:,} of {len(self.observed):,} rows scored"
        table = Table("Golbraikh-Tropsha", _CHECKS, {"holds": holds})
        return Description(title, table, figures, self.notes)


def external(model: Fit | Procedure, new: Any, y: Any = None) -> External:
    """Score a model on new rows: `external(model, X_new, y_new)`, or `external(model, data)`.

    The rows must have played no part in making the model, or in choosing it.

    Parameters
    ----------
    model : Fit or Procedure
        A fit, or a result of `boxcox`, `select`, `ridge` or `learn`.
    new : array, table or path
        The new rows of X. For a model made from a formula, it may be a table or a file with the
        response and the model's columns.
    y : array of shape (rows,), optional
        Their response, unless `new` holds it.

    Returns
    -------
    External
        Its attributes give the formulas.

    References
    ----------
    Golbraikh and Tropsha (2002), "Beware of q²!", *Journal of Molecular Graphics and Modelling* 20.

    Consonni, Ballabio and Todeschini (2009), "Comments on the definition of the Q² parameter for
    QSAR validation", *Journal of Chemical Information and Modeling* 49.

    Lin (1989), "A concordance correlation coefficient to evaluate reproducibility",
    *Biometrics* 45.

    Examples
    --------
    >>> fit = regx.fit([1, 2, 3, 4, 5], [1, 2, 3, 4, 5])
    >>> round(float(regx.external(fit, [3.5, 4.5, 6], [3, 5, 7]).q2_f2), 4)
    0.8125
    """
    fit = base_of(model)
    ops, source = model._ops, fit._source
    design, rows = encoded(model, new)
    labels = Labels((), False, rows=rows)
    if y is None:
        if source is None:
            raise TypeError("this model was fitted on arrays: call external(model, X_new, y_new)")
        y = source.observed(new)
    else:
        if hasattr(new, "iloc") and hasattr(y, "iloc") and not y.index.equals(new.index):
            raise ValueError("X_new and y_new have different indexes: align them, or pass arrays")
        y = as_column("y_new", y, design.shape[0])
        if not ops.is_traced() and rows is None:
            refuse_first("y_new", y, np.isfinite, "every value must be finite", labels)
    if design.shape[0] == 0:
        raise ValueError("there are no new rows")
    predicted = plus_offset(ops, ops.run(predict_rows, predictor_of(model), design), source, new)
    with ops.scope():
        trained = fit._with_offset(fit._factor.response.values)
        arrays = trained, move(ops, y), predicted, _domain(model, design)
    values = ops.run(_external, model.status, fit._factor, fit._summary, *arrays)
    return External(model.status, **values, _labels=labels)


def _external(
    ops: Ops,
    status: Array,
    factor: Factor,
    summary: Summary,
    trained: Array,
    observed: Array,
    predicted: Array,
    domain: tuple[Array, Array] | None,
) -> dict[str, Array]:
    xp, n = ops.xp, ops.real(summary.n)
    predicted = predicted + blank(ops, status)
    scored = xp.isfinite(observed - predicted)
    y, f, ones = *(xp.where(scored, a, 0.0) for a in (observed, predicted)), ops.real(scored)
    count = xp.sum(ones)

    def mean(a: Array, b: Array | None = None) -> Array:
        """Of the product, or the square. Each array is 0 where a row is not scored."""
        return ratio(ops, xp.sum(a * (a if b is None else b)), count)

    weights = factor.design.weights
    level = xp.sum(weigh(trained, weights)) / factor.design.total
    variance = xp.sum(weigh((trained - level) ** 2, weights)) / factor.design.total
    error, y_mean, f_mean = y - f, mean(y, ones), mean(f, ones)
    mse, dy, df = mean(error), y - y_mean * ones, f - f_mean * ones
    syy, sff, syf = mean(dy), mean(df), mean(dy, df)
    syy, sff = (
        xp.where(s > (_ROUNDING_UNITS * ops.eps * m) ** 2, s, 0.0)
        for s, m in ((syy, y_mean), (sff, f_mean))
    )
    r2 = ratio(ops, syf, syy) * ratio(ops, syf, sff)
    slopes = ratio(ops, syf + y_mean * f_mean, xp.stack([sff + f_mean**2, syy + y_mean**2]))
    left = xp.stack([mean(y - slopes[0] * f), mean(f - slopes[1] * y)])
    through = 1 - ratio(ops, left, xp.stack([syy, sff]))
    checks = [
        r2 > _LEAST_R2,
        xp.any(abs(slopes - 1) <= _MOST_SLOPE_ERROR),
        xp.any(r2 - through < _MOST_R2_LOST * r2),
        abs(through[0] - through[1]) < _MOST_R2_APART,
    ]
    leverage = cutoff = in_domain = None
    if domain is not None:
        leverage = ops.spoiled_by(predicted, domain[0] * (factor.design.total / n))
        cutoff = _DOMAIN_MULTIPLE * ops.real(domain[1]) / n
        in_domain = leverage <= cutoff
    return {
        "q2_f1": 1 - ratio(ops, mse, syy + (y_mean - level) ** 2),
        "q2_f2": 1 - ratio(ops, mse, syy),
        "q2_f3": 1 - ratio(ops, mse, xp.where(summary.tss > 0, variance, 0.0)),
        "ccc": ratio(ops, 2 * syf, syy + sff + (y_mean - f_mean) ** 2),
        **{
            "rmse": root(ops, mse),
            "mae": mean(abs(error), ones),
            "r2": r2,
            "checks": xp.stack(checks),
        },
        **{"slope_y_on_f": slopes[0], "slope_f_on_y": slopes[1]},
        **{"r2_y_on_f": through[0], "r2_f_on_y": through[1]},
        **{"observed": ops.copy(observed), "predicted": predicted, "leverage": leverage},
        **{"leverage_cutoff": cutoff, "in_domain": in_domain},
        "n_scored": xp.astype(count, ops.integer),
        "n_unscored": xp.astype(scored.shape[0] - count, ops.integer),
    }


def _domain(model: Fit | Procedure, X: Array) -> tuple[Array, Array] | None:
    """The variance of each new row's prediction over σ², and its sum over the training rows."""
    ops, fit = model._ops, base_of(model)
    if isinstance(model, Fit):
        intercept = fit._labels.intercept
        return ops.run(variance_of_means, fit._factor.design, X, intercept=intercept), fit.rank
    if not model._recipe.has_smoother:
        return None
    # With its choices held, a smoother is the same for any response, transformed or not.
    return ops.run(_of_smoother, data_of(fit), onward_of(model.inner).then(held_step(model)), X)


def _of_smoother(ops: Ops, data: Data, step: Step, X: Array) -> tuple[Array, Array]:
    xp, sets = ops.xp, data.sets(ops)
    root, smoother, first = sets.root(), step.fit(sets).smoother()[0, ...], int(sets.intercept)
    spread = ((X - sets.data.origin - root.mean[:, :-1]) / root.scale[:, :-1]) @ smoother
    p = xp.sum((root.vectors[0, :-1, :].T @ smoother) ** 2) + first
    return xp.vecdot(spread, spread) + first / root.total[0], p
