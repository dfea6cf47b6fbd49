"""What a procedure chose in each resample."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from regx._backend import Array, Ops, Tree, ops_of, static
from regx._backend.options import listing
from regx._display import Description, Table, to_json_value
from regx._learning.fitted import Choice
from regx._model.result import Result, blank
from regx._model.statistics import Summary, ratio


class PathSums(Tree):
    """For each model on a path, over the resamples that reached it."""

    squares: Array  # of the held-out errors
    scored: Array
    resamples: Array
    complexity: Array
    name: str = static()


class Chosen(NamedTuple):
    """What a procedure did in all the resamples."""

    choices: dict[str, Choice]
    failed: Array
    path: PathSums | None


class Choices(Result):
    """What a procedure chose in each resample. `choices["components"]` gives any one by its name.

    A field is None if the procedure makes no such choice.

    Attributes
    ----------
    terms : tuple of str
        The names of all the terms.
    selected : array of shape (resamples, terms)
        The terms that each resample chose.
    inclusion : array of shape (terms,)
        The share of resamples in which each term was chosen.
    lam, penalty : arrays of shape (resamples,)
        Box-Cox's power, and the ridge's penalty.
    failed : array of shape (resamples,)
        True where a step would have refused the training set, so that none of its rows is scored.
    unproven : array of shape (resamples,)
        True where an exhaustive search reached its time limit.
    mse_by_size, q2_by_size : arrays
        The held-out error of each model on the path. For a selection, entry k is that of the model
        which each resample had with k terms.
    resamples_by_size : array
        How many resamples passed through each. Those that stop sooner do not count.
    """

    _FIELDS: ClassVar = (
        *("terms", "inclusion", "lam", "penalty", "mse_by_size", "q2_by_size"),
        "resamples_by_size",
    )

    failed: Array
    _failed_share: Array
    _made: dict[str, Choice]
    inclusion: Array | None
    _by_size: PathSums | None
    mse_by_size: Array | None
    q2_by_size: Array | None
    terms: tuple[str, ...] = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self._failed_share)

    def __getitem__(self, name: str) -> Array:
        if name not in self._made:
            raise KeyError(
                f"no choice is named {name!r}; there are {listing(self._made) or 'none'}"
            )
        return self._made[name].values

    def __contains__(self, name: str) -> bool:
        return name in self._made

    selected = property(lambda self: self._get("selected"), doc="The terms of each resample.")
    unproven = property(lambda self: self._get("unproven"), doc="Where a search ran out of time.")
    lam = property(lambda self: self._get("lam"), doc="Each resample's Box-Cox power.")
    penalty = property(lambda self: self._get("penalty"), doc="Each resample's ridge penalty.")

    @property
    def resamples_by_size(self) -> Array | None:
        """How many resamples passed through each model of the path."""
        return self._by_size and self._by_size.resamples

    def _get(self, name: str) -> Array | None:
        return self._made[name].values if name in self._made else None

    def frequent_models(self, most: int = 5) -> list[tuple[tuple[str, ...], float]]:
        """The terms of the models chosen most often, and their shares. Eager only.

        Parameters
        ----------
        most : int, default 5
            How many models to give.
        """
        host = self._single()
        if host.selected is None:
            return []
        masks, times = np.unique(host.selected[~host.failed], axis=0, return_counts=True)
        names = np.array(self.terms, object)
        order = np.lexsort((masks.sum(axis=1), -times))[:most]
        return [(tuple(names[masks[i]]), float(times[i] / times.sum())) for i in order]

    def to_dict(self) -> dict[str, Any]:
        models = [{"terms": list(terms), "share": share} for terms, share in self.frequent_models()]
        numbers = {name: choice.values for name, choice in self._single()._numbers().items()}
        return super().to_dict() | to_json_value(numbers) | {"frequent_models": models}  # type: ignore[no-any-return]

    def _numbers(self) -> dict[str, Choice]:
        """The choices that are one number for each resample, in the order of their names."""
        return {
            name: self._made[name] for name in sorted(self._made) if _is_number(self._made[name])
        }

    def _notes(self) -> list[str]:
        notes = []
        if failed := self.failed.sum():
            notes.append(
                f"The procedure could not be made in {failed:,} of {len(self.failed):,} resamples, "
                "as when their training rows leave it no residual. Their rows are unscored."
            )
        for choice in self._made.values():
            if choice.note and (count := choice.values.sum()):
                notes.append(f"In {count:,} resamples {choice.note}.")
        return notes

    def _describe(self) -> Description:
        figures, tables = dict[str, Any](), []
        for name, choice in self._numbers().items() if not self.failed.all() else ():
            low, middle, high = np.quantile(choice.values[~self.failed], [0.05, 0.5, 0.95])
            label = choice.label or name
            figures |= {f"median {label}": middle, f"90% of {label}": f"{low:.4g} to {high:.4g}"}
        table = Table("term", [], {})
        if (inclusion := self.inclusion) is not None:
            order = np.argsort(-inclusion, kind="stable")
            names = np.array(self.terms, object)[order]
            table = Table("term", names, {"inclusion": inclusion[order]}, most=12, digits=3)
            models = self.frequent_models()
            labels = [listing(terms, 8).replace(", ", " + ") or "(none)" for terms, _ in models]
            shares = {"share": [share for _, share in models]}
            tables.append(Table("most frequent", labels, shares, digits=3))
        if (path := self._by_size) is not None:
            reached = np.flatnonzero(path.resamples)
            columns: dict[str, Any]
            columns = {"MSE": self.mse_by_size, "Q²": self.q2_by_size, "resamples": path.resamples}
            columns = {name: values[reached] for name, values in columns.items()}
            labels = [f"{value:.6g}" for value in path.complexity[reached]]
            tables.append(Table(path.name, labels, columns, digits=4))
        return Description("Choices in the resamples", table, figures, self.notes, tables)


def choices_of(ops: Ops, status: Array, summary: Summary, chosen: Chosen) -> dict[str, Any]:
    """The array fields."""
    xp, nan, sound = ops.xp, blank(ops, status), ops.real(~chosen.failed)
    made = dict(chosen.choices)
    for name, choice in made.items():
        if _is_number(choice):
            made[name] = replace(
                choice, values=xp.where(sound > 0, ops.real(choice.values) + nan, xp.nan)
            )
    values = {"status": status, "failed": chosen.failed, "_made": made}
    values |= {"_failed_share": 1 - xp.mean(sound) + nan}
    values |= dict.fromkeys(("inclusion", "_by_size", "mse_by_size", "q2_by_size"))
    if "selected" in made:
        times = sound @ ops.real(made["selected"].values)
        values["inclusion"] = ratio(ops, times, xp.sum(sound)) + nan
    if (path := chosen.path) is not None:
        values["mse_by_size"] = mse = ratio(ops, path.squares, path.scored) + nan
        values["q2_by_size"] = 1 - ratio(ops, mse, summary.tss / ops.real(summary.n))
        values["_by_size"] = replace(
            path,
            resamples=xp.astype(path.resamples, ops.integer),
            complexity=ratio(ops, path.complexity, path.resamples),
        )
    return values


def _is_number(choice: Choice) -> bool:
    return bool(choice.values.ndim == 1 and "bool" not in str(choice.values.dtype))
