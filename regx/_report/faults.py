"""Findings from the fit itself: its data, assumptions, rows and columns."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from regx._backend.options import listing
from regx._diagnostics.collinearity import _HIGH_VIF, Collinearity
from regx._diagnostics.verdicts import WORDING, Check
from regx._learning.procedure import base_of
from regx._model.fit import Fit
from regx._model.labels import name_rows
from regx._report.evidence import ALARM, Evidence
from regx._report.findings import Finding, Severity
from regx._tables.origin import origin_of

# Rules of thumb, which docs/report.md lists
_FEW_DF, _MANY_DROPPED, _REMOTE = 5, 0.1, 0.8
_BAD_CURVE, _DOUBT = 0.5, 0.05
_HEAVY_COOK, _LEVERAGE_MULTIPLE = 1, 3
_LEAST_P = 1e-4  # that is printed
_MOST_SPELLED, _MOST_LISTED = 6, 5  # names that are all given; and of more, how many
_LOOK = "Look at the residual plots, and act only if they agree."
_MENDED_BY_POWER = {
    "linearity": " If the curve stays, add a power, a spline or an interaction.",
    "constant_variance": " To keep the response as it is, use the robust standard errors.",
    "normality": " Until then, do not rely on prediction intervals.",
}
_WITHOUT_POWER = {
    "linearity": "Add a power, a spline or an interaction, or transform a predictor.",
    "constant_variance": "Give weights, or use the robust standard errors.",
    "normality": "Check the rows in the Q-Q plot's tails, and do not rely on prediction intervals.",
}
_LOGISTIC = "Use logistic regression, which regx does not fit."
# Each effect in plain words. The table of assumptions holds those that have none.
_EFFECTS = {
    "linearity": " The missed curve is {:.2g} times the size of the residuals.",
    "constant_variance": " The variance typically differs from its mean by {:.0%}.",
    "independence": " Neighbouring errors have a correlation of {:.2g}.",
    "outliers": " Outliers make {:.0%} of the squared error on held-out rows.",
}


def of_data(found: Evidence) -> Iterator[Finding]:
    base, fit = base_of(found.model), found.fit
    if fit is not None and fit.df_resid < _FEW_DF:
        yield Finding(
            "warning" if fit.df_resid else "problem",
            "few_rows",
            "fit",
            "There are too few rows to check this model.",
            f"It has rank {fit.rank} on {fit.n:,} rows, which leaves {fit.df_resid} to spare.",
            "Collect more rows, or use fewer terms.",
        )
    elif fit is not None and fit._factor.response.perfect:
        yield Finding(
            "warning",
            "perfect_fit",
            "fit",
            "The response is constant." if fit.tss == 0 else "The fit is perfect.",
            "The residuals are no more than rounding, so no test can be made.",
            "Check that no predictor was computed from the response, and that the response varies.",
        )
    if found.binary and not found.rests_on_least_squares:
        title, evidence = "The response is 0 or 1.", "Its predictions are judged by squared errors."
        step = "If they are to be read as probabilities, check that they lie within 0 to 1."
        yield Finding("note", "binary", "fit", title, evidence, step)
    elif found.binary:
        title = "The response is 0 or 1, which suits logistic regression."
        evidence = "A line can predict outside 0 to 1, and no transformation mends its errors."
        yield Finding("warning", "binary", "fit", title, evidence, _LOGISTIC)
    table = getattr(base._source, "table", None)
    origin = None if table is None else origin_of(table)
    if origin and origin.get("left_out"):
        yield Finding(
            "note",
            "reading",
            "fit",
            f"Parts of {origin['file']} were left out.",
            " ".join(origin["left_out"]),
            "Check that none of them is data, and if one is, give the reader's options.",
        )
    if dropped := len(base.dropped):
        share = dropped / (dropped + len(base.residuals))
        count = f"{dropped:,} of {dropped + len(base.residuals):,} ({share:.1%})"
        yield Finding(
            "warning" if share > _MANY_DROPPED else "note",
            "dropped_rows",
            "fit",
            "Rows with missing cells were left out.",
            " ".join([f"{count} are not in the fit.", *getattr(base._source, "losses", ())]),
            "Check that they are like the others, or leave out the columns with the most gaps.",
        )


def of_unchecked(found: Evidence) -> Iterator[Finding]:
    """So that nobody takes the lack of an alarm for a check that was passed."""
    if not found.rests_on_least_squares:
        yield Finding(
            "note",
            "unchecked",
            "fit",
            "Only the predictions of this model were checked.",
            "It is not least squares, so the checks of coefficients, influence, assumptions and "
            "collinearity do not apply, and are left out.",
            "Look at its residuals, and at the rows that it predicts worst when they are held out.",
        )


def of_assumptions(found: Evidence) -> Iterator[Finding]:
    if (tests := found.assumptions) is None:
        return
    # With counts, a row's copies are its neighbours, and so always look correlated.
    serial = () if tests._repeated else (tests.independence,)
    checks = tests.linearity, tests.constant_variance, *serial, tests.outliers, tests.normality
    findings = [finding for check in checks if (finding := _violation(found, check))]
    yield from findings
    if findings:
        return
    passed = (check for check in checks if check.outcome == "passed")
    if doubts := [c for c in passed if c.p_value < _DOUBT and abs(c.effect) > c.effect_cutoff]:
        names = ", ".join(f"{c.name.replace('_', ' ')} (p {_p(c.p_value)})" for c in doubts)
        title = "The tests of the assumptions are inconclusive."
        evidence = f"Large enough to matter, but within chance among several tests: {names}."
        yield Finding("note", "assumptions", "assumptions", title, evidence, _LOOK)
    elif made := [c for c in checks if c.outcome != "untested"]:
        names = ", ".join(check.name.replace("_", " ") for check in made)
        title, step = "No assumption is clearly violated.", "These tests call for no change."
        evidence = f"Tested, with no departure that matters: {names}."
        yield Finding("good", "assumptions", "assumptions", title, evidence, step)


def _violation(found: Evidence, check: Check) -> Finding | None:
    trend = found.trend if check.name == "constant_variance" else None
    if trend is None and not check.violated:
        return None
    title, step, evidence = check.verdict, check.remedy, []
    if check.name == "outliers" and found.unusual is not None:
        sizes = abs(found.unusual.influence.studentized)
        rows = _worst_first(found.unusual.fit, check.flagged, sizes)  # type: ignore[attr-defined]
        title = WORDING[check.name].violated.format(rows=rows)
    if check.violated:
        evidence.append(
            f"The {check.test} test gives an adjusted p {_p(check.adjusted_p)}."
            + _EFFECTS.get(check.name, "").format(check.effect)
        )
    if check.name == "linearity":
        evidence.append("A few unusual rows can cause this too: see if the plots bend throughout.")
    if trend is not None:
        title, way = WORDING[check.name].violated, "grow" if trend.coef[1] > 0 else "shrink"
        evidence.append(f"The residuals {way} with the fitted values (p {_p(trend.p_values[1])}).")
    elif check.adjusted_p >= ALARM:
        evidence.append("Chance alone gives such a result to a few good models in a hundred.")
        title = f"{title.removesuffix('.')} (weak evidence)."
        return Finding("note", check.name, "assumptions", title, " ".join(evidence), _LOOK)
    if found.suggested is not None and check.name in _MENDED_BY_POWER:
        step = _power(found) + _MENDED_BY_POWER[check.name]
    elif check.name in _WITHOUT_POWER and (found.no_power_helps or not found.may_transform):
        step = _LOGISTIC if found.binary else _WITHOUT_POWER[check.name]
        step += " Box-Cox finds no better power." * found.no_power_helps
    severity: Severity = (
        "problem" if check.name == "linearity" and check.effect > _BAD_CURVE else "warning"
    )
    return Finding(severity, check.name, "assumptions", title, " ".join(evidence), step)


def _power(found: Evidence) -> str:
    assert found.suggested is not None
    power, (low, high) = found.suggested, found.suggested.interval
    name = power.rounded_name or f"the power {power.lam:z.2f}"
    return (
        f"Try {name} of {power.base._labels.response}: Box-Cox gives λ = {power.lam:z.2f} "
        f"({low:z.2f} to {high:z.2f})."
    )


def _p(value: Any) -> str:
    return f"< {_LEAST_P:g}" if value < _LEAST_P else f"= {value:.2g}"


def _worst_first(fit: Fit, mask: Any, sizes: Any) -> str:
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(-sizes[rows], kind="stable")]
    return name_rows(np.asarray(fit._labels.of_rows(len(mask)))[rows])


def of_rows(found: Evidence) -> Iterator[Finding]:
    if (flags := found.unusual) is None:
        return
    fit, cook, h = flags.fit, flags.influence.cooks_distance, flags.influence.leverage
    if fit.df_resid and (alone := fit._deletion.alone).any():
        yield Finding(
            "warning",
            "leverage_one",
            "unusual",
            "Some coefficients rest on a single row.",
            f"The leverage of {fit._labels.name_rows(alone)} is 1: no other row checks them.",
            ("Merge rare levels" if found.has_factor else "Collect more rows like these")
            + ", or drop the columns that only these rows use.",
        )
    if flags.influential.any():
        named, worst = _worst_first(fit, flags.influential, cook), np.nanargmax(cook)
        # In a small clean sample some row often passes 1 by chance, but seldom a remote one.
        remote = h > min(_LEVERAGE_MULTIPLE * fit.rank / fit.n, _REMOTE)
        alarming = ((cook > _HEAVY_COOK) & remote).any()
        yield Finding(
            "warning" if alarming else "note",
            "influence",
            "unusual",
            f"The fit leans {'heavily ' * bool(alarming)}on {named}.",
            f"Cook's distance reaches {cook[worst]:.3g}, at a leverage of {h[worst]:.2f}. "
            f"Above {flags.cook_cutoff:g} a row may be influential, and above 1 it likely is.",
            "Check these data, and compare the fits with and without them.",
        )
    elif np.isfinite(cook).any() and not fit._deletion.alone.any():
        evidence = (
            f"The largest Cook's distance is {np.nanmax(cook):.2g}, within {flags.cook_cutoff:g}."
        )
        title = "No single row distorts the fit."
        step = "Look at the residual plots too: unusual rows in a group can hide each other."
        yield Finding("good", "influence", "unusual", title, evidence, step)


def of_columns(found: Evidence) -> Iterator[Finding]:
    if (fit := found.fit) is None:
        return
    # Shrinking is the remedy for both.
    severity: Severity = "note" if found.shrunk else "warning"
    if fit.aliased.any():
        aliased = listing(np.array(fit.names, object)[fit.aliased])
        title, step = "Some columns repeat others exactly.", "Leave them out of the formula."
        evidence = f"As combinations of earlier columns, these have no coefficient: {aliased}."
        yield Finding(severity, "aliased", "fit", title, evidence, step)
    if (shared := found.collinearity) is None:
        return
    if (high := np.flatnonzero(shared.collinear & (shared.df > 0))).size:
        high = high[np.argsort(-shared.stderr_inflation[high], kind="stable")]
        names = [shared.terms[term] for term in high]
        subject = (
            f"{', '.join(names[:-1])} and {names[-1]}"
            if 1 < len(high) <= _MOST_SPELLED
            else listing(names, _MOST_LISTED)
        )
        evidence = f"The variance inflation of {names[0]} is {shared.vif[high[0]]:,.0f}."
        if pairs := shared._close_pairs():
            evidence += f" The closest pair, with its correlation, is {pairs[0]}."
        step = "Do not read their coefficients one by one; predictions are unharmed."
        if _only_with_own_powers(fit, shared, high):
            severity = "note"
            step = "This comes from powers or products, and is harmless. Use center() or poly()."
        elif not found.shrunk:
            step += " Drop or combine some, or use ridge."
        yield Finding(
            severity,
            "collinearity",
            "assumptions",
            f"{subject} {'are collinear' if len(high) > 1 else 'is collinear with other terms'}.",
            evidence,
            step,
        )


def _only_with_own_powers(fit: Fit, shared: Collinearity, high: Any) -> bool:
    """Whether each of the terms `high` is free of all but its own powers and interactions."""
    terms, table = fit._labels.terms, getattr(fit._source, "table", ())
    derived = [t.name not in table and bool(re.search(r"[:*]", t.name)) for t in terms]
    if not any(derived):
        return False
    needed = {n: rf"(?<!\w){re.escape(n)}(?!\w)" for n in getattr(fit._source, "needed", ())}
    uses = [
        {t.name} if t.name in table else {n for n in needed if re.search(needed[n], t.name)}
        for t in terms
    ]
    r, skip = np.nan_to_num(shared.correlation), fit._labels.intercept
    for i in high:
        kin = {k for k in range(len(terms)) if uses[i] & uses[k] and (derived[i] or derived[k])}
        if not kin - {i}:
            return False
        own = [j - skip for j in terms[i].columns]
        rest = [j - skip for k, t in enumerate(terms) if k != i and k not in kin for j in t.columns]
        cross = r[rest][:, own]
        r2 = (cross * np.linalg.lstsq(r[rest][:, rest], cross, rcond=None)[0]).sum(axis=0)
        if (r2 > 1 - 1 / _HIGH_VIF).any():
            return False
    return True
