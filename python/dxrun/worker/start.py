"""The script that the program starts. It takes the package that it lies in, which is the one that
fits the program, whatever the user has installed."""

import ctypes
import importlib.util
import os
import signal
import sys
from pathlib import Path

PR_SET_PDEATHSIG = 1


def main() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if "DXRUN_PYTHON" not in os.environ:
        # A cluster's modules may have put packages for another Python there.
        given = [os.path.abspath(one) for one in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        sys.path.sort(key=lambda folder: folder in given)
    if importlib.util.find_spec("numpy") is None:
        sys.exit(f"{sys.executable} has no NumPy")
    file = Path(__file__).parents[1] / "__init__.py"
    spec = importlib.util.spec_from_file_location("dxrun", file)
    if spec is not None and spec.loader is not None:
        sys.modules["dxrun"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["dxrun"])
    importlib.import_module("dxrun.worker.server").serve()


if __name__ == "__main__":
    main()
