"""Functions of a fit that look at its rows, its columns and its assumptions."""
