"""Control flow on jax: branches, loops and blocks as one program, on one device or on a mesh."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import PartitionSpec

from regx._backend.ops import NativeArray as Array
from regx._backend.ops import Ops, R, T, Tick
from regx._backend.tree import leaves, map_leaves

AXIS = "resamples"


class JaxLoops(Ops):
    """With `doubts`, every rare route is left out of the program, and its condition is noted.

    An ordinary call runs that small program first, and compiles the whole one only for data
    that need it. Under a caller's transformation there is no second try, so it gets the whole.
    """

    doubts: list[Array] | None
    mesh: Any

    def rarely(self, needed: Array, careful: Callable[[], T], usual: Callable[[], T]) -> T:
        if self.doubts is None:
            return self.branch(needed, careful, usual)
        self.doubts.append(needed)
        return usual()

    def branch(self, needed: Array, careful: Callable[[], T], usual: Callable[[], T]) -> T:
        with self._noting(None):
            return lax.cond(_for_any_member(needed), careful, usual)  # type: ignore[no-any-return]

    def decided(self, flag: Array) -> Array:
        return flag

    def repeat(self, times: int, step: Callable[[Any, T], T], state: T) -> T:
        with self._noting(None):
            return lax.fori_loop(0, times, step, state)  # type: ignore[no-any-return]

    def until(self, done: Callable[[T], Array], step: Callable[[T], T], state: T, most: int) -> T:
        return self.loop(lambda state: ~done(state), lambda _, state: step(state), state, most)

    def loop(
        self, going: Callable[[T], Array], step: Callable[[Any, T], T], state: T, most: int
    ) -> T:
        with self._noting(None):
            return lax.while_loop(
                lambda loop: (loop[0] < most) & going(loop[1]),
                lambda loop: (loop[0] + 1, step(*loop)),
                (jnp.int32(0), state),
            )[1]

    def implicit(
        self, apply: Callable[[Array], Array], right: Array, solver: Callable[[Array], T]
    ) -> T:
        with self._noting(None):
            return lax.custom_linear_solve(  # type: ignore[no-any-return]
                apply, right, lambda _, b: solver(b), symmetric=True, has_aux=True
            )

    def blocks(
        self,
        kernel: Callable[..., tuple[R, T]],
        weights: Array | None,
        *arrays: Any,
        size: int,
        tick: Tick | None = None,
    ) -> tuple[R, T]:
        total = next(leaves(arrays)).shape[0]
        if total <= size:
            return kernel(weights, *arrays)
        steps = -(-total // size)
        size = -(-total // steps)
        spare = steps * size - total

        # Equal blocks need one program. So the first overlaps the second, with weight 0 there;
        # the second then overwrites those rows.
        def visit(index: Array) -> tuple[R, T, Array]:
            start = jnp.maximum(index * size - spare, 0)
            part, *parts = map_leaves(
                lambda array: lax.dynamic_slice_in_dim(array, start, size), (weights, *arrays)
            )
            if spare:
                own = self.real((index > 0) | (jnp.arange(size) < size - spare))
                part = own if part is None else part * own
            with self._noting(doubts := list[Array]()):
                rows, sums = kernel(part, *parts)
            return rows, sums, any_of(doubts)

        visit = jax.jit(jax.checkpoint(visit, prevent_cse=False))

        def step(index: Array, state: Any) -> Any:
            rows, sums, doubt = visit(index)
            start = jnp.maximum(index * size - spare, 0)
            if tick:
                jax.debug.callback(tick, start + size)
            place = partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
            return (
                jax.tree.map(place, state[0], rows),
                jax.tree.map(jnp.add, state[1], sums),
                state[2] | doubt,
            )

        steps_at = jnp.arange(steps, dtype=jnp.int32)
        row_shapes, sum_shapes, _ = visit.eval_shape(steps_at[0])
        empty = (
            jax.tree.map(lambda a: jnp.zeros((total, *a.shape[1:]), a.dtype), row_shapes),
            jax.tree.map(lambda a: jnp.zeros(a.shape, a.dtype), sum_shapes),
            jnp.asarray(False),
        )
        (rows, sums, doubt), _ = lax.scan(lambda s, i: (step(i, s), None), empty, steps_at)
        if self.doubts is not None:
            self.doubts.append(doubt)
        return rows, sums

    def over_resamples(
        self, kernel: Callable[..., tuple[R, T]], total: int, size: int, tick: Tick | None
    ) -> tuple[R, T]:
        if self.mesh is None:
            return super().over_resamples(kernel, total, size, tick)
        share = -(-total // self.mesh.size)

        # The last shares overlap earlier ones, with weight 0 there, so that all have one shape.
        def on_device(start: Array) -> tuple[R, tuple[T, Array]]:
            members = jnp.minimum(start, total - share) + self.arange(share)
            with self._noting(doubts := list[Array]()):
                rows, sums = self.blocks(kernel, self.real(members >= start), members, size=size)
            return rows, lax.psum((sums, any_of(doubts).astype(jnp.int32)), AXIS)

        apart, whole = PartitionSpec(AXIS), PartitionSpec()
        spread = jax.shard_map(
            on_device, mesh=self.mesh, in_specs=apart, out_specs=(apart, whole), check_vma=False
        )
        rows, (sums, doubts) = spread(self.arange(self.mesh.size) * share)
        if self.doubts is not None:
            self.doubts.append(doubts > 0)
        last = (total - 1) // share * share
        places = self.arange(total) + (self.arange(total) >= last) * (last + share - total)
        return jax.tree.map(lambda array: array[places], rows), sums

    @contextmanager
    def _noting(self, doubts: list[Array] | None) -> Iterator[None]:
        """Doubts can leave a body only through its state. One with None gets every route."""
        outer = self.doubts
        self.doubts = None if outer is None else doubts
        try:
            yield
        finally:
            self.doubts = outer

    def redo(
        self,
        suspect: Array,
        kernel: Callable[[Array], T],
        results: T,
        *,
        size: int,
        most: int | None = None,
    ) -> T:
        total = suspect.shape[0]
        most = min(most or total, total)
        steps = -(-most // size)
        size = -(-most // steps)

        def visit(members: Array) -> T:
            # Padding repeats a real suspect, so that it asks for no further careful route.
            first = jnp.minimum(members[0], total - 1)
            fresh = kernel(jnp.where(members < total, members, first))
            return map_leaves(lambda old, new: new.astype(old.dtype), results, fresh)

        def visit_if_any(members: Array) -> T:
            blank = map_leaves(lambda old: jnp.zeros((size, *old.shape[1:]), old.dtype), results)
            return self.rarely(members[0] < total, lambda: visit(members), lambda: blank)

        def careful() -> T:
            members = jnp.nonzero(suspect, size=steps * size, fill_value=total)[0]
            members = members.astype(self.integer)
            if steps == 1:
                fresh = visit(members)
            else:
                body = jax.checkpoint(visit_if_any, prevent_cse=False)
                fresh = lax.map(body, members.reshape(steps, size))

            def replaced(old: Array, new: Array) -> Array:
                return old.at[members].set(new.reshape(len(members), *old.shape[1:]), mode="drop")

            return map_leaves(replaced, results, fresh)

        return self.rarely(jnp.any(suspect), careful, lambda: results)


def any_of(flags: Sequence[Array]) -> Array:
    return jnp.any(jnp.stack(flags)) if flags else jnp.asarray(False)


@jax.custom_batching.custom_vmap
def _for_any_member(flag: Array) -> Array:
    """Under vmap, one flag for the batch: a batched condition would always run both routes."""
    return flag


@_for_any_member.def_vmap
def _(size: int, batched: Any, flags: Array) -> tuple[Array, bool]:
    return _for_any_member(jnp.any(flags)), False
