"""The other side of src/study/training/python_trainer.cpp."""

import itertools
import sys
from typing import Any

import numpy as np

from dxrun.worker.classes import ContractError, PlugIn, rng_of, seed_global_draws, settings
from dxrun.worker.rows import unpack


class Trainer:
    def __init__(self, own: Any) -> None:
        self.own, self.name = own, type(own).__name__

    def retrain(self, facts: bytes, key: bytes, labels: bytes, *parts: bytes) -> bytes:
        """The class of each test input, before training and after each epoch."""
        given = settings(facts)
        training, tests = (
            unpack(parts[i], parts[i + 1], parts[i + 2], given["shape"]) for i in (0, 3)
        )
        seed_global_draws(int.from_bytes(key, sys.byteorder))
        truths = np.frombuffer(labels, np.intc).astype(np.int64)
        stages = self.own.train(given["model"], training, truths, rng_of(key))
        wanted = given["epochs"] + 1
        classes = [np.asarray(predict(tests)) for predict in itertools.islice(stages, wanted)]
        if len(classes) < wanted:
            raise ContractError(
                f"training ended after {max(len(classes) - 1, 0)} epochs, and study.epochs is "
                f"{given['epochs']}"
            )
        if any(one.shape != (len(tests),) or one.dtype.kind not in "iu" for one in classes):
            raise ContractError(f"what {self.name}.train yields must give each input's class index")
        return np.asarray(classes, np.intc).tobytes()


def adapt(plug_in: PlugIn) -> Trainer:
    return Trainer(plug_in.make())
