"""A fit of rows that stay in dask's blocks.

It is the ordinary fit of a small table that has the same sums as they do. For anything about the
rows, each block becomes a `Fit` of its own rows with the whole fit's coefficients and summary, and
goes through the same functions as any fit.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from regx._backend import Array, Ops, derived
from regx._backend.ops import Arrays
from regx._backend.tree import map_leaves, static
from regx._dask import condense
from regx._linalg.deletion import Deletion, delete_rows
from regx._linalg.factor import Factor
from regx._linalg.project import project, residuals_of, spans_constant
from regx._model import statistics
from regx._model.fit import Fit
from regx._model.labels import Labels, Rows, Source

if TYPE_CHECKING:
    from regx._backend.dask_blocks import Blocks

T = TypeVar("T")


class Block(NamedTuple):
    """Checked rows."""

    data: Array  # the design with no intercept, and then the response
    weights: Array | None
    counts: Array | None
    labels: Any
    dropped: int = 0  # for missing cells
    counts_from_zero: bool = False  # its labels, which should run on from the block before
    cells: Any = None  # the table that they were encoded from


@dataclass(frozen=True, eq=False)
class Elsewhere:
    blocks: "Blocks"
    starts: Any  # of each block among the rows, and the end of the last
    firsts: Any  # the same, with the dropped rows counted
    carried: Any  # (rows, 2) the places of the rows that the small table starts with


class BlockFit(Fit):
    """A fit of a dask array or table. Whatever has an entry for each row is a lazy dask array."""

    _FIELDS: ClassVar = tuple(
        f for f in Fit._FIELDS if f not in ("rows", "dropped", "fitted", "residuals")
    )

    elsewhere: Elsewhere = static()

    @property
    def _length(self) -> int:
        return int(self.elsewhere.starts[-1])

    @property
    def rows(self) -> Any:
        return self._each_row(lambda part: (np.asarray(part.rows, object),))[0]

    @property
    def dropped(self) -> tuple[Any, ...]:
        raise AttributeError("on dask, dropped rows are counted in the notes, but not listed")

    @derived
    def residuals(self) -> Array:
        return self._each_row(lambda part: (part.residuals,))[0]

    @derived
    def fitted(self) -> Array:
        return self._each_row(lambda part: (part.fitted,))[0]

    @derived
    def _press(self) -> statistics.Press:
        (total,) = self._add_up(lambda part: (part.press,))
        return statistics.press_from(self._ops, total, self._summary)

    def _in_memory(self) -> Fit:
        raise TypeError(
            "this needs the rows in memory. A fit on dask can be given to influence, unusual, "
            "validate, select (but not by PRESS), boxcox, collinearity and external; for the rest, "
            "fit a sample"
        )

    def _add_up(self, function: Callable[[Fit], Arrays]) -> Arrays:
        return self.gather(lambda part, _: function(part), add_all)

    def _each_row(self, function: Callable[[Fit], Arrays]) -> Arrays:
        return self.lazily(lambda part, _: function(part))

    def gather(self, function: Callable[[Fit, int], T], combine: Callable[[Sequence[T]], T]) -> T:
        """One pass. `function` gets each block's fit, and the row at which it starts."""
        return self.elsewhere.blocks.reduce(self._on_block(function), combine)

    def lazily(self, function: Callable[[Fit, int], Arrays]) -> Arrays:
        with self._ops.scope():
            like = function(self.without_rows(), 0)
        lengths = np.diff(self.elsewhere.starts).tolist()
        return tuple(self.elsewhere.blocks.lazily(self._on_block(function), lengths, like))

    def of_first_block(self, function: Callable[[Fit], T]) -> T:
        place = int(np.argmax(np.diff(self.elsewhere.starts) > 0))
        return self.elsewhere.blocks.of_one(self._on_block(lambda part, _: function(part)), place)

    def lazy_frame(self, function: Callable[[Fit], Any]) -> Any:
        kernel = self._on_block(lambda part, _: function(part))
        return self.elsewhere.blocks.lazy_frame(
            kernel, self.of_first_block(lambda p: function(p)[:0])
        )

    def without_rows(self) -> Fit:
        """A block of one row, from which a function's results get their types."""
        row = self._ops.full((1, len(self.names) - self._labels.intercept + 1), 0.0)
        block = Block(row, self._ops.full(1, 0.0), None, np.arange(1))
        return self._on_block(lambda part, _: part)(block, -1)

    def _with_data(
        self,
        change: Callable[[Array, Array], tuple[Array, Array]],
        labels: Labels,
        source: Source | None,
    ) -> Fit:
        def changed(block: Block, _: int) -> Block:
            return block._replace(
                data=np.column_stack(change(block.data[:, :-1], block.data[:, -1]))
            )

        return fit_blocks(self._ops, self.elsewhere.blocks.changed(changed), labels, source, False)

    def _recoded(self, labels: Labels, source: Source) -> Fit:
        def changed(block: Block, _: int) -> Block:
            design, y = source.encode(block.cells)[0], block.data[:, -1]  # type: ignore[index]
            return block._replace(data=np.column_stack([design.astype(y.dtype), y]))

        return fit_blocks(self._ops, self.elsewhere.blocks.changed(changed), labels, source, False)

    @derived
    def _known(self) -> tuple[Any, ...]:
        return (
            self._summary,
            self._deletion,
            delete_rows(self._ops, self._factor, self._factor.design.weights),
        )

    def _on_block(self, function: Callable[[Fit, int], T]) -> Callable[[Block, int], T]:
        """It holds only small things, and none of dask's."""
        small = Fit(
            **{name: getattr(self, name) for name in (*Fit._arrays, "_labels")}, _source=None
        )
        starts, carried, known = self.elsewhere.starts, self.elsewhere.carried, self._known
        firsts = self.elsewhere.firsts

        def on_block(block: Block, place: int) -> T:
            if block.counts_from_zero:
                block = block._replace(labels=block.labels + firsts[place])
            part = _Part.of(small, block, carried[:, 1], carried[:, 0] == place, *known)
            return function(part, int(starts[place]))

        return on_block


