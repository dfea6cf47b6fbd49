"""All that regx knows of the pickles of release 0.1, which named its internal modules.

`names` reads each old class as today's, or as a plain holder of its fields. `results` makes today's
results from those, `sources` the formulas' part of them, and `blocks` those on dask. Stored numbers
are rearranged, and never computed again.
"""

from regx._storage.released.names import unpickle

__all__ = ["unpickle"]
