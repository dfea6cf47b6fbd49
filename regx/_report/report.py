"""`report`, and its result."""

import json
import os
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from regx._backend.options import choose
from regx._diagnostics.unusual import RULES
from regx._learning.procedure import Procedure, base_of
from regx._model.fit import Fit
from regx._pickling import stored
from regx._report import exports, faults, predictions
from regx._report.evidence import Evidence, gather
from regx._report.files import format_of, refuse_overwriting, replacing
from regx._report.findings import SEVERITIES, Finding, verdict_of
from regx._report.sections import recipe_of, sections_of
from regx.plot._options import RulesName

# Within a severity, what should be mended first comes first.
_RULES = (
    faults.of_data,
    predictions.of_prediction,
    predictions.of_external,
    faults.of_assumptions,
    faults.of_columns,
    faults.of_rows,
    predictions.of_terms,
    faults.of_unchecked,
)


@stored
@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A model's findings, and the results behind them. Make one with `regx.report`.

    It prints as text, shows as a page in a notebook, and `save` writes it to a file.

    Attributes
    ----------
    findings : tuple of Finding
        Worst first.
    verdict : str
        The findings in one sentence.
    good : bool
        Whether there is neither a problem nor a warning.
    title : str
        The model's formula and steps.
    evidence : object
        The results, in numpy arrays: `fit`, `bootstrap`, `validation`, `scramble`, `external`,
        `unusual`, `assumptions`, `robust`, `collinearity`, `selection`, `bias_variance`, `boxcox`,
        `ridge` and `learned`. One that was not made is None, and `evidence.missing` holds the
        reasons by the same names.
    recipe : dict
        What it takes to make the report again: the formula, steps, scheme, seed and versions.

    Examples
    --------
    >>> found = regx.report(regx.fit("y ~ x2 + x3 + x5", regx.example("hospital")))
    >>> found.verdict
    'Use this model with care: 2 warnings.'
    >>> round(float(found.evidence.validation.q2), 3)
    0.964
    """

    findings: tuple[Finding, ...]
    evidence: Evidence
    recipe: dict[str, Any]

    @property
    def title(self) -> str:
        base = base_of(self.evidence.model)
        name = base.formula or f"Least squares on {base.n:,} rows"
        return ", then ".join(filter(None, (name, self.recipe.get("procedure"))))

    @property
    def verdict(self) -> str:
        """The findings in one sentence."""
        return verdict_of(self.findings)

    @property
    def good(self) -> bool:
        """Whether there is neither a problem nor a warning."""
        return not any(finding.severity in SEVERITIES[:2] for finding in self.findings)

    def summary(self) -> str:
        """The verdict and the findings, as text."""
        return exports.summary(self.title, self.verdict, self.findings)

    def to_frame(self) -> Any:
        """Each row's fit, held-out prediction, influence and flags."""
        return exports.by_row(self.evidence)

    def to_dict(self) -> dict[str, Any]:
        """The findings, and each result's fields but for those with an entry for each row."""
        return {
            **{"title": self.title, "verdict": self.verdict, "good": self.good},
            "findings": [finding._asdict() for finding in self.findings],
            **exports.fields(self.evidence),
            "recipe": self.recipe,
        }

    def to_html(self) -> str:
        """One page that needs no other file."""
        return self._html(whole=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report to a file: all of it, or none.

        Parameters
        ----------
        path : str or path
            Its ending chooses the format: .html, .json, .txt, or .csv with a line for each row.
        """
        kind = format_of(path)
        refuse_overwriting(path, self.evidence.inputs)
        with replacing(path) as file:
            if kind == "csv":
                exports.write_csv(self.to_frame(), file)
            elif kind == "json":
                file.write(json.dumps(self.to_dict(), allow_nan=False, indent=1) + "\n")
            else:
                file.write(f"{self if kind == 'txt' else self.to_html()}\n")

    def _for_pickle(self) -> "Report":
        """Like any pickle, it names no row by a column that the model does not use."""
        findings, evidence = self.findings, self.evidence
        if rows := base_of(evidence.model)._labels.rows:
            findings = tuple(Finding._make(map(rows.without_names, each)) for each in findings)
            missing = {name: rows.without_names(why) for name, why in evidence.missing.items()}
            evidence = replace(evidence, missing=missing)
        return Report(findings, evidence, self.recipe)

    def __copy__(self) -> "Report":
        return replace(self)

    def __deepcopy__(self, memo: Any) -> "Report":
        return Report(self.findings, deepcopy(self.evidence, memo), deepcopy(self.recipe, memo))

    def __repr__(self) -> str:
        return exports.text(self.summary(), sections_of(self.evidence), self.recipe)

    def _repr_html_(self) -> str:
        return self._html(whole=False)

    def _html(self, *, whole: bool) -> str:
        from regx._report.page import render  # It loads matplotlib and jinja2.

        heading = {"title": self.title, "verdict": self.verdict, "findings": self.findings}
        return render(sections_of(self.evidence), self.recipe, whole=whole, **heading)


def report(
    model: Fit | Procedure,
    scheme: Any = None,
    *,
    groups: Any = None,
    seed: Any = 0,
    rules: RulesName = "textbook",
    test: Any = None,
) -> Report:
    """Make every check that applies to a model, and say whether it can be trusted.

    A procedure is validated with all its steps repeated in each resample. A check that cannot be
    made is left out, with its reason. So are all the checks of least squares for a result of
    `learn`, which is judged by its predictions alone.

    Parameters
    ----------
    model : Fit or Procedure
        A result of `fit`, `boxcox`, `select`, `ridge` or `learn`.
    scheme : Scheme or scikit-learn splitter, optional
        As for `validate`. By default it is leave-one-out for a fit, and for a procedure as many
        folds as stay quick. That depends on the model's shape, and never on a clock.
    groups : array of shape (n,) or str, optional
        Labels, or a column of them. Rows with the same label are held out together.
    seed : int or jax key, default 0
        Chooses the resamples.
    rules : {"textbook", "minitab", "qsar"}, default "textbook"
        The cut-offs for unusual rows, as in `unusual`.
    test : table, path or tuple, optional
        New rows to score: a table or a file that has the response, or (X_new, y_new).

    Returns
    -------
    Report

    References
    ----------
    Harrell (2015), *Regression Modeling Strategies*, second edition, chapters 4 and 5.

    Examples
    --------
    >>> found = regx.report(regx.fit("y ~ x1 + x2 + x3", regx.example("hospital")))
    >>> [finding.title for finding in found.findings if finding.topic == "collinearity"]
    ['x1 and x3 are collinear.']
    """
    choose("rules", rules, tuple(RULES))
    found = gather(model, scheme, groups, seed, rules, test)
    findings = [finding for rule in _RULES for finding in rule(found)]
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return Report(tuple(findings), found, recipe_of(found))
