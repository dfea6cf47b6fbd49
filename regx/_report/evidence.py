"""Every check that applies to a model. One that cannot be made leaves its reason instead."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from regx._backend import stream
from regx._diagnostics.assumptions import Assumptions, assumptions
from regx._diagnostics.collinearity import Collinearity, collinearity
from regx._diagnostics.partial import spread_trend
from regx._diagnostics.unusual import Unusual, unusual
from regx._inference.robust import Robust, robust
from regx._learning.procedure import (
    Procedure,
    base_of,
    chain,
    ends_in_least_squares,
    final_fit,
    onward_of,
)
from regx._model.fit import Fit
from regx._procedures.boxcox.boxcox import boxcox
from regx._procedures.boxcox.result import BoxCox
from regx._procedures.ridge.ridge import Ridge
from regx._procedures.selection.selection import Selection
from regx._report import budget
from regx._resampling.loop import plan_for
from regx._resampling.schemes import LeaveOneOut
from regx._tables.origin import identity_of
from regx._validation.bias_variance import BiasVariance, bias_variance
from regx._validation.bootstrap_coef import bootstrap_coef
from regx._validation.coef_draws import BootstrapCoef
from regx._validation.external import External, external
from regx._validation.scramble import Scramble, scramble
from regx._validation.validate import validate
from regx._validation.validation import Validation
from regx.plot._options import RulesName

T = TypeVar("T")

#: A test's p-value must be below this to raise an alarm. Up to its own level it gives a note.
ALARM = 0.01
# The scale-location line is one more test, so it gets a fifth of that.
_TREND_ALARM, _TREND_R2 = ALARM / 5, 0.01
# The slope is not trusted where the design alone inflates a test of the variance this much.
_MOST_INFLATION = 1.5
# The fewest resamples that are worth making, and the most that are needed
_PERMUTATIONS, _DRAWS = (39, 999), (500, 2000)
#: The steps that have a field in `Evidence`, and always a key in JSON, in their sections' order.
STEP_FIELDS = ("selection", "boxcox", "ridge")
#: The checks that need a least-squares fit, and what any other model lacks for them.
OF_LEAST_SQUARES = {
    "fit": "standard errors or tests of coefficients",
    "bootstrap": "bootstrap intervals of coefficients",
    "unusual": "leverage, studentized residuals or Cook's distances",
    "assumptions": "tests of linearity, constant variance, independence or normality",
    "robust": "robust standard errors",
    "collinearity": "variance inflation factors",
    "boxcox": "residuals from which Box-Cox could suggest a power",
    "bias_variance": "full fit to stand in for the truth, against which bias is measured",
}
_POWER = r"\b(log\w*|sqrt|cbrt|power|exp)\(|\*\*|\(1 ?/"


@dataclass(repr=False)
class Evidence:
    """Results in numpy arrays. One that is None does not apply, or has its reason in `missing`."""

    model: Fit | Procedure
    backend: str
    library: dict[str, str]  #: the version of the backend's library
    seed: int
    inputs: tuple[str | None, ...] = ()  #: the identities of the files that were read
    fit: Fit | None = None  #: the least-squares fit that the model ends with, or shrinks
    validation: Validation | None = None
    scramble: Scramble | None = None
    external: External | None = None
    bootstrap: BootstrapCoef | None = None
    unusual: Unusual | None = None
    assumptions: Assumptions | None = None
    collinearity: Collinearity | None = None
    candidates: Collinearity | None = None  #: among all the terms that a selection chose from
    robust: Robust | None = None
    selection: Selection | None = None
    bias_variance: BiasVariance | None = None
    boxcox: BoxCox | None = None  #: the model's own step, or else one that is indicated
    ridge: Ridge | None = None
    trend: Fit | None = None  #: the scale-location line, if it clearly slopes
    no_power_helps: bool = False  #: Box-Cox was tried, and 1 is inside its interval
    missing: dict[str, str] = field(default_factory=dict)

    @property
    def transformed(self) -> bool:
        return onward_of(self.model).transformation is not None

    @property
    def steps(self) -> dict[str, Procedure]:
        """The model's own steps, first to last, by the names of their sections."""
        return {step._outline.section: step for step in chain(self.model)}

    @property
    def learned(self) -> Procedure | None:
        """The result of `learn`, if the model is one."""
        return self.steps.get("learned")

    @property
    def shrunk(self) -> bool:
        """Whether the model's last step shrinks `fit`."""
        return isinstance(self.model, Procedure) and self.model._outline.shrinks_least_squares

    @property
    def rests_on_least_squares(self) -> bool:
        """Whether the checks of a least-squares fit say anything about the model."""
        return self.shrunk or ends_in_least_squares(self.model)

    @property
    def set_aside(self) -> Any:
        """A mask of the rows that the model does not try to fit, or None if there are none."""
        rows = self.model._set_aside() if isinstance(self.model, Procedure) else None
        return rows if rows is not None and rows.any() else None

    @property
    def suggested(self) -> BoxCox | None:
        """A transformation that the residuals call for, and that the model does not have."""
        return None if self.transformed else self.boxcox

    @property
    def binary(self) -> bool:
        base = base_of(self.model)
        y = base._with_offset(base._factor.response.values)
        return bool(np.isin(y, (0, 1)).all() and y.min() < y.max())

    @property
    def may_transform(self) -> bool:
        """Whether to suggest a power: the response has none yet, and one would change it."""
        base = base_of(self.model)
        name, columns = base._labels.response, getattr(base._source, "table", ())
        by_formula = base.formula and name not in columns and re.search(_POWER, name)
        return not (self.transformed or by_formula or self.binary or base.has_offset)

    @property
    def has_factor(self) -> bool:
        return bool(getattr(base_of(self.model)._source, "levels", None))

    def attempt(self, name: str, make: Callable[[], T]) -> T | None:
        try:
            return make()
        except ValueError as error:  # regx refuses with this, and says why.
            self.missing[name] = str(error)
            return None


