"""What each section of a report shows. Nothing is drawn here, so text needs no matplotlib."""

import platform
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

from regx import __version__
from regx._display import Description
from regx._learning.procedure import Procedure, base_of, steps_taken
from regx._model.fit import Fit
from regx._report.evidence import Evidence

_MOST_PREDICTORS, _MOST_ADDED = 8, 3
_MOST_TERMS, _LONGEST_TITLE = 30, 200
_ON_WORKING_SCALE = ("fit", "scramble", "selection", "ridge")
_NAMES = {
    "scramble": "y-scrambling",
    "bootstrap": "The bootstrap of the coefficients",
    "bias_variance": "The split into bias and variance",
    "robust": "The table of robust errors",
    "boxcox": "Box-Cox",
    "assumptions": "The test of assumptions",
}


class Chart(NamedTuple):
    """A call of `regx.plot`, and how to read what it draws."""

    plot: str
    arguments: tuple[Any, ...]
    caption: str
    rules: str | None = None


class Section(NamedTuple):
    name: str
    heading: str
    remarks: list[str]
    parts: list[Description]
    charts: list[Chart]


def sections_of(found: Evidence) -> list[Section]:
    sections, said = [], set[str]()
    if found.trend is not None:  # The report has one test more than this note knows of.
        said |= {f"No {which}assumption is clearly violated." for which in ("", "tested ")}
    if (tests := found.assumptions) is not None and not found.may_transform:
        # The general remedies begin with a transformation. The findings give ones that apply.
        shape = tests.constant_variance, tests.normality, tests.linearity
        said |= {f"{check.verdict} {check.remedy}" for check in shape}
    for name, heading, parts, charts in (
        ("fit", "Fit", ("fit", "bootstrap"), _fit),
        ("validation", "Validation", ("validation", "scramble", "external"), _validation),
        ("unusual", "Unusual rows", ("unusual",), _unusual),
        ("assumptions", "Assumptions", ("assumptions", "robust", "collinearity"), _assumptions),
        ("selection", "Selection", ("selection",), _selection),
        ("boxcox", "Box-Cox", ("boxcox",), _boxcox),
        ("ridge", "Ridge", ("ridge",), _ridge),
    ):
        described = [
            _brief(_described(found, part), said) for part in parts if getattr(found, part)
        ]
        owned = (*parts, *["bias_variance"] * (name == ("ridge" if found.ridge else "selection")))
        remarks = [*_remarks(found, name)] + [
            f"{_NAMES.get(part, f'The {part}')} was not computed: {found.missing[part]}."
            for part in owned
            if part in found.missing
        ]
        if described or remarks:
            sections.append(Section(name, heading, remarks, described, list(charts(found))))
    return sections


def _brief(description: Description, said: set[str]) -> Description:
    """Every result repeats the notes of its table. A report needs each note once."""
    notes = [note for note in description.notes if note not in said]
    said.update(notes)
    table = replace(description.table, most=min(description.table.most, _MOST_TERMS))
    title = description.title
    if len(title) > _LONGEST_TITLE:
        title = f"{title[:80]} … {title[-100:]}"
    return replace(description, title=title, notes=notes, table=table)


def _described(found: Evidence, part: str) -> Description:
    """The validation's Q² is on the response's own scale, and no other must pass for it."""
    description: Description = getattr(found, part)._description()
    if part != "boxcox" and not (found.transformed and part in _ON_WORKING_SCALE):
        return description

    def marked(values: Any) -> dict[str, Any]:
        return {k + " (transformed)" * k.endswith(("R²", "Q²")): v for k, v in values.items()}

    table = replace(description.table, columns=marked(description.table.columns))
    return replace(description, table=table, figures=marked(description.figures or {}))


def _remarks(found: Evidence, section: str) -> Iterator[str]:
    if section == "fit" and found.fit is not None and isinstance(found.model, Procedure):
        which = "before ridge" if found.ridge else "that the procedure ends with"
        yield (
            f"This is the least-squares fit {which}, "
            "to which the rows and assumptions below refer. Its p-values and Q² do not allow for "
            "any choice made from these rows."
        )
    if section == "validation" and found.transformed:
        yield (
            "The held-out errors and Q² are on the scale of "
            f"{base_of(found.model)._labels.response}"
            ", and cannot be compared with the figures marked as transformed."
        )
    if section == "assumptions" and found.trend is not None:
        yield (
            "Besides the tests below, the line of the scale-location plot slopes, with "
            f"t = {found.trend.t_values[1]:.3g}: the variance changes with the fitted values."
        )
    if section == "boxcox" and found.boxcox is not None and not found.transformed:
        yield "The residuals suggest this transformation. The model above does not use it."
    if section in ("unusual", "assumptions") and found.fit is None:
        yield "There is no fit to check."


