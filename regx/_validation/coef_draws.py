"""The result of `bootstrap_coef`, and its intervals."""

from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from regx._backend import Array, Ops, ops_of, stream
from regx._backend.distributions import normal_cdf, normal_quantile
from regx._backend.options import choose, listing, share
from regx._backend.tree import static
from regx._display import Description, Table, to_json_value
from regx._display.numbers import ToErrors
from regx._model.prediction import t_intervals
from regx._model.result import WithCoefficients

BootstrapKind = Literal["cases", "residual", "wild"]
IntervalMethod = Literal["bca", "percentile", "basic", "widened"]


class Jackknife(NamedTuple):
    """From leaving out each group: CR3's errors, and their degrees of freedom."""

    stderr: Array
    df: Array


class BootstrapCoef(WithCoefficients):
    """The coefficients of each draw, and what follows from them. `bootstrap_coef` makes it.

    Attributes
    ----------
    names : tuple of str
        The coefficients' names, intercept first.
    coef : array of shape (coefficients,)
        The fit's own.
    draws : array of shape (resamples, coefficients)
        NaN where a draw cannot estimate a coefficient.
    n_draws : array of shape (coefficients,)
        How many draws estimate each.
    bias, stderr : arrays of shape (coefficients,)
        The draws' mean minus `coef`, and their standard deviation.
    acceleration : array of shape (coefficients,)
        BCa's. It is from the jackknife for "cases", a sixth of the skewness that the residuals give
        the draws for "residual", and 0 for "wild".
    kind : {"cases", "residual", "wild"}
        What was drawn.
    n_groups : int or None
        How many there are, if whole groups were drawn.
    seed : int
        The one that gives these draws.
    """

    _FIELDS: ClassVar = (
        "kind",
        "seed",
        "n_groups",
        "names",
        "coef",
        "bias",
        "stderr",
        "n_draws",
        "draws",
    )

    coef: Array
    draws: Array
    n_draws: Array
    bias: Array
    stderr: Array
    acceleration: Array
    _seed_words: Array
    kind: BootstrapKind = static()
    names: tuple[str, ...] = static()
    n_groups: int | None = static(default=None)
    _jackknife: Jackknife | None = None

    @property
    def _ops(self) -> Ops:
        return ops_of(self.coef)

    @property
    def seed(self) -> int:
        """The integer seed that gives these draws."""
        return stream.seed_number(self._ops, self._seed_words)

    def conf_int(self, level: float = 0.95, method: IntervalMethod | None = None) -> Array:
        """Confidence intervals for the coefficients, from quantiles of the draws.

        Ends are interpolated between draws on the normal scale, as in R's boot.

        Parameters
        ----------
        level : float, default 0.95
        method : {"bca", "percentile", "basic", "widened"}, optional
            With z the normal quantile of an end, "percentile" takes the draws' quantile at Φ(z),
            and "basic" reflects that interval about `coef`. "bca" takes the quantile at
            Φ(z₀ + (z₀ + z)/(1 − a(z₀ + z))), where Φ(z₀) is the share of draws below `coef`, and a
            is the `acceleration`. It is the default, but with groups "widened" is: a few groups
            make the draws too alike, so that stretches BCa's interval to the width of CR3's.

        Returns
        -------
        array of shape (coefficients, 2)
            The lower and upper ends. BCa's are NaN where all draws are on one side of `coef`.

        References
        ----------
        Efron (1987), "Better bootstrap confidence intervals", *Journal of the American Statistical
        Association* 82.

        Examples
        --------
        >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
        >>> regx.bootstrap_coef(fit).conf_int(0.9, "percentile")[1].round(1)
        array([0.8, 1.1])
        """
        level, ops = share("level", level), self._ops
        usual = "bca" if self._jackknife is None else "widened"
        method = choose("method", usual if method is None else method, get_args(IntervalMethod))
        if method == "widened" and self._jackknife is None:
            raise ValueError("widened intervals are for a bootstrap of groups")
        with ops.scope():
            xp, coef = ops.xp, self.coef[..., None, :]
            draws = xp.moveaxis(self.draws - coef, -2, -1)
            skew = self.acceleration[..., None] if method in ("bca", "widened") else None
            low, high = (_quantile(ops, draws, (1 + side * level) / 2, skew) for side in (-1, 1))
            ends = xp.stack([-high, -low] if method == "basic" else [low, high], axis=-1)
            if method == "widened" and self._jackknife is not None:
                wanted = t_intervals(ops, xp.zeros_like(self.coef), *self._jackknife, level)
                own = ends[..., 1:] - ends[..., :1]
                ends = ends * xp.maximum(2 * wanted[..., 1:] / own, xp.ones_like(own))
            return self.coef[..., None] + ends

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, with the default 95% intervals as `conf_int`."""
        return super().to_dict() | {"conf_int": to_json_value(self._single().conf_int())}

    def _notes(self) -> list[str]:
        notes, names = [], np.array(self.names, object)
        if np.isnan(self.coef).any():
            notes.append(f"Aliased in the fit, and so NaN: {listing(names[np.isnan(self.coef)])}.")
        if (short := (self.n_draws < len(self.draws)) & ~np.isnan(self.coef)).any():
            notes.append(
                f"Up to {len(self.draws) - self.n_draws[short].min():,} draws lost rank, as when "
                f"a level is not drawn, and are left out for: {listing(names[short])}."
            )
        ends = self.conf_int(method="bca")
        extremes = np.fmin.reduce(self.draws), np.fmax.reduce(self.draws)
        if (np.isclose(ends.T, extremes, rtol=1e-12, atol=0) & (self.stderr > 0)).any():
            notes.append("An interval ends at the most extreme draw: use more resamples.")
        if (np.isnan(ends[:, 0]) & ~np.isnan(self.coef)).any():
            notes.append("BCa is undefined where the draws are all on one side of the estimate.")
        if (
            self._jackknife
            and (lost := np.isnan(self._jackknife.stderr) & ~np.isnan(self.coef)).any()
        ):
            notes.append(
                f"These rest in part on a single group, so they have no errors: "
                f"{listing(names[lost])}."
            )
        return notes

    def _describe(self) -> Description:
        columns = {name: getattr(self, name) for name in ("coef", "bias", "stderr")}
        columns |= dict(zip(("95% BCa lower", "upper"), self.conf_int().T, strict=True))
        shown = {name: ToErrors(values, self.stderr) for name, values in columns.items()}
        units = f" of {self.n_groups:,} groups" if self.n_groups else ""
        title = f"Bootstrap ({self.kind}): {len(self.draws):,} draws{units}, seed {self.seed}"
        legend = ["The intervals are widened to those of CR3 errors."] * bool(self.n_groups)
        table = Table("term", self.names, columns, most=200, shown=shown)
        return Description(title, table, notes=self.notes, legend=legend)


def _quantile(ops: Ops, errors: Array, chance: float, acceleration: Array | None) -> Array:
    """A quantile along the last axis of draws less their estimate; BCa's, with an acceleration.

    NaN draws are left out. Between two draws it is interpolated on the normal scale.
    """

    def quantile(errors: Any, acceleration: Any = None) -> Any:
        count, z = np.sum(~np.isnan(errors), axis=-1, keepdims=True), normal_quantile(chance)
        if acceleration is not None:
            below = np.sum((errors < 0) + (errors == 0) / 2, axis=-1, keepdims=True)
            bias = normal_quantile(below / count)
            z = bias + (bias + z) / np.maximum(1 - acceleration[..., :1] * (bias + z), 0)
        rank = np.nan_to_num((count + 1) * normal_cdf(z)).astype(int)
        ranks = [np.clip(rank + above, 1, np.maximum(count, 1)) for above in (0, 1)]
        low, high = (np.take_along_axis(np.sort(errors), r - 1, axis=-1) for r in ranks)
        start, stop = (normal_quantile(r / (count + 1)) for r in ranks)
        share = np.where(stop > start, (z - start) / (stop - start), np.where(np.isnan(z), z, 0))
        return (low + share * (high - low))[..., 0]

    arrays = (errors,) if acceleration is None else (errors, acceleration)
    return ops.on_host(quantile, *arrays, axes=1)
