"""Tests and intervals for combinations of the coefficients, under any kind of errors."""
