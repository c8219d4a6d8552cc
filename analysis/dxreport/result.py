"""A result file as DataFrames."""

import copy
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxreport.upgrade import FORMAT_VERSION, upgrade, upgrade_settings


class ResultError(Exception):
    """The file is missing, damaged or not a result that this version reads."""


@dataclass(frozen=True)
class Table:
    """A study's table, with the hints that say how to read it."""

    name: str
    title: str
    notes: list[str]
    frame: pd.DataFrame
    keys: list[str] = field(default_factory=list)  # the columns that tell its rows apart
    compared: str = ""  # the column that `published` and `verdict` are about, if any
    x: str = ""  # if not empty, each of `y` is worth plotting against it
    y: list[str] = field(default_factory=list)
    panels: list[str] = field(default_factory=list)
    box: str = ""  # if not empty, this column is worth a box plot for each of `keys`
    detail: bool = False  # too long to show unasked
    best: list[str] = field(default_factory=list)  # columns whose largest value is printed bold
    across: str = ""  # if not empty, a key whose values are printed side by side


@dataclass(frozen=True, repr=False)
class Result:
    """Everything in a result file but the inputs, which are read on demand."""

    path: Path
    attrs: dict[str, Any]
    timing: dict[str, Any]
    experiment: str
    models: pd.DataFrame
    trials: pd.DataFrame
    findings: pd.DataFrame
    coverage: pd.DataFrame
    layers: pd.DataFrame
    guide: pd.DataFrame
    calibration: pd.DataFrame
    data: pd.DataFrame
    curve: pd.DataFrame
    study: list[Table]
    input_kind: str  # image, table, tensor or text
    output_kind: str  # classes, tags, values or embedding
    unit: float  # data units, such as grey levels, in 1 of the declared scale
    channel_axis: int  # of one input; -1 for none
    features: pd.DataFrame  # a table's, or a tensor's channels; empty for images
    encodings: pd.DataFrame  # with `levels`, what a table's stored floats stand for
    levels: pd.DataFrame
    classes: list[str]  # empty where they have no names
    non_finite: pd.DataFrame
    twins: pd.DataFrame  # of a fairness test's findings
    twin_outputs: pd.DataFrame
    mutations: pd.DataFrame  # of a fuzzer's findings
    preflight: Table  # the check before the search
    timing_tables: dict[str, pd.DataFrame]

    @property
    def name(self) -> str:
        return str(self.attrs["name"])

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return upgrade_settings(tomllib.loads(self.experiment))

    @property
    def settings(self) -> dict[str, Any]:
        """The resolved experiment, as a copy that the caller may change."""
        return copy.deepcopy(self._settings)

    @property
    def arms(self) -> dict[str, dict[str, Any]]:
        """Each arm's settings, by dotted path."""
        shared = self.settings
        arms = shared.pop("arms", [{"name": "default"}])
        return {arm["name"]: dict(flat(shared)) | dict(flat(arm)) for arm in arms}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {table.name: table.frame for table in self.study}

    @property
    def has_inputs(self) -> bool:
        return bool(self._settings.get("keep_inputs", True))

    @property
    def passed(self) -> bool:
        """Whether no check of a gate has failed or is undecided."""
        if "gate_checks" not in self.tables:
            raise ResultError(f"{self.path} is not the result of a gate")
        return bool(self.tables["gate_checks"].verdict.isin(["pass", "skipped"]).all())

    def __repr__(self) -> str:
        return f"<dxrun result {self.path}, with the tables {', '.join(self.tables)}>"

    def inputs(self, rows: Sequence[int]) -> NDArray[Any]:
        """The images, rows, tensors or strings of these rows of `findings`."""
        return self._rows("findings/input", rows)

    def as_table(self, stored: NDArray[Any]) -> pd.DataFrame:
        """A table's `inputs` or `seeds` as the models got them, with texts and exact numbers."""
        columns = [self.values_of(index, column) for index, column in enumerate(stored.T)]
        return pd.DataFrame(dict(zip(self.features.name, columns, strict=True)))

    def values_of(self, feature: int, stored: NDArray[Any]) -> list[Any]:
        """What these stored floats of one feature stand for."""
        encoding = self.encodings[self.encodings.feature == feature].to_dict("records")
        origin = encoding[0]["origin"] if encoding else 0.0
        is_text = bool(encoding) and encoding[0]["kind"] == "text"
        rows = self.levels[self.levels.feature == feature]
        levels = dict(zip(rows.stored, rows.value, strict=True)) if len(rows) else {}

        def value_of(held: np.float32) -> Any:
            if (text := levels.get(float(held))) is not None:
                return text if is_text else int(text) if text.lstrip("-").isdigit() else float(text)
            if held.is_integer() and origin.is_integer():
                return int(origin) + int(held)
            return origin + float(str(held))

        return [value_of(held) for held in stored.astype(np.float32)]

    def outputs(self, rows: Sequence[int]) -> NDArray[np.float32]:
        """Each model's answer for these rows of `findings`. Several numbers take a third axis."""
        return self._rows("findings/output", rows)

    def seeds(self, rows: Sequence[int]) -> NDArray[Any]:
        """The seeds that these rows of `findings` came from."""
        return self._rows("seeds/input", self._seed_rows(rows))

    def seed_values(self, rows: Sequence[int]) -> NDArray[np.float64]:
        """The true class or value, or NaN."""
        return self._rows("seeds/value", self._seed_rows(rows))

    def seed_names(self, rows: Sequence[int]) -> list[str]:
        return list(self._rows("seeds/name", self._seed_rows(rows)))

    def timing_table(self, name: str) -> pd.DataFrame:
        """`ranks`, `jobs` or `serial`. An older result may have more."""
        return self.timing_tables[name].copy()

    def models_of(self, trial: int) -> list[str]:
        rows = str(self.trials.model_rows[trial]).split(",")
        return [str(self.models.name[int(row)]) for row in rows]

    def _seed_rows(self, rows: Sequence[int]) -> list[int]:
        return [int(self.findings.seed_row[row]) for row in rows]

    def _rows(self, dataset: str, rows: Sequence[int]) -> NDArray[Any]:
        if not self.has_inputs and dataset != "findings/output":
            raise ResultError(f"{self.path} was made with keep_inputs = false")
        wanted, order = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        with self._opened() as file:
            data = file[dataset]
            data = data.asstr(errors="replace") if data.dtype.kind == "O" else data
            return np.asarray(data[wanted])[order]

    @contextmanager
    def _opened(self) -> Iterator[h5py.File]:
        """The file, provided that it still holds this run."""
        try:
            with h5py.File(self.path, locking=False) as file:
                if any(file.attrs.get(key) != self.attrs[key] for key in ("identity", "digest")):
                    raise ResultError(
                        f"{self.path} now holds another run, so this result's inputs are gone; "
                        "give each run its own file"
                    )
                yield file
        except OSError as error:
            raise ResultError(f"{self.path} can no longer be read ({error})") from error


def flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values of nested tables, by dotted path."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _lines(attrs: Mapping[str, Any], name: str) -> list[str]:
    text = str(attrs.get(name, ""))
    return text.split("\n") if text else []


def _frame(group: h5py.Group) -> pd.DataFrame:
    columns = {name: group[name] for name in _lines(group.attrs, "columns")}
    return pd.DataFrame(
        {
            n: data.asstr(errors="replace")[()] if data.dtype.kind == "O" else data[()]
            for n, data in columns.items()
        }
    )


def _groups(parent: h5py.Group) -> Iterator[h5py.Group]:
    for child in parent.values():
        if isinstance(child, h5py.Group):
            yield child
            yield from _groups(child)


def _table(name: str, frame: pd.DataFrame, attrs: Mapping[str, Any]) -> Table:
    return Table(
        name=name,
        title=attrs["title"],
        notes=_lines(attrs, "notes"),
        frame=frame,
        keys=_lines(attrs, "keys"),
        compared=attrs.get("compared", ""),
        x=attrs.get("x", ""),
        y=_lines(attrs, "y"),
        panels=_lines(attrs, "panels"),
        box=attrs.get("box", ""),
        detail="detail" in attrs,
        best=_lines(attrs, "best"),
        across=attrs.get("across", ""),
    )


def load(path: str | PathLike[str]) -> Result:
    """Reads a result file. Raises ResultError, naming the file, where that is not possible."""
    path = Path(path)
    if not path.is_file():
        unfinished = path.with_name(f"{path.name}.journal").exists()
        raise ResultError(f"{path}: {'the run is unfinished' if unfinished else 'no such file'}")
    try:
        with h5py.File(path, locking=False) as file:
            version = file.attrs["format_version"]
            if version not in range(1, FORMAT_VERSION + 1):
                raise ResultError(
                    f"{path} has format version {version}; "
                    f"this dxreport reads up to {FORMAT_VERSION}"
                )
            groups = {group.name.lstrip("/"): group for group in _groups(file)}
            frames = {name: _frame(group) for name, group in groups.items()}
            attrs = {name: dict(group.attrs) for name, group in groups.items()}
            upgrade(version, frames, attrs)
            return Result(
                path=path,
                attrs=dict(file.attrs),
                timing=attrs["timing"],
                experiment=file["experiment"].asstr()[()],
                models=frames["models"],
                trials=frames["trials"],
                findings=frames["findings"],
                coverage=frames["coverage"],
                layers=frames["layers"],
                guide=frames["guide"],
                calibration=frames["calibration"],
                data=frames["data"],
                curve=frames["curve"],
                input_kind=attrs["findings"]["input_kind"],
                output_kind=attrs["findings"]["output_kind"],
                unit=float(attrs["findings"]["unit"]),
                channel_axis=int(attrs["findings"]["channel_axis"]),
                features=frames.get("features", pd.DataFrame()),
                encodings=frames.get(
                    "encodings", pd.DataFrame(columns=["feature", "needs_doubles"])
                ),
                levels=frames.get("levels", pd.DataFrame(columns=["feature"])),
                classes=list(frames["classes"].name) if "classes" in frames else [],
                non_finite=frames["non_finite"],
                twins=frames["twins"],
                twin_outputs=frames["twin_outputs"],
                mutations=frames["mutations"],
                preflight=_table("preflight", frames["preflight"], attrs["preflight"]),
                study=[
                    _table(name, frames[f"tables/{name}"], attrs[f"tables/{name}"])
                    for name in _lines(attrs["tables"], "order")
                ],
                timing_tables={
                    name.removeprefix("timing/"): frame
                    for name, frame in frames.items()
                    if name.startswith("timing/")
                },
            )
    except (OSError, KeyError, ValueError) as error:
        raise ResultError(f"{path} is cut off, damaged or not a dxrun result ({error})") from error
