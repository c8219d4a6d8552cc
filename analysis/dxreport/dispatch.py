"""The engine's rule for handing out whole trials and their scoring, and a model of its ranks."""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

RANKS_TO_ONLY_SERVE = 32
SEARCHES_HELD = 32


@dataclass(frozen=True, eq=False)
class Errand:
    """A row of /timing/errands."""

    is_job: bool
    trial: int
    arm: int
    round_size: int
    seconds: float
    serving_seconds: float


def errands_of(table: pd.DataFrame) -> list[Errand]:
    return [Errand(*row) for row in table[list(Errand.__annotations__)].to_numpy(object)]


@dataclass
class _Arm:
    waiting: deque[Errand] = field(default_factory=deque)
    started: int = 0
    finished: int = 0
    seconds: float = 0

    @property
    def expected(self) -> float:
        return self.seconds / self.finished if self.finished else math.inf


class Dispatcher:
    """As src/engine/dispatch.cpp."""

    def __init__(self, errands: list[Errand], ranks: int) -> None:
        self._arms: dict[int, _Arm] = {}
        self._to_score: dict[int, list[Errand]] = {}
        for errand in sorted(errands, key=lambda errand: errand.trial):
            if errand.is_job:
                self._to_score.setdefault(errand.trial, []).append(errand)
            else:
                self._arms.setdefault(errand.arm, _Arm()).waiting.append(errand)
        self._waiting = sum(len(arm.waiting) for arm in self._arms.values())
        self._jobs: deque[Errand] = deque()
        self._held: list[list[Errand]] = [[] for _ in range(ranks)]
        self._all = _Arm()

    def done(self, rank: int, errand: Errand) -> None:
        self._held[rank].remove(errand)
        if errand.is_job:
            return
        for arm in (self._arms[errand.arm], self._all):
            arm.finished += 1
            arm.seconds += errand.seconds
        self._jobs += self._to_score.get(errand.trial, [])

    def deal(self) -> Iterator[tuple[int, Errand]]:
        dealt = True
        while dealt and (self._waiting or self._jobs):
            dealt = False
            for rank in reversed(range(len(self._held))):
                if errand := self._next_for(rank):
                    self._held[rank].append(errand)
                    dealt = True
                    yield rank, errand

    def _next_for(self, rank: int) -> Errand | None:
        root_works = len(self._held) < RANKS_TO_ONLY_SERVE
        held = self._held[rank]
        if rank == 0 and not root_works:
            return None
        if self._waiting:
            if sum(errand.round_size for errand in held) >= SEARCHES_HELD:
                return None
            burdened = any(self._arms[e.arm].expected > 2 * self._all.expected for e in held)
            arm = min(
                (arm for arm in self._arms.values() if arm.waiting),
                key=lambda arm: (arm.expected if burdened else -arm.expected, arm.started),
            )
            arm.started += 1
            self._waiting -= 1
            return arm.waiting.popleft()
        in_hand = 4 if root_works and rank > 0 else 1
        if not self._jobs or len(held) >= in_hand or not all(e.is_job for e in held):
            return None
        return self._jobs.popleft()


Round = list[tuple[float, float]]  # each search's slot seconds and own seconds


class _Rank:
    """A pass costs the same however few of its slots are in use."""

    def __init__(self, slots: int) -> None:
        self.now = 0.0
        self.busy = 0.0
        self.errands = 0
        self._slots = slots
        self._passes = 0.0  # seconds
        self._jobs: deque[Errand] = deque()
        self._queue: deque[tuple[float, float, int]] = deque()
        self._running: list[tuple[float, float, int]] = []
        self._trials: dict[int, tuple[Errand, Iterator[Round]]] = {}
        self._left: dict[int, int] = {}

    def take(self, errand: Errand, rounds: list[Round]) -> None:
        self.errands += 1
        if errand.is_job:
            self._jobs.append(errand)
        else:
            self._trials[errand.trial] = errand, iter(rounds or [[(0.0, 0.0)]])
            self._next_round(errand.trial)

    def finish_one(self) -> Errand:
        self.errands -= 1
        while self._trials:
            while self._queue and len(self._running) < self._slots:
                held, own, trial = self._queue.popleft()
                heapq.heappush(self._running, (self._passes + held, own, trial))
            end, own, trial = heapq.heappop(self._running)
            self._spend(end - self._passes + own)
            self._passes = end
            self._left[trial] -= 1
            if not self._left[trial] and not self._next_round(trial):
                return self._trials.pop(trial)[0]
        self._spend(self._jobs[0].seconds)
        return self._jobs.popleft()

    def _next_round(self, trial: int) -> bool:
        searches = next(self._trials[trial][1], [])
        self._queue += [(held, own, trial) for held, own in searches]
        self._left[trial] = len(searches)
        return bool(searches)

    def _spend(self, seconds: float) -> None:
        self.now += seconds
        self.busy += seconds


def rounds_by_trial(searches: pd.DataFrame) -> dict[int, list[Round]]:
    """From /timing/solo."""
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


def farm_seconds(
    errands: list[Errand], rounds: dict[int, list[Round]], ranks: int, slots: int
) -> tuple[float, float]:
    """How long one farm lasts, and how long its mean rank works."""
    dispatcher = Dispatcher(errands, ranks)
    workers = [_Rank(slots) for _ in range(ranks)]
    reports: list[tuple[float, int, Errand]] = []  # at most one for each rank
    served = 0.0
    free = set(range(ranks))
    while True:
        for rank, errand in dispatcher.deal():
            if not workers[rank].errands and rank in free:
                workers[rank].now = max(workers[rank].now, served)
            workers[rank].take(errand, rounds.get(errand.trial, []))
        for rank in [rank for rank in free if workers[rank].errands]:
            errand = workers[rank].finish_one()
            heapq.heappush(reports, (workers[rank].now, rank, errand))
            free.remove(rank)
        if not reports:
            return served, sum(worker.busy for worker in workers) / ranks
        sent, rank, errand = heapq.heappop(reports)
        served = max(served, sent) + errand.serving_seconds
        workers[0].now += errand.serving_seconds
        dispatcher.done(rank, errand)
        free.add(rank)
