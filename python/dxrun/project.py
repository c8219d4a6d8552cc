"""Writes a folder with models, inputs, a domain and an experiment."""

import json
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from numpy.typing import NDArray

from dxrun import models as live_models
from dxrun.inputs import Inputs, as_array, is_path, save_inputs, save_labels
from dxrun.plug_in import Batch, layers_of
from dxrun.program import InputError, call
from dxrun.settings import inline, merged, plain

FILE_KEYS = ("images", "table", "tensors")
CHECKED_INPUTS = 32
NEARLY_ONE = 1.001  # rounding may leave a white pixel this far above 1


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
    input: Mapping[str, Any] | None = None
    white: float | None = None
    output: str | None = None
    output_name: str | None = None
    missing: float | None = None
    rules: Sequence[Mapping[str, Any]] = ()
    input_shape: Sequence[int] | None = None


def read_neurons(
    domain: Path, count: int | None = None, neurons: Mapping[str, Any] | None = None
) -> tuple[NDArray[Any] | pd.DataFrame, dict[str, Batch]]:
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
        if (table := Path(out, "inputs.csv")).exists():
            return pd.read_csv(table, float_precision="round_trip"), batches
        return np.load(Path(out, "inputs.npy")), batches


def _draft(folder: Path, inputs: Inputs, arguments: Sequence[str | Path]) -> dict[str, Any]:
    """What `dxrun init` proposes. Its paths are relative to `folder`."""
    place: list[str | Path] = ["--inputs", inputs.path, "--out", folder / "domain.toml"]
    place += _settings(inputs.keys)
    return dict(json.loads(call(["init", "--format", "json", *place, *arguments]).tables))


def _settings(keys: Mapping[str, Any]) -> list[str]:
    return [f"--set={key}={inline(value)}" for key, value in keys.items() if value is not None]


def _relative(value: Any, folder: Path) -> Any:
    """The folder must stay valid when it is moved."""
    if isinstance(value, dict):
        return {key: _relative(part, folder) for key, part in value.items()}
    if isinstance(value, list):
        return [_relative(part, folder) for part in value]
    return value.removeprefix(f"{folder}/") if isinstance(value, str) else value


def _add_train_split(
    domain: dict[str, Any], subjects: Subjects, folder: Path, arguments: Sequence[str | Path]
) -> None:
    test = domain["splits"]["test"]
    (file_key,) = set(FILE_KEYS) & set(test)
    train = save_inputs(subjects.train, folder / "train")
    split = test if is_path(subjects.train) and is_path(subjects.inputs) else {}
    split = {key: value for key, value in split.items() if key != "labels"}
    if subjects.missing is not None:
        split["missing"] = float(subjects.missing)
    if subjects.white is not None:
        split["white"] = float(subjects.white)
    elif file_key == "images" and train.as_stored and as_array(subjects.train).max() < NEARLY_ONE:
        split["white"] = 1
    split |= {file_key: str(train.path)} | train.keys
    split |= save_labels(subjects.train_labels, folder / "train_labels")
    if isinstance(subjects.labels, str) and subjects.labels in getattr(
        subjects.train, "columns", []
    ):
        split["label_column"] = subjects.labels
    domain["splits"]["train"] = _relative(split, folder)
    if "rules" not in domain["input"] or is_path(subjects.train) or is_path(subjects.inputs):
        return
    # The rules must allow the rows of both.
    parts = [subjects.inputs, subjects.train]
    are_frames = isinstance(subjects.train, pd.DataFrame)
    arrays = (part if isinstance(part, np.ndarray) else as_array(part) for part in parts)
    both = pd.concat(parts) if are_frames else np.concatenate(list(arrays))
    saved = save_inputs(both, folder / "both")
    kind = _settings({"input.kind": domain["input"].get("kind")})
    wider = _draft(folder, saved, [*arguments, *kind])["experiment"]["domain"]["input"]
    saved.path.unlink()
    domain["input"].pop("channel_axis", None)
    domain["input"] |= {key: wider[key] for key in ("rules", "channel_axis") if key in wider}


def _write_toml(path: Path, table: Mapping[str, Any], comments: Sequence[str] = ()) -> None:
    text = "".join(f"# {comment}\n" for comment in comments) + tomli_w.dumps(table)
    path.write_text(text, encoding="utf-8")


def _own_rows(subjects: Subjects, inputs: Inputs, features: Sequence[str]) -> pd.DataFrame | None:
    """The table as the caller gave it, so that the check covers its writing and reading too."""
    table = inputs.table
    if table is None and isinstance(subjects.inputs, np.ndarray) and subjects.inputs.ndim == 2:
        table = pd.DataFrame(subjects.inputs, columns=list(features) or None)
    if table is None or not features or not set(features) <= set(table.columns):
        return None
    if subjects.missing is not None:
        table = table.fillna(dict.fromkeys(table.select_dtypes("number"), subjects.missing))
    return table[list(features)]


def write_domain(
    subjects: Subjects, folder: Path, is_gate: bool = False, is_searched: bool = True
) -> dict[str, Any]:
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
    of_regressor = "values" if any(model and model.gives_values for model in live) else None
    arguments += _settings(
        {
            "unit": "stored" if inputs.as_stored else None,
            "white": None if subjects.white is None else float(subjects.white),
            "input": subjects.input,
            "output": subjects.output or of_regressor,
            "output_name": subjects.output_name,
            "missing": None if subjects.missing is None else float(subjects.missing),
        }
    )
    labels = save_labels(subjects.labels, folder / "labels")
    draft = _draft(folder, inputs, [*arguments, *_settings(labels), *["--gate"] * is_gate])
    if is_searched and draft["questions"]:
        raise InputError("\n".join(f'{one}, as in output="values"' for one in draft["questions"]))
    for doubt in draft["doubts"]:
        warnings.warn(f"Not certain: {doubt}.", stacklevel=4)

    domain = draft["experiment"].pop("domain")
    test = domain["splits"]["test"]
    for key in {*FILE_KEYS, "labels"} & set(test):
        if test[key].startswith("../"):  # outside the folder, so it does not move with it
            test[key] = str((folder / test[key]).resolve())
    if subjects.train is not None:
        by_column = _settings(labels) if "label_column" in labels else []
        _add_train_split(domain, subjects, folder, [*arguments, *by_column])
    if subjects.rules:
        if "rules" not in domain["input"]:
            raise InputError("rules are for tables and tensors, and these inputs are images")
        domain["input"]["rules"] += plain("rules", subjects.rules, folder)
    assumptions = [
        f"{key.removeprefix('domain.')}: {why}"
        for key, why in draft["comments"].items()
        if key.startswith("domain.")
    ]
    _write_toml(folder / "domain.toml", domain, ["Check these assumptions.", *assumptions])

    if any(live):
        # Any one row may hold the gap or the category that an estimator's export gets wrong.
        all_rows = not any(isinstance(model, live_models.TorchModel) for model in live)
        some, batches = read_neurons(folder / "domain.toml", None if all_rows else CHECKED_INPUTS)
        features = domain["input"].get("features", [])
        if (own := _own_rows(subjects, inputs, features)) is not None:
            some = own[: len(some)]
        elif all_rows and "table" in test and not isinstance(some, pd.DataFrame):
            # A plain float stands for its shortest decimal.
            some = pd.DataFrame(some.astype(str).astype(float), columns=features)
        for model, keys in zip(live, domain["models"], strict=True):
            *_, last = batches[keys["name"]].values()
            if model is not None:
                live_models.check(model, keys, some, domain["input"], last)
    return dict(draft["experiment"])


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
    _write_toml(folder / "experiment.toml", experiment)
