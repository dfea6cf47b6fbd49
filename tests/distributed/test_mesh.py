import numpy as np
import pytest

import regx
from tests.oracle import assert_close, data_of, problem


@pytest.fixture
def fits(jax):
    """The same fit on numpy and on jax."""
    if len(jax.devices()) < 4:
        pytest.skip("it needs four devices")
    X, y, _ = problem(24, 3)
    fit = regx.fit(X, y)
    return fit, fit._map_arrays(jax.numpy.asarray)


def test_validate(jax, fits):
    mesh = jax.make_mesh((2, 2), ("a", "b"))
    for scheme in (regx.Bootstrap(37), regx.KFold(4, repeats=2)):  # Neither divides evenly.
        found = regx.validate(fits[1], scheme, mesh=mesh, batch=4)
        assert len(found.mse_by_resample.sharding.device_set) == 4
        for name, value in regx.validate(fits[0], scheme).to_dict().items():
            if name.startswith(("mse", "n_", "predicted")) and value is not None:
                assert_close(getattr(found, name), value, 1e-11, name)


def test_each_device_does_only_its_share(jax, fits):
    def mse(fit):
        return regx.resample(fit, regx.Bootstrap(4000), mesh=True, batch=4000)

    program = str(jax.make_jaxpr(mse)(fits[1]))
    assert "shard_map" in program
    assert "f64[1000,24]" in program
    assert "f64[4000,24]" not in program


def test_a_careful_route_on_one_device(jax, fits):
    X, y, _ = problem(24, 3)
    X[:, 2] = np.arange(24) == 23
    counts = np.ones((8, 24))
    counts[np.arange(8), np.arange(16, 24)] = 0  # Only the last resample loses rank.
    fit = regx.fit(X, y)
    found = regx.resample(fit._map_arrays(jax.numpy.asarray), regx.Splits(counts), mesh=True)
    assert np.isnan(found[-1, -1])
    assert_close(found, regx.resample(fit, regx.Splits(counts)), 1e-10)


def test_the_bootstrap_and_scrambling(jax, fits):
    def draws(fit, **options):
        best = regx.select(fit, "forward")
        return (
            regx.bootstrap_coef(fit, 10, kind="wild", **options).draws,
            regx.bootstrap_coef(fit, 10, **options).draws,
            regx.scramble(best, 9, **options).q2,
            regx.validate(best, regx.PoissonBootstrap(6), **options).mse_by_resample,
        )

    for found, expected in zip(draws(fits[1], mesh=jax.devices()), draws(fits[0]), strict=True):
        assert_close(found, expected, 1e-10)


def test_refusals(fits):
    with pytest.raises(ValueError, match=r'mesh is for a fit on jax.*backend="jax"'):
        regx.validate(fits[0], regx.KFold(), mesh=True)
    with pytest.raises(ValueError, match="mesh is 4; it must be a jax mesh"):
        regx.validate(fits[1], regx.KFold(), mesh=4)


def test_inside_the_users_own_mesh_with_sharded_rows(jax, fits):
    mesh, data = jax.make_mesh((4,), ("rows",)), data_of(fits[0])
    with jax.set_mesh(mesh):
        X, y = (jax.device_put(a, jax.P("rows")) for a in (data[:, 1:-1], data[:, -1]))
        found = regx.validate(regx.fit(X, y), regx.Bootstrap(8), mesh=mesh)
        assert_close(found.mse, regx.validate(fits[0], regx.Bootstrap(8)).mse, 1e-11)
