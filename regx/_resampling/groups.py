"""The labels of rows that move together."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regx._backend import Array, Ops
from regx._backend.choice import to_host
from regx._model.fit import Fit
from regx._model.labels import Labels, require_same_rows

# Groups are padded to one length if that takes at most this many times the rows, and some more.
_MOST_PADDING, _ANY_PADDING = 1.5, 4096


class Groups(NamedTuple):
    """They are numbered in order of first appearance."""

    of_row: Array  # (n,)
    numbers: Array  # (groups,) 0, 1, 2 and so on, so that a compiler knows how many there are

    @classmethod
    def of_fit(cls, fit: Fit, groups: Any) -> "Groups":
        """From an option `groups`. There must be at least two."""
        return cls.of(fit._ops, several_groups(fit, groups), fit._length)

    @classmethod
    def of(cls, ops: Ops, labels: Any, rows: int) -> "Groups":
        of_row = group_numbers(group_labels(labels, rows))
        with ops.scope():
            return cls(ops.asarray(of_row, ops.integer), ops.arange(int(of_row.max()) + 1))


def groups_of(fit: Fit, groups: Any) -> Any:
    """Those of the fit's rows. A Series must have the index of the fit's data, if they had one."""
    if fit._source is not None:
        return fit._source.per_row("groups", groups)
    if fit._labels.rows is not None:
        require_same_rows("groups", groups, fit._labels.rows.labels)
    return groups


def rows_by_group(fit: Fit, groups: Any) -> tuple[Array, ...]:
    """Each group's rows, padded with n. Groups of like sizes share an array, (groups, length)."""
    ops, rows = fit._ops, fit._length
    number = several_groups(fit, groups)
    order, sizes = np.append(np.argsort(_narrow(number), kind="stable"), rows), np.bincount(number)
    used = _used_groups(fit, number)
    starts, sizes = (np.cumsum(sizes) - sizes)[used], sizes[used]
    is_even = len(sizes) * sizes.max() <= _MOST_PADDING * rows + _ANY_PADDING
    band = np.zeros_like(sizes) if is_even else np.ceil(np.log2(sizes))

    def padded(members: Any) -> Array:
        place = np.arange(sizes[members].max())
        places = np.where(place < sizes[members, None], starts[members, None] + place, rows)
        return ops.asarray(order[places], ops.integer)

    with ops.scope():
        return tuple(padded(np.flatnonzero(band == each)) for each in np.unique(band))


def several_groups(fit: Fit, groups: Any) -> Any:
    """The number of each row's group, on the host."""
    number = group_numbers(group_labels(groups_of(fit, groups), fit._length))
    if len(_used_groups(fit, number)) < 2:
        raise ValueError("every row of the fit is in one group; there must be at least two")
    return number


def _used_groups(fit: Fit, number: Any) -> Any:
    """Those that have a row of positive weight."""
    return np.flatnonzero(np.bincount(number, fit._used_rows()))


def one_grouping(of_scheme: Any, of_call: Any) -> Any:
    if of_scheme is not None and of_call is not None:
        raise ValueError("groups was given both to the scheme and to the call: give it once")
    return of_scheme if of_call is None else of_call


def noting_groups(fit: Fit, groups: Any) -> Labels:
    """The fit's labels, with a note if `groups` names a column in another letter case."""
    labels, source = fit._labels, fit._source
    if isinstance(groups, str) and source and labels.rows and (notes := source.notes_on(groups)):
        return replace(labels, rows=labels.rows.noting(notes))
    return labels


def group_labels(groups: Any, rows: int) -> Any:
    if isinstance(groups, str):
        raise ValueError(
            f"groups names the column {groups!r}, but there is no table here: "
            "pass the labels themselves, one for each row"
        )
    if np.ma.is_masked(groups):
        raise ValueError("groups is a masked array with masked cells; every row needs a label")
    labels = to_host(groups)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"groups has shape {labels.shape}; it must have one label for each of {rows:,} rows"
        )
    return labels.reshape(rows)


def group_numbers(labels: Any) -> Any:
    """Number the groups in order of first appearance."""
    if labels.dtype == object:
        kinds = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        places = np.fromiter(map(kinds.__getitem__, labels), int, len(labels))
        # None, NaN and pandas' NA, which has no truth value, all fail to equal themselves.
        _refuse_missing(np.array([x is None or str(x == x) != "True" for x in kinds])[places])
        return group_numbers(np.array([str(label) for label in kinds]))[places]
    _refuse_missing(labels != labels)
    _, first, numbers = np.unique(_narrow(labels), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[numbers]


def _refuse_missing(missing: Any) -> None:
    if missing.any():
        raise ValueError(
            f"groups has no label at position {np.argmax(missing)}; every row needs one"
        )


def _narrow(labels: Any) -> Any:
    """numpy sorts integers of 16 bits ten times as fast."""
    is_small = (
        labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 2**16
    )
    return labels.astype(np.uint16) if is_small else labels
