"""How many resamples to work on at once, and by which route. It depends on shapes alone."""

import math
from typing import NamedTuple

from regx._backend import Ops
from regx._backend.options import whole, within_memory
from regx._linalg import reweight
from regx._linalg.factor import Design
from regx._resampling.plan import Plan

# Bytes for a count in its small type, with its row's flag
_COMPACT_BYTES = 2
# Folds are lists of rows unless uneven groups pad them to this many times the rows, and some more.
_MOST_PADDING, _ANY_PADDING = 16, 1 << 16
# Least squares holds about this many numbers for each row of a resample: its counts, weights,
# residuals and their squares. A fold needs one fewer, and the careful route far more.
_ROW_ARRAYS, _FOLD_ROW_ARRAYS, _CAREFUL_ARRAYS = 6, 5, 32
# It holds about this many Gram matrices, and a learner's training set this many.
_GRAMS, _SET_GRAMS = 4, 6
# Batches that are large enough to repay reading the rows' pairwise products, and forming them
_TO_READ_PAIRS, _TO_FORM_PAIRS = 32, 128
# Rounds of folds share nothing, and stay in cache if they fill only this part of a batch.
_ROUNDS_SHARE = 8
# A learner takes many small steps, so its batches are this much larger, to spread their overhead.
_LEARNER_BATCHES, _LEAST_LEARNER_BATCH = 6, 4
# Conjugate gradients: on fewer resamples than this they wait for memory, and then gain only on more
# columns than this.
_FEW_TO_DESCEND, _WIDE_TO_DESCEND = 16, 64
# They cannot notice lost rank. With no leverage above their limit, any direction is spread over so
# many rows that the chance of holding them all out is below e to the minus this.
_SAFETY = 40
# Crossed rounds predict each row from every fold, and take a step of Python for each cell.
# So they pay for few folds, with at least this many numbers in a cell.
_MOST_CROSSED_FOLDS, _LEAST_CROSSED_CELL = 12, 20_000


class Descent(NamedTuple):
    """Conjugate gradients, in place of Gram matrices."""

    steps: int
    leverage_limit: float


class Batches(NamedTuple):
    size: int  # resamples at a time
    rounds: int = 0  # of a partition at a time, where folds are lists of rows rather than counts
    keep_pairs: bool = False  # form the rows' pairwise products once
    #: A batch fills the memory, so batches go one at a time, and the workers share their rows.
    fills_memory: bool = False
    careful_size: int = 1  # for least squares' own careful route
    descent: Descent | None = None
    crossed: bool = False  # two rounds of folds may share their Gram matrices' arithmetic


class _Needs(NamedTuple):
    """What a method asks of the planner."""

    each: int  # bytes for a resample
    wanted: int  # the best batch, if there is room
    compact: int | None = None  # bytes for a resample where the rows go in blocks, if they can
    least: int = 0  # with less room than this, it is better that they do


