"""Findings from held-out rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from regx._backend.options import listing
from regx._learning.procedure import Procedure, base_of, chain, onward_of
from regx._model.fit import Fit
from regx._report.evidence import Evidence
from regx._report.findings import Finding, Severity
from regx._validation.validation import Validation

# Rules of thumb, which docs/report.md lists
_WEAK_Q2, _OVERFIT, _FLATTERED = 0.5, 0.3, 0.2
_MANY_UNSCORED, _STEADY = 0.05, 0.8
_CHANCE = 0.05
# How many are named
_MOST_TERMS, _MOST_PAIRS, _MOST_SHAKY = 30, 3, 6
_DIGITS, _MOST_PLACES = 4, 15


def of_prediction(found: Evidence) -> Iterator[Finding]:
    scores, chance = found.validation, found.scramble

    def finding(severity: Severity, topic: str, title: str, evidence: str, step: str) -> Finding:
        return Finding(severity, topic, "validation", title, evidence, step)

    if scores is None or np.isnan(scores.q2):
        why = (
            f"It was refused: {found.missing['validation']}."
            if scores is None
            else "Q² is undefined."
        )
        step = "Collect more rows, with a response that varies."
        yield finding("warning", "prediction", "The model could not be validated.", why, step)
        return
    q2, sdep, evidence = scores.q2, scores.sdep, f"On held-out rows Q² is {scores.q2:.3f}"
    if found.set_aside is not None:
        q2, sdep = _among(base_of(found.model), scores, ~found.set_aside)
        evidence += f", and {q2:.3f} without the rows that are set aside"
        yield _of_rows_set_aside(found)
    if scores.frozen is not None:
        evidence += f" with every choice made afresh, and {scores.frozen.q2:.3f} with them frozen"
    evidence += f". A typical error (SDEP) is {sdep:,.{_places(sdep)}f}"
    evidence += "." if base_of(found.model).weights is None else " for a row of weight 1."
    if any(step.is_frozen and step._outline.freezing_flatters for step in chain(found.model)):
        title = "The validation is optimistic, since the choices are frozen."
        why, step = "The held-out rows helped to make them.", "Report on the procedure itself."
        yield finding("warning", "frozen", title, why, step)
    r2, unscored = _comparable_r2(found), _unscored(found, scores)
    fewer = (
        "Use fewer terms or ridge, or collect more rows."
        if found.rests_on_least_squares
        else "Try a simpler or another kind of model, or collect more rows."
    )
    if q2 <= 0:
        title = (
            "The model predicts no better than the mean."
            if base_of(found.model).has_constant
            else "The model predicts no better than 0."
        )
        yield finding("problem", "prediction", title, evidence, f"Do not predict with it. {fewer}")
    elif chance is not None and chance.p_value > _CHANCE:
        evidence += f" Scrambled responses do as well with p = {chance.p_value:.2g}."
        yield finding("problem", "prediction", "The model may be chance.", evidence, fewer)
    elif r2 - q2 > _OVERFIT or (scores.frozen is not None and scores.frozen.q2 - q2 > _FLATTERED):
        title = "The model predicts much worse than it fits."
        evidence += f" On its own rows R² is {r2:.3f}." if np.isfinite(r2) else ""
        yield finding("warning", "prediction", title, evidence, f"Quote Q² {q2:.3f}. {fewer}")
    elif q2 < _WEAK_Q2:
        title, step = "The model predicts, but weakly.", "Look for predictors that it lacks."
        yield finding("note", "prediction", title, evidence, step)
    elif unscored is not None:
        title, step = "Q² holds only for the rows that were scored.", "Do not quote it alone."
        yield finding("note", "prediction", title, evidence, step)
    elif found.external is not None and found.external.n_scored and not _held_up(found):
        title = "The model predicts its own held-out rows, but the test rows less well."
        yield finding("note", "prediction", title, evidence, "Quote the test rows' errors.")
    else:
        step = "Expect errors of this size on new rows that are like these."
        yield finding("good", "prediction", "The model predicts well.", evidence, step)
    if unscored is not None:
        yield unscored


def _among(fit: Fit, scores: Validation, rows: Any) -> tuple[Any, Any]:
    """Q² and SDEP on some of the rows."""
    rows = rows & np.isfinite(scores.mse_by_row)
    counts, weights = (
        np.ones(rows.sum()) if a is None else a[rows] for a in (fit.counts, fit.weights)
    )
    with np.errstate(all="ignore"):
        mse = (counts * weights) @ scores.mse_by_row[rows] / (counts @ (weights > 0))
        return (1 - mse / _spread(fit, rows) if mse >= 0 else np.nan), np.sqrt(mse)


def _of_rows_set_aside(found: Evidence) -> Finding:
    rows, model = found.set_aside, found.model
    assert isinstance(model, Procedure)
    return Finding(
        "note",
        "outliers",
        model._outline.section,
        f"The fit sets aside {model.base._labels.name_rows(rows)}.",
        f"They are {rows.sum():,} of {len(rows):,}, and far from the fit of the others.",
        "Check these data. If new rows may be like them, the model will not predict those.",
    )


def _comparable_r2(found: Evidence) -> Any:
    """The model's own R². It is NaN if that is unknown, or is not on the same scale as Q²."""
    if found.transformed:
        return np.nan
    if isinstance(found.model, Procedure) and (own := found.model._own_r2()) is not None:
        return own
    return np.nan if found.fit is None else found.fit.r2


