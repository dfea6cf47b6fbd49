"""`validate`, and its result."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, ops_of
from regx._backend.ops import Tick
from regx._backend.options import within_memory
from regx._backend.record import static
from regx._display import Description, Table, progress_bar, to_frame
from regx._linalg.factor import Factor
from regx._model.fit import Fit, require_fit
from regx._model.labels import Labels
from regx._model.result import Result
from regx._model.statistics import Summary, copies_of, ratio, root
from regx._resampling.engine import Method, choose_method
from regx._resampling.plan import Draws, Plan, plan_for, status_of
from regx._resampling.schemes import Bootstrap
from regx._validation.scoring import Tally, tally


class Validation(Result):
    """Errors on held-out rows. Squared errors carry their row's weight."""

    FIELDS: ClassVar = (
        *("scheme", "seed", "mse", "q2", "sdep", "mse_resample_mean", "n_scored", "n_unscored"),
        *("mse_632", "mse_632plus", "mse_optimism_corrected"),
        *("mse_by_resample", "mse_by_row", "predicted_by_row"),
    )

    mse: Array  #: pooled over every scored prediction
    q2: Array  #: 1 − mse/(TSS/n)
    sdep: Array  #: √mse
    mse_by_resample: Array
    mse_resample_mean: Array  #: the textbook CV(k)
    mse_by_row: Array
    predicted_by_row: Array  #: each row's mean prediction while held out
    n_scored: Array
    n_unscored: Array  #: held-out rows outside the span of their training rows
    seed_words: Array
    mse_632: Array | None  #: These three are None but for a bootstrap.
    mse_632plus: Array | None
    mse_optimism_corrected: Array | None
    scheme: str = static()
    labels: Labels = static()

    @property
    def ops(self) -> Ops:
        return ops_of(self.mse)

    @property
    def seed(self) -> int:
        """The integer seed that gives these resamples."""
        high, low = (int(word) % 2**32 for word in self.ops.to_host(self.seed_words))
        return high << 32 | low

    def to_frame(self) -> Any:
        """Each row's mean squared error and mean prediction while held out."""
        host = self._single()
        columns = {name: getattr(host, name) for name in ("mse_by_row", "predicted_by_row")}
        return to_frame(Table("row", self.labels.of_rows(len(host.mse_by_row)), columns))

    def _notes(self) -> list[str]:
        notes = list(self.labels.rows.notes) if self.labels.rows else []
        if self.n_unscored:
            notes.append(
                f"Held-out rows were left unscored {int(self.n_unscored):,} times, for lying "
                "outside the span of their training rows, as with a level never seen. Leaving out "
                "hard rows flatters a model."
            )
        if not self.n_scored:
            return [*notes, "No held-out row could be scored, so the errors are undefined."]
        if np.isnan(self.q2):
            notes.append("The response is constant, so Q² is undefined.")
        if empty := np.isnan(self.mse_by_resample).sum():
            notes.append(f"mse_by_resample is NaN for the {empty:,} with nothing to score.")
        if (never := np.isnan(self.mse_by_row)).any():
            notes.append(f"Never scored, so NaN in mse_by_row: {self.labels.name_rows(never)}.")
        return notes

    def _describe(self) -> Description:
        estimates = {"held out": self.mse, "mean of resamples": self.mse_resample_mean}
        if self.mse_632 is not None:
            estimates |= {".632": self.mse_632, ".632+": self.mse_632plus}
            estimates["optimism corrected"] = self.mse_optimism_corrected
        errors = np.array(list(estimates.values()))
        with np.errstate(all="ignore"):
            columns = {"MSE": errors, "root": np.sqrt(errors)}
            unscored = self.n_unscored / (self.n_scored + self.n_unscored)
        figures = {
            "Q²": self.q2,
            "SDEP": self.sdep,
            "scored": int(self.n_scored),
            "unscored": f"{int(self.n_unscored):,} ({100 * unscored:.3g}%)",
        }
        model = f" of {self.labels.formula}" if self.labels.formula else ""
        title = f"Validation{model}: {self.scheme}, seed {self.seed}"
        return Description(title, Table("estimate", list(estimates), columns), figures, self.notes)


