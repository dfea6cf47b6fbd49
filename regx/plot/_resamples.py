"""Plots of what varies from one resample to the next."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regx._backend.choice import is_array, to_host
from regx._model.result import place_of
from regx._validation.coef_draws import BootstrapCoef
from regx._validation.scramble import Scramble
from regx._validation.validation import Validation
from regx.plot._canvas import canvas, finished
from regx.plot._shapes import MARK, bins, guides, share_bars
from regx.plot._subject import of_kind

# The axis of scrambled Q² reaches this far down at least, and far enough for all but this share.
_HIGHEST_FLOOR, _CUT_OFF = -1.0, 0.05


def distribution(result: Any, column: str | None = None, *, ax: Axes | None = None) -> Figure:
    """A histogram of something that varies from one resample to the next.

    Parameters
    ----------
    result : Validation, BootstrapCoef or array of shape (resamples,)
        Of a validation it shows each resample's root mean squared error, and of a bootstrap one
        coefficient with its 95% BCa interval. An array may come from `regx.resample`.
    column : str, optional
        For a bootstrap, the coefficient: by default the first predictor's. For an array, its name.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Efron and Tibshirani (1993), *An Introduction to the Bootstrap*.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.distribution(regx.bootstrap_coef(fit, 200), "x3")
    >>> figure.axes[0].get_title()
    'Bootstrap of x3'
    """
    if isinstance(result, BootstrapCoef):
        found = of_kind(result, BootstrapCoef)
        first = int(found.names[0] == "Intercept" and len(found.names) > 1)
        place = first if column is None else place_of(column, found.names)
        ax = canvas(ax, f"Bootstrap of {found.names[place]}", "coefficient", "draws")
        bins(ax, found.draws[:, place])
        guides(ax, x=[found.coef[place]], label="estimate", **MARK)
        guides(ax, x=found.conf_int()[place], label="95% BCa interval")
    elif is_array(result):
        if result.ndim != 1:
            raise ValueError(f"the array has shape {tuple(result.shape)}; pass one column of it")
        ax = canvas(ax, "Over the resamples", column or "value", "resamples")
        bins(ax, to_host(result))
    else:
        scores = of_kind(result, Validation)
        ax = canvas(ax, "Held-out error of each resample", "root mean squared error", "resamples")
        bins(ax, np.sqrt(scores.mse_by_resample))
        guides(ax, x=[scores.sdep], label=f"SDEP {scores.sdep:.4g}", **MARK)
    return finished(ax)


def scramble(result: Scramble, *, ax: Axes | None = None) -> Figure:
    """The Q² of models made from scrambled responses, beside the model's own.

    A model that is more than chance stands clear of the pile.

    Parameters
    ----------
    result : Scramble
        From `regx.scramble`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Rücker, Rücker and Meringer (2007), "y-Randomization and its variants in QSPR/QSAR", *Journal of
    Chemical Information and Modeling* 47, 2345-2357.

    Examples
    --------
    >>> fit = regx.fit("y ~ x2 + x3 + x5", regx.example("hospital"))
    >>> figure = regx.plot.scramble(regx.scramble(fit, 99))
    >>> figure.axes[0].get_title()
    'y-scrambling'
    """
    found = of_kind(result, Scramble)
    # Q² has no floor, and a few hopeless models would squeeze the rest into one bar.
    known = found.q2[np.isfinite(found.q2)]
    floor = _HIGHEST_FLOOR
    if known.size:
        floor = min(floor, np.floor(np.quantile(known, _CUT_OFF)))
    name = "Q² with the response scrambled" + f", cut off at {floor:g}" * bool(
        (known < floor).any()
    )
    ax = canvas(ax, "y-scrambling", name, "permutations")
    bins(ax, np.maximum(found.q2, floor))
    text = f"this model: Q² {found.observed_q2:.3g}, p {found.p_value:.3g}"
    guides(ax, x=[np.maximum(found.observed_q2, floor)], label=text, **MARK)
    return finished(ax)


def inclusion(validation: Validation, *, ax: Axes | None = None) -> Figure:
    """The share of resamples that chose each term, for the 20 chosen most often.

    Where those would mostly be terms that every resample chose, such terms are counted instead.

    Parameters
    ----------
    validation : Validation
        Of a procedure that selects terms.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    References
    ----------
    Sauerbrei and Schumacher (1992), "A bootstrap resampling procedure for model building",
    *Statistics in Medicine* 11, 2093-2109.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
    >>> figure = regx.plot.inclusion(regx.validate(best, regx.KFold(5)))
    >>> figure.axes[0].get_title()
    'Inclusion'
    """
    choices = of_kind(validation, Validation).choices
    if choices is None or choices.inclusion is None:
        raise ValueError("this validation chose no terms: validate a result of regx.select")
    return finished(share_bars(ax, "Inclusion", choices.inclusion, choices.terms))
