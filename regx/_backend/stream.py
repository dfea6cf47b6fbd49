"""A counter-based random stream: word i of resample r is a function of the seed, r and i.

It uses 32-bit integer operators only, so it is drawn on the device, and is the same on every
backend and for any batch size. Within a resample the words are distinct, so they sort with no ties.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from regx._backend.choice import is_array, library, to_host
from regx._backend.ops import Array, Ops

# Multipliers from Wellons' search for low-bias hashes. Each is odd and fits a signed word.
_MULTIPLIERS = (0x21F0AAAD, 0x735A2D97, 0x7FEB352D)
# Reducing one word to 0 … n − 1 favours some rows by n/2³¹. Past this n, two words are added.
_ONE_WORD_LIMIT = 1 << 17


def seed_words(ops: Ops, seed: Any) -> Array:
    """The high and low word of a seed: an int, an integer array or a jax key."""
    if is_array(seed) or "key" in str(getattr(seed, "dtype", "")):
        if "key" in str(seed.dtype) or library(seed) == "jax":
            from regx._backend.jax_ops import key_words

            words = key_words(seed)
            if ops.name == "jax":
                return words
            return _upload(ops, to_host(words))
        seed = to_host(seed)
    try:
        number = operator.index(seed)
    except TypeError:
        number = -1
    if not 0 <= number < 2**64:
        raise ValueError(
            f"seed is {seed!r}; it must be an integer from 0 to 2**64 - 1, or a jax key"
        )
    return _upload(ops, np.array(divmod(number, 2**32), np.uint32))


def seed_number(ops: Ops, words: Array) -> int:
    """The integer seed that has these words."""
    high, low = (int(word) % 2**32 for word in ops.to_host(words))
    return high << 32 | low


def multinomial(ops: Ops, seed: Array, resamples: Array, n: int) -> Array:
    """(resamples, n): how often each of n items comes up in n draws with replacement."""

    def count(positions: Array, *key: Array) -> Array:
        counts = ops.count(ops.fused(_index, positions, *key, n=n, signed=_is_signed(ops)), n)
        return ops.xp.astype(counts, ops.xp.int8)  # The chance of 128 is below 1e-200.

    return _draw(ops, seed, resamples, n, count)


def subset(ops: Ops, seed: Array, resamples: Array, n: int, size: int) -> Array:
    """(resamples, n): a mask of `size` items, those with the largest words."""

    def largest(positions: Array, *key: Array) -> Array:
        words = ops.fused(_sortable_word, positions, *key, signed=_is_signed(ops))
        return words >= ops.kth_smallest(words, n - size)

    return _draw(ops, seed, resamples, n, largest)


def permutation(ops: Ops, seed: Array, resamples: Array, n: int) -> Array:
    """(resamples, n): the items in the order of their words."""

    def order(positions: Array, *key: Array) -> Array:
        # Sorting the words and undoing the bijection is five times faster than an argsort.
        words = ops.fused(_sortable_word, positions, *key, signed=_is_signed(ops))
        return ops.fused(_position, ops.sort_words(words), *key, signed=_is_signed(ops))

    return _draw(ops, seed, resamples, n, order)


def poisson(ops: Ops, seed: Array, resamples: Array, start: int, stop: int) -> Array:
    """(resamples, stop − start): independent counts with a mean of 1, for a range of the items."""
    xp, steps = ops.xp, ops.arange(1 << 16)
    chances = np.cumsum([1 / (math.e * math.factorial(k)) for k in range(8)])
    table = sum(
        xp.astype(steps >= round(chance * (1 << 16)), xp.int8) for chance in chances.tolist()
    )

    def count(positions: Array, *key: Array) -> Array:
        top = ops.fused(_top, positions + start, *key, bits=16, signed=_is_signed(ops))
        return xp.reshape(xp.take(table, xp.reshape(xp.astype(top, ops.integer), (-1,))), top.shape)

    return _draw(ops, seed, resamples, stop - start, count)


def indices(ops: Ops, seed: Array, resamples: Array, n: int, among: Array) -> Array:
    """(resamples, n): draws with replacement from 0 … `among` − 1."""
    words = _top_bits(ops, seed, resamples, n, 31)
    return _remainder(words, ops.xp.astype(among, ops.word))


def signs(ops: Ops, seed: Array, resamples: Array, n: int) -> Array:
    """(resamples, n): −1 or 1."""
    return 2 * ops.real(_top_bits(ops, seed, resamples, n, 1)) - 1


def uniform(ops: Ops, seed: Array, resamples: Array, n: int) -> Array:
    """(resamples, n): values strictly between 0 and 1."""
    return (ops.real(_top_bits(ops, seed, resamples, n, 23)) + 0.5) / 2**23


def normal(ops: Ops, seed: Array, resamples: Array, n: int) -> Array:
    """(resamples, n): standard normal values, by Box and Muller's method."""
    xp, shares = ops.xp, uniform(ops, seed, resamples, 2 * n)
    return xp.sqrt(-2 * xp.log(shares[:, :n])) * xp.cos(2 * np.pi * shares[:, n:])


