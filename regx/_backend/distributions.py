"""Tail areas and critical values, always in float64 on the host: no device has them all."""

from regx._backend.ops import Array, Ops


def t_two_sided(ops: Ops, t: Array, df: Array) -> Array:
    from scipy import special

    return ops.on_host(lambda t, df: 2 * special.stdtr(df, -abs(t)), t, df)


def t_critical(ops: Ops, level: float, df: Array) -> Array:
    from scipy import special

    return ops.on_host(lambda df: -special.stdtrit(df, (1 - level) / 2), df)


def f_upper(ops: Ops, f: Array, df_above: Array, df_below: Array) -> Array:
    from scipy import special

    return ops.on_host(special.fdtrc, df_above, df_below, f)
