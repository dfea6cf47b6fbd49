"""Timings beside other tools, in one run. See `python -m benchmarks --help`."""
