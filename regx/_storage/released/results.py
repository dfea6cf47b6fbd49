"""Today's results from the release's fields. Those inside a result are today's already."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.choice import to_host
from regx._backend.tree import map_leaves
from regx._learning.data import MemoryData
from regx._learning.fitted import Choice
from regx._learning.linear import Linear
from regx._learning.procedure import onward_of, with_base
from regx._linalg.factor import Design, Factor, Response
from regx._linalg.root import Root
from regx._model.fit import Fit
from regx._pickling import restore
from regx._procedures.boxcox.steps import BestPower
from regx._storage.released import blocks, sources
from regx._validation.choices import PathSums

T = TypeVar("T")
Fields = dict[str, Any]

#: The format whose fields this module makes. `restore` takes them on from there.
_FORMAT = 1
#: The fields that have since gained an underscore.
_NOW_PRIVATE = {
    "BootstrapCoef": ["seed_words"],
    "BoxCox": ["search"],
    "Check": ["obstacle"],
    "Choices": ["failed_share"],
    "Collinearity": ["labels"],
    "External": ["labels"],
    "Fit": ["factor", "labels", "source"],
    "Influence": ["labels"],
    "Assumptions": ["repeated"],
    "OutlierCheck": ["obstacle", "labels"],
    "Path": ["fit", "root", "search", "rule"],
    "Ridge": ["best", "given"],
    "Robust": ["exposed", "alone", "perfect", "labels"],
    "Scramble": ["seed_words", "used"],
    "Selection": ["root", "search", "rule"],
    "Validation": ["seed_words", "labels"],
}


def rebuild(cls: type, old: Fields) -> Any:
    """The release stored each result as a call with its class and its fields."""
    tag = cls.__name__
    if tag in blocks.REMADE:
        return blocks.REMADE[tag](old)
    kind = tag.removeprefix("Block")
    private = _NOW_PRIVATE.get(kind, ())
    fields = {f"_{name}" if name in private else name: value for name, value in old.items()}
    if kind in _CHANGES:
        _CHANGES[kind](fields)
    made = restore(_FORMAT, tag, fields)
    if kind == "Fit" and old["source"] is not None:
        sources.OF_FITS[made] = old["source"]
    return made


def _fit(fields: Fields) -> None:
    fields["_factor"] = factor = _factor(fields["_factor"])
    if (old := fields["_source"]) is None:
        return
    if "elsewhere" in fields:  # Its factor is that of a small table, and not of the source's rows.
        fields["_source"] = old.as_released
        return
    labels = fields["_labels"]
    fields["_source"] = old.source(to_host(factor.design.columns)[..., int(labels.intercept) :])
    old.mark_names(labels.rows)


def _factor(old: Any) -> Factor:
    """In a released pickle, the response is the last column of the design's arrays."""
    ops = ops_of(old.rss)
    design = Design(
        columns=ops.copy(old.data[..., :-1]),
        weights=old.weights,
        total=old.total,
        basis=ops.copy(old.basis[..., :-1]),
        transform=old.transform[..., :-1, :-1],
        centre=old.centre[..., :-1],
        excess=old.excess[..., :-1],
        norms=old.norms[..., :-1],
        span=old.span,
        defect=old.defect,
        typical_row=None if old.extent is None else old.extent[0][:-1],
    )
    last = (ops.copy(a[..., -1]) for a in (old.data, old.centre, old.excess, old.norms))
    values, centre, excess, norm = last
    coef = 0 - old.transform[..., :-1, -1]
    response = Response(values, centre, excess, norm, coef, old.residuals, old.rss, old.perfect)
    return Factor(design, response)


def _boxcox(fields: Fields) -> None:
    fields["_search"] = BestPower(*fields["_search"])


def _selection(fields: Fields) -> None:
    model = fields["inner"]
    base = _base(model)
    # The search saw each term coded as in the full model, whichever others had left.
    if (old := sources.OF_FITS.get(base)) is not None and sources.recodes(base._source):
        fields["inner"] = model = with_base(model, replace(base, _source=old.as_released))
    fields["_root"] = _each_member(lambda each: _root(onward_of(each).fit), model)
    fields["_predictor"] = _each_member(_linear, base, fields.pop("line"))


def _path(fields: Fields) -> None:
    fields["_root"] = _each_member(_root, fields["_fit"])


def _ridge(fields: Fields) -> None:
    del fields["spectrum"]
    fields["_predictor"] = _each_member(_linear, _base(fields["inner"]), fields.pop("line"))


def _choices(fields: Fields) -> None:
    about: dict[str, dict[str, str]] = {
        "lam": {"label": "λ"},
        "selected": {},
        "unproven": {"note": "the search reached its time limit"},
        "penalty": {},
    }
    made = {name: Choice(fields.pop(name), **words) for name, words in about.items()}
    fields["_made"] = {name: choice for name, choice in made.items() if choice.values is not None}
    fields["_by_size"] = None
    if (resamples := fields.pop("resamples_by_size")) is not None:
        ops = ops_of(mse := fields["mse_by_size"])
        unknown = ops.full(mse.shape, np.nan)  # Of the two sums, only the ratio was stored.
        sizes = ops.full(mse.shape, 0.0) + ops.real(ops.arange(mse.shape[-1]))
        fields["_by_size"] = PathSums(unknown, unknown, resamples, sizes, "size")


def _validation(fields: Fields) -> None:
    fields["_is_transformed"] = fields["choices"] is not None and "lam" in fields["choices"]


_CHANGES: dict[str, Callable[[Fields], None]] = {
    "Fit": _fit,
    "BoxCox": _boxcox,
    "Selection": _selection,
    "Path": _path,
    "Ridge": _ridge,
    "Choices": _choices,
    "Validation": _validation,
}


def _root(fit: Fit) -> Root:
    """It has the stored root's units, and the fields and the axes that today's PRESS needs."""
    root: Root = fit._ops.run(lambda ops, data: data.sets(ops).root(), MemoryData.of(fit))
    return root


def _linear(fit: Fit, line: Any) -> Linear:
    """The stored coefficients, with the origin and the tolerances that a `Linear` now carries."""
    first = int(fit._labels.intercept)
    slopes = line.coef[None, :][:, first:]
    intercept = line.coef[:1] if first else fit._ops.full(1, 0.0)

    def kernel(ops: Ops, data: MemoryData, null: Array) -> Linear:
        sets = data.sets(ops)
        return sets.linear(slopes, null * sets.root().scale[:, :-1] if null.shape[1] else None)

    made = fit._ops.run(kernel, MemoryData.of(fit), line.null[None, :][:, first:])
    return made._replace(intercept=intercept, slopes=slopes)


def _base(model: Any) -> Fit:
    """As `base_of`, which refuses a batch."""
    return model if isinstance(model, Fit) else _base(model.inner)


def _each_member(function: Callable[..., T], model: Any, *others: Any) -> T:
    """A result from `jax.vmap` has further axes before those of each array."""
    if not model.status.ndim:
        return function(model, *others)
    members = [
        _each_member(function, *map_leaves(lambda array, at=at: array[at], (model, *others)))
        for at in range(len(model.status))
    ]
    return map_leaves(lambda *arrays: np.stack(arrays), *members)
