"""The sums from which a validation's figures are made."""

from typing import NamedTuple

from regx._backend import Array
from regx._resampling.loop import RowSums


class ResampleSums(NamedTuple):
    """For each resample, over the rows that it holds out."""

    error: Array  # the weighted sum of squared errors
    scored: Array  # the number of predictions in it
    unscored: Array  # held-out rows that it could not predict
    optimism: Array | None = None  # for a bootstrap: its MSE on all rows minus that on its own


class Tally(NamedTuple):
    by_resample: ResampleSums
    by_row: RowSums
