"""Functions of a fit that look at its rows."""
