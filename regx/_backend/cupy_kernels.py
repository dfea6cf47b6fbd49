"""The few CUDA kernels of the cupy adapter. cupy compiles each on first use, and caches it."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import cupy
import numpy as np

from regx._backend.ops import Array

# cupy.bincount waits for the host, and cupy.add.at needs a flat copy of the indices.
count = cupy.ElementwiseKernel(
    "T index, int64 start, int64 length",
    "raw int32 counts",
    "if (index < length) atomicAdd(&counts[start + index], 1)",
    "regx_count",
)
pairs = cupy.ElementwiseKernel(
    "raw T table, int64 start, int64 first, int64 second",
    "T product",
    "product = table[start + first] * table[start + second]",
    "regx_pairs",
)
dot = cupy.ReductionKernel("T x, T y", "T total", "x * y", "a + b", "total = a", "0", "regx_dot")


@lru_cache(maxsize=256)
def fuse(chain: Callable[..., Array], inputs: int, **static: Any) -> Callable[..., Array]:
    """One kernel for a chain of operators on uint32 arrays, written by running the chain.

    C's unsigned arithmetic wraps just as the arrays' does. Numbers are passed as arguments,
    so that a new number of rows needs no new compilation.
    """
    program = _Program()
    result = chain(*(_Word(program, f"x{i}") for i in range(inputs)), **static)
    names = [f"x{i}" for i in range(inputs)] + [f"c{i}" for i in range(len(program.numbers))]
    kernel = _kernel(
        ", ".join(f"uint32 {name}" for name in names),
        "; ".join([*program.lines, f"result = {result.name}"]),
        f"regx{chain.__name__}",
    )
    return lambda *arrays: kernel(*arrays, *program.numbers)


@cache
def _kernel(parameters: str, source: str, name: str) -> Any:
    return cupy.ElementwiseKernel(parameters, "uint32 result", source, name)


class _Program:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.numbers: list[np.uint32] = []

    def apply(self, left: "_Word | int", symbol: str, right: "_Word | int") -> "_Word":
        name = f"t{len(self.lines)}"
        self.lines.append(
            f"const unsigned {name} = {self._name(left)} {symbol} {self._name(right)}"
        )
        return _Word(self, name)

    def _name(self, operand: "_Word | int") -> str:
        if isinstance(operand, _Word):
            return operand.name
        self.numbers.append(np.uint32(operand))
        return f"c{len(self.numbers) - 1}"


def _operator(symbol: str) -> tuple[Callable[..., "_Word"], Callable[..., "_Word"]]:
    return (
        lambda word, other: word.program.apply(word, symbol, other),
        lambda word, other: word.program.apply(other, symbol, word),
    )


class _Word:
    """A variable of a kernel that is being written."""

    def __init__(self, program: _Program, name: str) -> None:
        self.program, self.name = program, name

    __add__, __radd__ = _operator("+")
    __sub__, __rsub__ = _operator("-")
    __mul__, __rmul__ = _operator("*")
    __floordiv__, __rfloordiv__ = _operator("/")
    __and__, __rand__ = _operator("&")
    __xor__, __rxor__ = _operator("^")
    __rshift__, __rrshift__ = _operator(">>")
