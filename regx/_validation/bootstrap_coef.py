"""Bootstrap standard errors and intervals for a fit's coefficients."""

from typing import Any, NamedTuple, get_args

from regx._backend import Array, Mesh, Ops, Seed, stream
from regx._backend.ops import Arrays, Tick
from regx._backend.options import choose, whole, within_memory
from regx._display import progress_bar
from regx._inference.clusters import Clustered
from regx._inference.covariance import FitParts
from regx._inference.directions import to_unit_length
from regx._inference.errors import Errors, errors_of
from regx._learning.data import MemoryData
from regx._linalg.deletion import Deletion
from regx._linalg.factor import Factor
from regx._linalg.rows import block_rows, weigh
from regx._model.fit import Fit, require_fit
from regx._model.statistics import ratio, root
from regx._resampling.batches import plan_batches
from regx._resampling.groups import Groups
from regx._resampling.loop import Resamples, plan_for
from regx._resampling.schemes import Bootstrap
from regx._validation.coef_draws import BootstrapCoef, BootstrapKind, Jackknife
from regx._validation.resample import refit_each

# Bytes that each draw of a coefficient takes, with its summaries; and each row of a batch's draw.
_COEF_BYTES, _ROW_BYTES = 48, 32
# Drawing residuals holds about this many arrays. A smaller batch would not repay reading the basis.
_ROW_ARRAYS, _LEAST_BATCH = 4, 8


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
