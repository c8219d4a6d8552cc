"""Runs experiments/mnist_table.toml beside a batched PyTorch baseline, and prints the ratios."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py

EXPERIMENT = Path(__file__).resolve().parents[2] / "experiments/mnist_table.toml"


@dataclass
class Run:
    rate: float  # evaluations per CPU-second of search
    search_seconds: float
    total_seconds: float
    peak_megabytes: float
    digest: str


def pinned(cores: list[int]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores))]


def baseline_rate(script: Path, core: int) -> float:
    command = [*pinned([core]), sys.executable, str(script)]
    return float(subprocess.check_output(command, text=True).split()[-1])


def run_dxrun(cores: list[int], extra: list[str]) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "result.h5"
        launcher = ["mpirun", "-n", str(len(cores)), "--bind-to", "none"]
        launcher += ["--mca", "pml", "ob1", "--mca", "btl", "self,sm"]
        command = ["dxrun", str(EXPERIMENT), "--strict", "--quiet", "--out", str(out), *extra]
        process = subprocess.Popen([*pinned(cores), *launcher, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit("dxrun failed")
        with h5py.File(out) as result:
            timing = result["timing"].attrs
            return Run(
                timing["evaluations"] / timing["search_cpu_seconds"],
                timing["search_seconds"],
                timing["total_seconds"],
                usage.ru_maxrss * 1024 / 1e6,  # of the largest process
                result.attrs["digest"],
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "baseline", type=Path, help="a script whose last word is its steps a second"
    )
    arguments, extra = parser.parse_known_args()
    cores = sorted(os.sched_getaffinity(0))[-2:]

    # A shared machine's speed drifts, so the baseline runs before, between and after.
    rates = [baseline_rate(arguments.baseline, cores[-1])]
    one = run_dxrun(cores[-1:], extra)
    rates.append(baseline_rate(arguments.baseline, cores[-1]))
    two = run_dxrun(cores, extra)
    rates.append(baseline_rate(arguments.baseline, cores[-1]))
    if one.digest != two.digest:
        sys.exit("the results on one and two ranks differ")

    print("baseline, seed-steps per CPU-second:", ", ".join(f"{rate:.0f}" for rate in rates))
    print(f"dxrun, evaluations per CPU-second:   {one.rate:.0f}")
    print(f"  to the median baseline:            {one.rate / statistics.median(rates):.2f}")
    print(f"  to the best baseline:              {one.rate / max(rates):.2f}")
    print(f"seconds on 1 and 2 ranks:            {one.total_seconds:.1f}, {two.total_seconds:.1f}")
    print(f"  speed-up of the whole run:         {one.total_seconds / two.total_seconds:.2f}")
    print(f"  speed-up of the search:            {one.search_seconds / two.search_seconds:.2f}")
    print(f"largest rank, MB:                    {max(one.peak_megabytes, two.peak_megabytes):.0f}")


if __name__ == "__main__":
    main()
