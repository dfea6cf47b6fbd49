"""Files, tables and formulas. pandas and formulaic load on first use."""
