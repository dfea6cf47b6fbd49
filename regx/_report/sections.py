"""What each section of a report shows. Nothing is drawn here, so text needs no matplotlib."""

import platform
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

from regx import __version__
from regx._display import Description, Table
from regx._learning.outline import Chart, entries_of, is_mask
from regx._learning.procedure import Procedure, base_of, chain, ends_in_least_squares, steps_taken
from regx._model.fit import Fit
from regx._report.evidence import OF_LEAST_SQUARES, STEP_FIELDS, Evidence

_MOST_PREDICTORS, _MOST_ADDED = 8, 3
_MOST_TERMS, _LONGEST_TITLE = 30, 200
_TITLE_START, _TITLE_END = 80, 100  # what is kept of a longer one
_LEAST_BINNED = 20  # Fewer resamples make no histogram.
# The other parts' R² and Q² are of the response as the model has transformed it.
_ON_OWN_SCALE = ("validation", "external")
_NAMES = {
    "scramble": "y-scrambling",
    "bootstrap": "The bootstrap of the coefficients",
    "bias_variance": "The split into bias and variance",
    "robust": "The table of robust errors",
    "boxcox": "Box-Cox",
    "assumptions": "The test of assumptions",
}


class Section(NamedTuple):
    name: str
    heading: str
    remarks: list[str]
    parts: list[Description]
    charts: list[Chart]


class _Plan(NamedTuple):
    """What may go into a section."""

    name: str
    heading: str
    #: Each part's result, by its name. Where that is None, `Evidence.missing` may say why.
    parts: dict[str, Any]
    charts: Iterable[Chart]
    more: Iterable[Description] = ()


def sections_of(found: Evidence) -> list[Section]:
    sections, said = [], set[str]()
    if found.trend is not None:  # The report has one test more than this note knows of.
        said |= {f"No {which}assumption is clearly violated." for which in ("", "tested ")}
    if (tests := found.assumptions) is not None and not found.may_transform:
        # The general remedies begin with a transformation. The findings give ones that apply.
        shape = tests.constant_variance, tests.normality, tests.linearity
        said |= {f"{check.verdict} {check.remedy}" for check in shape}
    for plan in (*_of_checks(found), *_of_steps(found)):
        described = [_described(found, name, part) for name, part in plan.parts.items() if part]
        described = [_brief(each, said) for each in (*described, *plan.more)]
        remarks = [*_remarks(found, plan.name), *_reasons(found, plan.parts)]
        if described or remarks:
            sections.append(Section(plan.name, plan.heading, remarks, described, list(plan.charts)))
    return sections


def _of_checks(found: Evidence) -> Iterator[_Plan]:
    """The sections that every report has."""

    def parts(*names: str) -> dict[str, Any]:
        return {name: getattr(found, name) for name in names}

    yield _Plan("fit", "Fit", parts("fit", "bootstrap"), _fit(found))
    held_out = parts("validation", "scramble", "external")
    yield _Plan("validation", "Validation", held_out, _validation(found))
    yield _Plan("unusual", "Unusual rows", parts("unusual"), _unusual(found))
    tests = parts("assumptions", "robust", "collinearity")
    if not found.rests_on_least_squares:  # No power is suggested, and that needs no section.
        tests["boxcox"] = None
    yield _Plan("assumptions", "Assumptions", tests, _assumptions(found))


def _of_steps(found: Evidence) -> list[_Plan]:
    """A section for each of the model's steps, and for a transformation that the report tried."""
    plans = {name: _of_step(found, step) for name, step in found.steps.items()}
    if found.rests_on_least_squares and not found.transformed:
        plans["boxcox"] = _Plan("boxcox", "Box-Cox", {"boxcox": found.suggested}, _suggested(found))
    return [plans[name] for name in dict.fromkeys((*STEP_FIELDS, *plans)) if name in plans]


def _of_step(found: Evidence, step: Procedure) -> _Plan:
    outline, is_last = step._outline, step is found.model
    parts: dict[str, Any] = {outline.section: step}
    charts = list(step._charts(found.validation, is_last=is_last))
    if is_last and step._recipe.along_path is not None:
        parts["bias_variance"] = None  # It is drawn, and not printed.
    if is_last and found.bias_variance:
        caption = "Each model is held fixed, and the full fit stands in for the truth."
        charts.append(Chart("bias_variance", (found.bias_variance,), caption))
    # The validation's own tables have the numbers, and the inclusion of the "selected" terms.
    more = [
        _table_of_shares(name, shares)
        for name, shares in shares_of_choices(found, step).items()
        if name != "selected"
    ]
    return _Plan(outline.section, outline.heading, parts, charts, more)


