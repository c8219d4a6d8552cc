"""Simulates a run on other numbers of ranks: python -m dxreport.scaling RESULT.h5

It deals the recorded searches and jobs out by the engine's own rules, and adds what rank 0 was
measured to do alone. It is a model: docs/cluster.md says what it leaves out.
"""

import argparse
import heapq
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxreport.cells import as_text
from dxreport.dispatch import call_seconds, jobs_of, rounds_by_trial
from dxreport.result import Result, ResultError, load


@dataclass(frozen=True)
class Network:
    """Assumed, not measured."""

    latency: float = 5e-6  # seconds for each level of a collective's tree
    bandwidth: float = 5e9  # bytes a second, to and from rank 0


def partition(costs: Sequence[float], ranks: int) -> NDArray[np.int64]:
    """The costliest first, each to the rank with the least so far; among equals, the highest."""
    idlest = [(0.0, -rank) for rank in reversed(range(ranks))]
    owners = np.zeros(len(costs), np.int64)
    # Equal costs go in the scattered order of src/parallel/scheduling.cpp.
    for unit in sorted(range(len(costs)), key=lambda u: (-costs[u], u * 0x9E3779B1 % 2**32)):
        load, rank = idlest[0]
        owners[unit] = -rank
        heapq.heapreplace(idlest, (load + costs[unit], rank))
    return owners


def search_owners(searches: pd.DataFrame, ranks: int) -> NDArray[np.int64]:
    """For the searches of one round."""
    units = searches.unit.to_numpy()
    return np.take(partition(np.bincount(units, searches.expected).tolist(), ranks), units)


def _round_seconds(searches: pd.DataFrame, ranks: int, slots: int) -> NDArray[np.float64]:
    """By rank. A pass costs the same however few of its slots are in use."""
    owners = search_owners(searches, ranks)
    seconds = np.bincount(owners, searches.own_seconds, ranks).astype(np.float64)
    free: dict[tuple[int, int], list[float]] = {}
    for key, held in zip(
        zip(owners.tolist(), searches.batch, strict=True), searches.slot_seconds, strict=True
    ):
        ends = free.get(key) or free.setdefault(key, [0.0] * slots)
        heapq.heapreplace(ends, ends[0] + held)
    for (rank, _), ends in free.items():
        seconds[rank] += max(ends)
    return seconds


def _packed_seconds(searches: pd.DataFrame, slots: int) -> float:
    """With every slot of every pass in use."""
    return float(searches.slot_seconds.sum() / slots + searches.own_seconds.sum())


def simulate(result: Result, ranks: int, network: Network) -> dict[str, float]:
    """Seconds of wall time, by what they go into."""
    searches, local, jobs, serial = (
        result.timing_table(name) for name in ["searches", "local_searches", "jobs", "serial"]
    )
    slots = int(result.timing["slots"])
    loads = [_round_seconds(rows, ranks, slots) for _, rows in searches.groupby("round")]
    # How long each phase lasts, and how long its mean rank works.
    phases = [(float(load.max()), float(load.mean())) for load in loads]
    work = _packed_seconds(searches, slots) + _packed_seconds(local, slots)
    rounds = rounds_by_trial(local)
    if len(jobs):
        work += jobs.seconds[jobs.share == 1].sum()
        # A job's messages hold up rank 0 and its own rank, while the others work on.
        jobs["serving_seconds"] += jobs["bytes"] / network.bandwidth + 2 * network.latency
        phases += [
            call_seconds(jobs_of(call, rounds)[1], ranks, slots) for _, call in jobs.groupby("call")
        ]
    # Rank 0 keeps its own share, so the recorded run moved only the rest.
    recorded = int(result.attrs["ranks"])
    moved = result.timing["bytes"] * recorded / max(recorded - 1, 1) * (ranks - 1) / ranks
    return {
        "work": work / ranks,
        "idle_slots": sum(busy for _, busy in phases) - work / ranks,
        "waiting": sum(length - busy for length, busy in phases),
        "serial": float(serial.seconds.sum()),
        "network": result.timing["collectives"] * network.latency * math.ceil(math.log2(ranks))
        + moved / network.bandwidth,
    }


def scaling(result: Result, ranks: Sequence[int], network: Network) -> pd.DataFrame:
    searched = len(result.timing_table("searches")) + len(result.timing_table("local_searches"))
    if searched < result.trials.seeds.sum():
        raise ResultError(
            f"{result.path} was resumed or measured anew, so it lacks the costs of some searches"
        )
    table = pd.DataFrame([simulate(result, count, network) for count in [1, *ranks]])
    seconds = table.sum(axis=1)
    table.insert(0, "ranks", [1, *ranks])
    table.insert(1, "seconds", seconds)
    table.insert(2, "efficiency", 100 * seconds[0] / (seconds * table.ranks))
    return table.iloc[1:].reset_index(drop=True)


def main() -> int:
    parser = argparse.ArgumentParser("python -m dxreport.scaling", description=__doc__)
    parser.add_argument("result", metavar="RESULT.h5", type=Path)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2**power for power in range(11)])
    parser.add_argument("--latency", type=float, default=Network.latency, help="in seconds")
    parser.add_argument("--bandwidth", type=float, default=Network.bandwidth, help="bytes a second")
    arguments = parser.parse_args()
    if min(arguments.ranks) < 1 or arguments.latency < 0 or arguments.bandwidth <= 0:
        parser.error("ranks and bandwidth must be positive, and latency not negative")
    try:
        result = load(arguments.result)
        table = scaling(result, arguments.ranks, Network(arguments.latency, arguments.bandwidth))
    except ResultError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"SIMULATION of {result.name}, not a measurement. Efficiency is in percent.")
    print(as_text(table).to_string(index=False))
    seconds = result.timing["total_seconds"]
    print(f"\nMeasured with -n {result.attrs['ranks']}: {seconds:.1f} s. Its serial part:")
    print(as_text(result.timing_table("serial")).to_string(index=False))
    return 0


if __name__ == "__main__":
    sys.exit(main())
