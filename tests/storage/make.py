"""Write a folder of pickles, and beside them the values that this version of regx gives for each.

    python tests/storage/make.py tests/storage/format_1

`released/` was written by this script with release 0.1 (commit d121537) on PYTHONPATH. Users hold
pickles of every format that was released, so the folder of such a format is never written again.
"""

import gzip
import io
import json
import pickle
import sys
from pathlib import Path

import cases
import joblib

import regx


def write(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def main(folder):
    every, values = dict(cases.CASES), {}
    if hasattr(regx, "learn"):
        every |= cases.SINCE_THE_RELEASE
    for name, make in every.items():
        write(folder / f"{name}.pickle.gz", stored := pickle.dumps(make()))
        values[name] = cases.seen(pickle.loads(stored))
    write(folder / "values.json.gz", json.dumps(values).encode())
    # Other ways in which people store a model
    write(folder / "ridge.protocol_0.gz", pickle.dumps(cases.made("ridge"), protocol=0))
    joblib.dump(cases.made("regressor"), stored := io.BytesIO())
    write(folder / "regressor.joblib.gz", stored.getvalue())
    if hasattr(regx, "load"):
        (folder / "fields.json").write_text(json.dumps(cases.fields_by_tag(), indent=1) + "\n")
    else:
        # These hold compiled code, which names the folder of its source.
        source = str(Path(regx.__file__).parent.parent).encode()
        write(folder / "dask.gz", pickle.dumps(cases.on_dask()).replace(source, b"_" * len(source)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
