"""Correct digits on NIST's certified regressions, beside other tools.

`REGX_REFERENCE_DATA` names a folder that holds nist/certified.json and the data sets.
"""

import json
import os
import shutil
import subprocess
import warnings
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import regx
from benchmarks.measure import heading, row

R_PROGRAM = """
d <- as.matrix(read.table(file("stdin"))); y <- d[, ncol(d)]; X <- d[, -ncol(d), drop = FALSE]
fit <- if ({intercept}) lm(y ~ X) else lm(y ~ 0 + X)
cat(sprintf("%.17g", c(coef(fit), suppressWarnings(sqrt(diag(vcov(fit)))))))
"""


def run(only):
    if "REGX_REFERENCE_DATA" not in os.environ:
        raise SystemExit("set REGX_REFERENCE_DATA to the folder that holds nist/")
    tools = {"regx": partial(with_regx, "numpy")}
    optional = [
        ("regx on jax", find_spec("jax"), partial(with_regx, "jax")),
        ("R `lm`", shutil.which("Rscript"), with_r),
        ("statsmodels", find_spec("statsmodels"), with_statsmodels),
        ("scikit-learn", find_spec("sklearn"), with_scikit_learn),
    ]
    tools |= {name: tool for name, present, tool in optional if present}
    heading("Data set", "Attainable", *tools)
    for name, X, y, certified in problems(Path(os.environ["REGX_REFERENCE_DATA"]) / "nist"):
        if only in name:
            cells = [
                "{coefficients:.1f} / {standard_errors:.1f}".format(
                    **certified["attainable_digits"]
                )
            ]
            for tool in tools.values():
                found = zip(
                    tool(X, y, certified["intercept"]),
                    ("coefficients", "standard_errors"),
                    strict=False,
                )
                cells.append(" / ".join(f"{digits(v, certified[key]):.1f}" for v, key in found))
            row(name, *cells)


def problems(folder):
    for name, certified in json.loads((folder / "certified.json").read_text()).items():
        table = np.genfromtxt(folder / certified["file"], delimiter=",", names=True)
        terms = (term.partition("^") for term in certified["terms"] if term != "1")
        X = np.column_stack([table[column] ** int(power or 1) for column, _, power in terms])
        yield name, X, table[certified["response"]], certified


def digits(values, certified):
    """The fewest correct digits, from 0 to 15. Against a certified 0 the error is absolute."""
    if not np.isfinite(values).all():
        return 0.0
    pairs = zip(map(Decimal, np.asarray(values).tolist()), map(Decimal, certified), strict=True)
    error = max(abs((value - true) / (true or 1)) for value, true in pairs)
    return float(np.clip(-np.log10(float(error) or 1e-15), 0, 15)) + 0


def with_regx(backend, X, y, intercept):
    fit = regx.fit(X, y, intercept=intercept, backend=backend)
    return np.asarray(fit.coef), np.asarray(fit.stderr)


def with_r(X, y, intercept):
    text = "\n".join(" ".join(map(float.hex, line)) for line in np.column_stack([X, y]).tolist())
    command = ["Rscript", "-e", R_PROGRAM.format(intercept=str(intercept).upper())]
    printed = subprocess.check_output(command, input=text + "\n", text=True)
    return np.array(printed.replace("NA", "nan").split(), float).reshape(2, -1)


def with_statsmodels(X, y, intercept):
    from statsmodels.api import OLS

    with warnings.catch_warnings(action="ignore"):
        fit = OLS(y, np.column_stack([np.ones(len(y))] * intercept + [X])).fit()
    return fit.params, fit.bse


def with_scikit_learn(X, y, intercept):
    from sklearn.linear_model import LinearRegression

    fit = LinearRegression(fit_intercept=intercept).fit(X, y)
    return (np.r_[[fit.intercept_] * intercept, fit.coef_],)
