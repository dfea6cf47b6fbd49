"""Can this linear model be trusted? Diagnostics and resampling on numpy, jax and cupy."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi. Each part loads on first use.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` and `help` fetch every listed name, and must not need scikit-learn.
__all__ = [name for name in _names if name != "sklearn"]
__dir__ = __all__.copy