def _unscored(found: Evidence, scores: Validation) -> Finding | None:
    if not scores.n_unscored:
        return None
    share = scores.n_unscored / (scores.n_scored + scores.n_unscored)
    evidence = f"{share:.1%} went unscored."
    # Q² measures the errors against the spread of all rows, which one unscored row can carry.
    base, scored = base_of(found.model), np.isfinite(scores.mse_by_row)
    with np.errstate(all="ignore"):
        own = 1 - (1 - scores.q2) * _spread(base, slice(None)) / _spread(base, scored)
    if scores.q2 - own > _FLATTERED:
        evidence += f" Against the spread of the scored rows alone, Q² is {own:.3f}."
    elif share <= _MANY_UNSCORED:
        return None
    title = "Some held-out rows could not be predicted, which flatters Q²."
    step = (
        "Merge rare levels, and leave a factor that names the groups out of the formula."
        if found.has_factor
        else "Collect more rows like those, or drop the columns that only they use."
    )
    return Finding("warning", "unscored", "validation", title, evidence, step)


def _spread(fit: Fit, rows: Any) -> Any:
    y = fit._factor.response.values[rows]
    counts, weights = (np.ones(len(y)) if a is None else a[rows] for a in (fit.counts, fit.weights))
    centre = np.average(y, weights=weights * counts) if fit.has_constant else 0
    return np.average(weights * (y - centre) ** 2, weights=counts)


def _held_up(found: Evidence) -> bool:
    """Whether the test rows are predicted about as well as the held-out ones."""
    new, expected = found.external, np.nan if found.validation is None else found.validation.q2
    return bool(new is not None and new.n_scored and not expected - new.q2_f3 > _OVERFIT)


def _places(value: Any) -> int:
    """The decimals that show `_DIGITS` digits."""
    if not 0 < value < np.inf:
        return 0
    return int(np.clip(_DIGITS - 1 - np.floor(np.log10(value)), 0, _MOST_PLACES))


def of_external(found: Evidence) -> Iterator[Finding]:
    if (new := found.external) is None:
        return
    evidence = f"On {new.n_scored:,} new rows Q²F3 is {new.q2_f3:.3f} and the RMSE {new.rmse:.4g}. "
    if new.in_domain is None:
        evidence += "The model gives no leverage, so its domain is unknown."
    else:
        evidence += f"Outside the model's domain: {int((~new.in_domain).sum()):,}."
    if _held_up(found):
        title, step = "New rows are predicted about as well as expected.", "Quote their errors."
        yield Finding("good", "external", "validation", title, evidence, step)
    else:
        severity: Severity = "problem" if new.q2_f3 <= 0 else "warning"
        title = (
            "New rows are predicted worse than expected."
            if new.n_scored
            else "No new row could be scored."
        )
        start = ", starting from the Williams plot" * found.rests_on_least_squares
        step = f"Find how they differ from the training rows{start}."
        yield Finding(severity, "external", "validation", title, evidence, step)


def of_terms(found: Evidence) -> Iterator[Finding]:
    """For a model with a step that hands on only some of the terms."""
    if (chosen := onward_of(found.model).terms) is None:
        return
    kept, terms, scores = (
        np.array(chosen(), int),
        base_of(found.model)._labels.terms,
        found.validation,
    )
    section = next(name for name, step in found.steps.items() if onward_of(step).terms is not None)
    yield Finding(
        "note",
        "selected",
        section,
        f"The selection keeps {len(kept)} of {len(terms)} terms.",
        f"Selected: {listing([terms[term].name for term in kept], _MOST_TERMS) or 'none'}.",
        "Do not rely on their p-values, which ignore the search."
        if found.rests_on_least_squares
        else "Try the learner on all the terms too: these were chosen to suit least squares.",
    )
    if found.candidates is not None and (pairs := found.candidates._close_pairs()):
        yield Finding(
            "note",
            "candidates",
            section,
            "Some candidates are collinear, and can stand in for each other.",
            f"The closest pairs, with their correlations: {', '.join(pairs[:_MOST_PAIRS])}.",
            "Choose within a pair by what it means or costs: the data can hardly tell.",
        )
    if scores is None or scores.inclusion is None:
        return
    shares = scores.inclusion
    if (shaky := kept[shares[kept] < _STEADY]).size:
        shaky = shaky[np.argsort(shares[shaky], kind="stable")]
        rates = listing((f"{terms[term].name} ({shares[term]:.0%})" for term in shaky), _MOST_SHAKY)
        yield Finding(
            "note",
            "selection",
            section,
            "Other rows would have selected other terms.",
            f"Selected here, but in under {_STEADY:.0%} of the resamples: {rates}.",
            "Treat these terms as one choice among several, and not as discoveries.",
        )
