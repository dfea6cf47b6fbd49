"""The few CUDA kernels of the cupy adapter. cupy compiles each on first use, and caches it."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import cupy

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
def fuse(chain: Callable[..., Any], inputs: int, dtype: Any, **static: Any) -> Callable[..., Any]:
    """One kernel for a chain of operators on arrays of one type, written by running the chain.

    C's unsigned arithmetic wraps just as the arrays' does. Numbers are passed as arguments,
    so that a new number of rows needs no new compilation.
    """
    program = _Program()
    results = chain(*(_Value(program, f"x{i}") for i in range(inputs)), **static)
    results = results if isinstance(results, tuple) else (results,)
    names = [f"x{i}" for i in range(inputs)] + [f"c{i}" for i in range(len(program.numbers))]
    kernel = _kernel(
        ", ".join(f"T {name}" for name in names),
        ", ".join(f"T out{i}" for i in range(len(results))),
        "; ".join(program.lines + [f"out{i} = {value.name}" for i, value in enumerate(results)]),
        f"regx_{chain.__name__.lstrip('_')}",
    )
    numbers = [dtype.type(number) for number in program.numbers]
    return lambda *arrays: kernel(*arrays, *numbers)


@cache
def _kernel(inputs: str, outputs: str, source: str, name: str) -> Any:
    return cupy.ElementwiseKernel(inputs, outputs, source, name)


class _Program:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.numbers: list[int] = []

    def apply(self, left: "_Value | int", symbol: str, right: "_Value | int") -> "_Value":
        name = f"t{len(self.lines)}"
        self.lines.append(f"const T {name} = {self._name(left)} {symbol} {self._name(right)}")
        return _Value(self, name)

    def _name(self, operand: "_Value | int") -> str:
        if isinstance(operand, _Value):
            return operand.name
        self.numbers.append(operand)
        return f"c{len(self.numbers) - 1}"


def _operator(symbol: str) -> tuple[Callable[..., "_Value"], Callable[..., "_Value"]]:
    return (
        lambda value, other: value.program.apply(value, symbol, other),
        lambda value, other: value.program.apply(other, symbol, value),
    )


class _Value:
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
