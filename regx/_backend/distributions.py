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


def f_log_upper(ops: Ops, share: Array, df_above: Array, df_below: Array) -> Array:
    """The log p-value of a partial F test that leaves `share` of the RSS. It never underflows."""
    import numpy as np
    from scipy import special

    def log_tail(x: Array, a: Array, b: Array) -> Array:
        tail = special.betainc(a, b, x)
        leading = a * np.log(x) + (b - 1) * np.log1p(-x) - np.log(a) - special.betaln(a, b)
        return np.where(tail < 1e-300, leading, np.log(tail))

    return ops.on_host(log_tail, share, df_below / 2, df_above / 2)
