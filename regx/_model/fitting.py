"""From arrays to a fit."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from regx._backend import Array, Ops, ops_for
from regx._backend.choice import move
from regx._backend.options import within_memory
from regx._model.fit import Fit
from regx._model.inputs import as_column, as_design, is_count, is_weight, refuse_first
from regx._model.kernel import fit_kernel
from regx._model.labels import Labels, Source, plain_labels
from regx._model.result import Status


def fit_arrays(
    X: Any,
    y: Any,
    *,
    weights: Any,
    counts: Any,
    intercept: bool,
    backend: str | None,
    dtype: Any,
    labels: Labels | None = None,
    source: Source | None = None,
) -> Fit:
    X = as_design("X", X)
    rows, columns = X.shape
    given = {"X": X, "y": as_column("y", y, rows)}
    for name, values in (("weights", weights), ("counts", counts)):
        if values is not None:
            given[name] = as_column(name, values, rows)
    if rows == 0:
        raise ValueError("X has no rows")
    if columns == 0 and not intercept:
        raise ValueError("the model has no columns and no intercept")

    ops = ops_for(given, backend, dtype)
    check_size(ops, rows, columns)
    labels = labels or plain_labels(columns, intercept)
    with ops.scope():
        arrays = {name: move(ops, values) for name, values in given.items()}
    parts = ops.run(
        fit_kernel,
        *(arrays.get(name) for name in ("X", "y", "weights", "counts")),
        intercept=intercept,
    )
    fit = Fit(*parts, _labels=labels, _source=source)
    if not ops.is_traced() and int(fit.status):
        _refuse(Status(int(fit.status)), given, labels, ops)
    return fit


def with_terms(fit: Fit, terms: list[int]) -> Fit:
    """The fit of the same rows on some of its terms."""
    source, spelled = fit._source.narrowed(terms) if fit._source else (None, None)
    ops, (labels, columns) = fit._ops, fit._labels.narrowed(terms, spelled)
    if not columns:
        raise ValueError("no term was selected and there is no intercept, so there is no fit")

    def some(X: Array, y: Array) -> tuple[Array, Array]:
        places = np.subtract(columns[labels.intercept :], labels.intercept)
        return ops.xp.take(X, ops.asarray(places, ops.integer), axis=1), y

    return fit._with_data(some, labels, source)


def check_size(ops: Ops, rows: int, columns: int) -> None:
    """A fit holds its data and their basis, and may need as much again on the way."""
    if (cells := rows * (columns + 2)) > 1 << 20:
        needed = 4 * cells * ops.bits // 8
        within_memory(f"a design of {rows:,} rows and {columns:,} columns", needed, ops.memory())


def refuse_values(given: dict[str, Array], labels: Labels) -> None:
    """Raise for the first bad value, if there is one."""
    finite = np.isfinite, "every value must be finite: drop or mend those rows"
    tests = {
        "X": finite,
        "y": finite,
        "weights": (partial(is_weight, np), "weights must be finite and not negative"),
        "counts": (partial(is_count, np), "counts must be whole numbers and not negative"),
    }
    for name, values in given.items():
        refuse_first(name, values, *tests[name], labels)


def _refuse(status: Status, given: dict[str, Array], labels: Labels, ops: Ops) -> None:
    refuse_values(given, labels)
    if Status.BAD_COUNTS in status:
        raise ValueError(f"the counts add up to more than {ops.xp.iinfo(ops.whole).max:,}")
    if Status.NO_ROWS in status:
        raise ValueError("every row has a weight or count of 0, so there is nothing to fit")
    raise ValueError(
        f"the data are too large or too small for sums of squares in float{ops.bits}: "
        "rescale them, or remove fill values, also from rows of weight 0"
    )
