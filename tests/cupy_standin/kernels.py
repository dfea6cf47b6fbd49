"""cupy's user-defined kernels, for CUDA so plain that it is nearly Python.

Assignments and a guarded `atomicAdd` are understood. Each runs for all elements at once.
"""

import re

import numpy as np

from tests.cupy_standin.array import events, ndarray, unwrap, wrap

_TO_PYTHON = {
    r"^const \w+ ": "",
    "/": "//",  # Only integers are divided.
    r"^if \((.*)\) atomicAdd\(&(\w+)\[(.*)\], 1\)$": r"add_at(\2, (\3)[\1], 1)",
}


class ElementwiseKernel:
    def __init__(self, in_params, out_params, operation, name):
        self.inputs, self.outputs = (
            [param.split() for param in params.split(",")] for params in (in_params, out_params)
        )
        lines = [line.strip() for line in operation.split(";")]
        for pattern, replacement in _TO_PYTHON.items():
            lines = [re.sub(pattern, replacement, line) for line in lines]
        self.code, self.name = compile("\n".join(lines), name, "exec"), name

    def __call__(self, *args):
        events.update(["operations", self.name])
        types, raw, spread = {}, {}, {}
        for (*prefix, kind, name), arg in zip(self.inputs + self.outputs, args, strict=False):
            # A one-letter type is that of its first array.
            dtype = types.setdefault(kind, arg.dtype if len(kind) == 1 else np.dtype(kind))
            if isinstance(arg, ndarray) and arg.dtype != dtype:
                raise TypeError(f"Type is mismatched. {name} {arg.dtype} {dtype}")
            value = np.asarray(unwrap(arg), dtype)
            (raw if prefix else spread)[name] = value.reshape(-1) if prefix else value
        values = dict(zip(spread, np.broadcast_arrays(*spread.values()), strict=True)) | raw
        with np.errstate(all="ignore"):
            exec(self.code, {"add_at": np.add.at}, values)
        results = [
            args[-1] if name in raw else wrap(values[name].astype(types.get(kind, kind)))
            for *_, kind, name in self.outputs
        ]
        return tuple(results) if len(results) > 1 else results[0]


class ReductionKernel:
    def __init__(self, in_params, out_params, map_expr, reduce_expr, post_map_expr, identity, name):
        result = out_params.split()[-1]
        assert (reduce_expr, post_map_expr, identity) == ("a + b", f"{result} = a", "0")
        self.terms = ElementwiseKernel(in_params, out_params, f"{result} = {map_expr}", name)

    def __call__(self, *args, axis=None):
        with np.errstate(all="ignore"):
            return wrap(unwrap(self.terms(*args)).sum(axis))
