"""Any number of rows, as a few with the same sums of squares and products.

Blocks are condensed apart and then merged, so a fit takes one pass. The few rows that might have a
leverage near 1, or a wild response, are carried along whole for the careful routes. A row that is
not such a one in its block cannot be one among all rows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops
from regx._linalg.factor import Factor, factorise
from regx._linalg.limits import LIMITS
from regx._linalg.rank import tall_triangle
from regx._linalg.rows import block_rows, weigh

# Past this leverage among the columns and the response, a row is carried. `deletion` needs 0.99.
_HIGH = 0.9


class Carried(NamedTuple):
    data: Array  # (rows, columns and the response), with no intercept
    weights: Array
    counts: Array
    places: Array  # (rows, 2) the block, and the row in it
    labels: Array

    def some(self, which: Any) -> "Carried":
        return Carried(*(array[which] for array in self))


class Condensed(NamedTuple):
    centre: Array
    triangle: Array  # R of the weighted [1, data − centre], without the carried rows
    n: float  # of the rows in it
    log_weights: float  # their sum
    carried: Carried


def condense(ops: Ops, rows: Carried) -> Condensed:
    """`ops` is numpy's. Each row has a positive weight and count."""
    sample = np.sort(rows.data[:: max(len(rows.data) // 16, 1)], axis=0)
    centre = sample[(len(sample) - 1) // 2].copy() if len(sample) else sample.sum(axis=0)
    return _absorb(ops, Condensed(centre, _stacked(ops, [], len(centre) + 1), 0.0, 0.0, rows))


def merge(ops: Ops, parts: Sequence[Condensed]) -> Condensed:
    centre = max(parts, key=lambda part: part.n + len(part.carried.data)).centre
    moved = [
        part.triangle
        + part.triangle[:, :1] * np.append(0, part.centre - centre).astype(centre.dtype)
        for part in parts
    ]
    carried = Carried(*map(np.concatenate, zip(*(part.carried for part in parts), strict=True)))
    sums = sum(part.n for part in parts), sum(part.log_weights for part in parts)
    return _absorb(ops, Condensed(centre, _stacked(ops, moved, len(centre) + 1), *sums, carried))


def factor_of(ops: Ops, whole: Condensed, intercept: bool) -> tuple[Factor, Array, Array]:
    """The factor, weights and counts of a small table that starts with the carried rows.

    One more row stands at the others' mean, with all their weight. Their spread is in pairs of rows
    that are very far from it and very light, so that rounding the mean into them costs no digits.
    """
    carried, top = whole.carried, whole.triangle[0]
    data, weights, counts = [carried.data], [carried.weights], [carried.counts]
    totals, excess = [carried.weights * carried.counts], np.zeros_like(whole.centre)
    if whole.n:
        far, shift = 2.0 ** (30 if ops.bits == 64 else 10), top[1:] / top[0]
        mean, spokes = whole.centre + shift, whole.triangle[1:, 1:] * (far / top[0])
        excess = top[0] ** 2 * (shift - (mean - whole.centre))  # What rounding took from the mean
        light = np.full(2 * len(spokes), top[0] ** 2 / (2 * far**2))
        data += [mean[None], mean + spokes, mean - spokes]
        totals += [top[:1] ** 2 * (1 - len(spokes) / far**2), light]
        weights += [[np.exp(whole.log_weights / whole.n)], light]
        counts += [[whole.n], np.zeros_like(light)]
    table, total, each = (ops.asarray(np.concatenate(a)) for a in (data, totals, weights))
    columns = np.column_stack([ops.full(len(table), 1.0)] * intercept + [table[:, :-1]])
    design, response = factorise(
        ops, columns, table[:, -1], total, intercept=intercept, careful=True
    )
    of_columns, typical = (
        ops.asarray(np.append([0] * intercept, row[:-1])) for row in (excess, whole.centre)
    )
    design = design._replace(excess=design.excess + of_columns, typical_row=typical)
    response = response._replace(excess=response.excess + ops.asarray(excess[-1]))
    return Factor(design, response), each, np.concatenate(counts, dtype=float)


def _absorb(ops: Ops, whole: Condensed) -> Condensed:
    """Add those of the carried rows that need not be carried any longer."""
    rows, width = whole.carried, len(whole.centre) + 1
    halves = [_triangle_of(ops, rows.some(np.s_[start::2]), whole.centre) for start in (0, 1)]
    triangle = _stacked(ops, [whole.triangle, *halves], width)
    high = _has_high_leverage(ops, rows, whole.centre, triangle, halves)
    if high.any():
        rows = rows.some(~high)
        triangle = _stacked(ops, [whole.triangle, _triangle_of(ops, rows, whole.centre)], width)
    n, logs = (
        float(rows.counts.sum(dtype=float)),
        float(np.log(rows.weights) @ rows.counts.astype(float)),
    )
    return Condensed(
        whole.centre, triangle, whole.n + n, whole.log_weights + logs, whole.carried.some(high)
    )


def _triangle_of(ops: Ops, rows: Carried, centre: Array) -> Array:
    """From the Gram matrix where that is safe, since QR takes seven times as long."""
    weights, width = rows.weights * rows.counts, len(centre) + 1
    if not len(weights):
        return ops.full((0, width), 0.0)

    def kernel(w: Array | None, block: Array) -> tuple[None, Array]:
        block = _from_centre(block, centre)
        return None, ops.cross(weigh(block, w), block)

    plain = (weights == 1).all()
    gram = ops.blocks(
        kernel, None if plain else weights, rows.data, size=block_rows(ops, rows.data)
    )[1]
    upper = ops.cholesky(gram).T
    inflation = np.diag(gram) * np.sum(ops.invert_upper(upper) ** 2, axis=1)
    if (inflation < LIMITS[ops.bits].inflation / 4).all() and (np.diag(gram) > ops.tiny).all():
        return upper
    return tall_triangle(ops, _from_centre(rows.data, centre), 0.0, weights)


def _has_high_leverage(
    ops: Ops, rows: Carried, centre: Array, triangle: Array, halves: Sequence[Array]
) -> Array:
    scale = np.hypot.reduce(triangle, axis=0)
    scale = np.where(scale > 0, scale, 1)
    _, values, right = ops.svd(triangle / scale)
    to_basis = right.T / np.hypot(values, LIMITS[ops.bits].aliased) / scale[:, None]
    # No row has more of any direction than its half of the rows has, which saves a pass.
    if all(np.linalg.norm(half @ to_basis, 2) ** 2 < _HIGH for half in halves if len(half)):
        return np.zeros(len(rows.data), bool)
    least = _HIGH * max(values[-1], LIMITS[ops.bits].aliased) ** 2

    def kernel(w: Array, block: Array) -> tuple[Array, None]:
        # Most rows are too near the centre to need the product.
        scaled = (block - centre) / scale[1:]
        high = w * (np.vecdot(scaled, scaled) + 1 / scale[0] ** 2) > least
        basis = _from_centre(block[high], centre) @ to_basis
        high[high] = w[high] * np.vecdot(basis, basis) > _HIGH
        return high, None

    size = block_rows(ops, rows.data)
    return ops.blocks(kernel, rows.weights * rows.counts, rows.data, size=size)[0]


def _from_centre(data: Array, centre: Array) -> Array:
    block = np.empty((len(data), len(centre) + 1), data.dtype)
    block[:, 0] = 1
    np.subtract(data, centre, out=block[:, 1:])
    return block


def _stacked(ops: Ops, triangles: Sequence[Array], width: int) -> Array:
    """The square R of them all."""
    return ops.triangle(np.concatenate([*triangles, ops.full((width, width), 0.0)]))
