"""Squared bias and variance against a model's complexity."""

from typing import Any, ClassVar, get_args

import numpy as np

from regx._backend import Array, Ops, Seed, ops_of, stream
from regx._backend.choice import move
from regx._backend.options import choose, whole
from regx._backend.tree import static
from regx._display import Description, Table, progress_bar
from regx._learning.data import MemoryData
from regx._learning.driver import plan_for_responses
from regx._learning.procedure import Procedure, base_of, onward_of
from regx._model.fit import Fit
from regx._model.inputs import as_array
from regx._model.result import Result, Status, flag
from regx._validation.decomposition import Target, closed_form, simulate

# Scoring a simulation's path holds about this many arrays of its models' coefficients.
_PATH_ARRAYS = 6


class BiasVariance(Result):
    """Squared bias and variance for each model on a path. `bias_variance` makes it.

    Attributes
    ----------
    complexity : array of shape (models,)
        Each model's number of terms, penalty, or other place on the path.
    bias2, variance, mse : arrays of shape (models,)
        The squared bias, the variance and their sum. They are NaN for a size that a selection did
        not pass through.
    along : str
        What `complexity` is.
    of : {"prediction", "coef"}
        Whether they are of the fitted means, or of the coefficients.
    against : {"truth", "full fit"}
        What the bias is measured from. The full fit's own variance is taken off `bias2`, which can
        then be below 0.
    simulated : int
        The number of simulated responses, or 0 for a closed form.
    """

    _FIELDS: ClassVar = (
        "of",
        "against",
        "simulated",
        "along",
        "complexity",
        "bias2",
        "variance",
        "mse",
    )

    complexity: Array
    bias2: Array
    variance: Array
    mse: Array
    of: Target = static()
    against: str = static()
    simulated: int = static()
    along: str = static()

    @property
    def _ops(self) -> Ops:
        return ops_of(self.mse)

    def _notes(self) -> list[str]:
        notes = [
            f"The path was made afresh on {self.simulated:,} simulated responses."
            if self.simulated
            else "Each model's terms and penalty are held fixed, so these are closed forms."
        ]
        if self.against != "truth":
            notes.append(
                "The full fit stands in for the truth. Its own variance is taken off bias², which "
                "can therefore come out below 0."
            )
        if not np.isnan(self.mse).all():
            notes.append(
                f"The MSE is least at {self.along} {self.complexity[np.nanargmin(self.mse)]:.4g}."
            )
        return notes

    def _describe(self) -> Description:
        known = np.flatnonzero(~np.isnan(self.mse))
        columns = {name: getattr(self, name)[known] for name in ("bias2", "variance", "mse")}
        is_whole = (self.complexity[known] == np.arange(len(self.mse))[known]).all()
        labels = [(int if is_whole else float)(f"{v:.6g}") for v in self.complexity[known]]
        what = "fitted means" if self.of == "prediction" else "coefficients"
        title = f"Bias and variance of the {what}, against the {self.against}"
        return Description(title, Table(self.along, labels, columns, most=100), notes=self.notes)


