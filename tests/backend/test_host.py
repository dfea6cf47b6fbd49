"""regx is a guest: after any call, from any thread, the process is as it was."""

import os
import subprocess
import sys
import textwrap
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import regx
from regx._backend import memory, threads
from tests import oracle

PRELUDE = """
import os, sys, threading, numpy as np, regx
from threadpoolctl import threadpool_info, threadpool_limits
X = np.random.default_rng(0).standard_normal((60_000, 9))
def job(statistic=None):
    return regx.resample(regx.fit(X[:, 1:], X[:, 0]), regx.Bootstrap(40), statistic)
def limits():
    return [library["num_threads"] for library in threadpool_info()]
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def output_of(program):
    """In a process of its own, whose BLAS has two threads."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    return subprocess.check_output(command, text=True, env=environment, timeout=120).strip()


@threadpool_limits.wrap(2)
def test_threads_change_no_answer_and_no_setting():
    X, y, _ = oracle.problem(60_000, 8)
    before, running = threadpool_info(), threading.enumerate()

    def run(_=None):
        return regx.validate(regx.fit(X, y), regx.Bootstrap(40)).mse_by_row

    results = [run()]
    assert threading.enumerate() == running
    with ThreadPoolExecutor(3) as callers:
        results += callers.map(run, range(3))
    assert threadpool_info() == before
    with threadpool_limits(1):
        expected = run()
    for result in results:
        oracle.assert_close(result, expected, 1e-11)


def test_the_hosts_own_limits_work_during_and_after_a_call():
    program = """
    from regx._backend import threads
    before = limits()
    job()
    entered, finished, seen = threading.Event(), threading.Event(), []
    def host():
        with threadpool_limits(1):
            seen.append(limits())
        entered.wait()
        with threadpool_limits(1):  # It starts within regx's call, and ends after it.
            seen.append(limits())
            finished.wait()
    other = threading.Thread(target=host, daemon=True)
    other.start()
    with threads.serial_blas():
        entered.set()
        while len(seen) < 2:
            pass
    finished.set()
    other.join()
    print(limits() == before, seen == [[1] * len(before)] * 2)
    """
    assert output_of(program) == "True True"


@pytest.mark.parametrize("rows", [11_000, 100_000])
@pytest.mark.parametrize("moment", [1, 2, 3])
@threadpool_limits.wrap(2)
def test_an_interrupt_while_setting_threads_changes_no_setting(monkeypatch, rows, moment):
    X, y, _ = oracle.problem(rows, 8)
    before, library, calls = threadpool_info(), threads._blas().lib_controllers[0], []

    def interrupted(count, real=library.set_num_threads):
        if threading.current_thread() is threading.main_thread():
            calls.append(count)
            if len(calls) == moment:
                raise KeyboardInterrupt
        real(count)

    monkeypatch.setattr(threads, "_is_only_thread", lambda: True)
    monkeypatch.setattr(library, "set_num_threads", interrupted)
    with pytest.raises(KeyboardInterrupt):
        regx.fit(X, y)
    assert threadpool_info() == before
    assert threads._caller.crew is None


def test_a_blas_with_no_limit_to_read_still_gets_workers(monkeypatch):
    unknown = threads._blas().select(prefix="none")
    monkeypatch.setattr(threads, "_blas", lambda: unknown)
    monkeypatch.setattr(threads, "_is_only_thread", lambda: True)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert threads.workers() == 3
    names = threads.ordered_map(lambda _: threading.current_thread().name, range(4))
    assert all(name.startswith("regx") for name in names)


@linux
def test_a_child_forked_during_another_threads_call_can_call_too():
    program = """
    import warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    expected, before, inside, forked = job(), limits(), threading.Event(), threading.Event()
    def waiting(batch):
        inside.set()
        forked.wait()
        return batch.coef
    other = threading.Thread(target=job, args=(waiting,))
    other.start()
    inside.wait()
    if (child := os.fork()) == 0:
        os._exit(0 if np.allclose(job(), expected) and limits() == before else 1)
    forked.set()
    print(os.waitpid(child, 0)[1])
    """
    assert output_of(program) == "0"


def test_a_call_works_after_the_main_thread_has_ended():
    program = """
    import atexit
    job()
    def late():
        threading.main_thread().join()
        print(job().shape)
    threading.Thread(target=late).start()
    atexit.register(lambda: print(job().shape))
    """
    assert output_of(program) == "(40, 9)\n(40, 9)"


def test_pages_made_in_several_threads_change_no_setting():
    X, y, _ = oracle.problem(30, 1)
    report = regx.report(regx.fit("応答 ~ x", {"x": X[:, 0], "応答": y}))
    expected = report.to_html()
    with matplotlib.rc_context({"svg.fonttype": "path", "axes.facecolor": "black"}):
        settings, filters = dict(dict.items(matplotlib.rcParams)), warnings.filters[:]
        with ThreadPoolExecutor(3) as callers:
            pages = list(callers.map(lambda _: report.to_html(), range(3)))
        assert dict(dict.items(matplotlib.rcParams)) == settings
        assert warnings.filters == filters
    assert pages == [expected] * 3
    assert ">応答</text>" in expected


def test_saving_leaves_a_write_protected_file_alone(tmp_path):
    (path := tmp_path / "kept.txt").write_text("mine")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected"):
        regx.report(regx.fit(oracle.D8_X, oracle.D8_Y)).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_import_takes_no_large_array_and_nothing_private_of_numpy():
    program = """
    import tracemalloc
    tracemalloc.start()
    regx.fit([1, 2, 3], [1, 3, 2])
    print(tracemalloc.get_traced_memory()[1] < 20e6)
    """
    assert output_of(program) == "True"
    sources = Path(regx.__file__).parent.rglob("*.py")
    assert not [path for path in sources if "_umath" in path.read_text("utf-8")]


@linux
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_a_process_limit_gives_a_refusal_and_not_a_memory_error(kind):
    program = f"""
    import resource
    fit = regx.fit(X[:30_000, 1:], X[:30_000, 0])
    resource.setrlimit(resource.{kind}, (4_500_000_000, resource.RLIM_INFINITY))
    try:
        regx.hat_matrix(fit)
    except ValueError as error:
        print(error)
    print(regx.hat_matrix(fit, [0, 1]).shape)
    """
    assert "ask for fewer with rows=" in (found := output_of(program))
    assert found.endswith("(2, 30000)")


@linux
@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/pod/app", {"pod/app/memory.max": "max", "pod/memory.max": "3000000000"}),
        ("0::/", {"memory.max": "3000000000"}),
        ("4:cpu,memory:/seen/from/outside", {"memory/memory.limit_in_bytes": "3000000000"}),
    ],
)
def test_a_containers_limit_counts(monkeypatch, tmp_path, line, files):
    for name, text in (files | {"cgroup": f"7:pids:/\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_PROC", tmp_path)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_capacity", memory._capacity.__wrapped__)
    X, y, _ = oracle.problem(20_000, 2)
    with pytest.raises(ValueError, match=r"the 2\.8 GiB that this process can still have"):
        regx.hat_matrix(regx.fit(X, y))
