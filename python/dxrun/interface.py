"""The package's three functions."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import dxreport

from dxrun.plug_in import Batch
from dxrun.program import InputError, call, find_program, printer
from dxrun.project import Subjects, read_neurons, write_domain, write_project
from dxrun.settings import inline, plain_keys

RESULTS = Path("results")
StrPath = str | os.PathLike[str]


@contextlib.contextmanager
def _unfinished_folder(parent: Path) -> Iterator[Path]:
    """To be renamed once it is whole."""
    find_program()
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=parent) as outer:
        (folder := Path(outer, "project").resolve()).mkdir()
        yield folder


def _write(file: Path, keywords: Mapping[str, Any]) -> list[str]:
    own = {field.name for field in fields(Subjects)}
    keywords = dict(keywords)
    for key in sorted({"input.kind", "input.classes"} & set(keywords)):
        keywords["input"] = {**keywords.get("input", {}), key.split(".")[1]: keywords.pop(key)}
    if missing := {"models", "inputs"} - set(keywords):
        raise InputError(f"give {' and '.join(sorted(missing))}, or name an experiment")
    keys = {key: value for key, value in keywords.items() if key not in own}
    return write_project(
        Subjects(**{key: keywords[key] for key in own & set(keywords)}), keys, file
    )


def _keep_by_content(folder: Path) -> Path:
    """The same call then meets the same folder, and so its journal or result."""
    digest = hashlib.sha256()
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    for name in names:
        with (folder / name).open("rb") as file:
            digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    kept = RESULTS.absolute() / f"project-{digest.hexdigest()[:12]}"
    shutil.copytree(folder, kept, copy_function=os.replace, dirs_exist_ok=True)
    return kept


def write(folder: StrPath, **keywords: Any) -> Path:
    """Leaves what `run` would run in a new folder, and returns its experiment file."""
    target = Path(folder).absolute()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{folder} exists; name a new or empty folder")
    with _unfinished_folder(target.parent) as unfinished:
        _write(unfinished / "experiment.toml", keywords)
        shutil.copytree(unfinished, target, copy_function=os.replace, dirs_exist_ok=True)
    return target / "experiment.toml"


def run(
    experiment: StrPath | None = None,
    /,
    *,
    ranks: int = 1,
    out: StrPath | None = None,
    backend: str = "auto",
    device: str = "cpu",
    force: bool = False,
    quiet: bool = False,
    **keywords: Any,
) -> dxreport.Result:
    """Runs a named experiment, or one on `models` and `inputs`. Other keywords are its keys."""
    if ranks < 1:
        raise InputError("ranks must be 1 or more")
    arguments: list[str | Path] = [f"--backend={backend}", f"--device={device}"]
    show = None if quiet else printer()
    with _unfinished_folder(RESULTS) as folder:
        if experiment is None:
            # A run is named after its file.
            stem = "" if out is None else Path(out).stem
            name = f"{stem if stem not in ('', 'domain') else 'experiment'}.toml"
            for note in _write(folder / name, keywords):
                if show:
                    show(note)
            arguments.append(_keep_by_content(folder) / name)
        else:
            keys = plain_keys(keywords, folder)
            if any(folder.iterdir()):
                keys = plain_keys(keywords, _keep_by_content(folder))
            arguments += [f"--set={key}={inline(value)}" for key, value in keys.items()]
            arguments += ["--", os.fspath(experiment)]
    flags = [f"--out={os.fspath(out)}"] if out is not None else []
    printed = call([*flags, *["--force"] * force, *arguments], ranks, show)
    *_, last = (line for line in printed.messages if line.startswith("Result: "))
    return dxreport.load(Path(last.removeprefix("Result: ")).absolute())


def activations(
    model: Any, inputs: Any, neurons: Mapping[str, Any] | None = None, **keywords: Any
) -> Batch:
    """The model's neurons on each input, by layer. It is what a criterion's `observe` gets."""
    with _unfinished_folder(Path(tempfile.gettempdir())) as folder:
        write_domain(Subjects([model], inputs, **keywords), folder, is_searched=False)
        (batch,) = read_neurons(folder / "domain.toml", neurons=neurons)[1].values()
    return batch
