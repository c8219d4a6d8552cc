"""A result of format 1 opens with the tables of today."""

import shutil

import dxreport
import h5py
import pandas as pd
from harness import ROOT

FIRST = ROOT / "tests/store/format-1.h5"


def write_table(file, path, **columns):
    file.pop(path, None)
    group = file.create_group(path)
    group.attrs["columns"] = "\n".join(columns)
    for name, values in columns.items():
        group[name] = values


def test_it_has_the_columns_of_a_new_result(toy):
    old, new = dxreport.load(FIRST), dxreport.load(toy.shell.run("toy.toml").path)
    assert list(old.trials.loc[:, :"model_rows"]) == list(new.trials.loc[:, :"model_rows"])
    assert set(old.timing_table("jobs")) >= set(new.timing_table("jobs"))
    assert len(old.timing_table("searches")) + len(old.timing_table("local_searches")) > 0
    assert old.trials.already_wrong.isna().all()
    assert not old.trials[["picks", "queued", "of_chosen_class", "set_aside", "blank"]].any(
        axis=None
    )
    assert old.preflight.notes == []


def test_its_local_trials_join_the_other_jobs_and_its_features_get_groups(tmp_path):
    path = shutil.copy(FIRST, tmp_path / "old.h5")
    costs = {name: [1, 2] for name in ["rank", "report", "bytes", "seconds", "serving_seconds"]}
    with h5py.File(path, "r+") as file:
        columns = {"call": [0, 0], "is_job": [0, 1], "trial": [5, 5], "round_size": [8, 8]}
        write_table(file, "timing/errands", **columns, **costs)
        write_table(file, "features", low=[0.0, 1.0])
    result = dxreport.load(path)
    others = dxreport.load(FIRST).timing_table("jobs")
    jobs = result.timing_table("jobs")
    pd.testing.assert_frame_equal(jobs[:-2], others)
    assert set(others.trial) == {-1}
    assert jobs[-2:][["trial", "share", "expected"]].to_numpy().tolist() == [
        [5, 0.25, 1],
        [5, 1, 0],
    ]
    assert jobs.call.iloc[-1] > others.call.max()
    assert list(result.features.one_hot) == [-1, -1]
