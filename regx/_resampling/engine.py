"""The batched engine: refit on every resample of a plan, and predict the rows it holds out."""

import math
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.options import whole, within_memory
from regx._linalg import reweight
from regx._linalg.factor import Factor
from regx._linalg.refit import Refits, refit_carefully
from regx._linalg.rows import weigh
from regx._model.fit import Fit
from regx._resampling.plan import Plan
from regx._resampling.schemes import Partition

_COMPACT_BYTES = 2  # for a count and its row's flag


class Method(NamedTuple):
    """How a run is cut up and solved. It depends on shapes alone."""

    batch: int  # resamples at a time
    careful_batch: int
    stride: int  # resamples that are made together: a partition's folds, or 1
    keep_pairs: bool  # form the rows' pairwise products once
    steps: int  # conjugate gradient steps to allow, or 0 to form Gram matrices
    leverage_limit: float  # the most that conjugate gradients allow
    intercept: bool
    #: Resamples at a time where their counts are compact and rows are taken in blocks; or 0.
    tall_batch: int = 0

    @property
    def by_folds(self) -> bool:
        """Whether each fold is worked from its own rows, rather than from counts."""
        return self.stride > 1


def choose_method(fit: Fit, plan: Plan, batch: int | None) -> Method:
    ops, scheme = fit.ops, plan.scheme
    rows, width = fit.factor.basis.shape
    item = ops.bits // 8
    space = ops.workspace(rows * width * item)
    pair_bytes = rows * width * (width + 1) // 2 * item

    # Uneven groups pad their folds so much that whole vectors of counts are smaller.
    folds = scheme.folds(plan.units) if isinstance(scheme, Partition) else 0
    by_folds = 0 < plan.padded_rows <= 16 * rows + (1 << 16)
    stride = folds if by_folds else 1

    steps, limit = 0, 0.0
    if scheme is not None and plan.units == rows and (held := scheme.held_share()):
        expected = reweight.steps_to_converge(ops, rows, width, scheme.spread())
        if 0.75 * (expected + 1) * (4 * width + ops.flops_per_pass) < width**2:
            # They cannot notice lost rank. With no leverage above the limit, any direction is
            # spread over so many rows that the chance of holding them all out is below e⁻⁴⁰.
            steps, limit = math.ceil(1.25 * expected) + 2, -math.log(held) / 40
    keep_pairs = not (by_folds or steps) and pair_bytes < space // 2 and plan.total > width

    each, tall_batch = item * (6 * rows + (0 if steps else 4 * width**2)), 0
    if batch is None:
        # Pairwise products that are formed afresh must be shared among many resamples.
        wanted = max(ops.batch_cells // (rows + width**2), 32 if keep_pairs else 128)
        if by_folds:  # Rounds share nothing, and a few at a time stay in cache.
            wanted = ops.batch_cells // (8 * rows)
        units = plan.total // stride
        workers = ops.workers() if plan.total * rows > ops.batch_cells else 1
        room = (space - keep_pairs * pair_bytes) // (each * workers)
        batch = _evenly(units, min(wanted, room), workers) * stride
        # Conjugate gradients on a few resamples wait for memory, and then gain only if wide.
        cramped = room < 16 and width <= 64 if steps else room < wanted
        if cramped and scheme is not None and not (by_folds or keep_pairs):
            room = (space // 2) // (_COMPACT_BYTES * rows + item * 6 * width**2 * workers)
            tall_batch = _evenly(units, min(wanted, room), 1) * (room > batch)
    else:
        batch = min(whole("batch", batch, 1), plan.total)
        needed = item * 5 * rows * (batch // folds) if by_folds else batch * each
        within_memory(f"a batch of {batch:,} resamples", needed, ops.memory())
    careful_batch = max(min(batch, space // (item * 32 * (rows + width**2))), 1)
    intercept = fit.labels.intercept
    return Method(batch, careful_batch, stride, keep_pairs, steps, limit, intercept, tall_batch)


def _evenly(units: int, most: int, workers: int) -> int:
    """A batch of at `most` so many, with which no worker is left idle."""
    return math.ceil(units / (workers * math.ceil(units / (workers * max(most, 1)))))


class Engine:
    """Made inside a kernel, once for a run."""

    def __init__(self, ops: Ops, factor: Factor, method: Method) -> None:
        self.ops, self.factor, self.method = ops, factor, method
        self.pairs = reweight.pair_products(ops, factor.basis) if method.keep_pairs else None
        self.probes = reweight.probes(ops, factor)
        self.sound = ops.xp.isfinite(factor.rss)
        if method.steps:
            basis = factor.basis[:, :-1]
            leverage = weigh(ops.xp.vecdot(basis, basis), factor.weights)
            self.uneven = ops.decided(ops.xp.max(leverage) > method.leverage_limit)

    def solve(self, counts: Array) -> reweight.Correction:
        """The fast route, for a batch of counts."""
        ops, factor, steps = self.ops, self.factor, self.method.steps
        weights = self.weights(counts)

        def directly() -> reweight.Correction:
            return self._from_grams(reweight.grams(ops, factor.basis, weights, self.pairs))

        if not steps:
            return directly()
        return ops.rarely(
            self.uneven, directly, lambda: reweight.solve_iteratively(ops, factor, weights, steps)
        )

    def solve_compact(self, counts: Array) -> reweight.Correction:
        """The same for counts of a small type. Only a block of them is made floats at a time."""
        ops, factor = self.ops, self.factor

        def kernel(w: Array | None, basis: Array, own: Array) -> tuple[tuple[()], tuple[Array]]:
            return (), (reweight.grams(ops, basis, weigh(ops.real(own), w).T, None),)

        size = max(4 * ops.block_cells // factor.basis.shape[1] ** 2, 2048)
        _, (gram,) = ops.blocks(kernel, factor.weights, factor.basis, counts.T, size=size)
        return self._from_grams(gram)

    def _from_grams(self, gram: Array) -> reweight.Correction:
        ops = self.ops
        error = ops.eps * ops.xp.max(ops.xp.linalg.diagonal(gram)[:, :-1], axis=1)
        return reweight.solve_grams(ops, self.factor, gram, self.probes, error)

    def solve_folds(self, plan: Plan, held: Array) -> tuple[Array, reweight.Correction]:
        """The fast route for folds, given as padded lists of rows. Gives their residuals too."""
        ops, xp, factor = self.ops, self.ops.xp, self.factor
        width = factor.basis.shape[1]
        whole_gram = ops.eye(width) * xp.concat([ops.real(factor.span.filled), factor.rss[None]])

        def kernel(_: Array | None, held: Array) -> tuple[tuple[Array, ...], tuple[()]]:
            rows, weights = gather(ops, factor.basis, held, plan), None
            if factor.weights is not None:
                weights = gather(ops, factor.weights, held, plan)
            gram = whole_gram - ops.cross(weigh(rows, weights), rows)
            correction = reweight.solve_grams(ops, factor, gram, self.probes, factor.defect)
            return ((rows @ correction.direction[:, :, None])[:, :, 0], *correction), ()

        size = max(ops.block_cells // (width * (held.shape[1] + 3 * width)), 1)
        (residuals, *correction), _ = ops.blocks(kernel, None, held, size=size)
        return residuals, reweight.Correction(*correction)

    def fold_counts(self, held: Array) -> Array:
        rows = self.factor.data.shape[0]
        return self.ops.real(self.ops.count(held, rows + 1)[:, :-1] == 0)

    def suspects(self, correction: reweight.Correction) -> Array:
        """Which resamples need `refit`."""
        return ~correction.trusted & self.sound

    def refit(self, counts: Array, *, want_coef: str | None = None) -> Refits:
        """The careful route."""
        return refit_carefully(
            self.ops,
            self.factor,
            self.weights(counts),
            self.pairs,
            intercept=self.method.intercept,
            want_coef=want_coef,
        )

    def weights(self, counts: Array) -> Array:
        return counts if self.factor.weights is None else counts * self.factor.weights


def gather(ops: Ops, array: Array, held: Array, plan: Plan) -> Array:
    """The rows of `array` in each fold, with zeros as padding."""
    xp, padded = ops.xp, plan.padded_rows != plan.rows
    index = xp.reshape(xp.where(held < plan.rows, held, 0) if padded else held, (-1,))
    rows = xp.reshape(xp.take(array, index, axis=0), (*held.shape, *array.shape[1:]))
    if padded:
        real = ops.real(held < plan.rows)
        rows *= real if array.ndim == 1 else real[..., None]
    return rows