def shares_of_choices(found: Evidence, step: Procedure) -> dict[str, dict[str, float]]:
    """For each of a step's flags and masks: the share of the resamples that set each entry."""
    made = found.validation.choices if found.validation else None
    shares: dict[str, dict[str, float]] = {}
    if made is None or made.failed.all():
        return shares
    for name, choice in step._own_choices().items():
        if name in made and choice.values.dtype == bool:
            entries = entries_of(choice, step.base._labels) if is_mask(choice) else ["yes"]
            means = np.ravel(made[name][~made.failed].mean(axis=0))
            shares[name] = dict(zip(entries, means.tolist(), strict=True))
    return shares


def _table_of_shares(name: str, shares: dict[str, float]) -> Description:
    entries = sorted(shares, key=shares.__getitem__, reverse=True)
    table = Table(name, entries, {"share": [shares[entry] for entry in entries]}, digits=3)
    return Description(f"The share of the resamples that chose each: {name}", table)


def _reasons(found: Evidence, parts: Iterable[str]) -> Iterator[str]:
    """Why each of the parts that are missing is so."""
    for part in filter(found.missing.__contains__, parts):
        if part in OF_LEAST_SQUARES and not found.rests_on_least_squares:
            yield f"Left out: {found.missing[part]}."
        else:
            yield f"{_NAMES.get(part, f'The {part}')} was not computed: {found.missing[part]}."


def _brief(description: Description, said: set[str]) -> Description:
    """Every result repeats the notes of its table. A report needs each note once."""
    notes = [note for note in description.notes if note not in said]
    said.update(notes)
    table = replace(description.table, most=min(description.table.most, _MOST_TERMS))
    title = description.title
    if len(title) > _LONGEST_TITLE:
        title = f"{title[:_TITLE_START]} … {title[-_TITLE_END:]}"
    return replace(description, title=title, notes=notes, table=table)


def _described(found: Evidence, name: str, part: Any) -> Description:
    """The validation's Q² is on the response's own scale, and no other must pass for it."""
    description: Description = part._description()
    has_tests = name in found.steps and part._outline.tests_coefficients
    if has_tests and not found.rests_on_least_squares:
        description = replace(description, table=Table("term", [], {}))
    if part is not found.suggested and (not found.transformed or name in _ON_OWN_SCALE):
        return description
    if name == "scramble" and part.folds:  # It is scored as the validation is.
        return description

    def marked(values: Any) -> dict[str, Any]:
        return {k + " (transformed)" * k.endswith(("R²", "Q²")): v for k, v in values.items()}

    table = replace(description.table, columns=marked(description.table.columns))
    return replace(description, table=table, figures=marked(description.figures or {}))


def _remarks(found: Evidence, section: str) -> Iterator[str]:
    if section == "fit" and found.fit is not None and isinstance(found.model, Procedure):
        which = (
            f"before {found.model._recipe.name}" if found.shrunk else "that the procedure ends with"
        )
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
    if section == "boxcox" and found.suggested is not None:
        yield "The residuals suggest this transformation. The model above does not use it."
    if section in ("unusual", "assumptions") and found.rests_on_least_squares and not found.fit:
        yield "There is no fit to check."
    step = found.steps.get(section)
    if step is not None and ends_in_least_squares(step) and not found.rests_on_least_squares:
        yield (
            "This step makes its choice by least squares. The figures here are those of its own "
            "fits, and do not judge the model that follows it."
        )
    elif step is not None and not found.rests_on_least_squares and found.transformed:
        yield "The coefficients and errors here are on the transformed scale."


def recipe_of(found: Evidence) -> dict[str, Any]:
    """What it takes to make the same report again."""
    model, base = found.model, base_of(found.model)
    recipe: dict[str, Any] = {"formula": base.formula}
    recipe["weights"], recipe["counts"] = (a is not None for a in (base.weights, base.counts))
    if isinstance(model, Procedure):
        recipe["procedure"] = steps_taken(model)
    for step in chain(model):
        recipe |= step._settings()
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
    if not found.rests_on_least_squares:
        caption = "Look for a curve or a funnel. A flexible model's own residuals are too small."
        yield Chart("residuals", (found.model,), caption)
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
        if len(scores.mse_by_resample) >= _LEAST_BINNED and not scores.scheme.startswith(
            "LeaveOneOut"
        ):
            yield Chart("distribution", (scores,), "How much the error depends on the split.")
    if found.scramble:
        yield Chart("scramble", (found.scramble,), "A real model stands clear of the pile.")


def _unusual(found: Evidence) -> Iterator[Chart]:
    if not (flags := found.unusual):
        return
    fit, rules = flags.fit, flags.rules
    # A shrunk model's errors on new rows are not those of the fit that is drawn.
    subject = (fit,) if found.shrunk else (found.model, found.external)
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


def _suggested(found: Evidence) -> Iterator[Chart]:
    if power := found.suggested:
        yield from power._charts(None, is_last=False)
        yield Chart("residuals", (power,), "The residuals after the transformation.")
