"""One result of each kind from made-up data, and what a user can see of each.

This file also runs under release 0.1, so `CASES` uses only names that the release had.
"""

import inspect
import math
import tempfile
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd

import regx
import regx.sklearn

ROWS = 30
SPLINES = "log(y) ~ C(a, contr.sum) + bs(x, df=4) + poly(z, 2) + scale(`d m`) + center(w)"
CONTRASTS = "y ~ C(a, [[1, 0], [-1, 1], [0, -1]]) + C(k, contr.helmert) + {x + z} + `1`"


def table(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(1, 9, (rows, 5)).round(2), columns=["x", "z", "w", "d m", "1"])
    data["a"], data["b"] = (
        np.resize(list("pqr"), rows),
        rng.permutation(np.resize(["u", "v"], rows)),
    )
    data["k"] = rng.permutation(np.resize([1, 2, 3], rows))
    data["y"] = (3 + 0.4 * data.x + 1.5 * (data.b == "u") + 0.3 * rng.normal(size=rows)) ** 2
    return data.assign(y=data.y.round(2), code=np.resize(["1.1", "2", "1.10", "3"], rows))


def new_table():
    """Inside the range of the splines."""
    new = table(6, seed=1)
    return new.assign(x=3 + new.x / 3)


def arrays(data, twin=False):
    X = data[["x", "z", "w"]].to_numpy()
    return np.column_stack([X, X[:, 0] + X[:, 1]]) if twin else X, data.y.to_numpy()


def gappy():
    data = table().assign(name=[f"Private {row}" for row in range(ROWS)])
    data.loc[3, "x"] = data.loc[8, "w"] = data.loc[11, "z"] = np.nan
    data.loc[20, "y"] += 60
    return data


def from_file():
    with tempfile.TemporaryDirectory() as folder:
        gappy().to_csv(path := Path(folder) / "trial.csv", index=False, sep=";", decimal=",")
        return regx.fit("y ~ x + b", path)


def formula(text, **options):
    return regx.fit(text, table(), **options)


def plain(**options):
    return regx.fit(*arrays(table()), **options)


def full():
    return regx.fit("y ~ a * x + b + log(z)", gappy(), weights="w")


def aliased():
    return regx.fit(*arrays(table(), twin=True))


def chain(fit):
    return regx.ridge(regx.select(regx.boxcox(fit, points=17)), [0.01, 1.0, 100.0])


def short_coded():
    """Once a has left, the release gave b one column, where it now gets two."""
    return regx.select(formula("y ~ 0 + a + b + x"), "backward", keep=["b", "x"], max_terms=2)


def used(result):
    """With its derived values worked out, and its formula's."""
    seen(result)
    return result


def batch(make):
    import jax

    X, y = (array.astype("f4") for array in arrays(table()))
    return jax.vmap(lambda y: make(regx.fit(X, y)))(np.stack([y, y[::-1]]))


def estimator(kind, **options):
    return kind(**options).fit(table()[["x", "z", "w"]], table().y)


def on_dask():
    import dask.array as da
    import dask.dataframe as dd

    fit = regx.fit("y ~ log(x) + z + b", dd.from_pandas(table(), 2))
    best = regx.select(regx.boxcox(fit, points=17))
    X, y = arrays(table())
    return {
        **{"fit": fit, "arrays": regx.fit(da.from_array(X, (15, 3)), y), "select": best},
        **{"selected": best.fit, "influence": regx.influence(fit), "unusual": regx.unusual(fit)},
        "validation": regx.validate(fit, regx.KFold(3, order="blocks")),
    }