def plan_batches(
    ops: Ops, design: Design, plan: Plan, batch: int | None, learner_cells: int | None = None
) -> Batches:
    """For least squares' own engine; or for a learner that holds so many numbers for a resample.

    `batch` is the user's choice of size, if any.
    """
    (rows, slots), item = design.basis.shape, ops.bits // 8
    width, is_tall = slots + 1, rows > design.columns.shape[1]
    space = ops.workspace(rows * width * item)
    by_folds = 0 < plan.padded_rows <= _MOST_PADDING * rows + _ANY_PADDING
    descent = None
    if learner_cells is None:
        descent = _descent(ops, plan, width)
    else:  # A round's folds stay on one device, and wide data are worked on by their rows.
        by_folds = by_folds and is_tall and plan.total // plan.folds >= ops.devices
    forms_grams = not (by_folds or descent) and (learner_cells is None or is_tall)
    pair_bytes = rows * width * (width + 1) // 2 * item
    keep_pairs = forms_grams and pair_bytes < space // 2 and plan.total > width
    folds = plan.folds if by_folds else 0

    if learner_cells is None:
        needs = _of_least_squares(ops, plan, width, folds, keep_pairs, descent)
    else:
        needs = _of_learner(ops, plan, width, learner_cells, folds, forms_grams and not keep_pairs)
    # Least squares takes a round's folds all at once.
    together = folds if folds and learner_cells is None else 1
    room = space - pair_bytes if keep_pairs else space
    size, fills_memory = _size(ops, plan.total, together, needs, room, batch)
    careful = max(min(size, space // (item * _CAREFUL_ARRAYS * (rows + width**2))), 1)
    rounds = max(size // folds, 1) if folds else 0
    crossed = together > 1 and batch is None and _is_worth_crossing(ops, plan, width, space)
    return Batches(size, rounds, keep_pairs, fills_memory, careful, descent, crossed)


def plan_responses(
    ops: Ops, design: Design, total: int, batch: int | None, learner_cells: int
) -> Batches:
    """For a learner on `total` other responses, with the fit's own weights."""
    (rows, slots), item = design.basis.shape, ops.bits // 8
    each = learner_cells + 2 * _ROW_ARRAYS * rows
    needs = _Needs(item * each, _learner_batch(ops, each), item * each, least=1)
    size, fills_memory = _size(
        ops, total, 1, needs, ops.workspace(rows * (slots + 1) * item), batch
    )
    return Batches(size, fills_memory=fills_memory)


def _size(
    ops: Ops, total: int, together: int, needs: _Needs, space: int, batch: int | None
) -> tuple[int, bool]:
    """The batch, as a multiple of the resamples that go `together`; and if it fills the memory."""
    if batch is not None:
        batch = min(whole("batch", batch, 1), total)
        needed = needs.each * max(batch // together, 1)
        within_memory(f"a batch of {batch:,} resamples", needed, ops.memory())
        return batch, False
    within_memory("one resample", needs.compact or needs.each, ops.memory())
    count = total // together
    workers = ops.workers() if count * needs.each > ops.batch_cells * ops.bits // 8 else 1
    room = space // (needs.each * workers)
    size = _evenly(count, min(needs.wanted, room), workers)
    if needs.compact is not None and room < needs.least:
        alone = _evenly(count, min(needs.wanted, space // needs.compact), 1)
        if alone > size or room == 0:
            return alone * together, True
    return size * together, False


def _is_worth_crossing(ops: Ops, plan: Plan, width: int, space: int) -> bool:
    rounds, workers = plan.total // plan.folds, ops.workers()
    return (
        ops.name == "numpy"
        and len(plan.bands) == 1
        and plan.folds <= _MOST_CROSSED_FOLDS
        and plan.rows * width >= _LEAST_CROSSED_CELL * plan.folds**2
        and rounds >= 2 * workers
        and rounds * plan.rows + 8 * _ROW_ARRAYS * plan.padded_rows * workers <= space
    )


def _evenly(count: int, most: int, workers: int) -> int:
    """A batch of at `most` so many, with which no worker is left idle."""
    return math.ceil(count / (workers * math.ceil(count / (workers * max(most, 1)))))


def _descent(ops: Ops, plan: Plan, width: int) -> Descent | None:
    """Where they take less arithmetic than Gram matrices would."""
    if plan.scheme is None or plan.units != plan.rows or not (held := plan.scheme._held_share()):
        return None
    expected = reweight.steps_to_converge(ops, plan.rows, width, plan.scheme._spread())
    # A step is two products and some passes. The later half of them run in float32.
    if 0.75 * (expected + 1) * (4 * width + ops.flops_per_pass) >= width**2:
        return None
    return Descent(math.ceil(1.25 * expected) + 2, -math.log(held) / _SAFETY)


def _of_least_squares(
    ops: Ops, plan: Plan, width: int, folds: int, keep_pairs: bool, descent: Descent | None
) -> _Needs:
    rows, item = plan.rows, ops.bits // 8
    grams = 0 if descent else _GRAMS * width**2
    if folds:
        wanted = ops.batch_cells // (_ROUNDS_SHARE * rows)
        return _Needs(item * (_FOLD_ROW_ARRAYS * rows + grams), wanted)
    each = item * (_ROW_ARRAYS * rows + grams)
    wanted = max(
        ops.batch_cells // (rows + width**2), _TO_READ_PAIRS if keep_pairs else _TO_FORM_PAIRS
    )
    if keep_pairs or plan.scheme is None or (descent and width > _WIDE_TO_DESCEND):
        return _Needs(each, wanted)
    # Half of the space is left for the blocks.
    compact = 2 * (_COMPACT_BYTES * rows + item * _SET_GRAMS * width**2 * ops.workers())
    return _Needs(each, wanted, compact, _FEW_TO_DESCEND if descent else wanted)


def _of_learner(
    ops: Ops, plan: Plan, width: int, cells: int, folds: int, forms_pairs: bool
) -> _Needs:
    item, scored = ops.bits // 8, plan.padded_rows // folds if folds else plan.rows
    each = item * (cells + _SET_GRAMS * width**2) + _COMPACT_BYTES * scored * (item if folds else 1)
    wanted = _learner_batch(ops, cells + 2 * _ROW_ARRAYS * scored)
    if forms_pairs:
        wanted = max(wanted, _TO_FORM_PAIRS // 2)
    # The passes over the rows take half of the space.
    return _Needs(2 * each, wanted, 2 * each, wanted if forms_pairs else 1)


def _learner_batch(ops: Ops, cells: int) -> int:
    return max(_LEARNER_BATCHES * ops.batch_cells // cells, _LEAST_LEARNER_BATCH)
