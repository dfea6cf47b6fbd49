"""Why a search ended."""

from enum import IntEnum


class Stop(IntEnum):
    FINISHED = 0
    MAX_TERMS = 1
    SATURATED = 2
    PERFECT = 3
    UNDEFINED = 4
    STEP_LIMIT = 5
    TIME_LIMIT = 6
    REFUSED = 7  # It needed a model that leaves no residual.


REASONS = {
    Stop.MAX_TERMS: "It stopped at max_terms.",
    Stop.SATURATED: "It stopped because one more term would fit every row exactly.",
    Stop.PERFECT: "It stopped because the fit is perfect to within rounding.",
    Stop.UNDEFINED: "It stopped because the criterion is undefined for this model and the next.",
    Stop.STEP_LIMIT: "It stopped at its limit of steps, and may have been going in a circle.",
    Stop.TIME_LIMIT: (
        "The search reached its time limit, so these subsets are not proven best. Raise "
        "time_limit, or lower max_terms."
    ),
}
