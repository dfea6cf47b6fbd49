"""The result of `validate`."""

from typing import Any, ClassVar

import numpy as np

from regx._backend import Array, Ops, ops_of, stream
from regx._backend.tree import static
from regx._display import Description, Table, to_frame
from regx._model.labels import Labels
from regx._model.result import Result
from regx._validation.choices import Choices


class Validation(Result):
    """Errors on held-out rows. `validate` makes it.

    Squared errors carry their row's weight. Below, err is the model's mean squared error on its own
    rows, and Err₁ is the mean of `mse_by_row`.

    Attributes
    ----------
    mse : float
        The mean squared error, pooled over every scored prediction.
    q2, sdep : float
        1 − MSE/(TSS/n), and √MSE.
    mse_by_resample : array of shape (resamples,)
        NaN for one with nothing to score.
    mse_resample_mean : float
        Their mean, the textbook CV(k).
    mse_by_row, predicted_by_row : arrays of shape (n,)
        Each row's mean squared error and mean prediction while held out. NaN if it was never
        scored.
    n_scored, n_unscored : int
        How many held-out predictions were made, and how many could not be, as for a row outside the
        span of its training rows.
    mse_632, mse_632plus : float or None
        For a bootstrap: 0.368·err + 0.632·Err₁, and the same with more weight on Err₁ the more the
        model overfits.
    mse_optimism_corrected : float or None
        For a bootstrap: err, plus the mean excess of a draw's MSE on all rows over that on its own.
    frozen : Validation or None
        For a procedure that makes choices: the same resamples with those held fixed, which is
        optimistic.
    choices : Choices or None
        What a procedure chose in each resample.
    inclusion : array of shape (terms,), or None
        For a selection, the share of resamples in which each term was chosen.
    mse_by_size : array or None
        For a selection, the held-out error at each number of terms.
    procedure : str or None
        The steps that were repeated, in words.
    scheme : str
        The scheme, in words.
    seed : int
        The one that gives these resamples.

    References
    ----------
    Efron and Tibshirani (1997), "Improvements on cross-validation: the .632+ bootstrap method",
    *Journal of the American Statistical Association* 92.
    """

    _FIELDS: ClassVar[tuple[str, ...]] = (
        *("scheme", "seed", "mse", "q2", "sdep", "mse_resample_mean", "n_scored", "n_unscored"),
        *("mse_632", "mse_632plus", "mse_optimism_corrected"),
        *("mse_by_resample", "mse_by_row", "predicted_by_row", "procedure", "inclusion"),
    )

    mse: Array
    q2: Array
    sdep: Array
    mse_by_resample: Array
    mse_resample_mean: Array
    mse_by_row: Array
    predicted_by_row: Array
    n_scored: Array
    n_unscored: Array
    _seed_words: Array
    mse_632: Array | None
    mse_632plus: Array | None
    mse_optimism_corrected: Array | None
    frozen: "Validation | None"
    choices: Choices | None
    procedure: str | None = static()
    scheme: str = static()
    _labels: Labels = static()
    _is_transformed: bool = static(default=False)  #: whether the procedure transforms the response

    @property
    def _ops(self) -> Ops:
        return ops_of(self.mse)

    @property
    def seed(self) -> int:
        """The integer seed that gives these resamples."""
        return stream.seed_number(self._ops, self._seed_words)

    @property
    def inclusion(self) -> Array | None:
        """For a selection, the share of resamples in which each term was chosen."""
        return self.choices and self.choices.inclusion

    @property
    def mse_by_size(self) -> Array | None:
        """For a selection, the held-out error at each number of terms."""
        return self.choices and self.choices.mse_by_size

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values, with a dictionary for `frozen` and for `choices`."""
        parts = {"frozen": self.frozen, "choices": self.choices}
        return super().to_dict() | {name: part and part.to_dict() for name, part in parts.items()}

    def to_frame(self) -> Any:
        """Each row's mean squared error and mean prediction while held out.

        Returns
        -------
        pandas.DataFrame
            `mse_by_row` and `predicted_by_row`, indexed by the rows' labels.
        """
        host = self._single()
        columns = {name: getattr(host, name) for name in ("mse_by_row", "predicted_by_row")}
        return to_frame(Table("row", self._labels.of_rows(len(host.mse_by_row)), columns))

    def _notes(self) -> list[str]:
        notes = list(self._labels.rows.notes) if self._labels.rows else []
        if self.frozen is not None:
            notes.append(
                "Every choice was made afresh in each resample. The frozen Q² keeps the choices "
                "that all the rows made, and so is optimistic."
            )
            if self.frozen.n_scored != self.n_scored:
                notes.append(f"The frozen Q² rests on {int(self.frozen.n_scored):,} predictions.")
        notes += self.choices.notes if self.choices else ()
        if self.n_unscored:
            beyond = ", or beyond the range of a negative power" if self._is_transformed else ""
            if self.choices is not None and self.choices.failed.any():
                beyond += ", or because the procedure made no model"
            notes.append(
                f"Held-out rows were left unscored {int(self.n_unscored):,} times, for lying "
                "outside the span of their training rows, as with a level never seen"
                f"{beyond}. Leaving out hard rows "
                "flatters a model."
            )
        if not self.n_scored:
            return [*notes, "No held-out row could be scored, so the errors are undefined."]
        if np.isnan(self.q2):
            notes.append("The response is constant, so Q² is undefined.")
        return notes + self._gaps()

    def _gaps(self) -> list[str]:
        notes = []
        if empty := np.isnan(self.mse_by_resample).sum():
            notes.append(f"mse_by_resample is NaN for the {empty:,} with nothing to score.")
        if (never := np.isnan(self.mse_by_row)).any():
            notes.append(f"Never scored, so NaN in mse_by_row: {self._labels.name_rows(never)}.")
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
            **({"frozen Q²": self.frozen.q2} if self.frozen else {}),
            "SDEP": self.sdep,
            "scored": int(self.n_scored),
            "unscored": f"{int(self.n_unscored):,} ({100 * unscored:.3g}%)",
        }
        model = ", then ".join(filter(None, (self._labels.formula, self.procedure)))
        title = f"Validation{model and ' of '}{model}: {self.scheme}, seed {self.seed}"
        more: list[Table] = []
        if self.choices is not None:
            chosen = self.choices._description()
            figures, more = figures | dict(chosen.figures or {}), [chosen.table, *chosen.more]
        table = Table("estimate", list(estimates), columns)
        return Description(title, table, figures, self.notes, more)