def recipe_of(found: Evidence) -> dict[str, Any]:
    """What it takes to make the same report again."""
    model, base, best = found.model, base_of(found.model), found.selection
    recipe: dict[str, Any] = {"formula": base.formula}
    recipe["weights"], recipe["counts"] = (a is not None for a in (base.weights, base.counts))
    if isinstance(model, Procedure):
        recipe["procedure"] = steps_taken(model)
    if found.transformed and found.boxcox is not None:
        recipe["lam"] = float(found.boxcox.lam)
    if best is not None and best._rule.keep:
        recipe["keep"] = ", ".join(base._labels.terms[term].name for term in best._rule.keep)
    if best is not None and best.criterion == "p_value":
        recipe |= {"p_enter": best._rule.enter, "p_leave": best._rule.leave}
    recipe |= {
        "scheme": found.validation and found.validation.scheme,
        "rules": found.unusual and found.unusual.rules,
        "seed": found.seed,
        "backend": found.backend,
    }
    libraries = ["numpy", "scipy", *["pandas", "formulaic"] * (base._source is not None)]
    versions = {"regx": __version__, "python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in libraries}
    return recipe | {"versions": versions | found.library}


def _strongest(fit: Fit) -> list[int]:
    """The predictors' columns, by falling |t|."""
    order = np.argsort(-np.nan_to_num(abs(fit.t_values)), kind="stable").tolist()
    return [j for j in order if j >= fit._labels.intercept and not fit.aliased[j]]


def _fit(found: Evidence) -> Iterator[Chart]:
    yield Chart("observed", (found.model,), "The nearer the line, the closer the fit.")
    if fit := found.fit:
        names = [fit.names[j] for j in _strongest(fit)]
        for name in names[: _MOST_ADDED if len(names) > 1 else 0]:
            yield Chart("added_variable", (fit, name), "What this column adds to the others.")
        if found.bootstrap and names:
            caption = "How the strongest coefficient varies when the rows are redrawn."
            yield Chart("distribution", (found.bootstrap, names[0]), caption)


def _validation(found: Evidence) -> Iterator[Chart]:
    if scores := found.validation:
        caption = "Each row is predicted by models that did not see it."
        yield Chart("observed", (found.model, scores), caption)
        if len(scores.mse_by_resample) >= 20 and not scores.scheme.startswith("LeaveOneOut"):
            yield Chart("distribution", (scores,), "How much the error depends on the split.")
    if found.scramble:
        yield Chart("scramble", (found.scramble,), "A real model stands clear of the pile.")


def _unusual(found: Evidence) -> Iterator[Chart]:
    if not (flags := found.unusual):
        return
    fit, rules = flags.fit, flags.rules
    # A ridge's errors on new rows are not those of the fit that is drawn.
    subject = (fit,) if found.ridge else (found.model, found.external)
    yield Chart("williams", subject, "Rows far right and far from 0 move the fit most.", rules)
    yield Chart("cook", (fit,), "How far the fit moves without the row.", rules)
    yield Chart("studentized", (fit,), "About 1 clean row in 20 passes ±2.", rules)
    moving = flags.influential | (
        found.assumptions.outliers.flagged if found.assumptions else False
    )
    if moving.any() and (columns := _strongest(fit)):
        name = fit.names[columns[0]]
        yield Chart("leverage", (fit,), "How remote each row's predictors are.", rules)
        yield Chart(
            "without_rows", (fit, name, moving), "Flagged: influential, or a clear outlier."
        )
        yield Chart("deleted_coef", (fit, name), "No one row should move it by a standard error.")


def _assumptions(found: Evidence) -> Iterator[Chart]:
    if not (fit := found.fit):
        return
    yield Chart("residuals", (fit,), "Look for a curve or a funnel.")
    yield Chart("scale_location", (fit,), "The line is level where the variance is constant.")
    yield Chart("qq", (fit, found.assumptions), "Normal errors stay mostly within the envelope.")
    yield Chart("histogram", (fit,), "Look for skew or a second peak.")
    columns = _strongest(fit)
    if len(columns) > 1:
        if found.collinearity:
            yield Chart("correlation", (found.collinearity,), "Columns near ±1 repeat each other.")
        # A factor is drawn by its levels, if its term is simply a column of the table.
        table = getattr(fit._source, "table", ())
        owners = {j: t.name for t in fit._labels.terms for j in t.columns if t.name in table}
        names = list(dict.fromkeys(owners.get(j, fit.names[j]) for j in columns))
        caption = "A pattern here is one that the model misses."
        if len(names) > _MOST_PREDICTORS:
            caption += f" The {_MOST_PREDICTORS} strongest of {len(names):,} are shown."
        for name in names[:_MOST_PREDICTORS]:
            yield Chart("residuals", (fit, name), caption)


def _selection(found: Evidence) -> Iterator[Chart]:
    if not (best := found.selection):
        return
    scores = found.validation
    if best.criterion != "cp":
        yield Chart("criterion", (best,), "Each model that the search passed through.")
    yield Chart("cp", (best,), "A model that lacks nothing lies near the line.")
    # The path's R² is on the transformed scale, and the honest Q² is not.
    sized = scores and scores.mse_by_size is not None and not found.transformed
    yield Chart("r2_q2", (best, scores if sized else None), "R² always rises. Q² need not.")
    if scores and scores.inclusion is not None and not best.is_frozen:
        yield Chart("inclusion", (scores,), "A term that matters is chosen nearly every time.")
    if not found.ridge:
        yield from _trade(found)


def _boxcox(found: Evidence) -> Iterator[Chart]:
    if power := found.boxcox:
        yield Chart("boxcox", (power,), "Any power in the shaded interval suits the data.")
        if not found.transformed:
            yield Chart("residuals", (power,), "The residuals after the transformation.")


def _ridge(found: Evidence) -> Iterator[Chart]:
    yield Chart("ridge", (found.ridge,), "Coefficients that move early were poorly known.")
    yield from _trade(found)


def _trade(found: Evidence) -> Iterator[Chart]:
    if found.bias_variance:
        caption = "Each model is held fixed, and the full fit stands in for the truth."
        yield Chart("bias_variance", (found.bias_variance,), caption)
