"""The groups of options that commands share."""

import json as jsonlib
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import regx
from regx._display import Description, paper, to_text

Flag = Annotated[bool, Parameter(negative=())]
Codes = Annotated[list[str] | None, Parameter(negative=(), allow_leading_hyphen=True)]
Texts = Annotated[list[str] | None, Parameter(negative=())]
Method = Literal["forward", "backward", "stepwise", "exhaustive"]

_RENDERERS = {"text": to_text, "markdown": paper.to_markdown, "latex": paper.to_latex}
_SCHEMES: dict[str, tuple[Any, dict[str, Any]]] = {
    "loo": (regx.LeaveOneOut, {}),
    "kfold": (regx.KFold, {"folds": 10, "order": "random", "repeats": 1}),
    "ses": (regx.EvaluationSet, {"fraction": 0.3}),
    "res": (regx.EvaluationSet, {"fraction": 0.3, "repeats": 1000}),
    "bootstrap": (regx.Bootstrap, {"resamples": 2000}),
}


@Parameter(name="*")
@dataclass(frozen=True)
class Model:
    """The arguments of every command that fits a model.

    Parameters
    ----------
    file
        Delimited text, a workbook, parquet, a Stata file, or example:hospital.
    formula
        The model, such as "y ~ a + log(b)" or "y ~ .".
    weights
        The column of precision weights.
    groups
        The column whose rows belong together. Errors, tests and resamples all allow for it.
    backend
        Where to compute.
    json
        Print the result's fields as JSON.
    format
        Print the tables as text, or as a paper would.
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
    summaries
        Rows that may be totals: drop, keep, or the numbers of those to leave out, such as 7,14.
    table
        Of tables that stand one below another: a number from 1, or all.
    """

    file: str
    formula: str
    _: KW_ONLY
    weights: str | None = None
    groups: str | None = None
    backend: Literal["numpy", "jax", "cupy", "auto"] = "numpy"
    json: Flag = False
    format: Literal["text", "markdown", "latex"] = "text"
    sep: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: str | None = None
    missing: Codes = None
    summaries: str | None = None
    table: str | None = None

    def __post_init__(self) -> None:
        if self.json and self.format != "text":
            raise ValueError("give --json or --format, not both")

    def fit(self) -> regx.Fit:
        table = self.to_read(self.file)
        return regx.fit(self.formula, table, weights=self.weights, backend=self.backend)

    def to_read(self, file: str) -> Any:
        """A file, to be read with these options."""
        from regx._tables.files import File  # It loads pandas, which --help has no use for.

        return File(
            path_of(file),
            sep=self.sep,
            decimal=self.decimal,
            encoding=self.encoding,
            sheet=self.sheet,
            header=None if self.header is None else _header(self.header),
            missing=self.missing,
            summaries=None if self.summaries is None else _summaries(self.summaries),
            table=int(self.table) if self.table and self.table.isdecimal() else self.table,
        )

    def new_rows(self, file: str) -> Any:
        """The same for a test file, to which the numbers of the data's rows do not apply."""
        is_by_number = self.summaries not in (None, "keep", "drop")
        return (replace(self, summaries=None) if is_by_number else self).to_read(file)

    def reading(self) -> dict[str, Any]:
        """The file, and the options that say how it was read."""
        others = "formula", "backend", "json", "format"
        return {name: value for name, value in _given(self).items() if name not in others}

    def show(self, result: Any, **more: Any) -> None:
        """Print results as text, or as JSON with each of `more` under its name."""
        more = {name: other for name, other in more.items() if other is not None}
        if self.json:
            show(result.to_dict() | {name: other.to_dict() for name, other in more.items()})
        else:
            parts, errors = [result, *more.values()], more.get("robust")
            shown = [_described(part, errors) for part in parts if part is not errors]
            show("\n\n".join(map(_RENDERERS[self.format], shown)))

    def clustered(self, fit: regx.Fit) -> regx.Robust | None:
        return None if self.groups is None else regx.robust(fit, groups=self.groups)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Errors:
    """The standard errors.

    Parameters
    ----------
    errors
        For an uneven variance, hc0 to hc3; for --groups, cr1 to cr3 (cr3); for series, hac.
    lags
        For hac: how many neighbours to reach. By default the data choose.
    """

    errors: Literal["hc0", "hc1", "hc2", "hc3", "cr1", "cr2", "cr3", "hac"] | None = None
    lags: int | None = None

    def of(self, fit: regx.Fit, groups: str | None) -> regx.Robust | None:
        is_usual = groups is None and not _given(self)
        return None if is_usual else regx.robust(fit, self.errors, groups=groups, lags=self.lags)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Search:
    """How terms are selected.

    Parameters
    ----------
    criterion
        aic (the default), aicc, bic, cp, r2_adj, press or p_value. With none, forward and backward
        walk the whole path.
    keep
        A term that stays in. It may be repeated.
    max_terms
        The most terms to select, those kept included.
    p_enter
        For p_value: the level at which a term enters (0.05).
    p_leave
        For p_value: the level at which a term leaves (0.1).
    time_limit
        For exhaustive: the most seconds to search (60).
    """

    criterion: str | None = None
    keep: Annotated[list[str] | None, Parameter(negative=())] = None
    max_terms: int | None = None
    p_enter: float | None = None
    p_leave: float | None = None
    time_limit: float | None = None

    def given(self) -> dict[str, Any]:
        return _given(self) | ({"criterion": None} if self.criterion == "none" else {})


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Steps(Search):
    """The procedure that follows the fit.

    Parameters
    ----------
    boxcox
        Transform the response by Box-Cox.
    select
        Select terms by this method.
    ridge
        Shrink the coefficients by ridge.
    resistant
        End with a fit that resists bad rows.
    """

    boxcox: Flag = False
    select: Method | None = None
    ridge: Flag = False
    resistant: Flag = False

    def applied(self, fit: regx.Fit, groups: str | None, seed: int) -> Any:
        options = self.given()
        model: Any = regx.boxcox(fit) if options.pop("boxcox") else fit
        method, shrink = options.pop("select", None), options.pop("ridge")
        if options.pop("resistant") and shrink:
            raise ValueError("give --ridge or --resistant, not both")
        if method is not None:
            model = regx.select(model, method, **options)
        elif options:
            raise ValueError(f"--{next(iter(options)).replace('_', '-')} needs --select")
        if self.resistant:
            return regx.resistant(model, groups=groups, seed=seed)
        return regx.ridge(model) if shrink else model


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Resampling:
    """The scheme.

    Parameters
    ----------
    scheme
        Leave-one-out, k-fold, a single or repeated evaluation set, or the bootstrap. By default
        the one that the other options imply, or else leave-one-out; in a report on a procedure,
        as many folds as stay quick.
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
    seed
        Chooses the resamples.
    """

    scheme: Literal["loo", "kfold", "ses", "res", "bootstrap"] | None = None
    folds: int | None = None
    order: Literal["random", "blocks", "venetian"] | None = None
    fraction: float | None = None
    repeats: int | None = None
    resamples: int | None = None
    seed: int = 0

    @property
    def names_a_scheme(self) -> bool:
        return bool(_given(self).keys() - {"seed"})

    def in_blocks(self) -> "Resampling":
        if (
            self.order not in (None, "blocks")
            or _given(self).keys() - {"scheme", "folds", "order", "seed"}
            or self.scheme not in (None, "kfold")
        ):
            raise ValueError(
                "--serial holds out blocks of rows, so of the scheme it takes only --folds"
            )
        return replace(self, order="blocks")

    def chosen(self, groups: str | None) -> Any:
        options = {name: v for name, v in _given(self).items() if name != "seed"}
        return _scheme(options.pop("scheme", None), options, groups)


def path_of(file: str) -> Any:
    name = file.removeprefix("example:")
    return name if name == file else regx.example(name)


def _described(part: Any, errors: regx.Robust | None) -> Description:
    """With other errors, the usual tests of the coefficients are not shown beside them."""
    if (
        errors is None
        or getattr(part, "names", None) != errors.names
        or isinstance(part, regx.Selection)
    ):
        return part._description()  # type: ignore[no-any-return]
    return errors._in_place_of(part._description())


def _given(options: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if value is not None}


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


def _summaries(text: str) -> str | list[int]:
    rows = [row.strip() for row in text.split(",")]
    return [int(row) for row in rows] if all(row.isdecimal() for row in rows) else text


def show(value: str | dict[str, Any]) -> None:
    print(value if isinstance(value, str) else jsonlib.dumps(value, allow_nan=False), flush=True)
