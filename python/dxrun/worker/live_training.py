"""Trains a copy of a model that was given to dxrun.run."""

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dxrun.worker.classes import ContractError, seed_global_draws, unpickle
from dxrun.worker.models import Model, as_numbers, chosen_output, class_logits, evaluating

PREDICTED_AT_ONCE = 256


def fine_tune(
    network: Any,
    inputs: Any,
    labels: Any,
    output: tuple[str, str],
    batch_size: int = 64,
    learning_rate: float = 1e-3,
) -> Iterator[None]:
    """Adam on the cross-entropy. It yields after each epoch."""
    import torch

    weights = [one for one in network.parameters() if one.requires_grad]
    if not weights:
        raise ContractError("all of the module's parameters are frozen, so none can be trained")
    optimiser = torch.optim.Adam(weights, learning_rate)
    while True:
        network.train()
        # Even batches leave no last one of a single input, which a batch norm refuses.
        for rows in torch.randperm(len(inputs)).tensor_split(-(-len(inputs) // batch_size)):
            values = chosen_output(network(inputs[rows]), output[0]).reshape(len(rows), -1).float()
            logits = class_logits(values, output[1] == "probabilities" and values.min() >= 0)
            optimiser.zero_grad()
            torch.autograd.backward(torch.nn.functional.cross_entropy(logits, labels[rows]))
            optimiser.step()
        yield


def _classes(model: Model, name: str, form: str, rows: NDArray[Any]) -> NDArray[Any]:
    own = model.call
    if hasattr(own, "classes_"):
        return np.asarray((own.predict(model.form.of(rows))[:, None] == own.classes_).argmax(1))
    with contextlib.ExitStack() as stack:
        if model.is_module:
            import torch

            stack.enter_context(evaluating(own))
            stack.enter_context(torch.no_grad())
        parts = np.array_split(rows, -(-len(rows) // PREDICTED_AT_ONCE))
        scores = np.concatenate(
            [as_numbers(chosen_output(own(model.form.of(one)), name)) for one in parts]
        )
    scores = scores.reshape(len(rows), -1)
    if scores.shape[1] > 1:
        return np.asarray(scores.argmax(1))
    return np.asarray(scores[:, 0] > (0.5 if form == "probabilities" else 0), int)


class LiveTrainer:
    """dxrun.run derives a class from it that holds the models and the function."""

    models: ClassVar[dict[str, tuple[bytes, str, str]]]  # each with its output's name and form
    options: ClassVar[dict[str, Any]] = {}
    function: Callable[..., Any]

    def train(
        self, name: str, inputs: NDArray[Any], labels: NDArray[Any], rng: np.random.Generator
    ) -> Iterator[Callable[[NDArray[Any]], NDArray[Any]]]:
        saved, output_name, form = self.models[name]
        model = unpickle(saved)
        seed_global_draws(int(rng.integers(1 << 63)))  # loading it may have loaded PyTorch

        def predict(rows: NDArray[Any]) -> NDArray[Any]:
            return _classes(model, output_name, form, rows)

        given, truths = model.form.of(inputs), getattr(model.call, "classes_", None)
        truths = labels if truths is None else truths[labels]
        if model.form.device is not None:
            import torch

            truths = torch.tensor(labels, device=model.form.device)
        options = self.options | (
            {"output": (output_name, form)} if self.function is fine_tune else {}
        )
        yield predict
        if inspect.isgeneratorfunction(self.function):
            epochs = self.function(model.call, given, truths, **options)
        else:
            epochs = (self.function(model.call, given, truths) for _ in itertools.count())
        for trained in epochs:
            if callable(trained) or hasattr(trained, "predict"):
                model.call = trained
            yield predict
