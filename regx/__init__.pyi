from . import plot
from . import sklearn as sklearn
from ._backend import backends
from ._backend.ops import BackendError
from ._boxcox.boxcox import boxcox
from ._boxcox.result import BoxCox
from ._diagnostics.assumptions import Assumptions, assumptions
from ._diagnostics.collinearity import Collinearity, collinearity
from ._diagnostics.influence import Influence, dfbetas, hat_matrix, influence
from ._diagnostics.normality import QQ
from ._diagnostics.robust import Robust, robust
from ._diagnostics.unusual import Unusual, unusual
from ._diagnostics.verdicts import Check
from ._model.fit import Fit
from ._model.prediction import Interval
from ._model.procedure import Procedure
from ._model.result import Status
from ._report.findings import Finding
from ._report.report import Report, report
from ._resampling.schemes import Bootstrap, EvaluationSet, KFold, LeaveOneOut, PoissonBootstrap
from ._resampling.splits import Splits
from ._ridge.ridge import Ridge, ridge
from ._selection.compare import Comparison, compare
from ._selection.path import Path
from ._selection.select import select
from ._selection.selection import Selection
from ._tables import example, fit
from ._tables.files import read
from ._tables.origin import ReadWarning
from ._validation.bias_variance import BiasVariance, bias_variance
from ._validation.bootstrap_coef import BootstrapCoef, bootstrap_coef
from ._validation.choices import Choices
from ._validation.external import External, external
from ._validation.resample import Batch, resample
from ._validation.scramble import Scramble, scramble
from ._validation.validate import validate
from ._validation.validation import Validation

__version__: str

__all__ = [
    "QQ",
    "Assumptions",
    "BackendError",
    "Batch",
    "BiasVariance",
    "Bootstrap",
    "BootstrapCoef",
    "BoxCox",
    "Check",
    "Choices",
    "Collinearity",
    "Comparison",
    "EvaluationSet",
    "External",
    "Finding",
    "Fit",
    "Influence",
    "Interval",
    "KFold",
    "LeaveOneOut",
    "Path",
    "PoissonBootstrap",
    "Procedure",
    "ReadWarning",
    "Report",
    "Ridge",
    "Robust",
    "Scramble",
    "Selection",
    "Splits",
    "Status",
    "Unusual",
    "Validation",
    "assumptions",
    "backends",
    "bias_variance",
    "bootstrap_coef",
    "boxcox",
    "collinearity",
    "compare",
    "dfbetas",
    "example",
    "external",
    "fit",
    "hat_matrix",
    "influence",
    "plot",
    "read",
    "report",
    "resample",
    "ridge",
    "robust",
    "scramble",
    "select",
    "unusual",
    "validate",
]
