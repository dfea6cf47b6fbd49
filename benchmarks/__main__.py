import argparse
import importlib
import os
import sys

SUITES = {
    "speed": "regx beside its peers on the CPU",
    "procedures": "selection, Box-Cox, ridge and honest validation beside R and scikit-learn",
    "inference": "resistant fits and clustered errors beside their peers, and the tests' levels",
    "report": "the report as a whole command, and its false alarms",
    "limits": "import time, small fits, compilation and memory",
    "sweep": "every backend and interface, on shapes that nothing was tuned to",
    "scaling": "ten times the rows, and ten times the resamples, on each backend",
    "host": "validation beside another thread, and with the allocator tuned",
    "dask": "data larger than memory on two worker processes, and dask's own lstsq",
    "accuracy": "correct digits on NIST's certified regressions",
    "gpu": "regx beside hand-written cupy and jax on a GPU",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "suites",
        nargs="*",
        default=["speed", "limits"],
        help="; ".join(f"{name}: {what}" for name, what in SUITES.items()),
    )
    parser.add_argument("--only", default="", help="run the jobs whose name holds this text")
    parser.add_argument("--backend", default="numpy", help="for the sweep")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite named {unknown.pop()}; there are {', '.join(SUITES)}")

    # These pin OpenBLAS to an old processor's kernels. It reads them once, as it loads.
    pinned = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
    if pinned & set(os.environ):
        environment = {name: value for name, value in os.environ.items() if name not in pinned}
        os.execve(sys.executable, [sys.executable, "-m", "benchmarks", *sys.argv[1:]], environment)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

    from benchmarks.measure import machine

    print(machine())
    for suite in arguments.suites:
        print()
        options = {"backend": arguments.backend} if suite == "sweep" else {}
        importlib.import_module(f"benchmarks.{suite}").run(arguments.only, **options)


if __name__ == "__main__":  # dask's workers import this module again.
    main()
