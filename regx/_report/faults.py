"""Findings from the fit itself: its data, assumptions, rows and columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from regx._backend.options import listing
from regx._diagnostics.verdicts import WORDING, Check
from regx._model.fit import Fit
from regx._model.labels import name_rows
from regx._model.procedure import base_of
from regx._report.evidence import ALARM, Evidence
from regx._report.findings import Finding, Severity

# Rules of thumb, which docs/report.md lists
_FEW_DF, _MANY_DROPPED, _REMOTE = 5, 0.1, 0.8
_BAD_CURVE = 0.5
_MENDED_BY_POWER = {
    "linearity": " If the curve stays, add a power, a spline or an interaction.",
    "constant_variance": " To keep the response as it is, use the robust standard errors.",
    "normality": " Until then, do not rely on prediction intervals.",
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
    elif fit is not None and fit.factor.perfect:
        yield Finding(
            "warning",
            "perfect_fit",
            "fit",
            "The response is constant." if fit.tss == 0 else "The fit is perfect.",
            "The residuals are no more than rounding, so no test can be made.",
            "Check that no predictor was computed from the response, and that the response varies.",
        )
    if dropped := len(base.dropped):
        share = dropped / (dropped + len(base.residuals))
        yield Finding(
            "warning" if share > _MANY_DROPPED else "note",
            "dropped_rows",
            "fit",
            "Rows with missing cells were left out.",
            f"{dropped:,} of {dropped + len(base.residuals):,} ({share:.1%}) are not in the fit.",
            "Check that they are like the others, or leave out the columns with the most gaps.",
        )


def of_assumptions(found: Evidence) -> Iterator[Finding]:
    if (tests := found.assumptions) is None:
        return
    # With counts, a row's copies are its neighbours, and so always look correlated.
    serial = () if tests.repeated else (tests.independence,)
    checks = tests.linearity, tests.constant_variance, *serial, tests.outliers, tests.normality
    findings = [finding for check in checks if (finding := _violation(found, check))]
    yield from findings
    if not findings and (made := [c for c in checks if c.outcome != "untested"]):
        names = ", ".join(check.name.replace("_", " ") for check in made)
        title, step = "No assumption is clearly violated.", "Nothing needs mending."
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
            f"The {check.test} test gives an adjusted p {_p(check.adjusted_p)}. "
            f"The effect is {check.effect:.2g}: {check.effect_meaning}."
        )
    if trend is not None:
        title, way = WORDING[check.name].violated, "grow" if trend.coef[1] > 0 else "shrink"
        evidence.append(f"The residuals {way} with the fitted values (p {_p(trend.p_values[1])}).")
    elif check.adjusted_p >= ALARM:
        evidence.append("Chance alone gives such a result to a few good models in a hundred.")
        title = f"{title.removesuffix('.')} (weak evidence)."
        step = "Look at the residual plots, and act only if they agree."
        return Finding("note", check.name, "assumptions", title, " ".join(evidence), step)
    if found.boxcox is not None and not found.transformed and check.name in _MENDED_BY_POWER:
        step = _power(found) + _MENDED_BY_POWER[check.name]
    elif check.name == "constant_variance" and (found.no_power_helps or found.transformed):
        step = "Give weights, or use the robust standard errors. Box-Cox finds no better power."
    severity: Severity = (
        "problem" if check.name == "linearity" and check.effect > _BAD_CURVE else "warning"
    )
    return Finding(severity, check.name, "assumptions", title, " ".join(evidence), step)


def _power(found: Evidence) -> str:
    assert found.boxcox is not None
    power, (low, high) = found.boxcox, found.boxcox.interval
    name = power.rounded_name or f"the power {power.lam:.2g}"
    return (
        f"Try {name} of {power.base.labels.response}: Box-Cox gives λ = {power.lam:z.2f} "
        f"({low:z.2f} to {high:z.2f})."
    )


def _p(value: Any) -> str:
    return "< 0.0001" if value < 1e-4 else f"= {value:.2g}"


def _worst_first(fit: Fit, mask: Any, sizes: Any) -> str:
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(-sizes[rows], kind="stable")]
    return name_rows(np.asarray(fit.labels.of_rows(len(mask)))[rows])


def of_rows(found: Evidence) -> Iterator[Finding]:
    if (flags := found.unusual) is None:
        return
    fit, cook, h = flags.fit, flags.influence.cooks_distance, flags.influence.leverage
    if fit.df_resid and (alone := fit.deletion.alone).any():
        yield Finding(
            "warning",
            "leverage_one",
            "unusual",
            "Some coefficients rest on a single row.",
            f"The leverage of {fit.labels.name_rows(alone)} is 1: no other row checks them.",
            "Merge rare levels, or drop the columns that only these rows use.",
        )
    if flags.influential.any():
        named, worst = _worst_first(fit, flags.influential, cook), np.nanargmax(cook)
        # In a small clean sample some row often passes 1 by chance, but seldom a remote one.
        alarming = ((cook > 1) & (h > min(3 * fit.rank / fit.n, _REMOTE))).any()
        yield Finding(
            "warning" if alarming else "note",
            "influence",
            "unusual",
            f"The fit leans {'heavily ' * bool(alarming)}on {named}.",
            f"Cook's distance reaches {cook[worst]:.3g}, at a leverage of {h[worst]:.2f}. "
            f"Above {flags.cook_cutoff:g} a row may be influential, and above 1 it likely is.",
            "Check these data, and compare the fits with and without them.",
        )
    elif np.isfinite(cook).any() and not fit.deletion.alone.any():
        evidence = (
            f"The largest Cook's distance is {np.nanmax(cook):.2g}, within {flags.cook_cutoff:g}."
        )
        title = "No single row distorts the fit."
        yield Finding("good", "influence", "unusual", title, evidence, "Keep every row.")


def of_columns(found: Evidence) -> Iterator[Finding]:
    if (fit := found.fit) is None:
        return
    # Ridge is the remedy for both.
    severity: Severity = "warning" if found.ridge is None else "note"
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
            f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(high) < 7 else listing(names, 5)
        )
        evidence = f"The variance inflation of {names[0]} is {shared.vif[high[0]]:,.0f}."
        if pairs := shared._close_pairs():
            evidence += f" The closest pair, with its correlation, is {pairs[0]}."
        yield Finding(
            severity,
            "collinearity",
            "assumptions",
            f"{subject} {'are collinear' if len(high) > 1 else 'is collinear with other terms'}.",
            evidence,
            "Do not read their coefficients one by one; predictions are unharmed."
            + " Drop or combine some, or use ridge." * (found.ridge is None),
        )
