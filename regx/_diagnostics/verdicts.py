"""One assumption's test, and the words for its outcome."""

from enum import IntEnum
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.tree import static
from regx._display import Description, Table
from regx._model.labels import Labels
from regx._model.result import Result

Outcome = Literal["passed", "slight", "violated", "untested"]
#: A relative spread below this many times a fit's rounding error is taken to be none at all.
ROUNDING_MARGIN = 100


class Obstacle(IntEnum):
    """Why a test cannot be made."""

    NONE = 0
    FEW_ROWS = 1
    PERFECT = 2
    NO_PREDICTORS = 3
    ALIKE = 4
    UNEVEN_WEIGHTS = 5
    NO_CURVE = 6


_OBSTACLES = {
    Obstacle.FEW_ROWS: "there are too few rows for the number of coefficients",
    Obstacle.PERFECT: "the fit is perfect to within rounding",
    Obstacle.NO_PREDICTORS: "the model has no predictors",
    Obstacle.ALIKE: "the residuals all have the same size",
    Obstacle.UNEVEN_WEIGHTS: "the weights are too uneven for this float type",
    Obstacle.NO_CURVE: "powers of the fitted values add nothing to the model's columns",
}


class Wording(NamedTuple):
    test: str
    effect: str  # what the effect size is
    matters: float  # an effect below this is slight
    passed: str
    slight: str
    violated: str
    remedy: str


WORDING = {
    "constant_variance": Wording(
        "Breusch-Pagan",
        "the coefficient of variation of the fitted variance",
        0.1,
        "There is no clear sign that the variance changes.",
        "The variance changes, but too little to matter.",
        "The variance is not constant.",
        "Transform the response, as by a log or a root, or give weights. "
        "To keep the model, use robust standard errors.",
    ),
    "normality": Wording(
        "Anderson-Darling",
        "√(A²/n), the distance of the residuals from the normal distribution",
        0.05,
        "There is no clear sign that the errors are not normal.",
        "The errors are not quite normal, but near enough.",
        "The errors are not normal.",
        "Look at the Q-Q plot: transform the response if it is skewed, and check the rows in its "
        "tails. Prediction intervals suffer most.",
    ),
    "linearity": Wording(
        "RESET",
        "the size of the missed curve relative to the residuals",
        0.1,
        "There is no clear sign of a missed curve.",
        "The model misses a curve, but one too small to matter.",
        "The relation is not linear: the model misses a curve.",
        "Add a power, a spline or an interaction, or transform the response or a predictor.",
    ),
    "independence": Wording(
        "Durbin-Watson",
        "the correlation of neighbouring errors",
        0.1,
        "There is no clear sign that neighbouring errors are correlated.",
        "Neighbouring errors are correlated, but too little to matter.",
        "The errors are not independent: those of neighbouring rows are correlated.",
        "If the rows are in order of time or place, add the missing trend, lag or group, and "
        "validate on whole blocks. If they were sorted by the response, ignore this.",
    ),
    "outliers": Wording(
        "Bonferroni t",
        "the outliers' share of PRESS",
        0.01,
        "No row is clearly an outlier.",
        "Too far from the fit to be chance, but with little effect on it: {rows}.",
        "Too far from the fit to be chance: {rows}.",
        "Check the data of each outlier, and compare the fits with and without it. "
        "Drop a row only for a reason.",
    ),
}


def first_obstacle(ops: Ops, found: dict[Obstacle, Array]) -> Array:
    """The first obstacle whose condition holds, or 0."""
    code = ops.full((), 0, ops.integer)
    for obstacle, holds in reversed(found.items()):
        code = ops.xp.where(holds, obstacle.value, code)
    return code


class Check(Result):
    """The test of one assumption. Its arrays can be traced; its words need their values.

    Attributes
    ----------
    name, test : str
        The assumption's attribute in `Assumptions`, and the test's name.
    statistic, p_value : float
        Those of the test alone. They are NaN if it cannot be made.
    df : int
        That of χ² or t, the numerator's for F, and the residuals' for the other tests.
    adjusted_p : float
        The p-value, allowing for the other tests and the design. The verdict uses it.
    effect : float
        The size of the departure, which does not grow with n.
    effect_meaning : str
        What `effect` measures.
    effect_cutoff : float
        A departure with a smaller effect is slight. It is regx's own rule of thumb.
    violated, slight : bool
        Whether the departure is clear and large enough to matter, or clear but too small to.
    outcome : {"passed", "slight", "violated", "untested"}
        "passed" is only a lack of evidence.
    verdict, remedy : str
        The outcome as a sentence, and what is usually done where the assumption is violated.
    """

    _FIELDS: ClassVar[tuple[str, ...]] = (
        *("name", "test", "statistic", "df", "p_value", "adjusted_p"),
        *("effect", "effect_meaning", "effect_cutoff", "outcome", "verdict", "remedy"),
    )

    statistic: Array
    df: Array
    p_value: Array
    adjusted_p: Array
    effect: Array
    violated: Array
    slight: Array
    _obstacle: Array  #: 0, or why there is no test
    name: str = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.statistic)

    @property
    def test(self) -> str:
        """The test's name."""
        return WORDING[self.name].test

    @property
    def effect_meaning(self) -> str:
        """What `effect` measures."""
        return WORDING[self.name].effect

    @property
    def effect_cutoff(self) -> float:
        """A departure with a smaller effect is slight."""
        return WORDING[self.name].matters

    @property
    def outcome(self) -> Outcome:
        """One of "passed", "slight", "violated" and "untested"."""
        host = self._single()
        if np.isnan(host.p_value):
            return "untested"
        return "violated" if host.violated else "slight" if host.slight else "passed"

    @property
    def verdict(self) -> str:
        """The outcome, as a sentence."""
        host = self._single()
        if host.outcome != "untested":
            return host._fill(getattr(WORDING[self.name], host.outcome))
        why = "the input was refused" if host.status else _OBSTACLES[Obstacle(int(host._obstacle))]
        return f"The {self.test} test cannot be made: {why}."

    @property
    def remedy(self) -> str:
        """What is usually done where this assumption is violated, whatever the outcome here."""
        return WORDING[self.name].remedy

    def _fill(self, sentence: str) -> str:
        return sentence

    def _notes(self) -> list[str]:
        if self.outcome == "passed":
            return []
        return [f"{self.verdict} {self.remedy}" if self.violated else self.verdict]

    def _describe(self) -> Description:
        notes = self.notes or [self.verdict]
        return Description(f"The {self.test} test", table_of([self]), notes=notes)


class OutlierCheck(Check):
    """The outlier test: a `Check`, with the rows that fail it.

    Attributes
    ----------
    worst : int
        The position of the row with the largest |t|, or −1 if there is no test.
    flagged : array of shape (n,)
        The mask of the outliers. It is all False unless the departure is clear.
    rows : list
        Their labels.
    """

    _FIELDS: ClassVar = (*Check._FIELDS, "worst", "rows")

    worst: Array
    flagged: Array
    _labels: Labels = static()

    @property
    def rows(self) -> list[Any]:
        """The labels of the outliers."""
        flagged = self._single().flagged
        return self._labels.of_rows(len(flagged))[flagged].tolist()  # type: ignore[index,no-any-return]

    def _fill(self, sentence: str) -> str:
        return sentence.format(rows=self._labels.name_rows(self.flagged))


def table_of(checks: list[Check]) -> Table:
    shown = ("test", "statistic", "p_value", "adjusted_p", "effect", "outcome")
    columns = {field: [getattr(check, field) for check in checks] for field in shown}
    return Table("assumption", [check.name for check in checks], columns, digits=4)
