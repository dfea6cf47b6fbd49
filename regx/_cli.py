"""The command line: argument handling only."""

import json as jsonlib
import os
import sys
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter

import regx
from regx._display import plain

Backend = Literal["numpy", "jax", "cupy", "auto"]
Flag = Annotated[bool, Parameter(negative=())]

app = App(name="regx", help="Can this linear model be trusted?", version=regx.__version__)


@app.command
def fit(
    file: str,
    formula: str,
    /,
    *,
    weights: str | None = None,
    rules: Literal["textbook", "minitab", "qsar"] = "textbook",
    backend: Backend = "numpy",
    json: Flag = False,
) -> None:
    """Fit a model, and list the rows to look at.

    Parameters
    ----------
    file
        A CSV file, or example:hospital.
    formula
        The model, such as "y ~ a + log(b)" or "y ~ .".
    weights
        The column of precision weights.
    rules
        The cut-offs for unusual rows.
    backend
        Where to compute.
    json
        Print the result's fields as JSON.
    """
    model = _fit(file, formula, weights, backend)
    rows = regx.unusual(model, rules)
    _show(model.to_dict() | {"unusual": rows.to_dict()} if json else f"{model}\n\n{rows}")


@app.command
def validate(
    file: str,
    formula: str,
    /,
    *,
    scheme: Literal["loo", "kfold", "ses", "res", "bootstrap"] | None = None,
    folds: int | None = None,
    order: Literal["random", "blocks", "venetian"] | None = None,
    fraction: float | None = None,
    repeats: int | None = None,
    resamples: int | None = None,
    groups: str | None = None,
    seed: int = 0,
    weights: str | None = None,
    backend: Backend = "numpy",
    json: Flag = False,
) -> None:
    """Measure how well a model predicts rows that it was not fitted on.

    Parameters
    ----------
    file
        A CSV file, or example:hospital.
    formula
        The model, such as "y ~ a + log(b)" or "y ~ .".
    scheme
        Leave-one-out, k-fold, a single or repeated evaluation set, or the bootstrap. By default
        the one that the other options imply, or else leave-one-out.
    folds
        For kfold: the number of folds (10).
    order
        For kfold: how rows go into folds (random).
    fraction
        For ses and res: the share of rows to hold out (0.3).
    repeats
        For kfold (1) and res (1000): how many times.
    resamples
        For bootstrap: the number of draws (2000).
    groups
        The column whose rows move together.
    seed
        Chooses the resamples.
    weights
        The column of precision weights.
    backend
        Where to compute.
    json
        Print the result's fields as JSON.
    """
    options = {
        "folds": folds,
        "order": order,
        "fraction": fraction,
        "repeats": repeats,
        "resamples": resamples,
    }
    chosen = _scheme(scheme, {k: v for k, v in options.items() if v is not None}, groups)
    result = regx.validate(_fit(file, formula, weights, backend), chosen, seed=seed)
    _show(result.to_dict() if json else str(result))


@app.command
def backends(*, json: Flag = False) -> None:
    """List the backends, and whether each works on this machine.

    Parameters
    ----------
    json
        Print them as JSON.
    """
    found = regx.backends()
    _show(found if json else "\n".join(f"{name:7}{state}" for name, state in found.items()))


def main(arguments: list[str] | None = None) -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")  # Not every console has "²".
    try:
        app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (CycloptsError, ValueError, TypeError, OSError, regx.BackendError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"regx: {plain(' '.join(message.split()))}", file=sys.stderr)
        sys.exit(2)


_SCHEMES: dict[str, tuple[Any, dict[str, Any]]] = {
    "loo": (regx.LeaveOneOut, {}),
    "kfold": (regx.KFold, {"folds": 10, "order": "random", "repeats": 1}),
    "ses": (regx.EvaluationSet, {"fraction": 0.3}),
    "res": (regx.EvaluationSet, {"fraction": 0.3, "repeats": 1000}),
    "bootstrap": (regx.Bootstrap, {"resamples": 2000}),
}


def _scheme(name: str | None, options: dict[str, Any], groups: str | None) -> Any:
    for candidate in [name] if name else _SCHEMES:
        kind, defaults = _SCHEMES[candidate]
        if options.keys() <= defaults.keys():
            return kind(
                **{"k" if k == "folds" else k: v for k, v in (defaults | options).items()},
                groups=groups,
            )
    flags = " and ".join(f"--{option}" for option in options if not name or option not in defaults)
    raise ValueError(
        f"--scheme {name} does not take {flags}" if name else f"no scheme takes both {flags}"
    )


def _fit(file: str, formula: str, weights: str | None, backend: str) -> regx.Fit:
    path = regx.example(file.removeprefix("example:")) if file.startswith("example:") else file
    return regx.fit(formula, path, weights=weights, backend=backend)


def _show(value: str | dict[str, Any]) -> None:
    print(value if isinstance(value, str) else jsonlib.dumps(value, allow_nan=False), flush=True)