def bias_variance(
    model: Procedure,
    *,
    of: Target = "prediction",
    truth: Any = None,
    sigma: Any = None,
    simulations: int = 1000,
    seed: Seed = 0,
    batch: int | None = None,
    progress: bool | None = None,
) -> BiasVariance:
    """Squared bias, variance and their sum along a model's path.

    For an estimate t of θ, E‖t − θ‖² = ‖Et − θ‖² + E‖t − Et‖². A ridge and a frozen selection have
    closed forms. Any other path is made afresh on simulated responses with normal noise, and a
    selection is then taken through every size.

    Parameters
    ----------
    model : Procedure
        A result of `select` or `ridge`, or of `learn` with a path of linear models.
    of : {"prediction", "coef"}, default "prediction"
        The fitted means, averaged over the rows; or the coefficients, summed.
    truth : array of shape (coefficients,), optional
        The true coefficients, intercept first. Without them the full fit stands in.
    sigma : float, optional
        The noise's standard deviation. By default it is the full fit's s.
    simulations : int, default 1000
        How many responses to simulate, where there is no closed form.
    seed : int or jax key, default 0
        It gives the same noise on every backend.
    batch : int, optional
        How many simulations are in memory at once. It changes nothing but rounding.
    progress : bool, optional
        Forces the progress bar on or off. By default a long run shows it on a terminal or in a
        notebook.

    Returns
    -------
    BiasVariance

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), *The Elements of Statistical Learning*, section 7.3.

    Examples
    --------
    >>> best = regx.select(regx.fit("y ~ . - id", regx.example("hospital")), "exhaustive")
    >>> int(regx.bias_variance(best.frozen).mse.argmin())
    3
    """
    of, total = choose("of", of, get_args(Target)), whole("simulations", simulations, 2)
    base_of(model)._in_memory()
    if isinstance(model, Fit) or (along_path := model._recipe.along_path) is None:
        raise TypeError(
            f"this {type(model).__name__} has no path of linear models: pass a result of select or "
            "ridge, or of a tuned learner"
        )
    onward = onward_of(model.inner)
    fit, step = onward.fit, onward.then(along_path)
    ops, against = fit._ops, "full fit" if truth is None else "truth"
    if of == "coef" and (recoded := [term.name for term in fit._labels.terms if term.codings]):
        raise ValueError(
            f"the coefficients of {recoded[0]} change their meaning as other terms leave: use "
            'of="prediction", or add the intercept and its lower terms to the formula'
        )
    truth, sigma = _given(fit, truth, sigma)
    status = ops.run(_status, model.status, fit._factor.response.perfect, truth, sigma)
    if not ops.is_traced() and int(status):
        raise ValueError(
            "the full fit leaves no residual, so it can stand in for neither the truth nor its "
            "noise: pass truth= and sigma="
            if Status.NO_RESIDUAL in Status(int(status))
            else "truth and sigma must be finite, and sigma not negative"
        )
    arrays = status, MemoryData.of(fit), step, truth, sigma
    if model._recipe.path_is_linear:
        found, total = ops.run(closed_form, *arrays, of=of), 0
    else:
        rows, columns = fit._factor.design.columns.shape
        scoring = _PATH_ARRAYS * columns * min(rows, columns)
        batches = plan_for_responses(ops, fit, step, total, batch, scoring)
        with progress_bar("Simulating", total, ops, progress) as tick, ops.scope():
            options = {"of": of, "total": total, "batches": batches, "tick": tick}
            found = ops.run(simulate, *arrays, stream.seed_words(ops, seed), **options)
    return BiasVariance(**found.values, of=of, against=against, simulated=total, along=found.along)


def _given(fit: Fit, truth: Any, sigma: Any) -> tuple[Array | None, Array]:
    ops, own = fit._ops, fit._labels.narrowed(range(len(fit._labels.terms)), None)[1]
    count = len(own)  # A selection's spare columns have no part in the truth.
    with ops.scope():
        if truth is not None:
            truth = move(ops, as_array("truth", truth))
            if tuple(truth.shape) != (count,):
                raise ValueError(
                    f"truth has shape {tuple(truth.shape)}; it must be the {count} coefficients"
                    + ", intercept first" * fit._labels.intercept
                )
            if count < len(fit.names):
                truth = truth @ ops.asarray(np.eye(len(fit.names))[own])
        sigma = fit.sigma if sigma is None else move(ops, as_array("sigma", sigma))
    if sigma.ndim:
        raise ValueError(f"sigma has shape {tuple(sigma.shape)}; it must be one number")
    return truth, sigma


def _status(ops: Ops, status: Array, perfect: Array, truth: Array | None, sigma: Array) -> Array:
    xp = ops.xp
    unknown = (xp.isnan(sigma) | (truth is None)) & perfect
    status = status | flag(ops, Status.NO_RESIDUAL, unknown & (status == 0))
    sound = xp.isfinite(sigma) & (sigma >= 0) & (truth is None or xp.all(xp.isfinite(truth)))
    return status | flag(ops, Status.BAD_PARAMETER, ~sound & (status == 0))
