"""Values that are given beside a table, with one for each of its rows."""

from typing import Any

import numpy as np
import pandas as pd

from regx._model.labels import require_same_rows
from regx._tables.frames import aligned, has_labels


def paired(name: str, values: Any, table: pd.DataFrame) -> Any:
    """`values` as a plain array, with masked cells as missing ones."""
    if not has_labels(table):
        require_same_rows(name, values, None)
    return aligned(name, unmasked(values), table.index, has_labels(table))


def unmasked(values: Any) -> Any:
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    kind = values.dtype.kind
    wide: Any = values if kind == "f" else values.astype(np.float64 if kind in "iub" else object)
    return wide.filled(np.nan)
