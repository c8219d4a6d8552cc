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

from dxrun import models as live_models
from dxrun.containers import in_own_range, is_list_of_texts, texts_in, with_labels
from dxrun.estimators import Estimator
from dxrun.inputs import Inputs, Rows, as_array, is_path, save_inputs, save_labels
from dxrun.live_tokenizer import is_pipeline, tokenizer_for
from dxrun.plug_in import Batch, layers_of
from dxrun.program import InputError, call
from dxrun.retraining import with_trainer
from dxrun.settings import PLUG_INS, inline, merged, plain, plain_keys

FILE_KEYS = ("images", "table", "tensors", "texts")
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
    unit: float | None = None
    mean: Any = None
    std: Any = None
    input: Mapping[str, Any] | None = None
    white: float | None = None
    output: str | None = None
    output_name: str | None = None
    missing: float | None = None
    rules: Sequence[Mapping[str, Any]] = ()
    input_shape: Sequence[int] | None = None
    export: bool = True
    tokenizer: Any = None
    text_column: str | None = None
    max_tokens: int | None = None
    pooling: str | None = None

    @property
    def has_texts(self) -> bool:
        return (
            (self.input or {}).get("kind") == "text"
            or any(one is not None for one in (self.tokenizer, self.text_column))
            or any(map(is_pipeline, live_models.named(self.models).values()))
            or is_list_of_texts(self.inputs)
        )

    def as_given_to_dxrun(self, inputs: Any, labels: Any = None) -> tuple[Any, Any]:
        """Out of their container, and without a standardisation that has been applied already."""
        inputs, labels = with_labels(inputs, labels)
        if self.has_texts or is_list_of_texts(inputs):
            return texts_in(inputs, labels, self.text_column)
        if (self.input or {}).get("kind") in (None, "image"):
            inputs = in_own_range(inputs, self.mean, self.std)
        return inputs, labels


@dataclass(frozen=True)
class Domain:
    keys: dict[str, Any]  # as in domain.toml
    proposed: dict[str, Any]  # the rest of the experiment that `dxrun init` proposes
    models: dict[str, live_models.Saved]
    subjects: Subjects
    inputs: Inputs


def read_neurons(
    domain: Path, count: int | None = None, neurons: Mapping[str, Any] | None = None
) -> tuple[Rows, dict[str, Batch]]:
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
        if (texts := Path(out, "inputs.json")).exists():
            return json.loads(texts.read_bytes()), batches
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


def _further_split(
    domain: Mapping[str, Any], subjects: Subjects, given: Any, stem: Path
) -> dict[str, Any]:
    """The keys that read more inputs as the test split's are read."""
    test = domain["splits"]["test"]
    (file_key,) = set(FILE_KEYS) & set(test)
    saved = save_inputs(given, stem, are_texts=file_key == "texts")
    split = test if is_path(given) and is_path(subjects.inputs) else {}
    split = {key: value for key, value in split.items() if key != "labels"}
    if subjects.missing is not None:
        split["missing"] = float(subjects.missing)
    if subjects.white is not None:
        split["white"] = float(subjects.white)
    elif file_key == "images" and saved.as_stored and as_array(given).max() < NEARLY_ONE:
        split["white"] = 1
    return split | {file_key: str(saved.path)} | saved.keys


def _add_train_split(
    domain: dict[str, Any], subjects: Subjects, folder: Path, arguments: Sequence[str | Path]
) -> None:
    split = _further_split(domain, subjects, subjects.train, folder / "train")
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


def _with_example(question: str) -> str:
    key, value = ("pooling", "first") if "Set pooling" in question else ("output", "values")
    return f'{question}, as in {key}="{value}"'


