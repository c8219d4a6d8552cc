"""DataFrames and scikit-learn pipelines, as dxrun.run gets them."""

import os

import dxrun
import numpy as np
import own
import pandas as pd
import pytest
from pipelines import random_case
from sklearn import ensemble, linear_model

pytestmark = pytest.mark.filterwarnings("ignore:Not certain")
ROWS = np.random.default_rng(0).normal(size=(60, 4))


@pytest.fixture(autouse=True)
def _in_the_shells_place(shell, monkeypatch):
    monkeypatch.chdir(shell.folder)
    monkeypatch.setattr(os, "environ", shell.env)


def as_fitted(found, table):
    """Gives each text the type and the spaces that it has in the table."""
    for name in found.select_dtypes(exclude="number"):
        spelt = {str(value).strip(): value for value in table[name]}
        found[name] = found[name].map(spelt).astype(table[name].dtype)
    return found


def test_random_pipelines_answer_as_they_do_themselves_or_are_refused():
    refusals, findings = [], 0
    for seed in range(20):
        model, table, labels = random_case(seed)
        try:
            scores = dxrun.activations(model, table, labels=labels)
            keys = {"seeds": {"count": 8}, "constraint": "features", "quiet": True}
            result = dxrun.run(models=model, inputs=table, labels=labels, **keys)
        except dxrun.InputError as error:
            refusals.append(f"{seed}: {error}")
            continue
        *_, shares = scores.values()
        np.testing.assert_allclose(shares, model.predict_proba(table), atol=1e-4, err_msg=str(seed))
        rows = result.findings.index[result.findings.confirmed == 1]
        findings += len(rows)
        if len(rows) == 0:
            continue
        found = as_fitted(result.as_table(result.inputs(rows)), table)
        answers = np.array(result.classes)[result.outputs(rows)[:, 0].astype(int)]
        assert (model.predict(found) == answers).all(), seed
        for name in table.filter(regex="^(code|word)"):
            assert found[name].isin(table[name]).all(), (seed, name)
        seeds = as_fitted(result.as_table(result.seeds(rows)), table)
        expected = table.iloc[result.findings.seed[rows]].reset_index(drop=True)
        pd.testing.assert_frame_equal(seeds, expected, check_dtype=False, check_exact=True)
    assert len(refusals) <= 2, refusals
    assert findings > 50


@pytest.mark.parametrize(
    "model", [linear_model.LogisticRegression(), ensemble.GradientBoostingClassifier()]
)
def test_an_estimator_that_takes_no_gaps_is_refused_until_they_are_filled(model):
    keywords = {
        "models": model.fit(ROWS, ROWS[:, 0] > 0),
        "inputs": np.where(ROWS > 2, np.nan, ROWS),
    }
    with pytest.raises(dxrun.InputError, match=r"missing ?= ?0"):
        dxrun.write("refused", **keywords)
    dxrun.write("filled", missing=0, **keywords)


@pytest.mark.parametrize(
    "names",
    [
        [400.5, 410.5, 420.5, 430.5],
        range(2019, 2023),
        pd.MultiIndex.from_product([[*"uv"], [*"ms"]]),
    ],
)
def test_columns_may_have_any_names(shell, names):
    path = own.dense(shell.folder / "m.onnx", [4], np.eye(4), after=[("Softmax",)])
    frame = pd.DataFrame(ROWS, columns=names)
    result = dxrun.run(models=path, inputs=frame, labels=ROWS.argmax(1), quiet=True)
    assert result.data.rows[0] == len(ROWS)
    assert result.features.name[0] in ("400.5", "2019", "u_m")


def test_a_class_may_be_called_none():
    labels = np.where(ROWS[:, 0] > 0, "None", "Mild")
    frame = pd.DataFrame(ROWS, columns=[*"abcd"])
    model = linear_model.LogisticRegression().fit(frame, labels)
    for inputs, given in [(frame, labels), (frame.assign(pain=labels), "pain")]:
        result = dxrun.run(models=model, inputs=inputs, labels=given, quiet=True)
        assert result.classes == ["Mild", "None"]
    with pytest.raises(dxrun.InputError, match="label of row 59 is missing"):
        dxrun.run(models=model, inputs=frame, labels=[*labels[1:], None])
