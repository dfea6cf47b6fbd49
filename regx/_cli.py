"""The command line: argument handling only."""

import json as jsonlib
import os
import sys
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter

import regx
from regx._display import plain

Flag = Annotated[bool, Parameter(negative=())]
Codes = Annotated[list[str] | None, Parameter(negative=(), allow_leading_hyphen=True)]

app = App(name="regx", help="Can this linear model be trusted?", version=regx.__version__)


@Parameter(name="*")
@dataclass(frozen=True)
class Model:
    """The arguments of every command that fits a model.

    Parameters
    ----------
    file
        Delimited text, a workbook, a parquet file, or example:hospital.
    formula
        The model, such as "y ~ a + log(b)" or "y ~ .".
    weights
        The column of precision weights.
    backend
        Where to compute.
    json
        Print the result's fields as JSON.
    sep
        The file's separator: one character, tab or space.
    decimal
        The file's decimal mark.
    encoding
        The file's encoding, such as cp1250.
    sheet
        The workbook's sheet: a name, or a number from 1.
    header
        The header's line, from 1. For a file with no header: names such as y,a,b, or false.
    missing
        One more code for a missing cell, such as -999. It may be repeated.
    """

    file: str
    formula: str
    _: KW_ONLY
    weights: str | None = None
    backend: Literal["numpy", "jax", "cupy", "auto"] = "numpy"
    json: Flag = False
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: str | None = None
    missing: Codes = None

    def fit(self) -> regx.Fit:
        from regx._tables.files import File  # It loads pandas, which --help has no use for.

        name = self.file.removeprefix("example:")
        path = name if name == self.file else regx.example(name)
        header = None if self.header is None else _header(self.header)
        file = File(path, self.sep, self.decimal, self.encoding, self.sheet, header, self.missing)
        return regx.fit(self.formula, file, weights=self.weights, backend=self.backend)

    def show(self, result: Any, **more: Any) -> None:
        """Print results as text, or as JSON with each of `more` under its name."""
        if self.json:
            _show(result.to_dict() | {name: other.to_dict() for name, other in more.items()})
        else:
            _show("\n\n".join(map(str, (result, *more.values()))))


@app.command
def fit(model: Model, *, rules: Literal["textbook", "minitab", "qsar"] = "textbook") -> None:
    """Fit a model, and list the rows to look at.

    Parameters
    ----------
    rules
        The cut-offs for unusual rows.
    """
    fitted = model.fit()
    model.show(fitted, unusual=regx.unusual(fitted, rules))


@app.command
def validate(
    model: Model,
    *,
    scheme: Literal["loo", "kfold", "ses", "res", "bootstrap"] | None = None,
    folds: int | None = None,
    order: Literal["random", "blocks", "venetian"] | None = None,
    fraction: float | None = None,
    repeats: int | None = None,
    resamples: int | None = None,
    groups: str | None = None,
    seed: int = 0,
) -> None:
    """Measure how well a model predicts rows that it was not fitted on.

    Parameters
    ----------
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
    """
    options = {
        "folds": folds,
        "order": order,
        "fraction": fraction,
        "repeats": repeats,
        "resamples": resamples,
    }
    chosen = _scheme(scheme, {k: v for k, v in options.items() if v is not None}, groups)
    model.show(regx.validate(model.fit(), chosen, seed=seed))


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


def _header(text: str) -> int | list[str]:
    if text.lower() in ("false", "none"):
        return False
    return int(text) if text.isdecimal() else [name.strip() for name in text.split(",")]


def _show(value: str | dict[str, Any]) -> None:
    print(value if isinstance(value, str) else jsonlib.dumps(value, allow_nan=False), flush=True)
