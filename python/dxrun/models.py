"""Exports live models to ONNX, and checks that dxrun's reading of the file behaves as they do."""

import copy
import filecmp
import itertools
import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from dxrun import scikit
from dxrun.inputs import Inputs, is_path
from dxrun.program import InputError

OPSET = 18


class TorchModel:
    gives_values = False  # nothing in a module says so

    def __init__(self, network: Any, shapes: Sequence[tuple[int, ...]]) -> None:
        import torch

        self.network = copy.deepcopy(network).cpu().eval()
        weights = [one for one in self.network.parameters() if one.is_floating_point()]
        self.dtype = weights[0].dtype if weights else torch.float32
        rounds = self.dtype.itemsize < 4 or any(
            "quantized" in type(part).__module__ for part in self.network.modules()
        )
        self.tolerance = 0.1 if rounds else 1e-3
        problem: object = "the shape of the inputs is not known"
        for self.shape in shapes:
            try:
                self.output_names = list(self._named_outputs(np.zeros((2, *self.shape))))
                return
            except (RuntimeError, ValueError) as error:
                problem = error
        raise InputError(f"it does not run on these inputs ({problem}); input_shape= gives a shape")

    def export(self, path: Path) -> None:
        import torch

        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self.network,
                (torch.zeros(2, *self.shape, dtype=self.dtype),),
                path,
                input_names=["input"],
                output_names=self.output_names if len(self.output_names) > 1 else None,
                dynamic_axes={"input": {0: "batch"}},
                opset_version=OPSET,
                dynamo=False,  # the newer exporter takes seconds even for a small model
            )

    def _named_outputs(self, inputs: NDArray[Any]) -> dict[str, Any]:
        """The exporter flattens what is nested, so only the tensors before that keep a name."""
        import torch

        with torch.no_grad():
            given = self.network(torch.tensor(inputs, dtype=self.dtype).reshape(-1, *self.shape))
        if not isinstance(given, Mapping):
            parts = given if isinstance(given, list | tuple) else [given]
            given = {f"output_{place}": part for place, part in enumerate(parts)}
        pairs = itertools.takewhile(lambda pair: torch.is_tensor(pair[1]), given.items())
        return {str(name): tensor for name, tensor in pairs}

    def outputs(self, inputs: NDArray[Any], name: str) -> NDArray[Any]:
        given = self._named_outputs(inputs)
        return np.asarray(given.get(name, next(iter(given.values()))).float().numpy())


class ScikitModel:
    tolerance = 1e-2

    def __init__(self, estimator: Any, inputs: Inputs) -> None:
        if not hasattr(estimator, "n_features_in_"):
            raise InputError("it is not fitted")
        from sklearn.base import is_regressor

        self.estimator = estimator
        self.gives_values = bool(is_regressor(estimator))
        self.columns = list(getattr(estimator, "feature_names_in_", []))
        parts = estimator.get_params().values()
        given = [] if inputs.table is None else list(inputs.table.columns)
        names = self.columns or given[: estimator.n_features_in_]
        self.texts = scikit.text_columns(estimator, names, inputs.table) if names else set()
        self.by_name = self.texts or (
            self.columns and any(hasattr(part, "transformers_") for part in parts)
        )
        self.names = names if self.by_name else []
        self.in_floats = inputs.in_floats
        self.knows_types = inputs.table is not None
        in_order = [name for name in given if name in self.columns]
        if not self.by_name and in_order != self.columns[: len(in_order)]:
            raise InputError("it was fitted on the columns in another order than the inputs have")

    def export(self, path: Path) -> None:
        model = scikit.to_onnx(self.estimator, self.names, self.texts, self.in_floats, OPSET)
        read = {name for node in model.graph.node for name in node.input}
        ports = [port for port in model.graph.input if port.name in read]
        # A column that the estimator drops may hold anything, and only a DataFrame says what.
        if not self.knows_types and len(ports) > 1:
            del model.graph.input[:]
            model.graph.input.extend(ports)
        path.write_bytes(model.SerializeToString())

    def outputs(self, inputs: NDArray[Any], columns: Sequence[str]) -> NDArray[Any]:
        rows: Any = inputs.reshape(len(inputs), -1)
        if self.columns:
            names = columns if set(self.columns) <= set(columns) else self.columns
            rows = pd.DataFrame(rows, columns=list(names))[self.columns]
        return self._answers(rows)

    def outputs_on_table(self, table: pd.DataFrame) -> NDArray[Any]:
        if self.columns and set(self.columns) <= set(table.columns):
            return self._answers(table[self.columns])
        return self._answers(table.set_axis(self.columns, axis=1) if self.columns else table.values)

    def _answers(self, rows: Any) -> NDArray[Any]:
        methods = ["predict_proba", "decision_function", "predict"]
        method = next(name for name in methods if hasattr(self.estimator, name))
        try:
            scores = np.asarray(getattr(self.estimator, method)(rows))
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            advice = " Fill in missing cells, or give missing=0." if "NaN" in cause else ""
            name = type(self.estimator).__name__
            raise InputError(f"{name} itself refuses these inputs: {cause}{advice}") from error
        return _with_label_on_top(self.estimator, rows, scores, method == "predict_proba")


LiveModel = TorchModel | ScikitModel


