"""Bootstrap standard errors and intervals for a fit's coefficients."""

from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from regx._backend import Array, Mesh, Ops, Seed, ops_of, stream
from regx._backend.distributions import normal_cdf, normal_quantile
from regx._backend.ops import Arrays, Tick
from regx._backend.options import choose, listing, share, whole, within_memory
from regx._backend.tree import static
from regx._display import Description, Table, progress_bar, to_json_value
from regx._display.numbers import ToErrors
from regx._inference.clusters import Clustered
from regx._inference.covariance import FitParts
from regx._inference.directions import to_unit_length
from regx._inference.errors import Errors, errors_of
from regx._learning.data import MemoryData
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.rows import block_rows, weigh
from regx._model.fit import Fit, require_fit
from regx._model.prediction import t_intervals
from regx._model.result import WithCoefficients
from regx._model.statistics import ratio, root
from regx._resampling.batches import plan_batches
from regx._resampling.groups import Groups
from regx._resampling.loop import Resamples, plan_for
from regx._resampling.schemes import Bootstrap
from regx._validation.resample import refit_each

BootstrapKind = Literal["cases", "residual", "wild"]
IntervalMethod = Literal["bca", "percentile", "basic", "widened"]
# Bytes that each draw of a coefficient takes, with its summaries; and each row of a batch's draw.
_COEF_BYTES, _ROW_BYTES = 48, 32
# Drawing residuals holds about this many arrays. A smaller batch would not repay reading the basis.
_ROW_ARRAYS, _LEAST_BATCH = 4, 8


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


