"""Which kind of errors a test is to use, from the options to the covariance."""

from typing import Any, Literal, get_args

from regx._backend import Array, Ops, Tree, static
from regx._backend.options import choose, whole
from regx._inference.clusters import Clustered
from regx._inference.covariance import Covariance, FitParts, for_each_row
from regx._inference.serial import Serial, automatic_lags
from regx._model.fit import Fit
from regx._resampling.groups import rows_by_group

RobustKind = Literal["hc0", "hc1", "hc2", "hc3", "cr1", "cr2", "cr3", "hac"]


class Errors(Tree):
    """All that it takes to make a fit's covariance again. A `kind` of None is the usual one."""

    kind: RobustKind | None = static(default=None)
    bands: tuple[Array, ...] = ()  # for clusters: each group's rows
    lags: Array | None = None
    most_lags: int = static(default=0)
    widened: bool = static(default=False)  # tests allow for the bias of lags that were chosen here

    @property
    def n_groups(self) -> int:
        return sum(band.shape[-2] for band in self.bands)

    @property
    def name(self) -> str:
        """Of one in numpy arrays."""
        if self.bands:
            return f"{str(self.kind).upper()} errors ({self.n_groups:,} groups)"
        if self.lags is not None:
            return f"HAC errors ({int(self.lags):,} lag{'s' * (int(self.lags) != 1)})"
        return "the usual errors" if self.kind is None else f"{self.kind.upper()} errors"

    @property
    def legend(self) -> list[str]:
        return [] if self.kind is None else [f"With {self.name}."]

    def parts_of(self, fit: Fit) -> FitParts:
        deletion = fit._deletion if self.kind and not self.bands else None
        return FitParts(fit._factor, fit.weights, fit.counts, fit._summary, deletion)

    def covariance(self, ops: Ops, fit: FitParts) -> Covariance:
        if self.kind is None:
            return Covariance(ops, fit)
        if self.bands:
            return Clustered(ops, fit, self.bands, self.kind)
        if self.lags is not None:
            return Serial(ops, fit, self.lags, self.most_lags, self.widened)
        return for_each_row(ops, fit, self.kind)


def errors_of(fit: Fit, kind: Any, groups: Any, lags: Any) -> Errors:
    """From the options of `robust`."""
    if groups is not None and lags is not None:
        raise ValueError(
            "give groups or lags, not both: clustered errors allow for any correlation within a "
            "group, serial correlation too"
        )
    if kind is None:
        kind = "cr3" if groups is not None else "hc3" if lags is None else "hac"
    kind = choose("kind", kind, get_args(RobustKind))
    if kind.startswith("cr") and groups is None:
        raise ValueError(f"{kind} errors need groups: a label for each row, or their column")
    if groups is not None and not kind.startswith("cr"):
        raise ValueError(f"{kind} errors take no groups: use cr1, cr2 or cr3")
    if lags is not None and kind != "hac":
        raise ValueError(f"{kind} errors take no lags: use hac")
    if groups is not None:
        return Errors(kind, rows_by_group(fit, groups))
    return _serial(fit, lags) if kind == "hac" else Errors(kind)


def _serial(fit: Fit, lags: Any) -> Errors:
    ops, most = fit._ops, fit._length - 1
    if fit.counts is not None:
        raise ValueError("hac errors follow the order of the rows: repeat the rows, for counts=")
    if lags is None:
        found = ops.run(automatic_lags, fit._factor, intercept=fit._labels.intercept)
        if not ops.is_traced():  # A power of two, so that few programs are compiled
            most = min(most, 1 << max(int(found).bit_length(), 5))
        return Errors("hac", lags=found, most_lags=most, widened=True)
    if (lags := whole("lags", lags, 0)) > most:
        raise ValueError(f"lags is {lags:,}; it must be less than the {most + 1:,} rows")
    with ops.scope():
        return Errors("hac", lags=ops.full((), lags, ops.integer), most_lags=lags)
