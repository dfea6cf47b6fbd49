from ._backend import backends
from ._backend.choice import BackendError
from ._diagnostics.assumptions import Assumptions, assumptions
from ._diagnostics.collinearity import Collinearity, collinearity
from ._diagnostics.influence import Influence, dfbetas, hat_matrix, influence
from ._diagnostics.normality import QQ
from ._diagnostics.robust import Robust, robust
from ._diagnostics.unusual import Unusual, unusual
from ._diagnostics.verdicts import Check
from ._model.fit import Fit
from ._model.prediction import Interval
from ._model.result import Status
from ._resampling.schemes import Bootstrap, EvaluationSet, KFold, LeaveOneOut
from ._resampling.splits import Splits
from ._selection.compare import Comparison, compare
from ._selection.path import Path
from ._selection.select import select
from ._selection.selection import Selection
from ._tables import example, fit
from ._tables.files import read
from ._validation.resample import Batch, resample
from ._validation.validate import Validation, validate

__version__: str

__all__ = [
    "QQ",
    "Assumptions",
    "BackendError",
    "Batch",
    "Bootstrap",
    "Check",
    "Collinearity",
    "Comparison",
    "EvaluationSet",
    "Fit",
    "Influence",
    "Interval",
    "KFold",
    "LeaveOneOut",
    "Path",
    "Robust",
    "Selection",
    "Splits",
    "Status",
    "Unusual",
    "Validation",
    "assumptions",
    "backends",
    "collinearity",
    "compare",
    "dfbetas",
    "example",
    "fit",
    "hat_matrix",
    "influence",
    "read",
    "resample",
    "robust",
    "select",
    "unusual",
    "validate",
]