def _with_label_on_top(
    estimator: Any, rows: Any, scores: NDArray[Any], are_probabilities: bool
) -> NDArray[Any]:
    """Where the label is not the top score, as in an SVC, dxrun lifts its class just above it."""
    classes = getattr(estimator, "classes_", None)
    if not isinstance(classes, np.ndarray) or scores.shape[1:] != classes.shape:
        return scores
    labels = np.asarray(estimator.predict(rows))
    if labels.ndim != 1:
        return scores
    lifted = scores.astype(np.float64)
    for row, given in zip(lifted, (labels[:, None] == classes).argmax(1), strict=True):
        if row.argmax() == given:
            continue
        top = np.log(row.max()) if are_probabilities else row.max()
        top += 0.01 * max(1, abs(top))
        row[given] = np.exp(top) if are_probabilities else top
        if are_probabilities:
            row[:] = row / row.sum()
    return lifted


def named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        for name in models:
            if not isinstance(name, str) or name[:1] in ("", ".") or "/" in name:
                raise InputError(f"the model's name {name!r} must be usable as a file's")
        return dict(models)
    found: dict[str, Any] = {}
    for model in models if isinstance(models, list | tuple) else [models]:
        name = stem = Path(model).stem if is_path(model) else type(model).__name__.lower()
        count = 1
        while name in found:
            name = f"{stem}_{(count := count + 1)}"
        found[name] = model
    return found


def _copy_file(source: Path, path: Path) -> None:
    """With the files that hold its external weights."""
    if not source.is_file():
        raise InputError(f"no such file: {source}")
    shutil.copyfile(source, path)
    if b"location" not in source.read_bytes():
        return
    import onnx

    for tensor in onnx.load(source, load_external_data=False).graph.initializer:
        for entry in tensor.external_data:
            beside = path.parent / entry.value
            if entry.key == "location" and Path(entry.value).name == entry.value:
                if beside.exists() and not filecmp.cmp(source.with_name(entry.value), beside):
                    raise InputError(f"another model's weights are named {entry.value} too")
                if not beside.exists():
                    shutil.copyfile(source.with_name(entry.value), beside)


def export(model: Any, path: Path, inputs: Inputs) -> LiveModel | None:
    """Returns what to check the file against."""
    try:
        if is_path(model):
            _copy_file(Path(model), path)
            return None
        if hasattr(model, "named_modules"):
            live: LiveModel = TorchModel(model, inputs.shapes)
        elif hasattr(model, "get_params"):
            live = ScikitModel(model, inputs)
        else:
            raise InputError("it is no torch.nn.Module, scikit-learn estimator or ONNX file")
        live.export(path)
    except Exception as error:  # the exporters raise all kinds, some with whole graphs as text
        raise InputError(f"{path.stem} cannot be exported: {str(error)[:400]}") from error
    return live


def _comparable(outputs: NDArray[Any], kind: str) -> NDArray[Any]:
    """Logits count up to a shift that they share."""
    values = outputs.reshape(len(outputs), -1).astype(np.float64)
    if kind.startswith("tag"):
        return values if 0 <= values.min() <= values.max() <= 1 else np.asarray(expit(values))
    if kind not in ("logits", "probabilities"):
        return values
    if kind == "probabilities":
        values = np.exp(values) if values.max() <= 0 else values
        return values if values.shape[1] > 1 else np.hstack([1 - values, values])
    values = values if values.shape[1] > 1 else np.hstack([-values / 2, values / 2])
    return np.asarray(values - values.mean(axis=1, keepdims=True))


def _live_outputs(
    live: LiveModel,
    keys: Mapping[str, Any],
    inputs: NDArray[Any] | pd.DataFrame,
    space: Mapping[str, Any],
) -> NDArray[Any]:
    if isinstance(inputs, pd.DataFrame):
        is_scaled = keys["unit"] != 1 or np.any(keys["mean"]) or np.any(np.ravel(keys["std"]) != 1)
        if isinstance(live, ScikitModel) and not is_scaled:
            return live.outputs_on_table(inputs)
        inputs = inputs.to_numpy(np.float64)
    later_axes = inputs.ndim - 2 - space["channel_axis"] if "channel_axis" in space else 0
    mean, std = (np.reshape(keys[key], (-1, *[1] * later_axes)) for key in ("mean", "std"))
    given = (inputs / keys["unit"] - mean) / std
    if keys.get("layout") == "nchw":
        given = given.transpose(0, 3, 1, 2)
    if isinstance(live, TorchModel):
        return live.outputs(given, keys.get("output_name", ""))
    return live.outputs(given, space.get("features", []))


def check(
    live: LiveModel,
    keys: Mapping[str, Any],
    inputs: NDArray[Any] | pd.DataFrame,
    space: Mapping[str, Any],
    theirs: NDArray[Any],
) -> None:
    """`keys` are the model's in the domain, `space` is the domain's [input], and `theirs` is
    dxrun's last layer on `inputs`."""
    ours = _comparable(_live_outputs(live, keys, inputs, space), keys["output"])
    theirs = _comparable(
        expit(theirs) if keys["output"].startswith("tag") else theirs, keys["output"]
    )
    gap = np.abs(ours - theirs).max() if ours.shape == theirs.shape else np.inf
    scale = np.abs(ours).max()
    if not gap <= live.tolerance * scale:
        raise InputError(
            f"{keys['name']} does not behave like its export: on {len(inputs)} inputs, outputs of "
            f"up to {scale:.3g} differ by up to {gap:.3g}. An export cannot follow branches that "
            "depend on the input, code outside the framework, nor a last step that needs more "
            "digits than a 32-bit float has"
        )
