"""Files, tables and formulas, and the public `fit`. pandas and formulaic load on first use."""

from regx._tables.entry import example, fit

__all__ = ["example", "fit"]
