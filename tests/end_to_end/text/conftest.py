import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dxrun
import pandas as pd
import pytest
import texts
from harness import Shell

BAG = """\
seeds.count = 30
guide.name = "none"
generator.name = "auto"
[domain]
input = {kind = "text", classes = ["negative", "positive"]}
splits.test = {texts = "reviews.csv", label_column = "label"}
models = [{name = "bag", file = "model.onnx", output = "logits"}]
"""


@dataclass
class Trained:
    model: Any
    tokenizer: Any
    experiment: Path


@pytest.fixture(autouse=True)
def in_the_shells_place(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)
    monkeypatch.setattr(os, "environ", shell.env)


@pytest.fixture(scope="session")
def bert(tmp_path_factory, cache):
    """With an experiment on its export, and splits for testing and for profiles."""
    tokenizer = texts.wrapped(texts.word_pieces())
    model = texts.transformer("bert", tokenizer)
    (inputs, labels), (train, train_labels) = texts.reviews(60), texts.reviews(200, seed=1)
    labels[::10] = [1 - label for label in labels[::10]]  # the studies need faults
    folder = tmp_path_factory.mktemp("bert")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", Shell(folder, DXRUN_CACHE=cache).env)
        experiment = dxrun.write(
            folder,
            models={"bert": model},
            tokenizer=tokenizer,
            inputs=inputs,
            labels=labels,
            train=train,
            train_labels=train_labels,
        )
    return Trained(model, tokenizer, experiment)


@pytest.fixture
def bag(shell):
    """A shell with bag.toml, on a model that needs no training."""
    texts.bag_of_words(shell.folder / "model.onnx")
    inputs, labels = texts.reviews(30)
    pd.DataFrame({"text": inputs, "label": labels}).to_csv("reviews.csv", index=False)
    shell.write("bag.toml", BAG)
    return shell
