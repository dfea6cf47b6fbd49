"""What a procedure chose in each resample."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.ops import Arrays
from regx._backend.options import listing
from regx._backend.tree import static
from regx._display import Description, Table
from regx._model.result import Result, blank
from regx._model.statistics import Summary, ratio


class Choices(Result):
    """One row for each resample. A field is None if the procedure has no such step."""

    FIELDS: ClassVar = (
        *("terms", "inclusion", "lam", "penalty", "mse_by_size", "q2_by_size"),
        "resamples_by_size",
    )

    failed: Array  #: a step would have refused this training set, so none of its rows is scored
    failed_share: Array
    selected: Array | None  #: (resamples, terms)
    inclusion: Array | None  #: the share of resamples in which each term was chosen
    unproven: Array | None  #: an exhaustive search reached its time limit
    lam: Array | None
    penalty: Array | None
    #: Entry k is the held-out error of the model that each resample's selection had with k terms.
    mse_by_size: Array | None
    q2_by_size: Array | None
    #: How many resamples passed through that size. Those that stop sooner do not count.
    resamples_by_size: Array | None
    terms: tuple[str, ...] = static()

    @property
    def ops(self) -> Ops:
        return ops_of(self.failed_share)

    def frequent_models(self, most: int = 5) -> list[tuple[tuple[str, ...], float]]:
        """The terms of the models chosen most often, and their shares. Eager only."""
        host = self._single()
        if host.selected is None:
            return []
        masks, times = np.unique(host.selected[~host.failed], axis=0, return_counts=True)
        names = np.array(self.terms, object)
        order = np.lexsort((masks.sum(axis=1), -times))[:most]
        return [(tuple(names[masks[i]]), float(times[i] / times.sum())) for i in order]

    def to_dict(self) -> dict[str, Any]:
        models = [{"terms": list(terms), "share": share} for terms, share in self.frequent_models()]
        return super().to_dict() | {"frequent_models": models}

    def _notes(self) -> list[str]:
        notes = []
        if failed := self.failed.sum():
            notes.append(
                f"The procedure could not be made in {failed:,} of {len(self.failed):,} resamples, "
                "whose training rows left it no residual. Their rows are unscored."
            )
        if self.unproven is not None and (unproven := self.unproven.sum()):
            notes.append(f"In {unproven:,} resamples the search reached its time limit.")
        return notes

    def _describe(self) -> Description:
        figures, tables = dict[str, Any](), []
        for name, values in (("λ", self.lam), ("penalty", self.penalty)):
            if values is not None and not self.failed.all():
                low, middle, high = np.quantile(values[~self.failed], [0.05, 0.5, 0.95])
                figures |= {f"median {name}": middle, f"90% of {name}": f"{low:.4g} to {high:.4g}"}
        table = Table("term", [], {})
        if (inclusion := self.inclusion) is not None:
            order = np.argsort(-inclusion, kind="stable")
            names = np.array(self.terms, object)[order]
            table = Table("term", names, {"inclusion": inclusion[order]}, most=12, digits=3)
            models = self.frequent_models()
            labels = [listing(terms, 8).replace(", ", " + ") or "(none)" for terms, _ in models]
            tables.append(
                Table("most frequent", labels, {"share": [s for _, s in models]}, digits=3)
            )
        if self.resamples_by_size is not None:
            sizes = np.flatnonzero(self.resamples_by_size)
            columns = {
                "MSE": self.mse_by_size,
                "Q²": self.q2_by_size,
                "resamples": self.resamples_by_size,
            }
            columns = {name: values[sizes] for name, values in columns.items()}
            tables.append(Table("size", sizes, columns, digits=4))
        return Description("Choices in the resamples", table, figures, self.notes, tables)


def choices_of(
    ops: Ops, status: Array, summary: Summary, chosen: dict[str, Array], by_size: Arrays
) -> dict[str, Any]:
    """The array fields. `by_size` holds the errors' sum, their number and the resamples'."""
    xp, nan = ops.xp, blank(ops, status)
    sound = ops.real(~chosen["failed"])
    values = {name: chosen.get(name) for name in ("failed", "selected", "unproven")}
    values |= {"status": status, "failed_share": 1 - xp.mean(sound) + nan}
    values |= dict.fromkeys(("inclusion", "mse_by_size", "q2_by_size", "resamples_by_size"))
    for name in ("lam", "penalty"):
        values[name] = xp.where(sound > 0, chosen[name] + nan, xp.nan) if name in chosen else None
    if "selected" in chosen:
        values["inclusion"] = ratio(ops, sound @ ops.real(chosen["selected"]), xp.sum(sound)) + nan
    if by_size:
        errors, scored, resamples = by_size
        values["mse_by_size"] = mse = ratio(ops, errors, scored) + nan
        values["q2_by_size"] = 1 - ratio(ops, mse, summary.tss / ops.real(summary.n))
        values["resamples_by_size"] = xp.astype(resamples, ops.integer)
    return values
