"""Refit on many vectors of row counts at once, as a small correction in the factor's basis.

With W a resample's weights, QᵀWQ is near a multiple of I however collinear the design is. So
δ = (QᵀWQ)⁻¹QᵀWe is accurate, and the refit's residuals are e − Qδ.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from regx._backend import Array, Ops
from regx._linalg.factor import Design, Factor
from regx._linalg.limits import LIMITS
from regx._linalg.rows import Augmented, block_rows, weigh

# With fewer resamples than this, or than half the columns, the rows' pairwise products cost more
# than they save.
_FEWEST_FOR_PAIRS = 12
#: A resample that keeps less than this share of the RSS holds out a wild response.
LEAST_RSS = 1e-3
_LEAST_BLOCK = 256  # rows
# The relative residual below which float32's 1e-7 is within float64's error limit.
_SINGLE_FROM = 5e-5


class Correction(NamedTuple):
    """One row per resample. `trusted` is False where it needs the careful route."""

    shift: Array  # δ: the refit's residuals are e − Qδ
    rss: Array  # on its own training rows
    trusted: Array


def pair_products(ops: Ops, rows: Augmented) -> Array:
    """For each row of [Q e], the product of every pair of its entries: (n, pairs)."""
    return ops.pairs(rows.joined(ops).T).T


def grams(ops: Ops, rows: Augmented, weights: Array, pairs: Array | None) -> Array:
    """[Q e]ᵀW[Q e] for each row of `weights`. `pairs` may hold `pair_products(rows)`."""
    xp, batch, width = ops.xp, weights.shape[0], rows.shape[1]
    if pairs is None and batch < max(_FEWEST_FOR_PAIRS, width // 2):
        return _one_by_one(ops, rows, weights)

    def paired(live: Array | None, block: Augmented, w: Array) -> tuple[None, Array]:
        return None, ops.cross(weigh(w, live), pair_products(ops, block))

    if pairs is None:
        size = max(8 * ops.block_cells // width**2, _LEAST_BLOCK)
        packed = ops.blocks(paired, None, rows, weights.T, size=size)[1]
    else:
        packed = ops.cross(weights.T, pairs)
    index = ops.arange(width)
    low, high = xp.minimum(index, index[:, None]), xp.maximum(index, index[:, None])
    place = xp.reshape(high * (high + 1) // 2 + low, (-1,))
    return xp.reshape(xp.take(packed, place, axis=1), (batch, width, width))


def _one_by_one(ops: Ops, rows: Augmented, weights: Array) -> Array:
    def of_block(live: Array | None, block: Augmented, w: Array) -> tuple[None, Array]:
        joined = block.joined(ops)

        def of_resamples(_: Array | None, some: Array) -> tuple[Array, None]:
            return ops.weighted_grams(joined, some), None

        size = max(ops.block_cells // (math.prod(joined.shape) + 1), 1)
        return None, ops.blocks(of_resamples, None, weigh(w, live).T, size=size)[0]

    length = ops.gram_rows or block_rows(ops, rows)
    return ops.blocks(of_block, None, rows, weights.T, size=length)[1]


def whole_gram(ops: Ops, factor: Factor) -> Array:
    """[Q e]ᵀW[Q e] of all the rows."""
    diagonal = ops.xp.concat([ops.real(factor.design.span.filled), factor.response.rss[None]])
    return ops.eye(diagonal.shape[0]) * diagonal


def fold_grams(ops: Ops, rows: Augmented, weights: Array | None) -> Array:
    """The same of each fold's own rows, which come as (folds, length, m) and (folds, length)."""
    xp, (basis, residuals) = ops.xp, rows
    weighted = weigh(residuals, weights)
    along = weighted[:, None, :] @ basis
    top = xp.concat([ops.cross(weigh(basis, weights), basis), along.mT], axis=2)
    bottom = xp.concat([along, xp.vecdot(weighted, residuals)[:, None, None]], axis=2)
    return xp.concat([top, bottom], axis=1)


def probes(ops: Ops, design: Design) -> Array:
    """Two fixed vectors in general position, (m, 2). A null vector is not orthogonal to both."""
    filled = ops.real(design.span.filled)
    squares = (ops.real(ops.arange(filled.shape[0])) + 1) ** 2
    return ops.xp.stack([filled * ops.xp.sin(squares * k) for k in (math.e, 1.0)], axis=1)