def _draft_domain(
    subjects: Subjects,
    inputs: Inputs,
    saved: Sequence[live_models.Saved],
    folder: Path,
    is_gate: bool,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Writes domain.toml, and returns its keys and the rest of `init`'s draft."""
    live = [one.live for one in saved]
    arguments: list[str | Path] = ["--models", *(one.path for one in saved)]
    for key, value in [("mean", subjects.mean), ("std", subjects.std)]:
        if value is not None:
            arguments.append(f"--{key}={','.join(map(str, as_array(value).ravel().tolist()))}")
    of_regressor = "values" if any(model and model.gives_values for model in live) else None
    if subjects.unit is not None and inputs.as_stored:
        raise InputError("unit is for integers and files: a model gets floats as you give them")
    arguments += _settings(
        {
            "unit": "stored" if inputs.as_stored else subjects.unit,
            "white": None if subjects.white is None else float(subjects.white),
            "input": {"kind": "text", **(subjects.input or {})} if inputs.texts else subjects.input,
            "text_column": subjects.text_column if is_path(subjects.inputs) else None,
            "max_tokens": subjects.max_tokens,
            "pooling": subjects.pooling,
            "output": subjects.output or of_regressor,
            "output_name": subjects.output_name,
            "missing": None if subjects.missing is None else float(subjects.missing),
        }
    )
    labels = save_labels(subjects.labels, folder / "labels")
    draft = _draft(folder, inputs, [*arguments, *_settings(labels), *["--gate"] * is_gate])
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
            raise InputError("rules are for tables and tensors, and these inputs are neither")
        domain["input"]["rules"] += plain("rules", subjects.rules, folder)
    assumptions = [
        f"{key.removeprefix('domain.')}: {why}"
        for key, why in draft["comments"].items()
        if key.startswith("domain.")
    ]
    _write_toml(folder / "domain.toml", domain, ["Check these assumptions.", *assumptions])

    return domain, draft


def _differences(domain: Domain, folder: Path) -> dict[str, str]:
    """By name, for each model whose file departs from it."""
    live = {name: one.live for name, one in domain.models.items() if one.live is not None}
    if not live:
        return {}
    # Any one row may hold the gap or the category that an estimator's export gets wrong.
    all_rows = all(isinstance(model, Estimator) for model in live.values())
    some, batches = read_neurons(folder / "domain.toml", None if all_rows else CHECKED_INPUTS)
    space = domain.keys["input"]
    features = space.get("features", [])
    if (own := _own_rows(domain.subjects, domain.inputs, features)) is not None:
        some = own[: len(some)]
    elif all_rows and "table" in domain.keys["splits"]["test"] and isinstance(some, np.ndarray):
        # A plain float stands for its shortest decimal.
        some = pd.DataFrame(some.astype(str).astype(float), columns=features)
    found = {}
    for name, keys in zip(domain.models, domain.keys["models"], strict=True):
        *_, last = batches[keys["name"]].values()
        if name in live and (why := live_models.difference(live[name], keys, some, space, last)):
            found[name] = why
    return found


def write_domain(
    subjects: Subjects, folder: Path, is_gate: bool = False, is_searched: bool = True
) -> Domain:
    given, labels = subjects.as_given_to_dxrun(subjects.inputs, subjects.labels)
    train_labels = subjects.train_labels
    if train_labels is None and subjects.has_texts and isinstance(subjects.labels, str):
        train_labels = (
            subjects.labels if subjects.labels in getattr(subjects.train, "columns", []) else None
        )
    train, train_labels = subjects.as_given_to_dxrun(subjects.train, train_labels)
    subjects = replace(
        subjects, inputs=given, labels=labels, train=train, train_labels=train_labels
    )
    is_rescaled = any(one is not None for one in (subjects.mean, subjects.std, subjects.white))
    inputs = save_inputs(given, folder / "inputs", subjects.has_texts)
    inputs = replace(inputs, is_rescaled=is_rescaled)
    if isinstance(labels, str):
        inputs = inputs.without(labels)
    if subjects.input_shape is not None:
        inputs = replace(inputs, shapes=[tuple(subjects.input_shape)])
    models = live_models.named(subjects.models)
    if isinstance(subjects.tokenizer, Mapping) and (stray := set(subjects.tokenizer) - set(models)):
        raise InputError(f"tokenizer names {stray.pop()!r}, and the models are {list(models)}")
    named = subjects.tokenizer if isinstance(subjects.tokenizer, Mapping) else {}
    takers = {name for name, model in models.items() if live_models.takes_tokens(model)}
    if subjects.tokenizer is not None and (not takers or set(named) - takers):
        raise InputError("tokenizer has no effect on a function or an estimator, which gets texts")
    ways = {}
    for name, model in models.items():
        tokenizer = tokenizer_for(name, model, subjects.tokenizer) if inputs.texts else None
        file = folder / f"{name}.onnx"
        ways[name] = live_models.ways(model, tokenizer, file, inputs, subjects.export)
    if not ways:
        raise InputError("models must hold one or more")
    saved = {name: next(own) for name, own in ways.items()}
    while True:
        keys, draft = _draft_domain(subjects, inputs, list(saved.values()), folder, is_gate)
        if is_searched and draft["questions"]:
            raise InputError("\n".join(map(_with_example, draft["questions"])))
        domain = Domain(keys, draft["experiment"], saved, subjects, inputs)
        if not (differences := _differences(domain, folder)):
            break
        saved |= {name: ways[name].send(why) for name, why in differences.items()}
    for doubt in draft["doubts"]:
        warnings.warn(f"Not certain: {doubt}.", stacklevel=5)
    return domain


def _with_imported_inputs(value: Any, domain: Domain, folder: Path) -> Any:
    """Saves the `inputs` of each generator "imported", at any depth."""
    if isinstance(value, list | tuple):
        return [_with_imported_inputs(part, domain, folder) for part in value]
    if not isinstance(value, Mapping):
        return value
    table = dict(value)
    if table.get("name") != "imported" or isinstance(table.get("inputs", {}), Mapping):
        return {key: _with_imported_inputs(part, domain, folder) for key, part in table.items()}
    given, _ = domain.subjects.as_given_to_dxrun(table.pop("inputs"))
    stem = folder / f"imported_{len(list(folder.glob('imported_*')))}"
    return table | {"inputs": _further_split(domain.keys, domain.subjects, given, stem)}


def write_project(subjects: Subjects, keywords: Mapping[str, Any], file: Path) -> list[str]:
    """Returns a sentence for each export. The program itself names the models that have none."""
    folder = file.parent
    if any(key.partition(".")[0] == "domain" for key in keywords):
        raise InputError("the domain is worked out from models and inputs, so it cannot be given")
    tables = {k: {"name": v} for k, v in keywords.items() if k in PLUG_INS and isinstance(v, str)}
    asked = merged({}, {**keywords, **tables}).get("study", {})
    study = asked.get("name", "differences") if isinstance(asked, dict) else ""
    domain = write_domain(subjects, folder, is_gate=study == "gate")
    if study == "retrain":
        keywords = {key: one for key, one in keywords.items() if key.partition(".")[0] != "study"}
        keywords["study"] = with_trainer(asked, domain.models, domain.keys["models"], domain.inputs)
    keys = plain_keys(_with_imported_inputs(keywords, domain, folder), folder)
    usual = domain.proposed
    own = merged({}, keys)
    if study not in ("differences", "gate") or "arms" in own:
        usual = {}
    elif own.get("generator", {}).get("name", "auto") != "auto":
        usual.pop("guide", None)
    experiment = {"domain": "domain.toml"} | _relative(merged(usual, keys), folder)
    _write_toml(file, experiment)
    exported = {name: one.exporter for name, one in domain.models.items() if one.exporter}
    return [f"{name} was exported by {exporter}." for name, exporter in exported.items()]
