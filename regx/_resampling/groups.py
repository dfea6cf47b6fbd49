"""The labels of rows that move together."""

from typing import Any

import numpy as np

from regx._backend.choice import to_host


def group_labels(groups: Any, rows: int) -> Any:
    if isinstance(groups, str):
        raise ValueError(
            f"groups names the column {groups!r}, but there is no table here: "
            "pass the labels themselves, one for each row"
        )
    labels = to_host(groups)
    if labels.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"groups has shape {labels.shape}; it must have one label for each of {rows:,} rows"
        )
    return labels.reshape(rows)


def group_numbers(labels: Any) -> Any:
    """Number the groups in order of first appearance."""
    if labels.dtype == object:
        # None, NaN and pandas' NA, which has no truth value, all fail to equal themselves.
        missing = np.array([x is None or str(x == x) != "True" for x in labels])
        labels = labels.astype(str)
    else:
        missing = labels != labels
    if missing.any():
        raise ValueError(
            f"groups has no label at position {np.argmax(missing)}; every row needs one"
        )
    _, first, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[numbers]
