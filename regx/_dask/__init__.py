"""Models whose rows stay in dask's blocks. Nothing outside this folder knows of them.

`fit.py` makes a `Fit` from one pass over the blocks. The other modules register what `influence`,
`unusual`, `validate` and the procedures do with such a fit.
"""

from regx._dask import influence, sets, validation  # noqa: F401
from regx._dask.inputs import fit_on_dask

__all__ = ["fit_on_dask"]
