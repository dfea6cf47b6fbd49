"""Everything that differs between array libraries. No other layer names one."""

from regx._backend.choice import BackendName, Mesh, Seed, backends, ops_for, ops_of
from regx._backend.ops import Array, Ops
from regx._backend.record import Record, derived
from regx._backend.tree import Tree, static

__all__ = [
    "Array",
    "BackendName",
    "Mesh",
    "Ops",
    "Record",
    "Seed",
    "Tree",
    "backends",
    "derived",
    "ops_for",
    "ops_of",
    "static",
]
