"""Writes a folder with models, inputs, a domain and an experiment."""

import json
import re
import tempfile
import tomllib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxrun import models as live_models
from dxrun.inputs import Inputs, as_array, is_path, save_inputs, save_labels
from dxrun.plug_in import Batch, layers_of
from dxrun.program import InputError, call
from dxrun.settings import inline, merged, plain

RULES = re.compile(r"^rules = \[\n.*?(?=^\]\n)", re.S | re.M)
CHECKED_INPUTS = 32


@dataclass(frozen=True)
class Subjects:
    """The keywords that make a domain. docs/python.md explains them."""

    models: Any
    inputs: Any
    labels: Any = None
    train: Any = None
    train_labels: Any = None
    mean: Any = None
    std: Any = None
    output: str | None = None
    missing: float | None = None
    rules: Sequence[Mapping[str, Any]] = ()
    input_shape: Sequence[int] | None = None


def read_neurons(
    domain: Path, count: int | None = None, neurons: Mapping[str, Any] | None = None
) -> tuple[NDArray[Any], dict[str, Batch]]:
    """The first inputs as the program reads them, and each model's neurons on those."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--format", "json", "--neurons", inline(neurons or {})]
        printed = call(["activations", domain, *options, *(["--count", str(count)] * bool(count))])
        rows = json.loads(printed.tables)["tables"]["layers"]["rows"]
        batches = {
            name: Batch(
                np.load(Path(out, "neurons", f"{name}.npy")),
                layers_of([row for row in rows if row["model"] == name]),
            )
            for name in dict.fromkeys(row["model"] for row in rows)
        }
        return np.load(Path(out, "inputs.npy")), batches


def _draft(folder: Path, inputs: Inputs, arguments: Sequence[str | Path]) -> tuple[str, str]:
    """What `dxrun init` writes, and prints."""
    path = folder / "draft.toml"
    printed = call(["init", "--inputs", inputs.path, "--out", path, *arguments])
    text = path.read_text(encoding="utf-8")
    path.unlink()
    return text, printed.tables


def _relative(value: Any, folder: Path) -> Any:
    """The folder must stay valid when it is moved."""
    if isinstance(value, dict):
        return {key: _relative(part, folder) for key, part in value.items()}
    if isinstance(value, list):
        return [_relative(part, folder) for part in value]
    return value.removeprefix(f"{folder}/") if isinstance(value, str) else value


def _with_train_split(
    domain: str, subjects: Subjects, folder: Path, arguments: Sequence[str | Path]
) -> str:
    test = tomllib.loads(domain)["splits"]["test"]
    kind = "table" if "table" in test else "images"
    train = save_inputs(subjects.train, folder / "train")
    split = test if is_path(subjects.train) and is_path(subjects.inputs) else {}
    split = {key: value for key, value in split.items() if key != "labels"}
    if subjects.missing is not None:
        split["missing"] = subjects.missing
    split |= {kind: str(train.path)} | save_labels(subjects.train_labels, folder / "train_labels")
    if isinstance(subjects.labels, str) and subjects.labels in getattr(
        subjects.train, "columns", []
    ):
        split["label_column"] = subjects.labels
    if kind == "table" and not is_path(subjects.train) and not is_path(subjects.inputs):
        # The rules must allow the rows of both.
        parts = [subjects.inputs, subjects.train]
        both = (
            np.concatenate(list(map(as_array, parts))) if train.table is None else pd.concat(parts)
        )
        saved = save_inputs(both, folder / "both")
        wider = RULES.findall(_draft(folder, saved, arguments)[0])[0]
        saved.path.unlink()
        domain = RULES.sub(lambda _: wider, domain)
    lines = (f"{key} = {inline(value)}\n" for key, value in _relative(split, folder).items())
    return f"{domain}\n[splits.train]\n{''.join(lines)}"


def write_domain(subjects: Subjects, folder: Path, is_gate: bool = False) -> dict[str, Any]:
    """Writes domain.toml, and returns the rest of what `dxrun init` proposes."""
    inputs = save_inputs(subjects.inputs, folder / "inputs")
    if subjects.input_shape is not None:
        inputs = replace(inputs, shapes=[tuple(subjects.input_shape)])
    elif isinstance(subjects.labels, str) and inputs.table is not None:
        inputs = replace(inputs, shapes=[(inputs.table.shape[1] - 1,)])
    files = {f"{name}.onnx": model for name, model in live_models.named(subjects.models).items()}
    if not files:
        raise InputError("models must hold one or more")
    live = [live_models.export(model, folder / name, inputs) for name, model in files.items()]

    arguments: list[str | Path] = ["--models", *(folder / name for name in files)]
    for key, value in [("mean", subjects.mean), ("std", subjects.std)]:
        if value is not None:
            arguments.append(f"--{key}={','.join(map(str, as_array(value).ravel().tolist()))}")
    if inputs.unit:
        arguments += ["--set", f"unit={inputs.unit}"]
    for key, value in [("output", subjects.output), ("missing", subjects.missing)]:
        if value is not None:
            arguments.append(f"--set={key}={inline(value)}")
    labels = save_labels(subjects.labels, folder / "labels")
    settings = [f"--set={key}={inline(value)}" for key, value in labels.items()]
    text, printed = _draft(folder, inputs, [*arguments, *settings, *["--gate"] * is_gate])
    for doubt in re.findall(r"^Not certain: .*", printed, re.M):
        warnings.warn(doubt, stacklevel=4)

    search, domain = text.split("\n[domain.input]\n")
    domain = re.sub(r"^(\[+)domain\.", r"\1", f"[input]\n{domain}", flags=re.M)
    for key in ["images", "table", "labels"]:  # those outside, which init has made relative
        outside = tomllib.loads(domain)["splits"]["test"].get(key, "")
        if outside.startswith("../"):
            whole = inline(str((folder / outside).resolve()))
            domain = domain.replace(f"{key} = {inline(outside)}", f"{key} = {whole}")
    if subjects.train is not None:
        by_column = settings if "label_column" in labels else []
        domain = _with_train_split(domain, subjects, folder, [*arguments, *by_column])
    if subjects.rules:
        rules = "".join(f"  {inline(plain('rules', rule, folder))},\n" for rule in subjects.rules)
        domain, places = RULES.subn(lambda found: found[0] + rules, domain)
        if not places:
            raise InputError("rules are for tables, and these inputs are images")
    (folder / "domain.toml").write_text(domain, encoding="utf-8")

    if any(live):
        written = tomllib.loads(domain)
        if (
            subjects.output is None
            and subjects.labels is None
            and written["models"][0]["output"] == "value"
        ):
            warnings.warn(
                'one value is read as a regression; for two classes, give output="logits"',
                stacklevel=4,
            )
        some, batches = read_neurons(folder / "domain.toml", CHECKED_INPUTS)
        for model, keys in zip(live, written["models"], strict=True):
            *_, last = batches[keys["name"]].values()
            if model is not None:
                live_models.check(model, keys, some, written["input"].get("features", []), last)
    return tomllib.loads(search)


def write_project(subjects: Subjects, keys: Mapping[str, Any], folder: Path) -> None:
    if any(key.partition(".")[0] == "domain" for key in keys):
        raise InputError("the domain is worked out from models and inputs, so it cannot be given")
    own = merged({}, keys)
    study = own.get("study", {}).get("name", "differences")
    usual = write_domain(subjects, folder, is_gate=study == "gate")
    if study not in ("differences", "gate") or "arms" in own:
        usual = {}
    elif own.get("generator", {}).get("name", "auto") != "auto":
        usual.pop("guide", None)
    experiment = {"domain": "domain.toml"} | _relative(merged(usual, keys), folder)
    lines = (f"{inline(key)[1:-1]} = {inline(value)}\n" for key, value in experiment.items())
    (folder / "experiment.toml").write_text("".join(lines), encoding="utf-8")
