"""The resistant fit as a learner: least squares, with the weights that the search ends at."""

from dataclasses import dataclass
from typing import NamedTuple

from regx._backend import Array
from regx._learning.fitted import Choice, Fitted
from regx._learning.in_memory import MemorySets
from regx._learning.least_squares import LeastSquares
from regx._learning.sets import Sets
from regx._procedures.resistant.bisquare import FOR_FIT, closeness
from regx._procedures.resistant.problem import Problem, problem_of
from regx._procedures.resistant.search import Estimate, cells_of_search, estimate


class Found(NamedTuple):
    problem: Problem
    estimate: Estimate
    weights: Array  # (B, n) from 0 to 1


@dataclass(frozen=True)
class Resist:
    """It is given the seed's words."""

    name = "a resistant fit"

    def fit(self, sets: Sets, seed: Array) -> Fitted:
        return fitted_with(sets, search(sets, seed))

    def cells(self, rows: int, columns: int) -> int:
        return cells_of_search(rows, columns - 1) + LeastSquares().cells(rows, columns)


def search(sets: Sets, seed: Array, *, mapped: bool = False) -> Found:
    """`mapped` asks for what standard errors need."""
    if not isinstance(sets, MemorySets):
        raise sets._needs_memory("a resistant fit")
    ops, problem = sets.ops, problem_of(sets, mapped)
    found = estimate(ops, problem, seed)
    weights = closeness(ops, found.residuals, FOR_FIT * found.scale) ** 2
    return Found(problem, found, ops.xp.where(problem.rows.copies > 0, weights, 0.0))


def fitted_with(sets: Sets, found: Found) -> Fitted:
    problem, estimate, weights = found
    scale = sets.xp.where(estimate.scale > 2 * problem.least, estimate.scale * problem.unit, 0.0)
    choices = {
        "scale": Choice(scale),
        "unsettled": Choice(~estimate.converged, note="the resistant fit did not converge"),
    }
    predictor = LeastSquares().fit(sets.reweighted(weights), None).predictor
    return Fitted(predictor, choices=choices, failed=sets.n <= problem.rank)
