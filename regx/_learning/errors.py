"""Squared errors of any predictor: on held-out rows, on its own rows, and in inner folds."""

from typing import Any, NamedTuple

from regx._backend import Array, Ops
from regx._backend.tree import leaves, map_leaves
from regx._learning.fitted import Fitted, ModelPath, Predictor, Step
from regx._learning.in_memory import MemorySets
from regx._learning.linear import Linear
from regx._learning.rows import HeldOut, RowBlock
from regx._learning.sets import Sets
from regx._linalg.limits import LIMITS

#: Inner folds are fitted this many at a time, at most.
FOLDS_AT_ONCE = 10
# Without the rows' pairwise products, a Gram matrix costs as much as scoring one model for each of
# this many columns.
_COLUMNS_PER_MODEL = 8


class Errors(NamedTuple):
    """For each set and model: (B, K)."""

    squares: Array  # the weighted sum of squared errors
    scored: Array  # the number of rows in it

    def mean(self, ops: Ops) -> Array:
        """inf where no row was scored."""
        some = self.scored > 0
        return ops.xp.where(some, self.squares / ops.xp.where(some, self.scored, 1.0), ops.xp.inf)


def failures(sets: Sets, fitted: Fitted) -> Array:
    """(B,) The sets that give no model: those that a step refused, and those with no rows."""
    empty = sets.n <= 0
    return empty if fitted.failed is None else empty | fitted.failed


def path_of(sets: Sets, fitted: Fitted) -> ModelPath:
    """With `values` and `reached` as (B, K) arrays. A failed set has reached no model."""
    path = fitted.path
    xp, values = sets.xp, sets.asarray(path.values)
    values = xp.broadcast_to(values, (sets.size, values.shape[-1]))
    if (shape := tuple(next(leaves(path.predictor), values).shape[:2])) != tuple(values.shape):
        raise ValueError(
            f"the path has {values.shape[1]} values of {path.name}, so its predictor's arrays must "
            f"start with the axes {tuple(values.shape)}; they start with {shape}"
        )
    reached = xp.ones_like(values, dtype=xp.bool) if path.reached is None else path.reached
    reached = reached & ~failures(sets, fitted)[:, None]
    return ModelPath(
        path.name, values, path.predictor, reached, path.measures or {}, path.larger_is_simpler
    )


def path_errors(sets: Sets, path: ModelPath) -> Errors:
    """Of every model on the path, on the rows that each set holds out."""
    ops, xp, count = sets.ops, sets.xp, path.reached.shape[1]

    def from_rows() -> Errors:
        return sets.add_up_held_out(held_out_errors, path.predictor, path.reached, width=4 * count)

    if isinstance(sets, MemorySets) and _gram_pays(sets, path.predictor, count):
        quick, sound = _from_gram(sets, path.predictor)
        found = ops.rarely(xp.any(path.reached & ~sound), from_rows, lambda: quick)
    else:
        found = from_rows()
    return map_leaves(lambda sums: xp.where(path.reached, sums, 0.0), found)


def own_rss(sets: Sets, fitted: Fitted) -> Array:
    """(B,) From the predictor, unless the learner gives it."""
    if fitted.rss is not None or fitted.predictor is None:
        return fitted.rss
    return sets.add_up(_own_squares, fitted.predictor)


def total_squares(sets: Sets) -> Array:
    """(B,) TSS, about the mean if the model has a constant. 0 if that is only rounding."""
    ops, xp = sets.ops, sets.xp

    def sums(block: RowBlock) -> tuple[Array, Array]:
        return xp.vecdot(block.weights, block.y), xp.sum(block.weights, axis=1)

    def squares(block: RowBlock, mean: Array) -> Array:
        centred = (block.y - mean[:, None])[:, None, :]
        return xp.vecdot(block.weigh(centred), centred)[:, 0]

    weighted, total = sets.add_up(sums)
    mean = ops.real(sets.data.has_constant) * weighted / total
    tss = sets.add_up(squares, mean)
    return xp.where(tss <= (LIMITS[ops.bits].perfect * mean) ** 2 * total, 0.0, tss)


def inner_errors(sets: Sets, step: Step, scheme: Any, seed: int, *, of_path: bool) -> Errors:
    """(folds, B, K): the step's errors in each set's own folds. K is 1 unless `of_path`."""
    if not isinstance(sets, MemorySets):
        raise sets._needs_memory("tuning by inner folds")
    ops, xp = sets.ops, sets.xp

    def kernel(_: Array | None, folds: Array) -> tuple[Errors, None]:
        inner = sets.inner_sets(scheme, seed, folds)
        fitted = step.fit(inner)
        if of_path:
            found = path_errors(inner, path_of(inner, fitted))
        else:
            usable = ~failures(inner, fitted)
            found = inner.add_up_held_out(held_out_errors, fitted.predictor, usable)
        shape = folds.shape[0], sets.size, -1
        return map_leaves(lambda sums: xp.reshape(sums, shape), found), None

    folds = ops.arange(sets.count_folds(scheme))
    return ops.one_at_a_time().blocks(kernel, None, folds, size=FOLDS_AT_ONCE)[0]


def held_out_errors(ops: Ops, held: HeldOut, predictor: Predictor, usable: Array) -> Errors:
    residuals, known = held.residuals(ops, predictor, usable)
    if usable.ndim == 1:
        residuals, known = residuals[:, None, :], known[:, None, :]
    weights, copies = ((held.asked * each)[:, :, None] for each in (held.weights, held.copies))
    return Errors((residuals**2 @ weights)[:, :, 0], (known @ copies)[:, :, 0])


def _own_squares(block: RowBlock, predictor: Predictor) -> Array:
    xp = block.ops.xp
    residuals = xp.where(block.weights > 0, block.y - predictor.predict(block.X[None, ...]), 0.0)
    return xp.vecdot(block.weights * residuals, residuals)


def _gram_pays(sets: MemorySets, predictor: Predictor, count: int) -> bool:
    if not (isinstance(predictor, Linear) and sets.has_fit_response and sets.is_tall):
        return False
    rows = sets.data.rows
    is_at_hand = sets.held is not None or rows.pairs is not None
    return is_at_hand or _COLUMNS_PER_MODEL * count > rows.basis.shape[1]


def _from_gram(sets: MemorySets, models: Linear) -> tuple[Errors, Array]:
    """Each model's residuals are a combination of [Q e], so their squares are a quadratic form.

    Also gives where that is sound. It cancels beside a wild value, and is NaN with aliased columns.
    """
    ops, xp, data, held = sets.ops, sets.xp, sets.data, sets.held_out_moments
    size, count, columns = models.slopes.shape
    # The Gram matrix's columns are measured from the data's origin, and these may not be.
    moved = data.origin if models.origin is None else data.origin - models.origin
    intercept = models.intercept + xp.vecdot(models.slopes, moved)
    coef = xp.reshape(xp.concat([intercept[..., None], models.slopes], axis=2), (-1, columns + 1))
    in_basis = data.in_basis()
    along = xp.reshape(in_basis[-1, :] - coef @ in_basis[:-1, :], (size, count, -1))
    direction = xp.concat([along, ops.full((size, count, 1), 1.0)], axis=2)
    squares = xp.vecdot(direction @ held.gram, direction)
    scored = xp.broadcast_to(held.n[:, None], squares.shape)
    whole = (xp.vecdot(along, along) + data.factor.response.rss) * scored / data.n
    sound = squares * LIMITS[ops.bits].inflation ** 1.5 >= whole
    return Errors(squares, scored), sound if data.intercept else sound & (intercept == 0)
