"""Which columns are combinations of earlier ones, decided on a stable triangular factor."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.rows import weigh


class Span(NamedTuple):
    """The design's q columns in terms of the kept ones, which fill the first of m slots."""

    aliased: Array  # (q,)
    filled: Array  # (m,)
    kept: Array  # (m,) the column in each slot
    combination: Array  # (m, q) each centred column's coefficients on the kept ones
    slack: Array  # (q,) the largest norm that an aliased column's residual may have


def full_span(ops: Ops, columns: int) -> Span:
    zeros = ops.full(columns, 0.0)
    return Span(zeros != 0, zeros == 0, ops.arange(columns), ops.eye(columns), zeros)


def stable_factor(
    ops: Ops, data: Array, centre: Array, weights: Array | None, total: Array
) -> tuple[Array, Array, Span, Array, Array]:
    """The map from the centred design to an orthonormal basis; y in that basis; the span;
    the centred columns' norms; and the norm of y's residual.

    No threshold on a pivot tells a dependence from a hard problem. A column is aliased where
    rounding the columns of its best combination could explain its residual.
    """
    xp = ops.xp
    # Wide data are no larger than their R would be.
    wide = data.shape[0] < data.shape[1]
    triangle = (_centred if wide else tall_triangle)(ops, data, centre, weights)
    # The uncentred size counts: it is what the stored values were rounded relative to.
    size = xp.max(abs(triangle), axis=0) + abs(centre) * xp.sqrt(total)
    size = xp.where(size > 0, size, 1.0)
    triangle = triangle / size
    spreads = xp.sqrt(xp.sum(triangle**2, axis=0))
    norms = xp.hypot(spreads, centre / size * xp.sqrt(total))
    design = triangle[:, :-1]
    slots = min(data.shape[0], design.shape[1])

    directions, aliased = _scan(ops, design, norms, slots)
    index = ops.arange(slots)
    position = xp.cumulative_sum(xp.astype(~aliased, ops.integer), dtype=ops.integer) - 1
    place = (position[:, None] == index) & ~aliased[:, None]
    filled = xp.any(place, axis=0)
    kept = xp.astype(xp.argmax(xp.astype(place, xp.int8), axis=0), ops.integer)

    coordinates = directions @ triangle
    upper = xp.where(filled, xp.triu(xp.take(coordinates, kept, axis=1)), ops.eye(slots))
    combination = ops.solve_upper(upper, coordinates[:, :-1])
    reach = norms[:-1] + xp.take(norms, kept) @ abs(combination)
    span = Span(
        aliased,
        filled,
        kept,
        combination * (size[:-1] / xp.take(size, kept)[:, None]),
        LIMITS[ops.bits].aliased * reach * size[:-1],
    )
    to_basis = ops.real(place) @ ops.invert_upper(upper) / size[:-1, None]
    residual = xp.linalg.vector_norm(triangle[:, -1] - coordinates[:, -1] @ directions)
    return to_basis, coordinates[:, -1] * size[-1], span, spreads * size, residual * size[-1]


def tall_triangle(ops: Ops, data: Array, centre: Array, weights: Array | None) -> Array:
    """R of the centred, weighted data. Short blocks are faster than one QR, and round less."""
    xp, matrix = ops.xp, _centred(ops, data, centre, weights)
    columns = matrix.shape[1]
    size = max(ops.qr_rows, 8 * columns)
    while (rows := matrix.shape[0]) > 2 * size:
        whole = (rows - 1) // size * size
        stack = xp.reshape(matrix[:whole, :], (-1, size, columns))
        (small,), _ = ops.blocks(lambda _, a: ((ops.triangle(a),), ()), None, stack, size=8)
        matrix = xp.concat([xp.reshape(small, (-1, columns)), matrix[whole:, :]])
    return ops.triangle(matrix)


def _centred(ops: Ops, data: Array, centre: Array, weights: Array | None) -> Array:
    return weigh(data - centre, None if weights is None else ops.xp.sqrt(weights))


def _scan(ops: Ops, design: Array, norms: Array, slots: int) -> tuple[Array, Array]:
    """Orthogonalise left to right. Gives the kept directions as rows, and the aliased mask."""
    xp = ops.xp
    rows, columns = design.shape
    index, column_index = ops.arange(slots + 1), ops.arange(columns)

    def step(j: Any, state: tuple[Array, ...]) -> tuple[Array, ...]:
        directions, inverse, rank, aliased = state
        residual = design[:, j]
        along = directions @ residual
        residual = residual - along @ directions
        again = directions @ residual  # Twice is enough, and once is not.
        residual = residual - again @ directions
        length = xp.sqrt(residual @ residual)
        combination = (along + again) @ inverse  # times each kept column's norm
        reach = norms[j] + xp.sum(abs(combination))
        keep = (length > LIMITS[ops.bits].aliased * reach) & (rank < slots)
        scale = xp.where(keep, 1 / length, 0.0)
        # The next free slot is written either way: with zeros, if the column is aliased.
        own = xp.where(index == rank, norms[j], -combination)
        at = xp.reshape(rank, (1,))
        return (
            ops.put(directions, at, (residual * scale)[None, :]),
            ops.put(inverse, at, (own * scale)[None, :]),
            rank + xp.astype(keep, ops.integer),
            aliased & ~((column_index == j) & keep),
        )

    start = (
        ops.full((slots + 1, rows), 0.0),
        ops.full((slots + 1, slots + 1), 0.0),
        ops.full((), 0, ops.integer),
        column_index >= 0,
    )
    if columns > slots:  # Once every slot is filled, the other columns are aliased.
        directions, _, _, aliased = ops.loop(lambda state: state[2] < slots, step, start, columns)
    else:
        directions, _, _, aliased = ops.repeat(columns, step, start)
    return directions[:slots, :], aliased
