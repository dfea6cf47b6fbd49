"""Where a fast route hands over to a careful one, for each float type."""

from typing import NamedTuple


class Limits(NamedTuple):
    #: A column is aliased if it is within this share of the size of its best combination.
    aliased: float
    #: The same for the response: the fit is then perfect.
    perfect: float
    #: Past this amplification of rounding, the Gram matrix cannot tell the rank.
    gram: float
    #: Past this amplification, the basis is formed in extra precision.
    plain: float
    #: The relative error that a shortcut may have.
    error: float
    #: Where 1 − h is below this, a subtraction would not give it accurately enough.
    near_one: float
    #: √(1 − h) below this means a leverage of exactly 1.
    leverage_one: float
    #: The ridge that makes a resample's singular Gram matrix invertible.
    ridge: float
    #: A row with more than this share outside a resample's span cannot be predicted.
    outside: float
    #: How far the residuals may be from orthogonal to a column, relative to the response.
    orthogonal: float
    #: Sums of squares within this share of each other are equal.
    tie: float
    #: Past this variance inflation, a selection does not work from the Gram matrix.
    inflation: float
    #: Past this one, a model is made afresh when a column leaves it.
    removable: float


LIMITS = {
    64: Limits(
        aliased=100 * 2.0**-52,
        perfect=10 * 2.0**-52,
        gram=1e6,
        plain=1e4,
        error=1e-11,
        near_one=1e-4,
        leverage_one=1e-11,
        ridge=1e-10,
        outside=1e-7,
        orthogonal=1e-12,
        tie=1e-10,
        inflation=1e4,
        removable=1e12,
    ),
    32: Limits(
        aliased=4 * 2.0**-23,
        perfect=2.0**-23,
        gram=2e2,
        plain=1e3,
        error=1e-5,
        near_one=1e-2,
        leverage_one=1e-5,
        ridge=4e-5,
        outside=1e-3,
        orthogonal=1e-5,
        tie=1e-6,
        inflation=30.0,
        removable=1e5,
    ),
}
