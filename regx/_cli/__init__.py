"""The command line: argument handling only."""

import os
import sys
from dataclasses import replace
from typing import Any, Literal, get_args

from cyclopts import App, CycloptsError, MissingArgumentError, UnusedCliTokensError

import regx
from regx._cli.options import (
    Errors,
    Flag,
    Method,
    Model,
    Resampling,
    Search,
    Steps,
    Texts,
    path_of,
    show,
)
from regx._display import plain
from regx._report.files import format_of, refuse_overwriting
from regx._tables.origin import identity_of
from regx.plot._options import RulesName

_BAD_INPUT = 2  # the exit status

app = App(name="regx", help="Can this linear model be trusted?", version=regx.__version__)


@app.command
def report(
    model: Model,
    *,
    out: Texts = None,
    steps: Steps = Steps(),
    resampling: Resampling = Resampling(),
    rules: RulesName = "textbook",
    test: str | None = None,
) -> None:
    """Make every check that applies, and say whether the model can be trusted.

    Parameters
    ----------
    out
        A file to write: .html, .json, .txt, or .csv for the rows. It may be repeated.
    rules
        The cut-offs for unusual rows.
    test
        Also score the model on this file of new rows.
    """
    if model.format != "text":
        raise ValueError("a report takes no --format: write it with --out")
    for path in out or ():
        format_of(path)
        refuse_overwriting(path, (identity_of(path_of(f)) for f in (model.file, test) if f))
    scheme = resampling.chosen(model.groups) if resampling.names_a_scheme else None
    found = regx.report(
        steps.applied(model.fit(), model.groups, resampling.seed),
        scheme,
        groups=model.groups if scheme is None else None,
        seed=resampling.seed,
        rules=rules,
        test=None if test is None else model.new_rows(test),
    )
    given = {"test": test, **model.reading()}
    found = replace(found, recipe=found.recipe | {k: v for k, v in given.items() if v is not None})
    for path in out or ():
        found.save(path)
    if out and not model.json:
        show(f"{found.summary()}\n\nWrote {plain(', '.join(out))}.")
    else:
        show(found.to_dict() if model.json else str(found))


@app.command
def fit(
    model: Model,
    *,
    errors: Errors = Errors(),
    rules: RulesName = "textbook",
    resistant: Flag = False,
    seed: int = 0,
) -> None:
    """Fit a model, and list the rows to look at.

    Parameters
    ----------
    rules
        The cut-offs for unusual rows.
    resistant
        Fit the bulk of the rows instead, and list those that do not belong.
    seed
        Chooses the resistant fit's starts.
    """
    fitted = model.fit()
    if resistant:
        if errors != Errors():
            raise ValueError("--resistant has its own errors, and takes only --groups for them")
        model.show(regx.resistant(fitted, groups=model.groups, seed=seed))
    else:
        model.show(
            fitted, robust=errors.of(fitted, model.groups), unusual=regx.unusual(fitted, rules)
        )


@app.command
def anova(
    model: Model,
    *,
    kind: Literal[1, 2, 3] = 2,
    errors: Errors = Errors(),
    hypothesis: str | None = None,
    means: str | None = None,
    by: Texts = None,
) -> None:
    """Test each term of a model.

    Parameters
    ----------
    kind
        Each term after those before it, after all that do not contain it, or after all the others.
    hypothesis
        Also test these statements about the coefficients, such as "a = b, c = 0".
    means
        Also give this factor's marginal means, and compare its levels.
    by
        For --means: do so within each level of this factor. It may be repeated.
    """
    if by and means is None:
        raise ValueError("--by needs --means")
    fitted = model.fit()
    chosen = errors.of(fitted, model.groups)
    model.show(
        regx.anova(fitted, kind, errors=chosen),
        hypothesis=hypothesis and regx.hypothesis(fitted, hypothesis, errors=chosen),
        means=means and regx.means(fitted, means, by=by, errors=chosen),
    )


@app.command
def validate(
    model: Model,
    *,
    resampling: Resampling = Resampling(),
    steps: Steps = Steps(),
    scramble: int | None = None,
    serial: Flag = False,
    test: str | None = None,
) -> None:
    """Measure how well a model predicts rows that it was not fitted on.

    Every step of the procedure is repeated in every resample.

    Parameters
    ----------
    scramble
        Also repeat it all on this many permutations of the response.
    serial
        The rows are a series: hold out blocks of them, and scramble by shifting.
    test
        Also score the model on this file of new rows.
    """
    if serial and model.groups is None:
        resampling = resampling.in_blocks()
    scheme, made, more = (
        resampling.chosen(model.groups),
        steps.applied(model.fit(), model.groups, resampling.seed),
        dict[str, Any](),
    )
    if test is not None:
        more["external"] = regx.external(made, model.new_rows(test))
    if scramble is not None:
        null: dict[str, Any] = {"groups": model.groups, "serial": serial, "seed": resampling.seed}
        more["scramble"] = regx.scramble(made, scramble, **null)
    model.show(regx.validate(made, scheme, seed=resampling.seed), **more)


@app.command
def select(
    model: Model,
    *,
    method: Method = "stepwise",
    search: Search = Search(),
    n_best: int = 1,
    boxcox: Flag = False,
) -> None:
    """Choose among a model's terms.

    Parameters
    ----------
    method
        How to search.
    n_best
        For exhaustive: how many subsets of each size to list.
    boxcox
        First transform the response by Box-Cox.
    """
    start = regx.boxcox(model.fit()) if boxcox else model.fit()
    best = regx.select(start, method, n_best=n_best, **search.given())
    has_fit = best.terms or best._rule.intercept
    model.show(best, **({"fit": best.fit, "robust": model.clustered(best.fit)} if has_fit else {}))


@app.command
def boxcox(model: Model, *, low: float = -2.0, high: float = 2.0, level: float = 0.95) -> None:
    """Find the power of the response that suits the model.

    Parameters
    ----------
    low
        The least power to try.
    high
        The greatest.
    level
        That of the interval.
    """
    power = regx.boxcox(model.fit(), bounds=(low, high), level=level)
    model.show(power, robust=model.clustered(power.fit))


@app.command
def backends(*, json: Flag = False) -> None:
    """List the backends, and whether each works on this machine.

    Parameters
    ----------
    json
        Print them as JSON.
    """
    found = regx.backends()
    show(found if json else "\n".join(f"{name:7}{state}" for name, state in found.items()))


def _hint(error: Exception) -> str:
    if isinstance(error, UnusedCliTokensError):
        return ' Put a formula in quotes, as in "y ~ a + b".'
    argument = error.argument if isinstance(error, MissingArgumentError) else None
    if argument is not None and argument.name in ("--select", "--method"):
        return f" Choose from {', '.join(get_args(Method))}."
    return ""


def main(arguments: list[str] | None = None) -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")  # Not every console has "²".
    try:
        app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (CycloptsError, ValueError, TypeError, OSError, regx.BackendError) as error:
        message = str(error) + _hint(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        print(f"regx: {plain(' '.join(message.split()))}", file=sys.stderr)
        sys.exit(_BAD_INPUT)
