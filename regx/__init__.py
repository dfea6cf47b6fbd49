"""Can this linear model be trusted? Diagnostics and resampling on numpy, jax and cupy."""

from regx._backend import backends
from regx._backend.choice import BackendError
from regx._diagnostics.influence import Influence, dfbetas, hat_matrix, influence
from regx._diagnostics.unusual import Unusual, unusual
from regx._model.fit import Fit
from regx._model.prediction import Interval
from regx._model.result import Status
from regx._resampling.schemes import Bootstrap, EvaluationSet, KFold, LeaveOneOut
from regx._resampling.splits import Splits
from regx._tables import example, fit
from regx._validation.validate import Validation, validate

__version__ = "0.1.0"

__all__ = [
    "BackendError",
    "Bootstrap",
    "EvaluationSet",
    "Fit",
    "Influence",
    "Interval",
    "KFold",
    "LeaveOneOut",
    "Splits",
    "Status",
    "Unusual",
    "Validation",
    "backends",
    "dfbetas",
    "example",
    "fit",
    "hat_matrix",
    "influence",
    "unusual",
    "validate",
]
