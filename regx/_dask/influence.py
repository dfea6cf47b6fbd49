"""Influence and unusual rows of a fit whose rows are in dask's blocks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from regx._backend import Ops, derived
from regx._backend.tree import static
from regx._dask.fit import BlockFit
from regx._diagnostics.influence import Influence, influence, influence_of
from regx._diagnostics.unusual import Rules, RulesName, Unusual, unusual_of
from regx._display import Description, Table, to_frame
from regx._model.fit import Fit

_MOST_KEPT = 1000
_LAZY = "Its arrays are lazy dask arrays, and to_frame() is a dask table."


class BlockInfluence(Influence):
    _FIELDS: ClassVar = ()

    fit: BlockFit = static()

    @property
    def _ops(self) -> Ops:
        return self.fit._ops

    def to_frame(self) -> Any:
        return self.fit.lazy_frame(lambda part: influence(part).to_frame())

    def _notes(self) -> list[str]:
        return [_LAZY]

    def _describe(self) -> Description:
        first = self.fit.of_first_block(
            lambda part: _some(influence(part)._description().table, slice(10))
        )
        title = f"Influence of the first of {self.fit._length:,} rows"
        return Description(title, first, notes=self.notes)


class BlockUnusual(Unusual):
    """Printing takes one pass, which keeps the worst rows."""

    _FIELDS: ClassVar = (
        "rules",
        "outlier_cutoff",
        "leverage_cutoff",
        "cook_cutoff",
        "dffits_cutoff",
    )

    of_part: Callable[[Fit], Unusual] = static()

    @derived
    def _found(self) -> tuple[Table, int, int]:
        of_part = self.of_part

        def kernel(part: Fit, _: int) -> tuple[Table, int, int]:
            found = of_part(part)
            return _worst([found._flagged(_MOST_KEPT)]), *found._counts()

        def combine(found: Sequence[Any]) -> tuple[Table, int, int]:
            tables, flagged, outliers = zip(*found, strict=True)
            return _worst(tables), sum(flagged), sum(outliers)

        assert isinstance(self.fit, BlockFit)
        found: tuple[Table, int, int] = self.fit.gather(kernel, combine)
        return found

    def to_frame(self) -> Any:
        """The worst 1,000 of the flagged rows."""
        return to_frame(self._found[0])

    def _flagged(self, most: int | None = None) -> Table:
        return self._found[0]

    def _counts(self) -> tuple[int, int]:
        return self._found[1:]


@influence_of.register(BlockFit)
def _influence(fit: Any) -> BlockInfluence:
    names = (*Influence._MEASURES, "used")
    arrays = fit._each_row(lambda part: tuple(map(vars(influence(part)).get, names)))
    return BlockInfluence(
        fit.status, **dict(zip(names, arrays, strict=True)), _labels=fit._labels, fit=fit
    )


@unusual_of.register(BlockFit)
def _unusual(fit: Any, rules: RulesName, chosen: Rules) -> BlockUnusual:
    of_part = partial(_of_part, rules, chosen)
    names = "outlier", "high_leverage", "influential"
    masks = fit._each_row(lambda part: tuple(map(vars(of_part(part)).get, names)))
    fields = vars(of_part(fit.without_rows())) | dict(zip(names, masks, strict=True))
    fields |= {"fit": fit, "influence": _influence(fit), "of_part": of_part}
    return BlockUnusual(**fields)


def _of_part(rules: RulesName, chosen: Rules, part: Fit) -> Unusual:
    return unusual_of(part, rules, chosen)


def _worst(tables: Sequence[Table]) -> Table:
    columns = {
        name: np.concatenate([t.columns[name] for t in tables]) for name in tables[0].columns
    }
    whole = replace(
        tables[0], labels=np.concatenate([np.asarray(t.labels) for t in tables]), columns=columns
    )
    return _some(
        whole, np.argsort(-np.nan_to_num(columns["Cook"], nan=np.inf), kind="stable")[:_MOST_KEPT]
    )


def _some(table: Table, rows: Any) -> Table:
    columns = {name: np.array(values[rows]) for name, values in table.columns.items()}
    return replace(table, labels=table.labels[rows], columns=columns)
