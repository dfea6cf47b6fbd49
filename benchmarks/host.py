"""What regx gives up by leaving the host program as it was."""

import os
import subprocess
import sys

from benchmarks.measure import duration, heading, row

_PROGRAM = """
import threading, regx
from benchmarks.measure import medians, problem
X, y = problem({rows}, {columns})
if {beside}:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print(*medians(lambda: regx.validate(regx.fit(X, y), regx.{scheme}, progress=False), seconds=1))
"""
_JOBS = [
    ("KFold(10, repeats=10)", 100_000, 50),
    ("KFold(10, repeats=100)", 500, 10),
    ("Bootstrap(10_000)", 442, 10),
    ("Bootstrap(2000)", 10_000, 20),
]
# With these, glibc keeps freed memory for the next call.
_KEEPING = {"MALLOC_MMAP_THRESHOLD_": "32000000", "MALLOC_TRIM_THRESHOLD_": "64000000"}


def run(only):
    heading("Validation", "Rows × predictors", "Alone", "Beside a thread", "Keeping freed memory")
    for scheme, rows, columns in _JOBS:
        if only in scheme:
            ways = (False, {}), (True, {}), (False, _KEEPING)
            times = (
                _timed(settings, scheme=scheme, rows=rows, columns=columns, beside=beside)
                for beside, settings in ways
            )
            row(f"`{scheme}`", f"{rows:,} × {columns}", *map(duration, times))


def _timed(settings, **job):
    command = [sys.executable, "-c", _PROGRAM.format(**job)]
    return float(subprocess.check_output(command, env=os.environ | settings))
