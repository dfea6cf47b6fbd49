"""Squared bias and variance against a model's complexity."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx._backend import Array, Ops, ops_of, stream
from regx._backend.choice import move
from regx._backend.ops import Arrays, Tick
from regx._backend.options import choose, whole
from regx._backend.tree import static
from regx._display import Description, Table, progress_bar
from regx._linalg.factor import Factor
from regx._model.fit import Fit
from regx._model.frame import Frame
from regx._model.inputs import as_array
from regx._model.procedure import Estimators, Procedure, base_of, working_fit
from regx._model.refit import repeat
from regx._model.result import Result, Status, blank, flag
from regx._model.sample import Sample
from regx._resampling.replay import Replay, replay_of


class BiasVariance(Result):
    """One entry for each complexity; NaN for a size that a selection did not pass through."""

    FIELDS: ClassVar = (
        "of",
        "against",
        "simulated",
        "along",
        "complexity",
        "bias2",
        "variance",
        "mse",
    )

    complexity: Array  #: the number of terms, or the penalty
    bias2: Array
    variance: Array
    mse: Array  #: their sum
    of: str = static()
    against: str = static()  #: "truth" or "full fit"
    simulated: int = static()  #: the number of simulated responses, or 0 for a closed form
    along: str = static()  #: what `complexity` is

    @property
    def ops(self) -> Ops:
        return ops_of(self.mse)

    def _notes(self) -> list[str]:
        notes = [
            f"The selection was repeated on {self.simulated:,} simulated responses."
            if self.simulated
            else "Each model's terms and penalty are held fixed, so these are closed forms."
        ]
        if self.against != "truth":
            notes.append(
                "The full fit stands in for the truth. Its own variance is taken off bias², which "
                "can therefore come out below 0."
            )
        if not np.isnan(self.mse).all():
            notes.append(
                f"The MSE is least at {self.along} {self.complexity[np.nanargmin(self.mse)]:.4g}."
            )
        return notes

    def _describe(self) -> Description:
        known = np.flatnonzero(~np.isnan(self.mse))
        columns = {name: getattr(self, name)[known] for name in ("bias2", "variance", "mse")}
        labels = [
            (int if self.along == "size" else float)(f"{v:.6g}") for v in self.complexity[known]
        ]
        what = "fitted means" if self.of == "prediction" else "coefficients"
        title = f"Bias and variance of the {what}, against the {self.against}"
        return Description(title, Table(self.along, labels, columns, most=100), notes=self.notes)


def bias_variance(
    model: Procedure,
    *,
    of: str = "prediction",
    truth: Any = None,
    sigma: Any = None,
    simulations: int = 1000,
    seed: Any = 0,
    batch: int | None = None,
    progress: bool | None = None,
) -> BiasVariance:
    """Squared bias, variance and their sum along the path of a selection or a ridge.

    They are `of` the fitted means, averaged over the rows, or of the coefficients ("coef"), summed.
    `truth` holds the true coefficients, intercept first; without it the full fit stands in. The
    noise is `sigma`, by default the full fit's s.

    A ridge and a frozen selection have closed forms. Any other selection is made afresh on each of
    `simulations` responses with normal noise, and is taken through every size.

    Examples:
        >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
        >>> int(regx.bias_variance(best.frozen).mse.argmin())
        3
    """
    of, total = choose("of", of, ("prediction", "coef")), whole("simulations", simulations, 2)
    base_of(model)
    if isinstance(model, Fit) or model.COMPLEXITY is None:
        raise TypeError(f"a {type(model).__name__} has no path: pass a result of select or ridge")
    fit = working_fit(model)
    ops, against = fit.ops, "full fit" if truth is None else "truth"
    if of == "coef" and (recoded := [term.name for term in fit.labels.terms if term.codings]):
        raise ValueError(
            f"the coefficients of {recoded[0]} change their meaning as other terms leave: use "
            'of="prediction", or add the intercept and its lower terms to the formula'
        )
    truth, sigma = _given(fit, truth, sigma)
    status = ops.run(_status, model.status, fit.factor.perfect, truth, sigma)
    if not ops.is_traced() and int(status):
        raise ValueError(
            "the full fit leaves no residual, so it can stand in for neither the truth nor its "
            "noise: pass truth= and sigma="
            if Status.NO_RESIDUAL in Status(int(status))
            else "truth and sigma must be finite, and sigma not negative"
        )
    path, parts = model._along_path(), (status, fit.factor, fit.counts, truth, sigma)
    if isinstance(path, Estimators):
        values = ops.run(_closed_form, *parts, path, of=of, intercept=fit.labels.intercept)
        total = 0
    else:
        extra = 6 * len(fit.names) * min(fit.factor.data.shape)
        replay = replay_of(model, total, batch, reweighted=False, extra=extra)[0]._replace(
            steps=(path,)
        )
        with progress_bar("Simulating", total, ops, progress) as tick, ops.scope():
            words = stream.seed_words(ops, seed)
            values = ops.run(_simulate, *parts, words, of=of, total=total, replay=replay, tick=tick)
    return BiasVariance(**values, of=of, against=against, simulated=total, along=model.COMPLEXITY)


def _given(fit: Fit, truth: Any, sigma: Any) -> tuple[Array | None, Array]:
    ops, own = fit.ops, fit.labels.narrowed(range(len(fit.labels.terms)), None)[1]
    count = len(own)  # A selection's spare columns have no part in the truth.
    with ops.scope():
        if truth is not None:
            truth = move(ops, as_array("truth", truth))
            if tuple(truth.shape) != (count,):
                raise ValueError(
                    f"truth has shape {tuple(truth.shape)}; it must be the {count} coefficients"
                    + ", intercept first" * fit.labels.intercept
                )
            if count < len(fit.names):
                truth = truth @ ops.asarray(np.eye(len(fit.names))[own])
        sigma = fit.sigma if sigma is None else move(ops, as_array("sigma", sigma))
    if sigma.ndim:
        raise ValueError(f"sigma has shape {tuple(sigma.shape)}; it must be one number")
    return truth, sigma


def _status(ops: Ops, status: Array, perfect: Array, truth: Array | None, sigma: Array) -> Array:
    xp = ops.xp
    unknown = (xp.isnan(sigma) | (truth is None)) & perfect
    status = status | flag(ops, Status.NO_RESIDUAL, unknown & (status == 0))
    sound = xp.isfinite(sigma) & (sigma >= 0) & (truth is None or xp.all(xp.isfinite(truth)))
    return status | flag(ops, Status.BAD_PARAMETER, ~sound & (status == 0))


class _Target(NamedTuple):
    """Coefficients here are those of rows that are measured from the origin."""

    coef: Array  # (q,) the truth, or the full fit's
    along: Array  # (m,) its means, in the basis Q
    full: Array  # (m, q) the full fit's coefficients for each direction of Q
    to_basis: Array  # (q, m)
    origin: Array


def _target(ops: Ops, frame: Frame, truth: Array | None) -> _Target:
    factor = frame.factor
    origin, constant = frame.origin[:-1], ops.eye(1, frame.origin.shape[0] - 1)[0, :]
    to_basis = frame.in_basis()[:-1, :]
    coef, full = (
        -factor.transform[:-1, -1] if truth is None else truth,
        factor.transform[:-1, :-1].T,
    )
    coef, full = (a + (a @ origin)[..., None] * constant for a in (coef, full))
    return _Target(coef, coef @ to_basis, full, to_basis, origin)


def _measured(ops: Ops, frame: Frame, target: _Target, of: str, errors: Array) -> Array:
    """Errors in coefficients, as vectors whose squared length is the loss."""
    if of == "prediction":
        return errors @ target.to_basis / ops.xp.sqrt(ops.xp.sum(frame.copies))
    return errors - (errors @ target.origin)[..., None] * ops.eye(1, errors.shape[-1])[0, :]


def _figures(ops: Ops, status: Array, complexity: Array, bias2: Array, variance: Array) -> Any:
    bias2 = ops.xp.where(abs(bias2) < ops.eps**0.75 * variance, 0.0, bias2)  # Rounding alone
    bias2, variance = bias2 + blank(ops, status), variance + blank(ops, status)
    values = {"complexity": complexity, "bias2": bias2, "variance": variance}
    return values | {"status": status, "mse": bias2 + variance}


def _closed_form(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    truth: Array | None,
    sigma: Array,
    path: Estimators,
    *,
    of: str,
    intercept: bool,
) -> Any:
    xp, frame = ops.xp, Frame(ops, factor, counts, intercept)
    target, root = _target(ops, frame, truth), Sample(frame).root()
    # Each estimator's coefficients for each direction of Q, in which the noise is σ²I.
    maps = path.maps[:, :, :-1].mT / root.scale[0, :-1]
    if intercept:
        maps = xp.concat([-(maps @ root.mean[0, :-1])[:, :, None], maps], axis=2)
        first = ops.eye(1, maps.shape[2]) / xp.sqrt(factor.total)
        maps = xp.concat([xp.broadcast_to(first, (maps.shape[0], *first.shape)), maps], axis=1)

    def loss(errors: Array) -> Array:
        flat = xp.reshape(_measured(ops, frame, target, of, errors), (maps.shape[0], -1))
        return xp.vecdot(flat, flat)

    bias2 = loss(target.along @ maps - target.coef)
    if truth is None:
        bias2 = bias2 - sigma**2 * loss(maps - target.full)
    return _figures(ops, status, path.complexity, bias2, sigma**2 * loss(maps))


def _simulate(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    truth: Array | None,
    sigma: Array,
    seed: Array,
    *,
    of: str,
    total: int,
    replay: Replay,
    tick: Tick | None,
) -> Any:
    xp, frame = ops.xp, replay.frame(ops, factor, counts)
    target, means = _target(ops, frame, truth), frame.rows()
    means, used = means @ target.coef, frame.weights > 0
    spread = xp.where(used, sigma / xp.sqrt(xp.where(used, frame.weights, 1.0)), 0.0)

    def kernel(live: Array | None, members: Array) -> tuple[Arrays, Arrays]:
        noise = spread * stream.normal(ops, seed, members, means.shape[0])
        by_size = repeat(Sample(frame, None, means + noise), replay.steps, (None,)).by_size
        assert by_size is not None
        (coef, _), reached = by_size()
        reached = reached[:, :, None]
        share = ops.real(reached) if live is None else ops.real(reached) * live[:, None, None]
        errors = xp.where(xp.isfinite(coef), coef, 0.0) - target.coef
        own = ((noise * frame.weights) @ factor.basis[:, :-1]) @ target.full
        apart = errors if truth is not None else errors - own[:, None, :]
        vectors = [_measured(ops, frame, target, of, a) for a in (errors, apart)]
        sums = (
            share,
            *(a * share for a in vectors),
            *(xp.vecdot(a, a)[:, :, None] * share for a in vectors),
        )
        return (), tuple(xp.sum(a, axis=0) for a in sums)

    count, *sums = replay.over(ops, kernel, total, tick)[1]
    count = xp.where(count > 1, count, xp.nan)[:, 0]
    lengths = [xp.vecdot(a, a) / count for a in sums[:2]]
    variance, apart = ((b[:, 0] - a) / (count - 1) for a, b in zip(lengths, sums[2:], strict=True))
    # The square of a simulated mean is too large by that mean's variance.
    bias2 = (lengths[1] - apart) / count - (apart if truth is None else 0)
    return _figures(ops, status, ops.real(ops.arange(count.shape[0])), bias2, variance)