CASES = {
    "fit_arrays": plain,
    "fit_aliased": aliased,
    "fit_no_intercept": lambda: plain(intercept=False),
    "fit_weights_counts": lambda: plain(weights=table().w, counts=np.arange(ROWS) % 3),
    "fit_wide": lambda: regx.fit(*arrays(table(3))),
    "fit_float32": lambda: plain(dtype="float32"),
    "fit_jax": lambda: plain(backend="jax"),
    "fit_jax_batch": lambda: batch(lambda fit: fit),
    "fit_frame": lambda: regx.fit(table()[["x", "a"]], table().y),
    "fit_file": from_file,
    "formula_interactions": full,
    "formula_dot": lambda: regx.fit("y ~ .", table().drop(columns="code")),
    "formula_constant": lambda: formula("y ~ 1"),
    "formula_splines": lambda: formula(SPLINES),
    "formula_contrasts": lambda: formula(CONTRASTS),
    "formula_no_intercept": lambda: formula("y ~ 0 + a + b + b:x", counts="k"),
    "formula_float32": lambda: regx.fit("y ~ log(x) + z", table()[["y", "x", "z"]].astype("f4")),
    "formula_boolean_sum": lambda: formula("y ~ I((x > 4) + (z > 5)) + C(k) + b + poly(w, 2)"),
    "formula_other_rows": lambda: formula("y ~ I(x - x.mean()) + z"),
    "formula_merged_codes": lambda: formula("y ~ C(code) + x"),
    "formula_used": lambda: used(formula(SPLINES)),
    "interval": lambda: full().predict_interval(new_table(), "confidence", 0.9),
    "influence": lambda: regx.influence(full()),
    "unusual": lambda: regx.unusual(full(), "minitab"),
    "collinearity": lambda: regx.collinearity(full()),
    "assumptions": lambda: regx.assumptions(full()),
    "check": lambda: regx.assumptions(full()).normality,
    "check_outliers": lambda: regx.assumptions(full()).outliers,
    "qq": lambda: regx.assumptions(full()).qq,
    "robust": lambda: regx.robust(full()),
    "boxcox": lambda: regx.boxcox(full(), points=17),
    "boxcox_given": lambda: regx.boxcox(plain(), points=17, lam=0.5),
    "select_stepwise": lambda: regx.select(full()),
    "select_exhaustive": lambda: regx.select(full(), "exhaustive", criterion="bic", n_best=2),
    "select_press": lambda: regx.select(full(), "forward", criterion="press"),
    "select_p_value": lambda: regx.select(plain(), "backward", criterion="p_value"),
    "select_keep": lambda: regx.select(full(), criterion="cp", keep=["log(z)"]),
    "select_aliased": lambda: regx.select(aliased(), keep=[0, 1, 3]),
    "select_no_intercept": lambda: regx.select(plain(intercept=False)),
    "select_short_coded": short_coded,
    "select_short_coded_fit": lambda: short_coded().fit,
    "select_boolean_sum": lambda: regx.select(CASES["formula_boolean_sum"](), keep=[0]),
    "select_fit": lambda: regx.select(full()).fit,
    "select_used": lambda: used(regx.select(full(), "backward")),
    "select_jax_batch": lambda: batch(regx.select),
    "path": lambda: regx.select(regx.boxcox(full(), points=17)).path,
    "ridge": lambda: regx.ridge(aliased()),
    "ridge_no_intercept": lambda: regx.ridge(plain(intercept=False), [0.1, 10.0]),
    "chain": lambda: chain(full()),
    "chain_frozen": lambda: chain(full()).frozen,
    "chain_float32": lambda: chain(plain(dtype="float32")),
    "comparison": lambda: regx.compare(formula("y ~ x"), formula("y ~ x + b")),
    "validation": lambda: regx.validate(full(), regx.Bootstrap(8), seed=3),
    "validation_chain": lambda: regx.validate(chain(full()), regx.KFold(3)),
    "validation_exhaustive": lambda: regx.validate(
        regx.select(plain(), "exhaustive"), regx.KFold(3)
    ),
    "choices": lambda: regx.validate(regx.select(full()), regx.Bootstrap(8)).choices,
    "scramble": lambda: regx.scramble(regx.select(plain()), 9),
    "bootstrap_coef": lambda: regx.bootstrap_coef(plain(), 40),
    "bias_variance": lambda: regx.bias_variance(regx.select(plain()).frozen),
    "external": lambda: regx.external(full(), new_table()),
    "report": lambda: regx.report(from_file(), groups="k", test=new_table()),
    "report_chain": lambda: regx.report(chain(plain()), regx.KFold(3)),
    "finding": lambda: regx.report(plain()).findings[0],
    "leave_one_out": lambda: regx.LeaveOneOut(groups=np.arange(ROWS) // 5),
    "k_fold": lambda: regx.KFold(3, repeats=2),
    "evaluation_set": lambda: regx.EvaluationSet(0.25, repeats=2),
    "bootstrap": lambda: regx.Bootstrap(3),
    "poisson_bootstrap": lambda: regx.PoissonBootstrap(3),
    "splits": lambda: regx.Splits(regx.KFold(2).counts(ROWS)),
    "splitter": lambda: regx.KFold(3).splitter(5),
    "regressor": lambda: estimator(regx.sklearn.Regressor, select="forward", ridge=True),
    "subset_selector": lambda: estimator(regx.sklearn.SubsetSelector),
    "status": lambda: regx.Status.NOT_FINITE | regx.Status.NO_ROWS,
    "containers": lambda: {"models": [fit := plain(), regx.select(fit)], "note": ("kept", 1)},
}

SINCE_THE_RELEASE = {
    "formula_offset": lambda: formula("y ~ ns(x, 2) + relevel(a, 'q') + offset(z)"),
    "clustered": lambda: regx.robust(plain(), "cr2", groups=np.arange(ROWS) // 5),
    "anova": lambda: regx.anova(formula("y ~ a + x")),
    "hypothesis": lambda: regx.hypothesis(plain(), "x1 = x2", errors=regx.robust(plain(), "hac")),
    "means": lambda: regx.means(formula("y ~ a + x"), "a"),
    "resistant": lambda: regx.resistant(plain()),
    "side_by_side": lambda: regx.compare(plain(), regx.ridge(plain()), of="coef"),
    "scramble_groups": lambda: regx.scramble(plain(), 9, groups=np.arange(ROWS) // 5),
    "bootstrap_groups": lambda: regx.bootstrap_coef(plain(), 20, groups=np.arange(ROWS) // 5),
    "learn_pipeline": lambda: regx.learn(full(), regx.Pipeline(regx.LeastSquares())),
    "learn_groups": lambda: regx.learn(aliased(), regx.LeastSquares(), groups=np.arange(ROWS) // 5),
    "learn_estimator": lambda: regx.learn(regx.select(plain()), regx.sklearn.Regressor()),
}


@cache
def made(name):
    return (CASES | SINCE_THE_RELEASE)[name]()


def fields_by_tag():
    """What today's format stores of each kind of object."""
    from regx._pickling.format import field_names
    from regx._pickling.tags import PLACES

    def names(make):
        return field_names(make) if isinstance(make, type) else inspect.signature(make).parameters

    return {tag: " ".join(sorted(names(resolve_name(place)))) for tag, place in PLACES.items()}


def seen(result):
    """What a user can get from a result, as plain values."""
    if isinstance(result, dict):
        return {name: seen(each) for name, each in result.items()}
    if type(result) in (list, tuple):
        return [seen(each) for each in result]
    if isinstance(result, str | int | regx.Finding):
        return as_plain(result)
    if hasattr(result, "splitter"):
        return {"text": str(result), "counts": as_plain(result.counts(ROWS))}
    if hasattr(result, "get_n_splits"):
        return as_plain(list(result.split(table())))
    if hasattr(result, "get_params"):
        use = getattr(result, "predict", None) or result.transform
        found = {"result_": seen(result.result_), "options": as_plain(result.get_params())}
        return found | {"output": as_plain(use(new_table()[["x", "z", "w"]]))}
    if np.ndim(getattr(result, "status", 0)):  # From jax.vmap
        return {"coef": as_plain(result.coef)}
    frame = result.to_frame()
    found = {"to_dict": result.to_dict(), "attributes": _attributes(result), "text": str(result)}
    found["frame"] = as_plain({"index": frame.index.tolist(), **frame.to_dict("list")})
    return found | (_of_model(result) if hasattr(result, "predict") else {})


def _of_model(model):
    base = getattr(model, "base", model)
    new = new_table()
    if "x1" in base.names:
        new = arrays(new, twin="x4" in base.names)[0]
        new[-1, -1] += 1  # With a twin, this row is outside the span.
    attempts = {
        "predict": lambda: model.predict(new),
        "interval": lambda: model.predict_interval(new).upper,
        "external": lambda: regx.external(model, new).rmse,
        "validation": lambda: regx.validate(model, regx.KFold(3), seed=1).predicted_by_row,
    }
    if isinstance(model, regx.Selection):
        attempts["fit.predict"] = lambda: model.fit.predict(new_table())
    found = {}
    for name, attempt in attempts.items():
        try:
            found[name] = as_plain(attempt())
        except (ValueError, TypeError):
            found[name] = "refused"
    return found


def _attributes(result):
    """Those that are numbers, text or arrays."""
    found = {}
    for name in dir(result):
        if name[0].islower() and name != "ops":
            value = getattr(result, name)
            if value is None or isinstance(value, str | int | float) or hasattr(value, "dtype"):
                found[name] = as_plain(value)
    return found


def as_plain(value):
    value = np.asarray(value).tolist() if hasattr(value, "dtype") else value
    if isinstance(value, dict):
        return {str(name): as_plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
