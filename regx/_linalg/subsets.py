"""Least squares on some of a root's columns: by sweeps where that is safe, else on the tableau."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from regx._backend import Array, Ops
from regx._backend.ops import Arrays
from regx._linalg import sweep, tableau
from regx._linalg.root import Root

T = TypeVar("T")


class Solution(NamedTuple):
    """In the root's units, where the response has length 1."""

    rss: Array  # (B,) 0 if the fit is perfect to within rounding
    rank: Array  # (B,) as a float, with the intercept left out
    coef: Array  # (B, p) 0 outside the model, and NaN where aliased
    null: Array  # (B, p) a row can be predicted if it is orthogonal to this; or (B, 0)


def of_swept(ops: Ops, cross: Array, diagonal: Array) -> Solution:
    """With any leading axes."""
    xp, inside = ops.xp, diagonal[..., :-1] < 0
    coef = xp.where(inside, cross[..., :-1], 0.0)
    rank = ops.real(inside) @ ops.full(inside.shape[-1], 1.0)
    return Solution(diagonal[..., -1], rank, coef, xp.zeros_like(coef))


def of_tableau(ops: Ops, root: Root, table: tableau.Tableau, wanted: Array) -> Solution:
    rss = tableau.squares(ops, table.vectors[:, -1, :])
    rank = ops.xp.sum(ops.real(table.active), axis=1)
    return Solution(rss, rank, *tableau.solution(ops, root, table, wanted))


def fit_columns(ops: Ops, root: Root, wanted: Array, most: int | None = None) -> Solution:
    """Each member's fit on its row of the mask `wanted`, (B, p), which has at `most` so many."""

    def carefully(root: Root, wanted: Array) -> Solution:
        table = tableau.settle(ops, root, tableau.empty(ops, root), wanted)
        return of_tableau(ops, root, table, wanted)

    return either_way(ops, lambda: by_sweeps(ops, root, wanted, most), carefully, root, wanted)


def directions_of(ops: Ops, root: Root, wanted: Array, most: int | None = None) -> Array:
    """(B, most, r): an orthonormal basis of each member's `wanted` columns, padded with zeros."""
    xp, most = ops.xp, wanted.shape[1] if most is None else most
    places = xp.argsort(xp.astype(~wanted, xp.int8), axis=1, stable=True)[:, :most]
    vectors = xp.take_along_axis(tableau.with_shadows(ops, root), places[:, :, None], axis=1)
    are_duals = ops.full(wanted.shape[0], False, xp.bool)
    return tableau.orthonormal(ops, vectors, are_duals, xp.take_along_axis(wanted, places, axis=1))


def by_sweeps(ops: Ops, root: Root, wanted: Array, most: int | None) -> tuple[Solution, Array]:
    """The same, and which members' results are doubted."""
    swept = sweep.swept_in(ops, root, wanted, min(most or wanted.shape[1], root.vectors.shape[2]))
    return of_swept(ops, swept.cross, swept.diagonal), sweep.doubted(ops, swept)


def one_from_another(ops: Ops, root: Root, wanted: Array) -> Solution:
    """The fits of a sequence of masks, (B, models, p), each reached from the one before."""
    xp, (batch, models, columns) = ops.xp, wanted.shape

    def step(place: Any, state: tuple[tableau.Tableau, Arrays]) -> tuple[tableau.Tableau, Arrays]:
        table = tableau.settle(ops, root, state[0], wanted[:, place, :])
        found = zip(state[1], of_tableau(ops, root, table, wanted[:, place, :]), strict=True)
        return table, tuple(ops.store(log, place, value) for log, value in found)

    logs = tuple(
        ops.full((models, batch, *shape), 0.0) for shape in ((), (), (columns,), (columns,))
    )
    _, logs = ops.repeat(models, step, (tableau.empty(ops, root), logs))
    return Solution(*(xp.moveaxis(log, 0, 1) for log in logs))


def either_way(
    ops: Ops,
    quickly: Callable[[], tuple[T, Array]] | None,
    carefully: Callable[..., T],
    *arrays: Any,
) -> T:
    """`quickly()`, with `carefully(*arrays)` for the members that it doubts."""
    if quickly is None:
        return carefully(*arrays)
    found, doubted = quickly()
    return ops.redo(
        doubted, lambda members: carefully(*ops.take(arrays, members)), found, size=doubted.shape[0]
    )