def gather(
    model: Fit | Procedure, scheme: Any, groups: Any, seed: Any, rules: RulesName, test: Any
) -> Evidence:
    """A bad `scheme`, `groups` or `test` is the caller's mistake, and so is raised."""
    ops = base_of(model)._ops
    with ops.scope():
        seed = stream.seed_number(ops, stream.seed_words(ops, seed))
    model, whole = model._single(), getattr(scheme, "groups", None) if groups is None else groups
    if whole is not None and isinstance(model, Procedure):
        model = model._allowing_for(whole)
    version = getattr(sys.modules.get(ops.name), "__version__", "unknown")
    found = Evidence(model, f"{ops.name}, float{ops.bits}", {ops.name: version}, seed)
    found.inputs = identity_of(getattr(base_of(model)._source, "table", None)), identity_of(test)
    for name in found.steps.keys() & STEP_FIELDS:
        setattr(found, name, found.steps[name])
    if test is not None:
        found.external = external(model, *(test if isinstance(test, tuple) else (test,)))
    _resample(found, scheme, groups, whole)
    _check_candidates(found)
    if found.rests_on_least_squares:
        found.fit = found.attempt("fit", lambda: _least_squares_fit(found))
    else:
        _leave_out_least_squares(found)
    if found.fit is not None:
        _diagnose(found, found.fit, rules)
        if whole is not None:
            found.robust = found.attempt("robust", partial(robust, found.fit, groups=whole))
    return found


def _resample(found: Evidence, scheme: Any, groups: Any, whole: Any) -> None:
    """`whole` are the groups, whether they were given to the report or to its scheme."""
    model, base, seed = found.model, base_of(found.model), found.seed

    def by_default() -> Validation:
        units = plan_for(base, LeaveOneOut(groups=groups), seed, None)[0].units
        return validate(model, budget.default_scheme(model, units, groups), seed=seed)

    def scrambled() -> Scramble:
        if found.set_aside is not None:
            raise ValueError("its squared errors would be mostly those of the rows set aside")
        count = budget.affordable(model, *_PERMUTATIONS, "regx.scramble")
        return scramble(model, count, groups=whole, seed=seed)

    def drawn() -> BootstrapCoef:
        draws = budget.affordable(base, *_DRAWS, "regx.bootstrap_coef")
        return bootstrap_coef(base, draws, groups=whole, seed=seed)

    if scheme is not None:
        found.validation = validate(model, scheme, seed=seed, groups=groups)
    else:
        found.validation = (
            found.attempt("validation", by_default) if groups is None else by_default()
        )
    found.scramble = found.attempt("scramble", scrambled)
    if isinstance(model, Fit):  # After a choice, intervals that hold it fixed would be too narrow.
        found.bootstrap = found.attempt("bootstrap", drawn)
    elif found.rests_on_least_squares and model._recipe.along_path is not None:
        found.bias_variance = found.attempt("bias_variance", lambda: bias_variance(model.frozen))


def _leave_out_least_squares(found: Evidence) -> None:
    for name, lacking in OF_LEAST_SQUARES.items():
        has_own = name in ("fit", "robust") and hasattr(found.model, "stderr")
        if name not in found.steps and not has_own:
            found.missing[name] = f"the model is not least squares, so it has no {lacking}"


def _check_candidates(found: Evidence) -> None:
    def of_any_step() -> Collinearity | None:
        fits = (step._candidates() for step in chain(found.model))
        return next((_collinearity(fit) for fit in fits if fit is not None), None)

    found.candidates = found.attempt("candidates", of_any_step)


def _least_squares_fit(found: Evidence) -> Fit:
    model = found.model
    if isinstance(model, Procedure) and found.shrunk:
        model = model.inner
    return final_fit(model, "has no fit to check")


def _collinearity(fit: Fit) -> Collinearity:
    return collinearity(budget.correlatable(fit))


def _diagnose(found: Evidence, fit: Fit, rules: RulesName) -> None:
    found.unusual = unusual(fit, rules)
    found.collinearity = found.attempt("collinearity", lambda: _collinearity(fit))
    checks = found.assumptions = found.attempt("assumptions", lambda: assumptions(fit))
    if checks is None:
        return
    if checks.constant_variance.outcome != "untested" and np.isfinite(checks.normality.p_value):
        trend = spread_trend(fit)
        if (
            trend.p_values[1] < _TREND_ALARM
            and trend.r2 > _TREND_R2
            and checks.inflation < _MOST_INFLATION
        ):
            found.trend = trend
    uneven = found.trend is not None or checks.constant_variance.violated
    if uneven:
        found.robust = found.attempt("robust", lambda: robust(fit))
    shape = checks.constant_variance, checks.normality, checks.linearity
    doubted = any(check.violated and check.adjusted_p < ALARM for check in shape)
    if (doubted or found.trend is not None) and found.may_transform:
        power = found.attempt("boxcox", lambda: boxcox(fit))
        found.no_power_helps = power is not None and bool(power.rounded == 1)
        found.boxcox = None if found.no_power_helps else power