class _Part(Fit):
    """One block's rows, in the whole fit."""

    whole: Any = static()  # its summary; and its carried rows in this block, with their deletions

    @classmethod
    def of(
        cls, small: Fit, block: Block, rows: Array, own: Array, summary: Any, *deletions: Deletion
    ) -> "_Part":
        ops, intercept = small._ops, small._labels.intercept
        columns, y = _with_ones(block.data[:, :-1], intercept), block.data[:, -1]
        total, (design, response) = block.weights, small._factor
        if block.counts is not None:
            total = block.counts if total is None else total * block.counts
        basis = project(ops, design, columns, intercept=intercept)
        residuals = residuals_of(small._factor, columns, y, intercept=intercept)
        # The small table has these rows to the last digit, where a projection would cancel.
        basis[rows[own]] = design.basis[: len(own)][own]
        residuals[rows[own]] = response.residuals[: len(own)][own]
        factor = Factor(
            design._replace(columns=columns, weights=total, basis=basis),
            response._replace(values=y, residuals=residuals),
        )
        labels = replace(small._labels, rows=Rows(block.labels))
        known = summary, rows[own], *(Deletion(*(a[: len(own)][own] for a in d)) for d in deletions)
        return cls(
            small.status,
            factor,
            block.weights,
            block.counts,
            small.has_constant,
            labels,
            None,
            known,
        )

    @derived
    def _summary(self) -> statistics.Summary:
        return self.whole[0]  # type: ignore[no-any-return]

    @derived
    def _deletion(self) -> Deletion:
        return self._deleted(
            statistics.one_copy(self._ops, self._factor, self.weights), self.whole[2]
        )

    @derived
    def whole_deletion(self) -> Deletion:
        """Of each row with all its copies."""
        return self._deleted(self._factor.design.weights, self.whole[3])

    def _deleted(self, own: Array | None, known: Deletion) -> Deletion:
        found = delete_rows(self._ops, self._factor, own, careful=False)
        return Deletion(
            *(self._ops.put(a.copy(), self.whole[1], b) for a, b in zip(found, known, strict=True))
        )


def fit_blocks(
    ops: Ops, blocks: "Blocks", labels: Labels, source: Source | None, noted: bool = True
) -> BlockFit:
    """One pass. Unless the labels' notes are complete, they get the number of rows dropped."""

    def kernel(block: Block, place: int) -> tuple[Any, ...]:
        ones = ops.full(len(block.data), 1.0)
        weights, counts = (ones if a is None else a for a in (block.weights, block.counts))
        places = np.column_stack([np.full(len(ones), place), np.arange(len(ones))])
        rows = condense.Carried(block.data, weights, counts, places, np.asarray(block.labels))
        used = weights * counts > 0
        rows = rows if used.all() else rows.some(used)
        return (
            condense.condense(ops, rows),
            [len(ones)],
            [block.dropped],
            [block.counts_from_zero],
            int((~used).sum()),
        )

    def combine(found: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        return condense.merge(ops, [each[0] for each in found]), *add_all(
            [each[1:] for each in found]
        )

    whole, lengths, gaps, from_zero, unused = blocks.reduce(kernel, combine)
    carried, rows, dropped = whole.carried, sum(lengths), sum(gaps)
    firsts, own = np.cumsum([0, *np.add(lengths, gaps)]), carried.places[:, 0]
    names = [x + firsts[i] if from_zero[i] else x for x, i in zip(carried.labels, own, strict=True)]
    if not whole.n and not len(carried.data):
        why = "every row has a weight or count of 0" if rows else "there is no complete row"
        raise ValueError(f"{why}, so there is nothing to fit")
    with ops.scope():
        factor, weights, counts = condense.factor_of(ops, whole, labels.intercept)
        size = factor.response.norm**2
        sound = np.isfinite(factor.response.rss + size) and np.isfinite(whole.triangle).all()
        if not (sound and (size > ops.tiny or factor.response.norm == 0)):
            raise ValueError(
                f"the data are too large or too small for sums of squares in float{ops.bits}: "
                "rescale them"
            )
        has_constant = np.True_ if labels.intercept else spans_constant(ops, factor.design)
    notes = labels.rows.notes if labels.rows else ()
    if noted:
        notes += (
            f"Read {rows + dropped:,} rows in {len(lengths):,} blocks. "
            f"Dropped {dropped or 'no':{',' * bool(dropped)}} rows for missing cells.",
            *[f"{unused:,} rows have a weight or count of 0, and are not in the fit."]
            * bool(unused),
        )
    names += ["the others"] * (len(counts) - len(names))
    labels = replace(labels, rows=Rows(np.fromiter(names, object), (), notes))
    elsewhere = Elsewhere(blocks, np.cumsum([0, *lengths]), firsts, carried.places)
    return BlockFit(np.int64(0), factor, weights, counts, has_constant, labels, source, elsewhere)


def add_all(found: Sequence[Arrays]) -> Arrays:
    """Entry by entry. Lists are joined."""
    return tuple(map(partial(reduce, operator.add), zip(*found, strict=True)))


def add_trees(found: Sequence[T]) -> T:
    return map_leaves(lambda first, *others: sum(others, first), *found)


def _with_ones(data: Array, intercept: bool) -> Array:
    return np.column_stack([np.ones(len(data), data.dtype), data]) if intercept else data