def solve_grams(ops: Ops, factor: Factor, gram: Array, test: Array, error: Array) -> Correction:
    """The corrections from training Gram matrices whose entries are off by about `error`.

    `test` holds the `probes`.
    """
    xp, slots = ops.xp, gram.shape[1] - 1
    matrix = xp.where(factor.design.span.filled, gram[:, :-1, :-1], ops.eye(slots))
    right = gram[:, :-1, -1:]
    test = xp.broadcast_to(test, (gram.shape[0], slots, 2))

    def solver(right: Array) -> tuple[Array, None]:
        solution = ops.solve_definite(matrix, right)
        return xp.where(xp.isfinite(solution), solution, 0.0), None

    solution, _ = ops.implicit(lambda x: matrix @ x, xp.concat([right, test], axis=2), solver)
    # A factorisation does not notice lost rank. A probe does: it grows by 1/λ.
    growth = xp.max(abs(solution[:, :, 1:]), axis=(1, 2))
    trusted = (growth > 0) & (growth * error < LIMITS[ops.bits].error)
    return _correction(ops, factor, solution[:, :, 0], right[:, :, 0], gram[:, -1, -1], trusted)


def steps_to_converge(ops: Ops, rows: int, slots: int, spread: float) -> float:
    """Conjugate gradient steps for counts whose standard deviation is `spread` times their mean."""
    rate = spread * math.sqrt(slots / rows)
    return math.log(LIMITS[ops.bits].error) / math.log(rate) if 0 < rate < 0.5 else math.inf


def solve_iteratively(ops: Ops, factor: Factor, weights: Array, most: int) -> Correction:
    """The corrections by conjugate gradients, with no Gram matrix. Only for full rank."""
    xp, error = ops.xp, LIMITS[ops.bits].error
    size = max(2 * ops.block_cells // weights.shape[0], _LEAST_BLOCK)

    def product(basis: Array, weights: Array, vectors: Array) -> Array:
        narrow = xp.astype(vectors, basis.dtype, copy=False)

        def kernel(live: Array | None, block: Array, w: Array) -> tuple[None, Array]:
            image = narrow @ block.T
            image *= w.T if live is None else w.T * xp.astype(live, w.dtype)
            return None, ops.real(ops.cross(image.T, block))

        return ops.blocks(kernel, None, basis, weights.T, size=size)[1]

    operands = factor.design.basis, weights
    stages = [(operands, error, most)]
    if ops.bits == 64:
        # Once the residual is small, the rounding of float32 is too: late steps cost half.
        single = tuple(xp.astype(array, xp.float32) for array in ops.constant(operands))
        stages = [(operands, _SINGLE_FROM, most // 2), (single, error, most - most // 2 + 1)]

    def solver(right: Array) -> tuple[Array, Array]:
        scale = xp.sqrt(xp.vecdot(right, right))[:, None] + ops.tiny
        right = right / scale
        state = _Descent(xp.zeros_like(right), right, right, xp.vecdot(right, right))
        converged = ops.full(right.shape[0], 1.0)
        for arrays, goal, steps in stages:
            state = _descend(ops, partial(product, *arrays), state, goal**2, steps)
            converged = converged * ops.real(state.square <= goal**2)
        return state.solution * scale, converged

    residuals = factor.response.residuals
    right, squares = (weights * residuals) @ factor.design.basis, weights @ residuals**2
    shift, converged = ops.implicit(partial(product, *operands), right, solver)
    return _correction(ops, factor, shift, right, squares, converged > 0)


class _Descent(NamedTuple):
    solution: Array
    residual: Array
    direction: Array
    square: Array  # of the residual


def _descend(
    ops: Ops, apply: Callable[[Array], Array], state: _Descent, goal: float, most: int
) -> _Descent:
    """Conjugate gradient steps, until each member's squared residual is within `goal`."""
    xp = ops.xp

    def step(state: _Descent) -> _Descent:
        x, residual, direction, square = state
        image = apply(direction)
        # A member that has converged stands still, so its answer ignores its batch.
        moving = (square > goal)[:, None]
        length = xp.where(moving, (square / xp.vecdot(direction, image))[:, None], 0.0)
        residual = residual - length * image
        smaller = xp.vecdot(residual, residual)
        turned = xp.where(moving, residual + (smaller / square)[:, None] * direction, direction)
        return _Descent(x + length * direction, residual, turned, smaller)

    return ops.until(lambda state: xp.all(state.square <= goal), step, state, most)


def _correction(
    ops: Ops, factor: Factor, shift: Array, right: Array, squares: Array, trusted: Array
) -> Correction:
    xp = ops.xp
    rss = squares - xp.vecdot(shift, right)
    # Where a wild response is held out, e is mostly its pull on the fit, and e − Qδ cancels.
    trusted = trusted & ((rss > LEAST_RSS * factor.response.rss) | factor.response.perfect)
    return Correction(shift, rss, trusted)
