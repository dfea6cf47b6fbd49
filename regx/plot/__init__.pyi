from ._columns import added_variable, correlation, deleted_coef, without_rows
from ._paths import bias_variance, boxcox, cp, criterion, r2_q2, ridge
from ._resamples import distribution, inclusion, scramble
from ._residuals import histogram, observed, qq, residuals, scale_location
from ._rows import cook, dffits, leverage, standardized, studentized, williams
from ._steps import choices, coef_path, path

__all__ = [
    "added_variable",
    "bias_variance",
    "boxcox",
    "choices",
    "coef_path",
    "cook",
    "correlation",
    "cp",
    "criterion",
    "deleted_coef",
    "dffits",
    "distribution",
    "histogram",
    "inclusion",
    "leverage",
    "observed",
    "path",
    "qq",
    "r2_q2",
    "residuals",
    "ridge",
    "scale_location",
    "scramble",
    "standardized",
    "studentized",
    "williams",
    "without_rows",
]
