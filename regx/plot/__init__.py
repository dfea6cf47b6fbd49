"""Plots of regx's results. Each returns a matplotlib figure, and takes `ax=` to draw there."""

import lazy_loader

# The names are listed in __init__.pyi. matplotlib loads with the first that is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
