"""Peers in R, timed inside R."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

_SCRIPT = """
if (!suppressMessages(require({package}, quietly = TRUE))) quit()
{reading}
colnames(X) <- paste0("x", seq_len(ncol(X)))
job <- function() {code}
times <- c()
while (sum(times) < 5 && length(times) < 25) {{
    start <- Sys.time()
    found <- job()
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
writeBin(c(median(times), as.vector(found)), "result")
"""


def timed(package, code, **arrays):
    """The median seconds and the value of an expression, or None without R or the package."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        reading = []
        for name, array in arrays.items():
            np.asarray(array, float).T.tofile(Path(folder, name))
            values = f'readBin("{name}", "double", {array.size})'
            reading.append(
                f"{name} <- " + (values if array.ndim == 1 else f"matrix({values}, {len(array)})")
            )
        script = _SCRIPT.format(package=package, reading="\n".join(reading), code=code)
        Path(folder, "job.R").write_text(script)
        subprocess.run(["Rscript", "job.R"], cwd=folder, check=True)
        if not (result := Path(folder, "result")).exists():
            return None
        seconds, *values = np.fromfile(result)
    return seconds, np.squeeze(values)
