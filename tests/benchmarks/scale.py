"""Runs experiments on many ranks that share this machine's cores, and says where their time goes.

Each rank gets a slow core of its own from paced_clock.cpp, and is compared with one rank on a real
core. The scheduler, the messages and the journal are the real ones. Run it on a quiet machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import dxreport

CLOCK = Path(__file__).resolve().parents[2] / "build/release/lib/libpaced_clock.so"
# So much more than the ranks need, or they would queue for the real cores.
SPARE_CORES = 1.5


def run(experiment: str, out: Path, settings: list[str], ranks: int = 1) -> dxreport.Result:
    command = ["dxrun", experiment, "--strict", "--quiet", "--force", "--out", str(out)]
    command += [f"--set={setting}" for setting in settings]
    cores = len(os.sched_getaffinity(0))
    if ranks > 1:
        launcher = ["mpirun", "-n", str(ranks), "--bind-to", "none"]
        # MPI would otherwise give the core away whenever it finds no message.
        launcher += ["--mca", "mpi_yield_when_idle", "0", "-x", f"LD_PRELOAD={CLOCK}"]
        command = [*launcher, "-x", f"DXRUN_SLOWDOWN={SPARE_CORES * ranks / cores}", *command]
    variables = os.environ | {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return dxreport.load(out)


def parts_of(result: dxreport.Result) -> dict[str, float]:
    """The seconds of the mean rank. The others do rank 0's serial part too, or wait for it."""
    ranks = result.timing_table("ranks")
    mean = ranks.mean()
    repeated = result.timing["repeated_seconds"] / len(ranks)
    parts = {
        "work": mean.working_seconds - mean.empty_slot_seconds - repeated,
        "empty lanes": mean.empty_slot_seconds,
        "repeated work": repeated,
        "messages": mean.communication_seconds + mean.serving_seconds,
        "serial part": result.timing_table("serial").seconds.sum(),
    }
    return parts | {"waiting": result.timing["total_seconds"] - sum(parts.values())}


def report(name: str, many: dxreport.Result, one: dxreport.Result | None) -> None:
    ranks, seconds = many.timing_table("ranks"), many.timing["total_seconds"]
    working = 100 * ranks.working_seconds.mean() / seconds
    print(f"\n{name} on {len(ranks)} ranks: {seconds:.2f} s, of which they work {working:.1f}%")
    parts = parts_of(many)
    for part, own in parts.items():
        print(f"  {part:14}{own:8.2f} s {100 * own / seconds:5.1f}%")
    if one is None:
        return
    alone = one.timing["total_seconds"]
    print(
        f"  One rank takes {alone:.1f} s. So they are {alone / seconds:.1f} times as fast, and "
        f"{100 * alone / seconds / len(ranks):.1f}% efficient.\n  Their work takes "
        f"{len(ranks) * parts['work'] / parts_of(one)['work']:.2f} times as long as one rank's.",
        flush=True,
    )
    if one.attrs["digest"] != many.attrs["digest"]:
        sys.exit("The digests differ.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["mnist_table", "mnist_criteria", "cifar10_criteria"]
    parser.add_argument("experiments", nargs="*", default=usual)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--set", action="append", default=[], dest="settings", metavar="KEY=VALUE")
    parser.add_argument("--no-baseline", action="store_true", help="leave the one rank out")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, settings = arguments.keep or Path(temporary), arguments.settings
        for experiment in arguments.experiments:
            name = Path(experiment).stem
            # This leaves profiles and validity scores in the cache, for both sides.
            run(experiment, Path(temporary) / "first.h5", [*settings, "seeds.count=2"])
            many = run(experiment, folder / f"{name}.h5", settings, arguments.ranks)
            alone = folder / f"{name}_alone.h5"
            report(name, many, None if arguments.no_baseline else run(experiment, alone, settings))


if __name__ == "__main__":
    main()