def bootstrap_coef(
    fit: Fit,
    resamples: int = 2000,
    *,
    kind: BootstrapKind = "cases",
    groups: Any = None,
    seed: Seed = 0,
    batch: int | None = None,
    progress: bool | None = None,
    mesh: Mesh | None = None,
) -> BootstrapCoef:
    """Draw the coefficients' distribution, for standard errors and intervals.

    Parameters
    ----------
    fit : Fit
        A result of `regx.fit`, with no `counts`. For a procedure, use `resample`.
    resamples : int, default 2000
    kind : {"cases", "residual", "wild"}, default "cases"
        "cases" draws rows, as `Bootstrap` does. "residual" keeps X, and adds to the fitted values
        draws of the centred e/√(1 − h); it assumes a constant variance. "wild" keeps X, and gives
        each residual a random sign.
    groups : array of shape (n,) or str, optional
        Labels, or a column of them. "cases" then draws whole groups, and "wild" one sign for each.
    seed : int or jax key, default 0
        It gives the same draws on every backend.
    batch : int, optional
        How many draws are in memory at once. It changes nothing but rounding.
    progress : bool, optional
        Forces the progress bar on or off. By default a long run shows it on a terminal or in a
        notebook.
    mesh : jax mesh, list of devices or True, optional
        On jax, the devices that share the work. True is all of them.

    Returns
    -------
    BootstrapCoef

    References
    ----------
    Davison and Hinkley (1997), *Bootstrap Methods and their Application*, chapters 5 and 6.

    Examples
    --------
    >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
    >>> regx.bootstrap_coef(fit, kind="residual").conf_int()[1].round(1)
    array([0.8, 1.1])
    """
    ops = require_fit(fit)._in_memory()._ops.across(mesh)
    kind = choose("kind", kind, get_args(BootstrapKind))
    total, rows = whole("resamples", resamples, 2), fit._factor.design.columns.shape[0]
    if groups is not None and kind == "residual":
        raise ValueError('"residual" draws single rows: for groups, use kind "cases" or "wild"')
    if fit.counts is not None:
        raise ValueError("the bootstrap draws each row on its own: repeat the rows, for counts=")
    if not ops.is_traced() and int(fit.df_resid) == 0:
        raise ValueError("the fit has as many coefficients as rows, so there is nothing to draw")
    with ops.scope():
        words = stream.seed_words(ops, seed)
    within_memory(f"{total:,} resamples", _COEF_BYTES * total * len(fit.names), ops.memory())
    whole_groups = None if groups is None else Groups.of_fit(fit, groups)
    if kind == "cases":
        plan, drawn = plan_for(fit, Bootstrap(total), seed, groups)
        cases = Resamples(drawn, plan, plan_batches(ops, fit._factor.design, plan, batch))
        with progress_bar("Resampling", total, ops, progress) as tick:
            draws = ops.run(refit_each, MemoryData.of(fit), cases, tick=tick, lost="estimable").coef
    else:
        usual = max(ops.batch_cells // (_ROW_ARRAYS * rows), _LEAST_BATCH)
        size = usual if batch is None else whole("batch", batch, 1)
        within_memory("this batch", _ROW_BYTES * min(size, total) * rows, ops.memory())
        with progress_bar("Resampling", total, ops, progress) as tick:
            static = {"wild": kind == "wild", "total": total, "size": size, "tick": tick}
            arrays = fit._factor, fit._deletion, fit.coef, words, whole_groups
            draws = ops.run(_of_residuals, *arrays, **static)
    values = ops.run(_summarise, fit._factor, fit._deletion, fit.coef, draws, kind=kind)
    jackknife = n_groups = None
    if groups is not None:
        errors = errors_of(fit, "cr3", groups, None)
        jackknife, acceleration = ops.run(_leave_out_groups, errors.parts_of(fit), errors)
        with ops.scope():
            values = values._replace(stderr=ops.spoiled_by(jackknife.stderr, values.stderr))
        values = values._replace(acceleration=acceleration) if kind == "cases" else values
        n_groups = errors.n_groups
    return BootstrapCoef(
        fit.status,
        coef=fit.coef,
        draws=draws,
        **values._asdict(),
        _seed_words=words,
        kind=kind,
        names=fit.names,
        n_groups=n_groups,
        _jackknife=jackknife,
    )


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


def _leave_out_groups(ops: Ops, fit: FitParts, errors: Errors) -> tuple[Jackknife, Array]:
    """And BCa's acceleration. A group's CR3 score is how far the fit moves without it."""
    xp, found = ops.xp, Clustered(ops, fit, errors.bands, "cr3")
    directions, lengths = to_unit_length(ops, fit.factor.design.transform)
    moves = found.rows @ directions.T
    stderr = root(ops, xp.sum(moves**2, axis=0)) * lengths * fit.unit(ops)
    moves = weigh(moves - xp.sum(moves, axis=0) / xp.sum(found.is_used), found.is_used)
    squares = xp.sum(moves**2, axis=0)
    skewness = xp.where(squares > 0, ratio(ops, xp.sum(moves**3, axis=0), squares**1.5), 0.0)
    return Jackknife(xp.where(found.is_hidden(directions), xp.nan, stderr), found.df), skewness / 6


def _root_weights(ops: Ops, factor: Factor) -> Array:
    rows = factor.design.columns.shape[0]
    return (
        ops.full(rows, 1.0) if factor.design.weights is None else root(ops, factor.design.weights)
    )


def _pool(ops: Ops, factor: Factor, deletion: Deletion) -> tuple[Array, Array]:
    """The residuals to draw from, followed by zeros; and their number."""
    xp, scale = ops.xp, _root_weights(ops, factor)
    usable = (scale > 0) & ~deletion.alone
    among = xp.sum(ops.real(usable))
    residuals = xp.where(
        usable, scale * factor.response.residuals / xp.sqrt(deletion.remainder), 0.0
    )
    residuals = xp.where(usable, residuals - xp.sum(residuals) / among, 0.0)
    return xp.take(residuals, xp.argsort(xp.astype(~usable, xp.int8), stable=True)), among


def _of_residuals(
    ops: Ops,
    factor: Factor,
    deletion: Deletion,
    coef: Array,
    seed: Array,
    groups: Groups | None,
    *,
    wild: bool,
    total: int,
    size: int,
    tick: Tick | None,
) -> Array:
    xp, rows = ops.xp, factor.design.columns.shape[0]
    scale = _root_weights(ops, factor)
    residuals, among = (
        (scale * factor.response.residuals, None) if wild else _pool(ops, factor, deletion)
    )

    def kernel(_: Array | None, members: Array) -> tuple[Arrays, Arrays]:
        if groups is not None:
            signs = stream.signs(ops, seed, members, groups.numbers.shape[0])
            noise = residuals * xp.take(signs, groups.of_row, axis=1)
        elif wild:
            noise = residuals * stream.signs(ops, seed, members, rows)
        else:
            places = xp.astype(stream.indices(ops, seed, members, rows, among), ops.integer)
            noise = xp.reshape(xp.take(residuals, xp.reshape(places, (-1,))), places.shape)
        along = (noise if factor.design.weights is None else noise * scale) @ factor.design.basis
        return (coef + along @ factor.design.transform.T,), ()

    return ops.over_resamples(kernel, total, size, tick)[0][0]


class _Summaries(NamedTuple):
    n_draws: Array
    bias: Array
    stderr: Array
    acceleration: Array


def _summarise(
    ops: Ops, factor: Factor, deletion: Deletion, coef: Array, draws: Array, *, kind: BootstrapKind
) -> _Summaries:
    xp, known = ops.xp, ~ops.xp.isnan(draws)
    count, unit = xp.sum(ops.real(known), axis=0), _or_one(ops, factor.response.norm)
    # Powers of the coefficients themselves could overflow.
    unit = unit / _or_one(ops, factor.design.norms)
    errors = xp.where(known, (draws - coef) / unit, 0.0)
    bias = ratio(ops, xp.sum(errors, axis=0), count)
    squares = xp.sum(xp.where(known, errors - bias, 0.0) ** 2, axis=0)
    stderr = root(ops, ratio(ops, squares, count - 1))
    spread = unit * xp.where(stderr > 0, stderr, 1.0)
    acceleration = xp.zeros_like(coef)  # Random signs have no skew.
    if kind != "wild":
        acceleration = _skewness(ops, factor, deletion, spread, kind == "cases") / 6
    return _Summaries(xp.astype(count, ops.integer), bias * unit, stderr * unit, acceleration)


def _or_one(ops: Ops, norms: Array) -> Array:
    return ops.xp.where(norms > 0, norms, 1.0)


def _skewness(ops: Ops, factor: Factor, deletion: Deletion, spread: Array, cases: bool) -> Array:
    """That of the sum of what each row adds to the coefficients."""
    xp, to_coef = ops.xp, factor.design.transform.T / spread
    used, middle, skew = ops.real(_root_weights(ops, factor) > 0), 0.0, 1.0
    if cases:  # The jackknife: deleting a row moves the coefficients by (XᵀWX)⁻¹xw·e/(1 − h).
        used = used * ops.real(~deletion.alone)
        pull = weigh(deletion.residual, factor.design.weights) * used
        middle = (pull @ factor.design.basis) @ to_coef / xp.sum(used)
    else:
        pool, among = _pool(ops, factor, deletion)
        size = xp.sqrt(xp.sum(pool**2) / among) + ops.tiny
        pull, skew = _root_weights(ops, factor) * size, xp.sum((pool / size) ** 3) / among

    def kernel(used: Array, basis: Array, pull: Array) -> tuple[Arrays, Arrays]:
        moves = (basis @ to_coef) * pull[:, None] - middle
        squares = moves * moves
        return (), (used @ squares, used @ (squares * moves))

    size = block_rows(ops, factor.design.basis)
    squares, cubes = ops.blocks(kernel, used, factor.design.basis, pull, size=size)[1]
    return xp.where(squares > 0, skew * ratio(ops, cubes, squares**1.5), 0.0)
