"""Least squares' own route through resamples: each is a small correction to the fit."""

from regx._backend import Array, Ops
from regx._linalg import reweight
from regx._linalg.factor import Factor
from regx._linalg.refit import LostCoef, Refits, refit_carefully
from regx._linalg.reweight import Correction
from regx._linalg.rows import Augmented, rows_or_zeros, weigh
from regx._resampling.loop import Draw, Resamples

# Pairwise products are formed for at least this many rows at a time.
_LEAST_BLOCK = 2048


class Engine:
    """Made inside a kernel, once for a run."""

    def __init__(self, ops: Ops, factor: Factor, resamples: Resamples, intercept: bool) -> None:
        design, response = factor
        self.ops, self.factor, self.intercept = ops, factor, intercept
        self.plan, self.batches = resamples.plan, resamples.batches
        self.rows = Augmented(design.basis, response.residuals)
        self.pairs = reweight.pair_products(ops, self.rows) if self.batches.keep_pairs else None
        # The pairs take far more room than this, which saves a pass over each batch's residuals.
        self._joined = self.rows.joined(ops) if self.batches.keep_pairs else None
        self.probes = reweight.probes(ops, design)
        self.sound = ops.xp.isfinite(response.rss)
        if self.batches.descent:
            leverage = weigh(ops.xp.vecdot(design.basis, design.basis), design.weights)
            self.uneven = ops.decided(ops.xp.max(leverage) > self.batches.descent.leverage_limit)

    def solve(self, counts: Array) -> Correction:
        """The fast route, for a batch of counts as floats."""
        ops, weights, descent = self.ops, self.weights(counts), self.batches.descent

        def directly() -> Correction:
            return self._from_grams(reweight.grams(ops, self.rows, weights, self.pairs))

        def iteratively() -> Correction:
            return reweight.solve_iteratively(ops, self.factor, weights, descent.steps)  # type: ignore[union-attr]

        return ops.rarely(self.uneven, directly, iteratively) if descent else directly()

    def solve_compact(self, counts: Array) -> Correction:
        """The same for counts of a small type. Only a block of them is made floats at a time."""
        ops = self.ops

        def kernel(w: Array | None, rows: Augmented, own: Array) -> tuple[None, Array]:
            return None, reweight.grams(ops, rows, weigh(ops.real(own), w).T, None)

        size = max(4 * ops.block_cells // self.rows.shape[1] ** 2, _LEAST_BLOCK)
        _, gram = ops.blocks(kernel, self.factor.design.weights, self.rows, counts.T, size=size)
        return self._from_grams(gram)

    def _from_grams(self, gram: Array) -> Correction:
        ops = self.ops
        error = ops.eps * ops.xp.max(ops.xp.linalg.diagonal(gram)[:, :-1], axis=1)
        return reweight.solve_grams(ops, self.factor, gram, self.probes, error)

    def solve_folds(self, held: Array) -> tuple[Correction, Array]:
        """The fast route for folds, given as padded lists of rows. Gives their residuals too."""
        ops, factor, width = self.ops, self.factor, self.rows.shape[1]

        def kernel(_: Array | None, held: Array) -> tuple[tuple[Correction, Array], None]:
            rows, weights = self.of_folds((self.rows, factor.design.weights), held)
            found = self.without(reweight.fold_grams(ops, rows, weights))
            return (found, rows.y - (rows.columns @ found.shift[:, :, None])[:, :, 0]), None

        size = max(ops.block_cells // (width * (held.shape[1] + 3 * width)), 1)
        return ops.blocks(kernel, None, held, size=size)[0]

    def without(self, held_grams: Array) -> Correction:
        """The fast route for the training sets that lack the rows with these Gram matrices."""
        ops, factor = self.ops, self.factor
        gram = reweight.whole_gram(ops, factor) - held_grams
        return reweight.solve_grams(ops, factor, gram, self.probes, factor.design.defect)

    def of_folds(self, arrays: Array, held: Array) -> Array:
        """The arrays' rows in each fold, with zeros as padding."""
        return rows_or_zeros(self.ops, arrays, held, padded=self.plan.padded_rows != self.plan.rows)

    def residuals(self, correction: Correction, rows: Augmented | None = None) -> Array:
        """e − Qδ for each resample, on some `rows` or on all."""
        xp, shift = self.ops.xp, correction.shift
        if rows is None and self._joined is not None:
            return (
                xp.concat([-shift, self.ops.full((shift.shape[0], 1), 1.0)], axis=1)
                @ self._joined.T
            )
        basis, own = self.rows if rows is None else rows
        residuals = -shift @ basis.T
        residuals += own
        return residuals

    def suspects(self, correction: Correction) -> Array:
        """Which resamples need `refit`."""
        return ~correction.trusted & self.sound

    def counts(self, draw: Draw, members: Array) -> Array:
        """Some of a batch's, as floats."""
        ops = self.ops
        if draw.held is None:
            return ops.real(ops.take(draw.counts, members))
        return ops.real(ops.count(ops.take(draw.held, members), self.plan.rows + 1)[:, :-1] == 0)

    def refit(self, counts: Array, *, want_coef: LostCoef | None = None) -> Refits:
        """The careful route."""
        options = {"intercept": self.intercept, "want_coef": want_coef}
        return refit_carefully(self.ops, self.factor, self.weights(counts), self.pairs, **options)  # type: ignore[arg-type]

    def weights(self, counts: Array) -> Array:
        own = self.factor.design.weights
        return counts if own is None else counts * own

    def coefficients(self, draw: Draw, lost: LostCoef) -> tuple[Array, Array]:
        """Each resample's coefficients and RSS. `lost` says which are NaN where it loses rank."""
        ops, xp, (design, response) = self.ops, self.ops.xp, self.factor
        if draw.held is not None:
            correction, _ = self.solve_folds(draw.held)
        elif self.batches.fills_memory:
            correction = self.solve_compact(draw.counts)
        else:
            correction = self.solve(ops.real(draw.counts))

        def carefully(members: Array) -> tuple[Array, Array]:
            counts = self.counts(draw, members)
            refits = self.refit(counts, want_coef=lost)
            return refits.coef, xp.vecdot(self.weights(counts), refits.residuals**2)

        coef = response.coef + correction.shift @ design.transform.T
        # A perfect fit's RSS is round-off, of either sign.
        found = xp.where(design.span.aliased, xp.nan, coef), abs(correction.rss)
        return ops.redo(self.suspects(correction), carefully, found, size=self.batches.careful_size)