def validate(
    model: Fit,
    scheme: Any,
    *,
    seed: Any = 0,
    groups: Any = None,
    batch: int | None = None,
    progress: bool | None = None,
) -> Validation:
    """Refit on each resample of `scheme`, and measure the errors on the rows that it holds out.

    `scheme` is `LeaveOneOut`, `KFold`, `EvaluationSet`, `Bootstrap`, `Splits` or a scikit-learn
    splitter, to which `groups` is passed. `seed` is an integer or a jax key. `batch` is the number
    of resamples in memory at once, and does not change the answer. `progress` forces the bar on
    or off.

    >>> fit = regx.fit([1, 2, 3, 4, 5, 6], [1.2, 1.9, 3.4, 3.8, 5.3, 5.7])
    >>> round(float(regx.validate(fit, regx.KFold(3, order="venetian")).q2), 3)
    0.96
    """
    ops = require_fit(model).ops
    plan, draws = plan_for(model, scheme, seed, groups)
    within_memory(f"{plan.total:,} resamples", 96 * plan.total, ops.memory())
    method = choose_method(model, plan, batch)
    with progress_bar("Resampling", plan.total // method.stride, ops, progress) as tick:
        parts = model.status, model.factor, model.counts, model.summary, draws
        values = ops.run(_validate, *parts, plan=plan, method=method, tick=tick)
    grouped = f" on {plan.units:,} groups" if draws.unit is not None else ""
    name = " ".join(repr(scheme).split())
    return Validation(**values, seed_words=draws.seed, scheme=name + grouped, labels=model.labels)


def _validate(
    ops: Ops,
    status: Array,
    factor: Factor,
    counts: Array | None,
    summary: Summary,
    draws: Draws,
    *,
    plan: Plan,
    method: Method,
    tick: Tick | None,
) -> dict[str, Any]:
    xp = ops.xp
    copies = copies_of(ops, factor, counts)
    copies = ops.full(plan.rows, 1.0) if copies is None else copies
    sums = tally(ops, factor, copies, draws, plan, method, tick)

    n, used = ops.real(summary.n), ops.real(copies > 0)
    weights = used if factor.weights is None else factor.weights / xp.where(copies > 0, copies, 1.0)
    mse = ratio(ops, xp.sum(sums.error), xp.sum(sums.scored))
    by_resample = ratio(ops, sums.error, sums.scored)
    by_row = ratio(ops, weights * sums.squares, sums.times * used)
    values = {
        "mse": mse,
        "q2": 1 - ratio(ops, mse, summary.tss / n),
        "sdep": root(ops, mse),
        "mse_by_resample": by_resample,
        "mse_resample_mean": _mean(ops, by_resample, ops.real(sums.scored > 0)),
        "mse_by_row": by_row,
        "predicted_by_row": factor.data[:, -1] - ratio(ops, sums.residuals, sums.times * used),
    }
    if isinstance(plan.scheme, Bootstrap):
        out_of_bag = _mean(ops, by_row, copies * ops.real(sums.times > 0))
        values |= _bootstrap_estimates(ops, factor, copies, n, out_of_bag, sums)

    status = status | status_of(ops, draws)
    values = {name: xp.where(status == 0, value, xp.nan) for name, value in values.items()}
    # 32-bit integers, which jax has by default, can be too few.
    whole = ops.whole
    if plan.total // method.stride * plan.rows > xp.iinfo(whole).max:
        whole = ops.dtype
    for name, number in (("n_scored", sums.scored), ("n_unscored", sums.unscored)):
        values[name] = xp.sum(xp.astype(xp.where(status == 0, number, 0.0), whole), dtype=whole)
    return (
        dict.fromkeys(("mse_632", "mse_632plus", "mse_optimism_corrected"))
        | values
        | {"status": status}
    )


def _mean(ops: Ops, values: Array, counts: Array) -> Array:
    xp = ops.xp
    return ratio(ops, xp.sum(xp.where(counts > 0, values, 0.0) * counts), xp.sum(counts))


def _bootstrap_estimates(
    ops: Ops, factor: Factor, copies: Array, n: Array, out_of_bag: Array, sums: Tally
) -> dict[str, Array]:
    """Efron's .632 and optimism estimates, and Efron and Tibshirani's .632+."""
    xp = ops.xp
    apparent = factor.rss / n
    weights = copies if factor.weights is None else factor.weights
    # γ, the error if responses and predictions were paired at random, is an O(n) sum.
    y = factor.data[:, -1] - factor.centre[-1]
    fitted = y - factor.residuals
    middle = xp.sum(copies * fitted) / n
    variance = xp.sum(copies * (fitted - middle) ** 2) / n
    chance = xp.sum(weights * ((y - middle) ** 2 + variance)) / n

    capped = xp.minimum(out_of_bag, chance)
    overfit = capped > apparent
    rate = xp.where(overfit, (capped - apparent) / xp.where(overfit, chance - apparent, 1.0), 0.0)
    plain = 0.368 * apparent + 0.632 * out_of_bag
    return {
        "mse_632": plain,
        "mse_632plus": plain + (capped - apparent) * 0.368 * 0.632 * rate / (1 - 0.368 * rate),
        "mse_optimism_corrected": apparent + xp.mean(sums.optimism),
    }
