"""How regx's objects are written into a pickle. It imports no other part of regx."""

from regx._pickling.format import FORMAT, Tagged, restore, stored

__all__ = ["FORMAT", "Tagged", "restore", "stored"]
