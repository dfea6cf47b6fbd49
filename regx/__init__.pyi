from . import plot
from . import sklearn as sklearn
from ._backend import backends
from ._backend.ops import BackendError
from ._diagnostics.assumptions import Assumptions, assumptions
from ._diagnostics.collinearity import Collinearity, collinearity
from ._diagnostics.influence import Influence, dfbetas, hat_matrix, influence
from ._diagnostics.normality import QQ
from ._diagnostics.unusual import Unusual, unusual
from ._diagnostics.verdicts import Check
from ._entry import example, fit
from ._inference.anova import Anova, anova
from ._inference.hypothesis import Hypothesis, hypothesis
from ._inference.lack_of_fit import LackOfFit
from ._inference.means import Means, Pairs, means
from ._inference.robust import Robust, robust
from ._learning.fitted import Choice, Fitted, ModelPath, Predictor, Step
from ._learning.least_squares import LeastSquares
from ._learning.linear import Linear
from ._learning.pipeline import Pipeline
from ._learning.procedure import Procedure
from ._learning.protocols import Learner, TrainingRows, TrainingSets
from ._learning.tuned import Tuned
from ._linalg.root import Root
from ._model.fit import Fit
from ._model.prediction import Interval
from ._model.result import Status
from ._pickling import restore
from ._procedures.boxcox.boxcox import boxcox
from ._procedures.boxcox.result import BoxCox
from ._procedures.learned.learn import learn
from ._procedures.learned.result import Learned
from ._procedures.resistant.resistant import Resistant, resistant
from ._procedures.ridge.ridge import Ridge, ridge
from ._procedures.selection.compare import Comparison, compare
from ._procedures.selection.path import Path
from ._procedures.selection.select import select
from ._procedures.selection.selection import Selection
from ._procedures.selection.side_by_side import Coefficients
from ._report.findings import Finding
from ._report.report import Report, report
from ._resampling.schemes import (
    Bootstrap,
    EvaluationSet,
    KFold,
    LeaveOneOut,
    PoissonBootstrap,
    Scheme,
)
from ._resampling.splits import Splits
from ._storage.load import load
from ._tables.files import read
from ._tables.origin import ReadWarning
from ._validation.bias_variance import BiasVariance, bias_variance
from ._validation.bootstrap_coef import bootstrap_coef
from ._validation.choices import Choices
from ._validation.coef_draws import BootstrapCoef
from ._validation.external import External, external
from ._validation.resample import Batch, resample
from ._validation.scramble import Scramble, scramble
from ._validation.validate import validate
from ._validation.validation import Validation

__version__: str

__all__ = [
    "QQ",
    "Anova",
    "Assumptions",
    "BackendError",
    "Batch",
    "BiasVariance",
    "Bootstrap",
    "BootstrapCoef",
    "BoxCox",
    "Check",
    "Choice",
    "Choices",
    "Coefficients",
    "Collinearity",
    "Comparison",
    "EvaluationSet",
    "External",
    "Finding",
    "Fit",
    "Fitted",
    "Hypothesis",
    "Influence",
    "Interval",
    "KFold",
    "LackOfFit",
    "Learned",
    "Learner",
    "LeastSquares",
    "LeaveOneOut",
    "Linear",
    "Means",
    "ModelPath",
    "Pairs",
    "Path",
    "Pipeline",
    "PoissonBootstrap",
    "Predictor",
    "Procedure",
    "ReadWarning",
    "Report",
    "Resistant",
    "Ridge",
    "Robust",
    "Root",
    "Scheme",
    "Scramble",
    "Selection",
    "Splits",
    "Status",
    "Step",
    "TrainingRows",
    "TrainingSets",
    "Tuned",
    "Unusual",
    "Validation",
    "anova",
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
    "hypothesis",
    "influence",
    "learn",
    "load",
    "means",
    "plot",
    "read",
    "report",
    "resample",
    "resistant",
    "restore",
    "ridge",
    "robust",
    "scramble",
    "select",
    "unusual",
    "validate",
]
