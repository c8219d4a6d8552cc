"""Gives the study `retrain` the caller's own models, and a function that trains them."""

from collections.abc import Mapping, Sequence
from typing import Any

from dxrun.estimators import Estimator
from dxrun.functions import forms
from dxrun.inputs import Inputs
from dxrun.models import Saved
from dxrun.networks import Network
from dxrun.pickling import dumps
from dxrun.program import InputError
from dxrun.token_networks import TokenNetwork
from dxrun.worker.live_training import LiveTrainer, fine_tune
from dxrun.worker.models import Model


def with_trainer(
    study: Mapping[str, Any],
    saved: Mapping[str, Saved],
    model_keys: Sequence[Mapping[str, Any]],
    inputs: Inputs,
) -> dict[str, Any]:
    table = dict(study)
    function = table.get("train")
    if isinstance(function, type | Mapping):
        return table
    models = {}
    for (name, one), keys in zip(saved.items(), model_keys, strict=True):
        if isinstance(one.live, TokenNetwork) or inputs.texts:
            raise InputError("retrain does not take texts")
        if one.live is None:
            raise InputError(f"retrain needs {name} as a live model, and it is a file")
        if function is None and not isinstance(one.live, Network):
            raise InputError(
                f'retrain needs study={{"train": function}}, since {name} is no module'
            )
        if isinstance(one.live, Estimator):
            model = Model(one.live.estimator, next(forms(inputs))[0])
        else:
            model = one.live.model
        models[keys["name"]] = dumps(model), keys.get("output_name", ""), keys["output"]
    names: dict[str, Any] = {"models": models, "function": staticmethod(function or fine_tune)}
    if function is None:
        names["options"] = {k: table.pop(k) for k in ("batch_size", "learning_rate") if k in table}
    return table | {"train": type("Retraining", (LiveTrainer,), names)}
