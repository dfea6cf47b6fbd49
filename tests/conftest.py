"""The test matrix. A test that takes `xp` runs on every lane, in float64 and float32."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

# Test processes share the cores, and contended BLAS threads are a hundred times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Compiling is most of the suite's time. Tests marked `optimised` get XLA's usual code.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")  # For the mesh
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

from tests import lanes


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use only cupy and jax, on a GPU, or fail")
    parser.addoption("--all-lanes", action="store_true", help="run jax both ways in both types")


def pytest_configure(config):
    if config.getoption("--gpu") and (problem := lanes.missing_gpu()):
        raise pytest.UsageError(problem)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:  # One process takes a file's tests of one float type, and compiles once.
        lanes_used = getattr(item, "callspec", None) and item.callspec.params
        bits = (lanes_used or {}).get("xp", (None, 64))[1]
        if config.pluginmanager.hasplugin("xdist"):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.stem}{bits}"))
    if config.getoption("--gpu"):
        items[:] = [
            item for item in items if {"xp", "xp64", "xp32", "jax"} & set(item.fixturenames)
        ]


def pytest_generate_tests(metafunc):
    names = lanes.ON_GPU if metafunc.config.getoption("--gpu") else lanes.NAMES
    skipped = _skipped_lanes(metafunc.config.getoption, metafunc.definition.get_closest_marker)
    for fixture, widths in (("xp", (64, 32)), ("xp64", (64,)), ("xp32", (32,))):
        if fixture in metafunc.fixturenames:
            cases = [
                (name, bits) for name in names for bits in widths if (name, bits) not in skipped
            ]
            ids = [f"{name}-f{bits}" for name, bits in cases]
            metafunc.parametrize(fixture, cases, ids=ids, indirect=True)


def _skipped_lanes(option, marker):
    """Compiling is slow, so by default jit has float64, and an ordinary jax call has float32."""
    if option("--gpu") or option("--all-lanes") or marker("optimised"):
        return []
    return [("jax", 64), ("jit", 32)] + [("jax", 32)] * bool(marker("slow_to_compile"))


def _lane(request):
    with lanes.opened(*request.param) as lane:
        yield lane


xp = pytest.fixture(_lane, name="xp")
xp64 = pytest.fixture(_lane, name="xp64")
xp32 = pytest.fixture(_lane, name="xp32")


@pytest.fixture
def jax():
    """jax, with float64 on."""
    module = pytest.importorskip("jax")
    with lanes.x64(True):
        yield module


@pytest.fixture(autouse=True)
def _optimisation(request):
    if request.node.get_closest_marker("optimised") and find_spec("jax"):
        import jax

        before = jax.config.read("jax_disable_most_optimizations")
        jax.config.update("jax_disable_most_optimizations", False)
        yield
        jax.config.update("jax_disable_most_optimizations", before)
    else:
        yield


@pytest.fixture(autouse=True, scope="module")
def _room_to_compile():
    """XLA maps memory for each program, and crashes at Linux's limit of 65,530 maps."""
    maps = Path("/proc/self/maps")
    if "jax" in sys.modules and maps.exists() and maps.read_bytes().count(b"\n") > 30_000:
        sys.modules["jax"].clear_caches()


@pytest.fixture
def reference():
    """The folder of other people's data sets, which the project does not ship."""
    if "REGX_REFERENCE_DATA" not in os.environ:
        pytest.skip("REGX_REFERENCE_DATA is not set")
    return Path(os.environ["REGX_REFERENCE_DATA"])
