"""Each term's hypothesis in an analysis of variance, as orthonormal directions of the basis.

A coefficient's row of the fit's transform is orthogonal to every other column. So the rows of some
columns span what a model loses without those columns, and no model has to be fitted again.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops, Tree, static
from regx._inference.directions import column_sizes, dependences, to_unit_length
from regx._linalg.factor import Design
from regx._linalg.limits import LIMITS
from regx._model.labels import Term


class Alike(Tree):
    """Terms whose hypotheses have one shape, and so are tested together."""

    #: (terms, given + own): the columns that both models leave out, and then the term's own
    columns: Array
    given: int = static()


class Grouped(NamedTuple):
    alike: tuple[Alike, ...]
    order: Array  # where each term stands among them


def grouped(ops: Ops, terms: tuple[Term, ...], *, with_relatives: bool) -> Grouped:
    """`with_relatives`, a term is tested in a model without the interactions that hold it."""
    above: list[list[int]] = [[] for _ in terms]
    for term in terms if with_relatives else ():
        for lower in term.needs:
            above[lower] += term.columns
    shapes = defaultdict[tuple[int, int], list[int]](list)
    for place, term in enumerate(terms):
        shapes[len(above[place]) * bool(term.columns), len(term.columns)].append(place)

    def alike(given: int, places: list[int]) -> Alike:
        columns: Any = [[*above[place][:given], *terms[place].columns] for place in places]
        return Alike(ops.asarray(np.array(columns, int), ops.integer), given)

    with ops.scope():
        order = np.argsort([place for places in shapes.values() for place in places])
        found = tuple(alike(given, places) for (given, _), places in shapes.items())
        return Grouped(found, ops.asarray(order, ops.integer))


def in_sequence(ops: Ops, design: Design, alike: Alike) -> Array:
    """(terms, own, m): what each adds to the terms before it. The basis is built in that order."""
    span = design.span
    return ops.real((alike.columns[:, :, None] == span.kept) & span.filled)


def after_others(ops: Ops, design: Design, alike: Alike) -> Array:
    """(terms, given + own, m). A row is 0 for each degree of freedom that aliasing takes."""
    xp, (count, width) = ops.xp, alike.columns.shape

    def of_columns(rows: Array) -> Array:
        found = xp.take(rows, xp.reshape(alike.columns, (-1,)), axis=0)
        return xp.reshape(found, (count, width, -1))

    def estimable() -> Array:
        null = of_columns(dependences(ops, design).T)
        return _estimable_combinations(ops, null, alike.given) @ rows

    rows = of_columns(design.transform * column_sizes(ops, design)[:, None])
    rows = ops.rarely(xp.any(design.span.aliased), estimable, lambda: rows)
    rows = to_unit_length(ops, rows)[0]
    # A row of zeros gets a direction of its own, outside the basis, so that QR passes it by.
    is_row = ops.real(xp.any(rows != 0, axis=2))[:, :, None]
    padded = xp.concat([rows, ops.eye(width) * (1 - is_row)], axis=2)
    return xp.linalg.qr(padded.mT)[0].mT[:, :, : rows.shape[2]] * is_row


def _estimable_combinations(ops: Ops, null: Array, given: int) -> Array:
    """A basis of those of the given columns alone, and then of the further ones that take in the
    term's own. `null` has each column's part in each dependence.
    """
    xp, width = ops.xp, null.shape[1]

    def estimable_among(count: int) -> Array:
        """The projection on the combinations of the first columns that break no dependence."""
        inside = ops.real(ops.arange(width) < count)[:, None]
        left, values, _ = ops.svd(null * inside)
        broken = left * ops.real(values > LIMITS[ops.bits].outside)[:, None, :]
        return ops.eye(width) * inside - broken @ broken.mT

    def basis(projection: Array, most: int) -> Array:
        values, vectors = ops.eigh(projection)
        return (vectors * ops.real(values > 0.5)[:, None, :]).mT[:, width - most :, :]

    whole = estimable_among(width)
    if not given:
        return basis(whole, width)
    lower = estimable_among(given)
    return xp.concat([basis(lower, given), basis(whole - lower, width - given)], axis=1)
