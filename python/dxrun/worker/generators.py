"""The other side of src/search/generators/python.cpp."""

import copy
import inspect
import struct
from typing import Any

from dxrun.worker.classes import ContractError, PlugIn
from dxrun.worker.search import Request, Search

SEARCHES_RUN_TWICE = 4
STATE = struct.Struct("4Q2d")


class Run:
    """One search. Given twins, it runs them in step, and they must ask for the same."""

    def __init__(self, own: Any, searches: list[Search]) -> None:
        self.name = type(own).__name__
        # Each has its own attributes, since a rank's searches take turns.
        self.twins = [(search, copy.copy(own).search(search)) for search in searches]
        self.has_begun = False

    def resume(
        self, state: tuple[Any, ...], answer: bytes, scores: bytes, values: bytes
    ) -> Request:
        requests: list[Request] = []
        for search, routine in self.twins:
            search.fires, search.steps, search.passes_left = state[2] > 0, state[3], state[5]
            if values:
                search._values, search._scores = values, scores
            try:
                requests.append(routine.send(answer if self.has_begun else None))
            except StopIteration:
                requests.append((b"end", b"", b""))
        self.has_begun = True
        if not isinstance(requests[0], tuple):
            raise ContractError(f"{self.name}.search may await only the methods of its search")
        if requests[0] != requests[-1]:
            raise ContractError(
                f"{self.name}.search changes between runs on the same seed; draw random numbers "
                "from search.rng, and keep nothing from one search for the next"
            )
        return requests[0]


class Generator:
    def __init__(self, own: Any) -> None:
        self.own = own
        self.runs: dict[int, Run] = {}

    def resume(self, ended: bytes, *parts: bytes) -> tuple[bytes, ...]:
        """Each search has four parts. At its start, the answer holds what is known of it."""
        for number in memoryview(ended).cast("Q"):
            self.runs.pop(number, None)
        requests: list[bytes] = []
        for first in range(0, len(parts), 4):
            packed, answer, scores, values = parts[first : first + 4]
            number, key, _, _, label, _ = state = STATE.unpack(packed)
            if number not in self.runs:
                twins = range(2 if number <= SEARCHES_RUN_TWICE else 1)
                searches = [Search(answer, label, key, values, scores) for _ in twins]
                self.runs[number] = Run(self.own, searches)
            requests += self.runs[number].resume(state, answer, scores, values)
        return tuple(requests)


def adapt(plug_in: PlugIn) -> Generator:
    own = plug_in.make()
    if not inspect.iscoroutinefunction(own.search):
        raise ContractError(f"{plug_in.own.__name__}.search must be an `async def`")
    return Generator(own)
