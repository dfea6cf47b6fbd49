"""Which columns are combinations of earlier ones, decided on a stable triangular factor."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._linalg.limits import LIMITS
from regx._linalg.rows import weigh

# An aliased column whose residual is this many times its own rounding may hold a real direction.
_MAYBE_LOST = 100
# One that keeps this share of its length would change a ridge, whatever the rank is.
_PLAINLY_LOST = 1e-3
# Pivoting stops this far above rounding, so that the columns it chooses can still be told apart.
_PIVOT_MARGIN = 4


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

    directions, aliased = _independent_columns(ops, design, norms, slots)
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
        small, _ = ops.blocks(lambda _, some: (ops.triangle(some), None), None, stack, size=8)
        matrix = xp.concat([xp.reshape(small, (-1, columns)), matrix[whole:, :]])
    return ops.triangle(matrix)


def _centred(ops: Ops, data: Array, centre: Array, weights: Array | None) -> Array:
    return weigh(data - centre, None if weights is None else ops.xp.sqrt(weights))


class _Scan(NamedTuple):
    """Gram-Schmidt, part of the way through the columns."""

    directions: Array  # (slots + 1, rows) orthonormal; zero past the rank
    inverse: Array  # each direction as a combination of the kept columns, times their norms
    rank: Array
    aliased: Array  # (columns,) True for all but those kept so far


def _independent_columns(ops: Ops, design: Array, norms: Array, slots: int) -> tuple[Array, Array]:
    """The kept directions as rows, and the mask of aliased columns.

    Columns are taken from left to right, so that it is the later one that is aliased. Among many
    near neighbours, such as spectra, the first few can be so nearly dependent that their rounding
    would explain any other column. The kept ones are then chosen to lie well apart instead.
    """
    xp, limits, columns = ops.xp, LIMITS[ops.bits], design.shape[1]
    units = design / xp.where(norms[:columns] > 0, norms[:columns], 1.0)

    def attempt(_: Any, state: tuple[_Scan, Array, Array]) -> tuple[_Scan, Array, Array]:
        _, settled, _ = state
        scan = _left_to_right(ops, design, norms, slots, settled)

        def reconsidered() -> tuple[Array, Array]:
            apart = _well_apart(ops, units, slots)
            more = xp.sum(xp.astype(apart, ops.integer)) > scan.rank
            return apart, more | (lost > _PLAINLY_LOST)

        left = units - scan.directions.T @ (scan.directions @ units)
        lost = xp.sqrt(xp.max(xp.sum(left * left, axis=0)))
        doubted = (lost > _MAYBE_LOST * limits.aliased) & ~xp.any(settled)
        return scan, *ops.branch(doubted, reconsidered, lambda: (settled, doubted))

    start = _empty_scan(ops, design, slots), ops.full(columns, False, xp.bool)
    scan, _, _ = ops.loop(lambda state: state[2], attempt, (*start, ops.full((), True, xp.bool)), 2)
    return scan.directions[:slots, :], scan.aliased


def _empty_scan(ops: Ops, design: Array, slots: int) -> _Scan:
    return _Scan(
        ops.full((slots + 1, design.shape[0]), 0.0),
        ops.full((slots + 1, slots + 1), 0.0),
        ops.full((), 0, ops.integer),
        ops.full(design.shape[1], True, ops.xp.bool),
    )


def _left_to_right(ops: Ops, design: Array, norms: Array, slots: int, settled: Array) -> _Scan:
    """Keep each column whose residual is more than rounding could explain, or those `settled`."""
    xp, columns = ops.xp, design.shape[1]
    index, column_index = ops.arange(slots + 1), ops.arange(columns)

    def step(j: Any, scan: _Scan) -> _Scan:
        directions, inverse, rank, aliased = scan
        residual = design[:, j]
        along = directions @ residual
        residual = residual - along @ directions
        again = directions @ residual  # Twice is enough, and once is not.
        residual = residual - again @ directions
        length = xp.sqrt(residual @ residual)
        combination = (along + again) @ inverse  # times each kept column's norm
        reach = norms[j] + xp.sum(abs(combination))
        independent = length > LIMITS[ops.bits].aliased * reach
        keep = xp.where(xp.any(settled), settled[j], independent) & (rank < slots)
        scale = xp.where(keep, 1 / length, 0.0)
        # The next free slot is written either way: with zeros, if the column is aliased.
        own = xp.where(index == rank, norms[j], -combination)
        at = xp.reshape(rank, (1,))
        return _Scan(
            ops.put(directions, at, (residual * scale)[None, :]),
            ops.put(inverse, at, (own * scale)[None, :]),
            rank + xp.astype(keep, ops.integer),
            aliased & ~((column_index == j) & keep),
        )

    start = _empty_scan(ops, design, slots)
    if columns > slots:  # Once every slot is filled, the other columns are aliased.
        return ops.loop(lambda scan: scan.rank < slots, step, start, columns)
    return ops.repeat(columns, step, start)


def _well_apart(ops: Ops, units: Array, slots: int) -> Array:
    """A mask of columns that span the others, by column pivoting. Earlier ones are preferred."""
    xp, index = ops.xp, ops.arange(units.shape[1])
    least = (_PIVOT_MARGIN * LIMITS[ops.bits].aliased) ** 2

    def step(_: Any, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        residuals, squares, chosen = state
        # The first column stays first, since it may be the intercept.
        large = (squares >= 0.8 * xp.max(squares)) | ((index == 0) & (squares > least))
        pivot = index == ops.first(large)
        direction = residuals @ ops.real(pivot)
        residuals = residuals - ops.outer(
            direction, direction @ residuals / (direction @ direction)
        )
        chosen = chosen | pivot
        return residuals, xp.where(chosen, 0.0, xp.sum(residuals**2, axis=0)), chosen

    start = units, xp.sum(units**2, axis=0), ops.full(units.shape[1], False, xp.bool)
    return ops.loop(lambda state: xp.max(state[1]) > least, step, start, slots)[2]
