"""Brings the tables of an older result up to date, in memory. No other module knows their form."""

import tomllib
from typing import Any

import numpy as np
import pandas as pd

FORMAT_VERSION = 2


def upgrade(
    version: int, tables: dict[str, pd.DataFrame], attrs: dict[str, dict[str, Any]]
) -> None:
    """Changes the tables and their attributes, which are held by paths such as `timing/jobs`."""
    if version == 1:
        _upgrade_format_1(tables, attrs)
    tables["trials"] = _with_columns(tables["trials"], "split", set_aside=0, blank=0)


def upgrade_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """An experiment without `findings` counted them all. An arm's own keys take precedence."""
    settings.setdefault("findings", {"corrected": True, "blank": True})
    settings.get("seeds", {}).setdefault("only_right", False)
    return settings


def _upgrade_format_1(tables: dict[str, pd.DataFrame], attrs: dict[str, dict[str, Any]]) -> None:
    tables.setdefault("preflight", pd.DataFrame())
    attrs.setdefault("preflight", {"title": ""})
    trials = _with_columns(tables["trials"], "non_finite", already_wrong=np.nan)
    tables["trials"] = _with_columns(trials, "split", picks=0, queued=0, of_chosen_class=0)
    for name in ("twins", "twin_outputs", "mutations"):
        tables.setdefault(name, pd.DataFrame({"finding": np.empty(0, np.int64)}))
    attrs["findings"] |= {
        "input_kind": "table" if "features" in tables else "image",
        "output_kind": "values" if _gives_one_value(tables["models"]) else "classes",
        "channel_axis": 0 if "features" in tables else 2,
    }
    if "features" in tables:
        tables["features"] = _with_columns(tables["features"], None, one_hot=-1)
    if "timing/solo" in tables:
        tables["timing/local_searches"] = tables.pop("timing/solo")
        tables["timing/jobs"] = _all_jobs(tables["timing/jobs"], tables.pop("timing/errands"))


def _gives_one_value(models: pd.DataFrame) -> bool:
    layers, keys = models.layers[0] or "[]", models.definition[0]
    model = tomllib.loads(f"layers = {layers}\nkeys = {keys}")
    units = [layer["units"] for layer in model["layers"] if "units" in layer]
    return units[-1:] == [1] or model["keys"].get("output") == "value"


def _with_columns(table: pd.DataFrame, before: str | None, **defaults: float) -> pd.DataFrame:
    """Inserts those that the table lacks, before the named column or else at its end."""
    table = table.copy()
    for name, value in defaults.items():
        if name not in table:
            names = list(table.columns)
            table.insert(names.index(before) if before in names else len(names), name, value)
    return table


def _all_jobs(jobs: pd.DataFrame, errands: pd.DataFrame) -> pd.DataFrame:
    """Format 1 kept local trials and their measures apart from other jobs, as `errands`."""
    parts = []
    if len(jobs):
        jobs = _with_columns(jobs, None, report=-1, serving_seconds=0.0)
        parts.append(jobs.assign(trial=-1, share=1.0))
    if len(errands):
        searches = errands.is_job == 0
        if "expected" not in errands:  # the first release also counted their calls apart
            first_call = jobs.call.max() + 1 if len(jobs) else 0
            errands = errands.assign(
                expected=searches.astype(float), call=errands.call + first_call
            )
        share = (errands.round_size / 32).where(searches, 1.0)  # a rank ran 32 searches at once
        parts.append(errands.assign(activity="measuring", share=share))
    if not parts:
        return jobs
    columns = ["call", "activity", "trial", "share", "rank", "report", "expected", "bytes"]
    whole = pd.concat([part[[*columns, "seconds", "serving_seconds"]] for part in parts])
    return whole.sort_values("call", kind="stable", ignore_index=True)
