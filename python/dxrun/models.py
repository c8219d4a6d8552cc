"""Saves each model in the fastest way in which it behaves as it does for the caller."""

import json
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from dxrun.estimators import Estimator
from dxrun.functions import Function
from dxrun.inputs import Inputs, Rows, is_path
from dxrun.live_tokenizer import TOKENIZER_FILE, LiveTokenizer, is_pipeline
from dxrun.networks import Network, unwrapped
from dxrun.program import InputError, call
from dxrun.token_networks import TokenNetwork

LiveModel = Network | TokenNetwork | Estimator | Function


@dataclass(frozen=True)
class Saved:
    path: Path
    live: LiveModel | None = None  # what to check the file against
    exporter: str = ""


# It is sent why the last file would not do.
Ways = Generator[Saved, str, None]


def _name_of(model: Any) -> str:
    if is_path(model):
        return Path(model).stem
    model = model.model if is_pipeline(model) else model
    name = getattr(model, "__name__", type(unwrapped(model)).__name__.lower())
    return name if isinstance(name, str) and name.isidentifier() else "function"


def named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        for name in models:
            if not isinstance(name, str) or name[:1] in ("", ".") or "/" in name:
                raise InputError(f"the model's name {name!r} must be usable as a file's")
        return dict(models)
    found: dict[str, Any] = {}
    for model in models if isinstance(models, list | tuple) else [models]:
        name = stem = _name_of(model)
        count = 1
        while name in found:
            name = f"{stem}_{(count := count + 1)}"
        found[name] = model
    return found


def _weight_files(message: Any) -> Iterator[str]:
    """Those that any part of an ONNX file names, at any depth."""
    for field, value in message.ListFields():
        if field.name == "external_data":
            yield from (entry.value for entry in value if entry.key == "location")
        elif field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _weight_files(part)


def _copy_file(source: Path, path: Path) -> Path:
    """One with external weights gets a folder, since those of two models may share a name."""
    if not source.is_file():
        raise InputError(f"no such file: {source}")
    names: set[str] = set()
    if source.suffix == ".pkl":
        path = path.with_suffix(".pkl")
    elif b"location" in source.read_bytes():
        import onnx

        names = set(_weight_files(onnx.load(source, load_external_data=False)))
    if names and path.parent.suffix != ".files":
        path = path.with_suffix(".files") / path.name
    path.parent.mkdir(exist_ok=True)
    shutil.copyfile(source, path)
    for name in names:
        origin, target = source.parent / name, path.parent / name
        own = source.parent.resolve(), source.resolve().parent
        # The program says what is wrong with those that are left out.
        is_beside = origin.is_file() and any(map(origin.resolve().is_relative_to, own))
        if is_beside and target.resolve().is_relative_to(path.parent):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(origin, target)
    return path


def _cause(error: BaseException) -> str:
    """Exporters wrap their errors, some in whole graphs as text."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (str(error).strip() or type(error).__name__).partition("\n")[0][:200]


def _export(write: Callable[[Path], None], path: Path, needs_gradient: bool) -> Path:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write(file := Path(folder, path.name))
        if (tokenizer := path.with_name(TOKENIZER_FILE)).exists():
            shutil.copy(tokenizer, folder)
        if needs_gradient:
            summary = json.loads(call(["inspect", file, "--format", "json"]).tables)
            if summary["tables"]["models"]["rows"][0]["backend"] == "onnxruntime":
                raise InputError("dxrun's own importer cannot follow the file")
        return _copy_file(file, path)


def _remove(path: Path) -> None:
    """A tokenizer stays, for the file that takes this one's place."""
    for file in list(path.parent.iterdir()) if path.parent.suffix == ".files" else [path]:
        if file.name != TOKENIZER_FILE:
            shutil.rmtree(file) if file.is_dir() else file.unlink()


def _ways_of_module(live: Network | TokenNetwork, path: Path, may_export: bool) -> Ways:
    reason = "export=False" if not may_export else live.obstacle
    for name, write in {} if reason else live.exporters.items():
        try:
            file = _export(write, path, live.has_gradient)
        except Exception as error:  # the exporters raise all kinds
            reason = f"it does not export ({_cause(error).replace(str(path.parent), '')})"
            continue
        yield Saved(file, live, name)
        _remove(file)
        reason = "its export behaves differently"
    raise InputError((yield Saved(live.save(path.with_suffix(".pkl"), reason), live)))


