"""The work queue's rule, as in src/parallel/scheduling.cpp, and a model of its ranks."""

import heapq
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import pandas as pd

Round = list[tuple[float, float]]  # each search's slot seconds and own seconds


@dataclass(eq=False)
class Job:
    expected: float
    seconds: float
    serving_seconds: float = 0
    share: float = 1
    rounds: list[Round] = field(default_factory=list)  # of a trial that one rank searches alone
    then: list["Job"] = field(default_factory=list)  # the jobs that wait for it


def rounds_by_trial(searches: pd.DataFrame) -> dict[int, list[Round]]:
    """From /timing/local_searches."""
    trials: dict[int, list[Round]] = {}
    for trial, number, held, own in zip(
        *(searches[name].tolist() for name in ["trial", "round", "slot_seconds", "own_seconds"]),
        strict=True,
    ):
        rounds = trials.setdefault(trial, [])
        if number == len(rounds):
            rounds.append([])
        rounds[-1].append((held, own))
    return trials


def jobs_of(call: pd.DataFrame, rounds: dict[int, list[Round]]) -> tuple[list[Job], list[Job]]:
    """A job for each row of one call in /timing/jobs, and those that wait for none."""
    jobs: list[Job] = []
    first: list[Job] = []
    trials: dict[int, Job] = {}
    for row in call.to_dict("records"):
        jobs.append(job := Job(row["expected"], row["seconds"], row["serving_seconds"]))
        trial = row["trial"]
        (trials[trial].then if trial in trials else first).append(job)
        if row["share"] < 1:
            job.share, job.rounds = row["share"], rounds.get(trial, [])
            trials[trial] = job
    return jobs, first


class Scheduler:
    def __init__(self, jobs: Iterable[Job], ranks: int) -> None:
        self._waiting: list[tuple[float, int, Job]] = []
        self._order = itertools.count()
        self._held = [0.0] * ranks
        self._shared = [0] * ranks
        self._add(jobs)

    def finish(self, rank: int, job: Job) -> None:
        self._held[rank] -= job.share
        self._shared[rank] -= job.share < 1
        self._add(job.then)

    def deal(self) -> Iterator[tuple[int, Job]]:
        ranks = len(self._held)
        while self._waiting:
            job = self._waiting[0][2]
            able = [r for r in range(ranks >= 32, ranks) if job.share < 1 or not self._shared[r]]
            if not able:
                return
            rank = min(reversed(able), key=self._held.__getitem__)
            if self._held[rank] + job.share > (2 if len(self._waiting) > 4 * ranks else 1):
                return
            heapq.heappop(self._waiting)
            self._held[rank] += job.share
            self._shared[rank] += job.share < 1
            yield rank, job

    def _add(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            heapq.heappush(self._waiting, (-job.expected, next(self._order), job))


class _Rank:
    """Whole jobs come first. A pass costs the same however few of its slots are in use."""

    def __init__(self, slots: int) -> None:
        self.now = 0.0
        self.busy = 0.0
        self._slots = slots
        self._passes = 0.0  # seconds
        self._whole: deque[Job] = deque()
        self._queue: deque[tuple[float, float, int]] = deque()
        self._running: list[tuple[float, float, int]] = []
        self._trials: dict[int, tuple[Job, Iterator[Round]]] = {}
        self._left: dict[int, int] = {}

    def has_work(self) -> bool:
        return bool(self._whole or self._trials)

    def take(self, job: Job) -> None:
        if job.rounds:
            self._trials[id(job)] = job, iter(job.rounds)
            self._next_round(id(job))
        else:
            self._whole.append(job)

    def finish_one(self) -> Job:
        while not self._whole:
            while self._queue and len(self._running) < self._slots:
                held, own, trial = self._queue.popleft()
                heapq.heappush(self._running, (self._passes + held, own, trial))
            end, own, trial = heapq.heappop(self._running)
            self._spend(end - self._passes + own)
            self._passes = end
            self._left[trial] -= 1
            if not self._left[trial] and not self._next_round(trial):
                return self._trials.pop(trial)[0]
        self._spend(self._whole[0].seconds)
        return self._whole.popleft()

    def _next_round(self, trial: int) -> bool:
        searches = next(self._trials[trial][1], [])
        self._queue += [(held, own, trial) for held, own in searches]
        self._left[trial] = len(searches)
        return bool(searches)

    def _spend(self, seconds: float) -> None:
        self.now += seconds
        self.busy += seconds


def call_seconds(jobs: list[Job], ranks: int, slots: int) -> tuple[float, float]:
    """How long one call of the queue lasts, and how long its mean rank works."""
    scheduler = Scheduler(jobs, ranks)
    workers = [_Rank(slots) for _ in range(ranks)]
    results: list[tuple[float, int, Job]] = []  # at most one for each rank
    served = 0.0
    free = set(range(ranks))
    while True:
        for rank, job in scheduler.deal():
            if rank in free and not workers[rank].has_work():
                workers[rank].now = max(workers[rank].now, served)
            workers[rank].take(job)
        for rank in [rank for rank in free if workers[rank].has_work()]:
            job = workers[rank].finish_one()
            heapq.heappush(results, (workers[rank].now, rank, job))
            free.remove(rank)
        if not results:
            return served, sum(worker.busy for worker in workers) / ranks
        sent, rank, job = heapq.heappop(results)
        served = max(served, sent) + job.serving_seconds
        workers[0].now += job.serving_seconds
        scheduler.finish(rank, job)
        free.add(rank)
