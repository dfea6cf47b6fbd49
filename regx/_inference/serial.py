"""Newey and West's errors, for rows that are correlated with their neighbours."""

from typing import Any

from regx._backend import Array, Ops
from regx._inference.covariance import (
    FitParts,
    Reference,
    Sandwich,
    hidden_by_rows,
    rows_in,
    rows_over_df,
)
from regx._linalg.factor import Factor
from regx._linalg.rows import weigh
from regx._model.statistics import ratio, root

# Newey and West's (1994) constant for Bartlett's weights
_BANDWIDTH = 1.1447
# A variance from windows of w of n rows has about this many times n/w degrees of freedom. It
# would be 1.5 for normal scores, but these are products.
_DF_PER_WINDOW = 1.0
# The autocorrelation is raised by up to this many of its standard errors.
_DOUBT = 1.5
# An autocorrelation below this ends the sums of its powers.
_NEGLIGIBLE = 1e-4


class Serial(Sandwich):
    """Bartlett's weights make the covariance a Gram matrix: of the sums over moving windows.

    `most` bounds `lags`, for a compiler. With `widened`, tests allow for what the windows miss.
    """

    def __init__(self, ops: Ops, fit: FitParts, lags: Array, most: int, widened: bool) -> None:
        xp, (design, response) = ops.xp, fit.factor
        self.fit, self.lags, self.widened = fit, lags, widened
        self.window, length = ops.real(lags) + 1, design.basis.shape[0]
        errors = weigh(response.residuals, design.weights) / fit.unit(ops)
        errors = errors * xp.sqrt(rows_over_df(ops, fit) / self.window)
        sums = xp.cumulative_sum(weigh(design.basis, errors), axis=0, include_initial=True)
        stops = ops.arange(length + most) + 1
        starts, stops = (_within(ops, ends, length) for ends in (stops - lags - 1, stops))
        windows = xp.take(sums, stops, axis=0) - xp.take(sums, starts, axis=0)
        super().__init__(ops, fit, windows, None, hidden_by_rows(ops, fit))
        if widened:
            self.true, self.kept, self.rows_left = self._under_autoregression()

    def reference(self, directions: Array) -> Reference | None:
        if not self.widened:
            return None
        ops, xp, n = self.ops, self.ops.xp, self.ops.real(self.fit.summary.n)
        directions = ops.constant(directions)
        rows = xp.sum(rows_in(ops, directions), axis=1)
        true, kept = (
            xp.sum((directions @ each) * directions, axis=(1, 2)) for each in (self.true, self.kept)
        )
        # The widening is itself an estimate, and the less sure the longer the correlation lasts.
        df = xp.sqrt(n * self.rows_left) / (self.window / _DF_PER_WINDOW + ratio(ops, true, rows))
        df = xp.minimum(df, ops.real(self.df))
        bias = xp.maximum(ratio(ops, true, kept), ops.full((), 1.0))
        return Reference.hotelling(ops, df, rows, bias)

    def _under_autoregression(self) -> tuple[Array, Array, Array]:
        """Under AR(1) errors: the covariance in the basis, the estimate's mean, and RSS/σ²."""
        ops, xp, (design, response) = self.ops, self.ops.xp, self.ops.constant(self.fit.factor)
        scales = None if design.weights is None else root(ops, design.weights)
        basis, errors = weigh(design.basis, scales), weigh(response.residuals, scales)
        n, rank = ops.real(self.fit.summary.n), ops.real(self.fit.summary.rank)
        observed = ratio(ops, errors[1:] @ errors[:-1], response.rss)
        # Each smooth column takes some of the correlation out of the residuals.
        smooth = xp.sum(basis[1:, :] * basis[:-1, :])
        rho = observed + (2 * observed + (1 + observed) * smooth) / n
        # To take it too low costs far more than to take it too high.
        rho = rho + _DOUBT * rho * xp.sqrt(abs(1 - observed**2) / n)
        rho = xp.minimum(xp.maximum(rho, 1 / n - 1), 1 - 1 / n)

        # With B the lag and F = 1/(1 − ρB), the sum over k ≤ L of (1 − k/w)(ρB)ᵏ, for w = L + 1,
        # is F − (ρB − (ρB)ʷ⁺¹)F²/w.
        once = _filtered(ops, basis, rho)
        twice = _filtered(ops, once, rho)
        beyond = xp.where(self.lags % 2 == 0, abs(rho), rho) * abs(rho) ** self.window
        missed = rho * _lagged(ops, twice, 1) - beyond * _lagged(ops, twice, self.lags + 2)
        eye = ops.eye(basis.shape[1]) * ops.real(design.span.filled)
        true, missed = (a + a.T for a in (ops.cross(basis, once), ops.cross(basis, missed)))
        true = true - eye
        # The fit takes its share of the errors, and makes the scores add up to 0.
        left = xp.maximum(n - xp.sum(xp.linalg.diagonal(true)), ops.full((), 1.0))
        share = self.window / n
        shrinking = left / (n - rank) * (1 - share + share**2 / 3)
        return true, (true - missed / self.window) * shrinking, left


def automatic_lags(ops: Ops, factor: Factor, *, intercept: bool) -> Array:
    """Newey and West's rule. It sums the scores of the columns other than the intercept."""
    xp, (design, response), length = ops.xp, ops.constant(factor), factor.design.basis.shape[0]
    counted = ops.real(~design.span.aliased)
    if intercept and counted.shape[0] > 1:
        counted = counted * ops.real(ops.arange(counted.shape[0]) > 0)
    scores = weigh((design.columns @ counted) * response.residuals, design.weights)
    scores = scores / xp.max(abs(scores))
    pilot = range(1, min(int(4 * (length / 100) ** (2 / 9)), length - 1) + 1)
    products = [scores[lag:] @ scores[:-lag] for lag in pilot]
    level = scores @ scores + 2 * sum(products)
    slope = 2 * sum(lag * product for lag, product in zip(pilot, products, strict=True))
    lags = _BANDWIDTH * ((slope / level) ** 2 * length) ** (1 / 3)
    lags = xp.minimum(xp.where(xp.isnan(lags), 0.0, lags), ops.full((), length - 1.0))
    return xp.astype(xp.floor(lags), ops.integer)


def _within(ops: Ops, places: Array, last: int) -> Array:
    return ops.xp.where(places < 0, 0, ops.xp.where(places > last, last, places))


def _lagged(ops: Ops, rows: Array, lag: Any) -> Array:
    places = ops.arange(rows.shape[0]) - lag
    found = ops.xp.take(rows, _within(ops, places, rows.shape[0]), axis=0)
    return weigh(found, ops.real(places >= 0))


def _filtered(ops: Ops, rows: Array, rho: Array) -> Array:
    """Each row plus ρ times the result for the row before. Each step doubles the rows reached."""

    def step(_: Any, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        rows, factor, lag = state
        return rows + factor * _lagged(ops, rows, lag), factor**2, 2 * lag

    start, most = (rows, rho, ops.full((), 1, ops.integer)), rows.shape[0].bit_length()
    return ops.loop(lambda state: abs(state[1]) > _NEGLIGIBLE, step, start, most)[0]