def _ways_of_estimator(live: Estimator, path: Path, inputs: Inputs, may_export: bool) -> Ways:
    reason = "it takes texts" if inputs.texts else "export=False"
    try:
        if may_export := may_export and not inputs.texts:
            exported = Saved(_export(live.export, path, needs_gradient=False), live, "skl2onnx")
    except Exception as error:
        may_export, reason = False, f"it does not export ({_cause(error)})"
    if may_export:
        raise InputError(f"{(yield exported)}. export=False runs it as it is")
    function = Function.of_estimator(live, inputs)
    raise InputError((yield Saved(function.save(path.with_suffix(".pkl"), reason), function)))


def takes_tokens(model: Any) -> bool:
    """Whether it does so where the inputs are texts."""
    return is_path(model) or is_pipeline(model) or hasattr(model, "named_modules")


def ways(
    model: Any, tokenizer: LiveTokenizer | None, path: Path, inputs: Inputs, may_export: bool
) -> Ways:
    """Each file that may stand for the model, with the fastest first."""
    model = model.model if is_pipeline(model) else model
    if tokenizer is not None and takes_tokens(model):
        path = path.with_suffix(".files") / path.name
        path.parent.mkdir()
        tokenizer.save_in(path.parent)
    try:
        if is_path(model):
            yield Saved(_copy_file(Path(model), path))
        elif hasattr(model, "named_modules") and inputs.texts:
            if tokenizer is None:
                raise InputError("needs tokenizer=, or else give a function that takes the texts")
            yield from _ways_of_module(TokenNetwork(model, tokenizer), path, may_export)
        elif hasattr(model, "named_modules"):
            yield from _ways_of_module(Network(model, inputs), path, may_export)
        elif hasattr(model, "get_params"):
            yield from _ways_of_estimator(Estimator(model, inputs), path, inputs, may_export)
        elif callable(model):
            live = Function(model, inputs)
            saved = Saved(live.save(path.with_suffix(".pkl"), "it is a function"), live)
            raise InputError((yield saved))
        else:
            raise InputError("is no torch.nn.Module, estimator, function or ONNX file")
    except InputError as error:
        raise InputError(f"{path.stem}: {error}") from error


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
    inputs: Rows,
    space: Mapping[str, Any],
) -> NDArray[Any]:
    keys = {**keys, "features": space.get("features", [])}
    if isinstance(live, TokenNetwork) or isinstance(inputs, list):
        return live.outputs(inputs, keys)  # type: ignore[arg-type]
    if isinstance(inputs, pd.DataFrame):
        is_scaled = keys["unit"] != 1 or np.any(keys["mean"]) or np.any(np.ravel(keys["std"]) != 1)
        if not isinstance(live, Network) and not is_scaled:
            return live.outputs(inputs, keys)
        inputs = inputs.to_numpy(np.float64)
    later_axes = inputs.ndim - 2 - space["channel_axis"] if "channel_axis" in space else 0
    mean, std = (np.reshape(keys[key], (-1, *[1] * later_axes)) for key in ("mean", "std"))
    given = (inputs / keys["unit"] - mean) / std
    if keys.get("layout") == "nchw":
        given = given.transpose(0, 3, 1, 2)
    return live.outputs(given, keys)


def difference(
    live: LiveModel,
    keys: Mapping[str, Any],
    inputs: Rows,
    space: Mapping[str, Any],
    theirs: NDArray[Any],
) -> str:
    """How the file departs from the live model, or nothing. `keys` are the model's in the domain,
    `space` is the domain's [input], and `theirs` is dxrun's last layer on `inputs`."""
    given = _live_outputs(live, keys, inputs, space)
    ours = _comparable(given, keys["output"])
    theirs = _comparable(
        expit(theirs) if keys["output"].startswith("tag") else theirs, keys["output"]
    )
    gap = scale = np.inf
    if ours.shape == theirs.shape and (np.isfinite(ours) == np.isfinite(theirs)).all():
        ours, theirs = (np.where(np.isfinite(one), one, 0) for one in (ours, theirs))
        gap, scale = np.abs(ours - theirs).max(), np.abs(ours).max()
        if isinstance(live, Estimator) and keys["output"] == "logits" and given.ndim == 1:
            # The export of a decision function z for two classes gives -z and z.
            gap = min(gap, np.abs(ours - theirs / 2).max())
        if gap <= live.tolerance * scale:
            return ""
    what = f"on {len(inputs)} inputs, outputs of up to {scale:.3g} differ by up to {gap:.3g}"
    if isinstance(live, Estimator):
        return (
            f"does not behave like its export: {what}. An export loses a threshold of `predict`'s "
            "own, code outside scikit-learn, and digits that a 32-bit float lacks"
        )
    return (
        f"gives other outputs in dxrun than here: {what}. It must treat each input of a batch "
        "alone, draw no random numbers, and keep no state"
    )