def _top_bits(ops: Ops, seed: Array, resamples: Array, n: int, bits: int) -> Array:
    def top(positions: Array, *key: Array) -> Array:
        return ops.fused(_top, positions, *key, bits=bits, signed=_is_signed(ops))

    return _draw(ops, seed, resamples, n, top)


def _top(position: Array, first: Array, second: Array, *, bits: int, signed: bool) -> Array:
    return _shift(_word(position, first, second, signed), 32 - bits, signed)


def _draw(ops: Ops, seed: Array, resamples: Array, n: int, make: Callable[..., Array]) -> Array:
    positions = ops.arange(n, ops.word)[None, :]
    size, keys = max(ops.chain_cells // max(n, 1), 1), _keys(ops, seed, resamples)
    drawn, _ = ops.blocks(lambda _, *key: (make(positions, *key), None), None, *keys, size=size)
    return drawn


def _upload(ops: Ops, host_words: Any) -> Array:
    return ops.asarray(host_words.view(np.int32) if _is_signed(ops) else host_words, ops.word)


def _is_signed(ops: Ops) -> bool:
    return bool(ops.word == ops.xp.int32)


def _keys(ops: Ops, seed: Array, resamples: Array) -> tuple[Array, Array]:
    """Two words per resample. A Feistel network keeps those of different seeds apart."""
    left, right = ops.xp.astype(resamples, ops.word)[:, None], seed[None, 1:]
    for salt in _MULTIPLIERS + _MULTIPLIERS[:1]:
        left, right = (
            right,
            ops.fused(_feistel, left, right, seed[None, :1], salt=salt, signed=_is_signed(ops)),
        )
    return left, right


def _feistel(left: Array, right: Array, high: Array, *, salt: int, signed: bool) -> Array:
    return left ^ _word(right, high ^ salt, high, signed)


def _word(position: Array, first: Array, second: Array, signed: bool) -> Array:
    """A bijection of the position for each key."""
    word = _stir(position + first, 0, signed)
    word ^= second
    return _stir(_stir(word, 1, signed), 2, signed)


def _stir(word: Array, turn: int, signed: bool) -> Array:
    word *= _MULTIPLIERS[turn]
    word ^= _shift(word, 16 - turn % 2, signed)
    return word


def _shift(word: Array, bits: int, signed: bool) -> Array:
    return (word >> bits) & ((1 << 32 - bits) - 1) if signed else word >> bits


def _sortable_word(position: Array, first: Array, second: Array, *, signed: bool) -> Array:
    word = _word(position, first, second, signed)
    return word ^ -(2**31) if signed else word


def _position(word: Array, first: Array, second: Array, *, signed: bool) -> Array:
    """The inverse of `_sortable_word`."""
    word = word ^ -(2**31) if signed else word
    word = _unstir(_unstir(word, 2, signed), 1, signed)
    return _unstir(word ^ second, 0, signed) - first


def _unstir(word: Array, turn: int, signed: bool) -> Array:
    word = word ^ _shift(word, 16 - turn % 2, signed)
    if turn % 2:
        word ^= _shift(word, 30, signed)
    inverse = pow(_MULTIPLIERS[turn], -1, 2**32)
    return word * inverse if inverse < 2**31 else 0 - word * (2**32 - inverse)


def _index(position: Array, first: Array, second: Array, *, n: int, signed: bool) -> Array:
    index = _remainder(_shift(_word(position, first, second, signed), 1, signed), n)
    if n > _ONE_WORD_LIMIT:
        other = _remainder(_shift(_word(position, second, first, signed), 1, signed), n)
        index = _remainder(index + other, n)
    return index


def _remainder(word: Array, n: int) -> Array:
    word -= word // n * n  # numpy divides by a constant five times faster than it takes %.
    return word
