"""Clustered errors: a score for each group of rows.

A group's residuals are too small, by the matrix G = (I − H)(I − H)ᵀ on its rows. CR2 multiplies
them by G to the power −1/2, and CR3 by its inverse, which is to leave the group out. G is
I + UCUᵀ for a few columns U, so a long group is first cut to a few rows with the same products.
"""

from typing import NamedTuple

from regx._backend import Array, Ops
from regx._backend.options import within_memory
from regx._inference.covariance import FitParts, Reference, Sandwich, rows_in
from regx._linalg.limits import LIMITS
from regx._linalg.rows import rows_at, weigh
from regx._model.statistics import ratio, root

_POWERS = {"cr1": 0.0, "cr2": -0.5, "cr3": -1.0}
# This many units in the last place for each column make any Gram matrix positive definite.
_JITTER = 4


class _Band(NamedTuple):
    """For each of some groups."""

    score: Array  # (G, m)
    is_used: Array  # (G,) 1 if any of its rows is in the fit
    columns: Array | None  # (G, rows, r) U. These two are for CR2's degrees of freedom.
    pull: Array | None  # (G, rows, m) what its score takes from each residual


class Clustered(Sandwich):
    """`bands` list each group's rows, as (groups, length) arrays that are padded with n."""

    def __init__(self, ops: Ops, fit: FitParts, bands: tuple[Array, ...], kind: str) -> None:
        xp, (design, response), self.kind = ops.xp, fit.factor, kind
        self.ops, slots = ops, design.basis.shape[1]
        weights, relative, self.middle = design.weights, None, -ops.eye(slots)
        if kind == "cr2" and fit.weights is not None:
            # As in clubSandwich, G is that of errors with one variance, whatever their weights.
            mean = design.total / ops.real(fit.summary.n)
            relative = fit.weights / mean
            weights = weigh(mean * ops.real(relative > 0), fit.counts)
            squares = ops.cross(weigh(design.basis, weights * relative**2), design.basis)
            halves = [squares, self.middle], [self.middle, xp.zeros_like(squares)]
            self.middle = xp.concat([xp.concat(half, axis=1) for half in halves])
        scales = None if weights is None else root(ops, weights)
        arrays = design.basis, response.residuals / fit.unit(ops), scales, relative

        def kernel(live: Array | None, held: Array) -> tuple[_Band, Array]:
            basis, errors, scales, relative = rows_at(ops, arrays, held)
            scales = weigh(ops.real(held < design.basis.shape[0]), scales)
            weighted = [] if relative is None else [weigh(basis, relative)]
            rows = xp.concat([basis, *weighted, errors[:, :, None]], axis=2)
            rows = weigh(rows, scales)
            return self._of_groups(_shortened(ops, rows), xp.any(scales > 0, axis=1), slots, live)

        found = [
            ops.blocks(kernel, None, held, size=max(ops.chain_cells // (held.shape[1] * slots), 1))
            for held in bands
        ]
        self.bands = [band for band, _ in found]
        self.is_used = xp.concat([band.is_used for band in self.bands])
        scores, count = xp.concat([band.score for band in self.bands]), xp.sum(self.is_used)
        if kind == "cr1":
            n, df = ops.real(fit.summary.n), ops.real(fit.summary.df_resid)
            scores = scores * xp.sqrt(ratio(ops, count * (n - 1), (count - 1) * df))
        super().__init__(ops, fit, scores, None, sum(hidden for _, hidden in found))
        self.df = xp.astype(count, ops.whole) - 1

    def _of_groups(
        self, rows: Array, is_used: Array, slots: int, live: Array | None
    ) -> tuple[_Band, Array]:
        ops, xp = self.ops, self.ops.xp
        columns, errors, pull = rows[:, :, :-1], rows[:, :, -1:], rows[:, :, -1 - slots : -1]
        shrinking = ops.eye(rows.shape[1]) + columns @ self.middle @ columns.mT
        values, vectors = ops.eigh(ops.constant(shrinking))
        # There the group alone determines the fit, and its residuals are 0.
        is_lost = values < LIMITS[ops.bits].ridge * xp.maximum(values[:, -1:], ops.full((), 1.0))
        if self.kind != "cr1":
            pull = _power(ops, shrinking, values, vectors, is_lost, _POWERS[self.kind]) @ pull
        lost = weigh(ops.real(is_lost), None if live is None else live[:, None])
        lost = xp.reshape(weigh(vectors.mT, lost) @ ops.constant(rows[:, :, :slots]), (-1, slots))
        kept = (columns, pull) if self.kind == "cr2" else (None, None)
        return _Band((errors.mT @ pull)[:, 0, :], ops.real(is_used), *kept), lost.T @ lost

    def reference(self, directions: Array) -> Reference | None:
        ops, (count, each, _) = self.ops, directions.shape
        if self.kind == "cr1" or (self.kind == "cr3" and each == 1):
            return None
        rows = ops.xp.sum(rows_in(ops, directions), axis=1)
        if self.kind == "cr3":  # F on G − 1 rejects ever more often as rows are added.
            return Reference.hotelling(ops, ops.real(self.df) + ops.full(count, 0.0), rows)
        groups, width = self.is_used.shape[0], self.middle.shape[0]
        if each > max(groups - 2, 1):
            return Reference(*(ops.full(count, ops.xp.nan) for _ in range(2)))
        cells = 4 * each * width * (groups + each * width)
        within_memory(f"a CR2 test of {each:,} coefficients", cells * ops.bits // 8, ops.memory())
        size = max(ops.batch_cells // cells, 1)
        df, _ = ops.blocks(lambda _, some: (self._df(some), None), None, directions, size=size)
        return Reference.hotelling(ops, df, rows)

    def _df(self, directions: Array) -> Array:
        """Those of the Wishart distribution that varies as much as the estimate does.

        Under the working model, groups i and j's scores have the covariance δᵢⱼDᵢ + zᵢCzⱼᵀ. Its
        sums over all pairs of groups are found from sums over single ones.
        """
        ops, xp, (count, each, slots) = self.ops, self.ops.xp, directions.shape
        flat, is_row = xp.reshape(directions, (count * each, slots)), rows_in(ops, directions)

        def of_band(band: _Band) -> tuple[Array, Array]:
            assert band.pull is not None
            pull = flat @ band.pull.mT
            z = xp.reshape(pull @ band.columns, (pull.shape[0], count, each, -1))
            pull = xp.reshape(pull, (pull.shape[0], count, each, -1))
            return pull @ pull.mT, z

        direct, z = (xp.concat(parts) for parts in zip(*map(of_band, self.bands), strict=True))
        expected = xp.sum(direct + z @ self.middle @ z.mT, axis=0)
        lower = ops.cholesky(expected + ops.eye(each) * (1 - is_row[:, :, None]))
        whiten = ops.solve(lower, xp.broadcast_to(ops.eye(each), lower.shape))
        direct, z = whiten @ direct @ whiten.mT, whiten @ z
        z_middle = z @ self.middle
        through_fit = z_middle @ z.mT

        def variation(blocks: Array) -> Array:
            traces = xp.sum(xp.linalg.diagonal(blocks), axis=2)
            return xp.sum(traces**2 + xp.sum(blocks**2, axis=(2, 3)), axis=0)

        left, right = (xp.reshape(a, (a.shape[0], count, -1)) for a in (z_middle, z))
        sums = xp.permute_dims(left, (1, 2, 0)) @ xp.permute_dims(right, (1, 0, 2))
        apart = xp.reshape(sums, (count, each, z.shape[3], each, z.shape[3]))
        total = xp.sum(sums * sums.mT, axis=(1, 2))
        total = total + xp.sum(apart * xp.permute_dims(apart, (0, 1, 4, 3, 2)), axis=(1, 2, 3, 4))
        total = total + variation(direct + through_fit) - variation(through_fit)
        rows = xp.sum(is_row, axis=1)
        return ratio(ops, rows * (rows + 1), total)


def _shortened(ops: Ops, rows: Array) -> Array:
    """No more rows than columns for each group, with the same Gram matrix."""
    xp, (_, length, width) = ops.xp, rows.shape
    if length <= width:
        return rows
    gram = rows.mT @ rows
    jitter = _JITTER * width * ops.eps * xp.linalg.diagonal(gram) + ops.tiny
    quick = ops.cholesky(gram + ops.eye(width) * jitter[:, :, None]).mT
    return ops.rarely(~xp.all(xp.isfinite(quick)), lambda: ops.triangle(rows), lambda: quick)


def _power(
    ops: Ops, matrices: Array, values: Array, vectors: Array, is_lost: Array, power: float
) -> Array:
    """The power −1 or −1/2 of symmetric matrices, from their eigenvalues; 0 where one is lost."""
    xp = ops.xp
    powers = xp.where(is_lost, 0.0, xp.where(is_lost, 1.0, values) ** power)
    found = (vectors * powers[:, None, :]) @ vectors.mT
    if not ops.differentiates:
        return found
    # Eigenvectors have no derivative where eigenvalues tie, but the power has. This adds 0.
    slopes = -ops.outer(powers, powers)
    if power != -1:
        roots = xp.sqrt(xp.where(is_lost, 1.0, values))
        slopes = slopes / (roots[:, :, None] + roots[:, None, :])
    change = vectors.mT @ (matrices - ops.constant(matrices)) @ vectors
    return found + vectors @ (slopes * change) @ vectors.mT
