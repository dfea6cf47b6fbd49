"""The five tests of a fit's assumptions, judged together."""

from typing import Any, ClassVar, NamedTuple

from regx._backend import Array, Ops, distributions
from regx._backend.options import share
from regx._backend.tree import static
from regx._diagnostics.auxiliary import Measured, breusch_pagan, design_inflation, reset
from regx._diagnostics.independence import MANY_ROWS, Serial, durbin_watson
from regx._diagnostics.influence import influence
from regx._diagnostics.normality import (
    QQ,
    Ordered,
    anderson_darling,
    anderson_darling_upper,
    order_residuals,
)
from regx._diagnostics.verdicts import (
    WORDING,
    Check,
    Obstacle,
    OutlierCheck,
    first_obstacle,
    table_of,
)
from regx._display import Description
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.rows import weigh
from regx._model.fit import Fit, require_fit
from regx._model.result import Result
from regx._model.statistics import Summary, copies_of

# An inflation of Breusch-Pagan's statistic below this is too small to be worth a note.
_NOTABLE_INFLATION = 1.05


class Assumptions(Result):
    """A `Check` of each assumption, and the points of a Q-Q plot. `assumptions` makes it.

    Attributes
    ----------
    constant_variance : Check
        Koenker's Breusch-Pagan test: nR² of we² on the predictors and a constant.
    normality : Check
        The Anderson-Darling test of the standardized residuals.
    linearity : Check
        RESET: the F of adding the fitted values' square and cube.
    independence : Check
        The two-sided Durbin-Watson test, in the order of the rows.
    outliers : Check
        The largest studentized residual t, with Bonferroni's p-value. It also has `rows` and
        `flagged`, the outliers' labels and mask, and `worst`, the position of the largest |t|.
    checks : tuple of Check
        The five, in that order.
    violated : bool
        Whether any assumption is.
    qq : QQ
        The points of a normal Q-Q plot.
    inflation : float
        At most how much the design alone multiplies Breusch-Pagan's statistic, on average.
    n : int
        The fit's number of rows.
    level : float
        That of the tests together.
    """

    _FIELDS: ClassVar = ("level", "violated", *WORDING, "qq")

    constant_variance: Check
    normality: Check
    linearity: Check
    independence: Check
    outliers: OutlierCheck
    qq: QQ
    violated: Array
    n: Array
    inflation: Array
    _repeated: Array  #: Whether any row has a count above 1
    level: float = static()

    @property
    def _ops(self) -> Ops:
        return self.qq._ops

    @property
    def checks(self) -> tuple[Check, ...]:
        """The five, in the order in which they print."""
        return tuple(getattr(self, name) for name in WORDING)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, with a dictionary for each check and for `qq`."""
        host = self._single()
        parts = {name: getattr(host, name).to_dict() for name in self._FIELDS[2:]}
        ending = {"ok": bool(host.ok), "notes": list(host.notes)}
        return {"level": self.level, "violated": bool(host.violated)} | parts | ending

    def _notes(self) -> list[str]:
        notes = [note for check in self.checks for note in check.notes]
        tested = [check for check in self.checks if check.outcome != "untested"]
        if tested and not self.violated:
            which = "assumption" if len(tested) == len(WORDING) else "tested assumption"
            notes.insert(0, f"No {which} is clearly violated.")
        if self.inflation > _NOTABLE_INFLATION and self.constant_variance.p_value < self.level:
            notes.append(
                "With so few rows for each coefficient, Breusch-Pagan's statistic can be "
                f"{self.inflation:.3g} times too large. Its adjusted p-value allows for that."
            )
        if self.linearity.outcome != "untested" and self.linearity.df == 1:
            notes.append("RESET tests one power of the fitted values: the other adds nothing.")
        if 0 < self.qq.n < self.n:
            notes.append("Rows of leverage 1 are left out of the normality and outlier tests.")
        if self._repeated:
            notes.append("A row's copies count as neighbours, so they make the errors correlated.")
        return notes

    def _describe(self) -> Description:
        title = f"Assumptions: {self.n:,} rows, {100 * self.level:g}% level for the tests together"
        return Description(title, table_of(list(self.checks)), notes=self.notes)


def assumptions(fit: Fit, *, level: float = 0.05) -> Assumptions:
    """Test constant variance, normality, linearity, independence and the worst outlier.

    The tests are Breusch-Pagan (Koenker's form), Anderson-Darling, RESET, Durbin-Watson (two-sided)
    and Bonferroni's t. A departure that is clear but small, as most are with very many rows, is
    called slight. With weights, the tests are of the residuals scaled by √w.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`.
    level : float, default 0.05
        About the chance that any test objects to a good model: verdicts use p-values adjusted by
        Benjamini and Hochberg's rule.

    Returns
    -------
    Assumptions

    References
    ----------
    Koenker (1981), "A note on studentizing a test for heteroscedasticity", *Journal of
    Econometrics* 17.

    D'Agostino and Stephens (1986), *Goodness-of-Fit Techniques*, chapter 4.

    Ramsey (1969), "Tests for specification errors in classical linear least-squares regression
    analysis", *Journal of the Royal Statistical Society B* 31.

    Durbin and Watson (1950), "Testing for serial correlation in least squares regression: I",
    *Biometrika* 37.

    Benjamini and Hochberg (1995), "Controlling the false discovery rate", *Journal of the Royal
    Statistical Society B* 57.

    Examples
    --------
    >>> x = list(range(20))
    >>> regx.assumptions(regx.fit(x, [v**2 + v % 3 for v in x])).linearity.verdict
    'The relation is not linear: the model misses a curve.'
    """
    ops, level = require_fit(fit)._in_memory()._ops, share("level", level)
    rows, labels = influence(fit), fit._labels
    parts = fit._factor, fit.weights, fit.counts, fit._summary
    measures = rows.leverage, rows.standardized, rows.studentized
    found = ops.run(_measure, *parts, *measures, intercept=labels.intercept)
    tails = _tails(ops, found, level)
    checks, outlying, violated = ops.run(
        _judge,
        found,
        tails,
        fit._factor,
        fit._summary,
        fit._deletion,
        rows.studentized,
        level=level,
    )
    status, ordered = fit.status, found.normality
    shared = dict(zip(WORDING, checks, strict=True))
    return Assumptions(
        status,
        outliers=OutlierCheck(
            status, **shared.pop("outliers"), **outlying, name="outliers", _labels=labels
        ),
        **{name: Check(status, **own, name=name) for name, own in shared.items()},
        qq=QQ(status, n=ordered.n, rank=ordered.rank, observed=ordered.observed),
        violated=violated,
        n=fit.n,
        inflation=found.inflation,
        _repeated=found.repeated,
        level=level,
    )


class _Found(NamedTuple):
    variance: Measured
    inflation: Array
    deflated: Array  # Breusch-Pagan's statistic over that
    normality: Ordered
    linearity: Measured
    linearity_df: Array  # the denominator's
    independence: Serial
    worst: Array
    worst_t: Array
    worst_df: Array
    repeated: Array


class _Tails(NamedTuple):
    variance: Array
    deflated: Array
    distance: Array
    normality: Array
    linearity: Array
    serial_normal: Array
    serial_exact: Array | None
    outliers: Array
    outlier_cutoff: Array


def _measure(
    ops: Ops,
    factor: Factor,
    weights: Array | None,
    counts: Array | None,
    summary: Summary,
    leverage: Array,
    standardized: Array,
    studentized: Array,
    *,
    intercept: bool,
) -> _Found:
    xp = ops.xp
    curve = reset(ops, factor, summary)
    worst = xp.argmax(xp.where(xp.isnan(studentized), -1.0, abs(studentized)))
    copies = copies_of(ops, factor, counts)
    inflation = design_inflation(ops, leverage, copies, summary)
    variance = breusch_pagan(ops, factor, weights, counts, summary, inflation, intercept=intercept)
    return _Found(
        variance,
        inflation,
        variance.statistic / inflation,
        order_residuals(ops, standardized, counts, summary, factor.response.perfect),
        curve,
        summary.df_resid - curve.df,
        durbin_watson(ops, factor, weights, counts, summary),
        worst,
        xp.take(studentized, worst[None])[0],
        summary.df_resid - 1,
        ops.full((), False, xp.bool) if copies is None else xp.any(copies > 1),
    )


def _tails(ops: Ops, found: _Found, level: float) -> _Tails:
    """What needs a distribution, and so the host."""
    ordered, curve, serial = found.normality, found.linearity, found.independence
    distance = anderson_darling(ops, ordered.scores, ordered.copies)
    return _Tails(
        distributions.chi2_upper(ops, found.variance.statistic, found.variance.df),
        distributions.chi2_upper(ops, found.deflated, found.variance.df),
        distance,
        anderson_darling_upper(ops, distance, ordered.n),
        distributions.f_upper(ops, curve.statistic, curve.df, found.linearity_df),
        distributions.normal_two_sided(ops, serial.z),
        None if serial.form is None else distributions.quadratic_form_two_sided(ops, serial.form),
        distributions.largest_t_two_sided(ops, found.worst_t, found.worst_df, ordered.n),
        distributions.largest_t_critical(ops, level, found.worst_df, ordered.n),
    )


def _judge(
    ops: Ops,
    found: _Found,
    tails: _Tails,
    factor: Factor,
    summary: Summary,
    deletion: Deletion,
    studentized: Array,
    *,
    level: float,
) -> tuple[list[dict[str, Array]], dict[str, Array], Array]:
    """Each check's arrays, the worst row with the outliers' mask, and whether any is violated."""
    xp, ordered = ops.xp, found.normality
    beyond = (abs(studentized) > tails.outlier_cutoff) | (
        ops.arange(studentized.shape[0]) == xp.astype(found.worst, ops.integer)
    )
    errors = (
        weigh(deletion.residual / xp.sqrt(factor.response.rss), factor.design.weights)
        * deletion.residual
    )
    obstacles = {Obstacle.FEW_ROWS: found.worst_df < 1, Obstacle.PERFECT: factor.response.perfect}
    press_share = xp.sum(xp.where(beyond, errors, 0.0)) / xp.sum(errors)
    gap = xp.sqrt(tails.distance / ops.real(ordered.n))
    serial = tails.serial_normal
    if tails.serial_exact is not None:
        serial = xp.where(summary.n < MANY_ROWS, tails.serial_exact, serial)
    tests = (
        found.variance,
        Measured(tails.distance, summary.df_resid, gap, ordered.obstacle),
        found.linearity,
        found.independence.measured,
        Measured(found.worst_t, found.worst_df, press_share, first_obstacle(ops, obstacles)),
    )
    made = xp.stack([test.obstacle for test in tests]) == 0
    made = made & ~xp.isnan(factor.response.rss)
    p_values, statistics, effects = (
        xp.where(made, xp.stack(values), xp.nan)
        for values in (
            [tails.variance, tails.normality, tails.linearity, serial, tails.outliers],
            [test.statistic for test in tests],
            [test.effect for test in tests],
        )
    )
    adjusted = _adjusted(
        ops, xp.where(made & (ops.arange(len(tests)) == 0), tails.deflated, p_values)
    )
    clear = adjusted < level
    small = xp.stack([abs(effects[i]) < words.matters for i, words in enumerate(WORDING.values())])
    violated, slight = clear & ~small, clear & small
    columns = {"statistic": statistics, "p_value": p_values, "adjusted_p": adjusted}
    columns |= {"effect": effects, "violated": violated, "slight": slight}
    checks = [
        {"df": test.df, "_obstacle": test.obstacle} | {name: c[i] for name, c in columns.items()}
        for i, test in enumerate(tests)
    ]
    outlying = {"worst": xp.where(made[-1], found.worst, -1), "flagged": beyond & clear[-1]}
    return checks, outlying, xp.any(violated)


def _adjusted(ops: Ops, p_values: Array) -> Array:
    """Benjamini and Hochberg's adjustment, among the p-values that are not NaN."""
    xp = ops.xp
    at_least = p_values >= p_values[:, None]
    scaled = p_values * xp.sum(ops.real(~xp.isnan(p_values))) / xp.sum(ops.real(at_least), axis=0)
    least = -xp.max(xp.where(at_least, -scaled, -1.0), axis=1)
    return xp.where(xp.isnan(p_values), xp.nan, least)
