"""A result file as DataFrames."""

import copy
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

FORMAT_VERSION = 1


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
    features: pd.DataFrame  # empty for images
    classes: list[str]  # empty where they have no names
    non_finite: pd.DataFrame
    twins: pd.DataFrame = field(default_factory=pd.DataFrame)  # of a fairness test's findings
    twin_outputs: pd.DataFrame = field(default_factory=pd.DataFrame)
    mutations: pd.DataFrame = field(default_factory=pd.DataFrame)  # of a fuzzer's findings
    preflight: Table | None = None  # the check before the search; older results have none

    @property
    def name(self) -> str:
        return str(self.attrs["name"])

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return tomllib.loads(self.experiment)

    @property
    def settings(self) -> dict[str, Any]:
        """The resolved experiment, as a copy that the caller may change."""
        return copy.deepcopy(self._settings)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {table.name: table.frame for table in self.study}

    @property
    def has_inputs(self) -> bool:
        return bool(self._settings.get("keep_inputs", True))

    @property
    def passed(self) -> bool:
        """Whether every check of a gate has passed."""
        if "gate_checks" not in self.tables:
            raise ResultError(f"{self.path} is not the result of a gate")
        return bool((self.tables["gate_checks"].verdict == "pass").all())

    def report(
        self,
        out: str | PathLike[str],
        figures: str | PathLike[str] | None = None,
        tables: str | PathLike[str] | None = None,
    ) -> Path:
        """Writes the page, and into the folders given, the figures and tables for a paper."""
        from dxreport.cli import write_report  # Matplotlib takes a second to load

        first, second = (None if folder is None else Path(folder) for folder in (figures, tables))
        write_report([self.path], Path(out), first, second)
        return Path(out)

    def __repr__(self) -> str:
        return f"<dxrun result {self.path}, with the tables {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        from dxreport.page import render_tables

        return render_tables(self)

    def inputs(self, rows: Sequence[int]) -> NDArray[Any]:
        """The images or features of these rows of `findings`."""
        return self._rows("findings/input", rows)

    def outputs(self, rows: Sequence[int]) -> NDArray[np.float32]:
        """Each model's answer for these rows of `findings`."""
        return self._rows("findings/output", rows)

    def seeds(self, rows: Sequence[int]) -> NDArray[Any]:
        """The seeds that these rows of `findings` came from."""
        return self._rows("seeds/input", self._seed_rows(rows))

    def seed_values(self, rows: Sequence[int]) -> NDArray[np.float64]:
        """The true class or value, or NaN."""
        return self._rows("seeds/value", self._seed_rows(rows))

    def seed_names(self, rows: Sequence[int]) -> list[str]:
        return [
            name.decode(errors="replace")
            for name in self._rows("seeds/name", self._seed_rows(rows))
        ]

    def timing_table(self, name: str) -> pd.DataFrame:
        """`ranks`, `searches`, `solo`, `errands`, `jobs` or `serial`."""
        with h5py.File(self.path, locking=False) as file:
            return _frame(file["timing"].get(name))

    def models_of(self, trial: int) -> list[str]:
        rows = str(self.trials.model_rows[trial]).split(",")
        return [str(self.models.name[int(row)]) for row in rows]

    def _seed_rows(self, rows: Sequence[int]) -> list[int]:
        return [int(self.findings.seed_row[row]) for row in rows]

    def _rows(self, dataset: str, rows: Sequence[int]) -> NDArray[Any]:
        if not self.has_inputs and dataset != "findings/output":
            raise ResultError(f"{self.path} was made with keep_inputs = false")
        wanted, order = np.unique(np.asarray(rows, np.int64), return_inverse=True)
        with h5py.File(self.path, locking=False) as file:
            return np.asarray(file[dataset][wanted])[order]


def _lines(group: h5py.Group, attribute: str) -> list[str]:
    text = str(group.attrs.get(attribute, ""))
    return text.split("\n") if text else []


def _frame(group: h5py.Group | None) -> pd.DataFrame:
    if group is None:
        return pd.DataFrame()
    columns = {name: group[name] for name in _lines(group, "columns")}
    return pd.DataFrame(
        {
            n: data.asstr(errors="replace")[()] if data.dtype.kind == "O" else data[()]
            for n, data in columns.items()
        }
    )


def _table(name: str, group: h5py.Group) -> Table:
    return Table(
        name=name,
        title=group.attrs["title"],
        notes=_lines(group, "notes"),
        frame=_frame(group),
        keys=_lines(group, "keys"),
        compared=group.attrs.get("compared", ""),
        x=group.attrs.get("x", ""),
        y=_lines(group, "y"),
        panels=_lines(group, "panels"),
        box=group.attrs.get("box", ""),
        detail="detail" in group.attrs,
        best=_lines(group, "best"),
        across=group.attrs.get("across", ""),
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
            if version != FORMAT_VERSION:
                raise ResultError(
                    f"{path} has format version {version}; this dxreport reads {FORMAT_VERSION}"
                )
            tables = file["tables"]
            return Result(
                path=path,
                attrs=dict(file.attrs),
                timing=dict(file["timing"].attrs),
                experiment=file["experiment"].asstr()[()],
                models=_frame(file["models"]),
                trials=_frame(file["trials"]),
                findings=_frame(file["findings"]),
                coverage=_frame(file["coverage"]),
                layers=_frame(file.get("layers")),
                guide=_frame(file.get("guide")),
                calibration=_frame(file.get("calibration")),
                data=_frame(file.get("data")),
                features=_frame(file.get("features")),
                classes=list(_frame(file.get("classes")).get("name", [])),
                non_finite=_frame(file.get("non_finite")),
                twins=_frame(file.get("twins")),
                twin_outputs=_frame(file.get("twin_outputs")),
                mutations=_frame(file.get("mutations")),
                preflight=_table("preflight", file["preflight"]) if "preflight" in file else None,
                curve=_frame(file["curve"]),
                study=[_table(name, tables[name]) for name in _lines(tables, "order")],
            )
    except (OSError, KeyError, ValueError) as error:
        raise ResultError(f"{path} is cut off, damaged or not a dxrun result ({error})") from error
