"""The package dxrun, which drives the program."""

import copy
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import dxrun
import nbclient
import nbformat
import numpy as np
import own
import pandas as pd
import pytest
import torch
from harness import ROOT, Result
from sklearn import compose, ensemble, linear_model, pipeline, preprocessing

pytestmark = [
    pytest.mark.filterwarnings("ignore:Not certain"),
    pytest.mark.usefixtures("in_the_shells_place"),
]


def answers(net, stored):
    batch = torch.tensor(stored / 255, dtype=torch.float32).permute(0, 3, 1, 2)
    return copy.deepcopy(net).eval()(batch).argmax(1).numpy()


def test_the_manuals_examples_run(shell, subjects):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S))
    names = subjects | {"training_images": subjects["images"][:60], "__name__": "manual"}
    exec(compile(code, shell.write("manual.py", code), "exec"), names)
    result = names["result"]
    found = result.inputs(result.findings.query("confirmed == 1").index)
    assert len(found) > 50
    assert (answers(subjects["net"], found) != answers(subjects["quantised"], found)).all()
    assert subjects["net"].training
    assert "Differences found" in (shell.folder / "report.html").read_text()
    assert not names["gate"].passed
    assert set(names["table"].trials.seeds) == {20}
    assert set(names["guided"].coverage.criterion) == {"python(class=Rises)", "nc(threshold=0.5)"}
    assert names["fuzzed"].settings["generator"]["mutators"][0]["class"] == "Fog"
    assert names["climbed"].trials.confirmed.sum() > 0


def test_a_written_folder_gives_the_same_digest_when_moved_and_on_three_ranks(shell, subjects):
    models = [subjects["net"], subjects["quantised"]]
    keywords = {"models": models, "inputs": subjects["images"], "output": "logits"}
    result = dxrun.run(**keywords, constraint={"epsilon": 0.02})
    assert result.settings["constraint"] == {"name": "linf", "epsilon": 0.02}
    dxrun.write("job", **keywords, constraint={"epsilon": 0.02})
    with pytest.raises(dxrun.InputError, match="job exists"):
        dxrun.write("job", **keywords)
    (shell.folder / "far").mkdir()
    shutil.move("job", "far/a job")
    assert shell.run("'far/a job/experiment.toml'", ranks=3).digest == result.attrs["digest"]


def test_activations_are_those_of_the_live_model_however_the_images_come(subjects):
    net, images = copy.deepcopy(subjects["net"]).eval(), subjects["images"]
    stored = (images * 255).round().byte().permute(0, 2, 3, 1).numpy()
    own.save_images(folder := Path("images"), stored)
    for inputs, scale in [(images, 1), (images * 255, 255), (stored, 1), (folder, 1)]:
        batch = dxrun.activations(net, inputs, output="logits")
        np.testing.assert_allclose(batch.logits, net(images * scale).detach(), rtol=1e-5)
    first, _ = batch.values()
    np.testing.assert_allclose(first, images.mean((2, 3)), rtol=1e-5)
    standardised = dxrun.activations(net, images, mean=[0.1, 0.2, 0.3], std=0.5, output="logits")
    expected = net((images - torch.tensor([0.1, 0.2, 0.3])[:, None, None]) / 0.5).detach()
    np.testing.assert_allclose(standardised.logits, expected, rtol=1e-5)
    assert dxrun.activations(net, images, {"unit": "element"}).neurons.shape == (120, 112)


def test_scikit_learn_on_a_data_frame_keeps_to_the_rules_and_repeats(shell):
    rows = own.loans(shell.folder, bias=0).astype(float)
    labels = np.where(rows.income - rows.debt > 30, "yes", "no")
    scaled = compose.make_column_transformer((preprocessing.StandardScaler(), list(rows)))
    models = {
        "trees": ensemble.GradientBoostingClassifier(n_estimators=20).fit(rows, labels),
        "linear": pipeline.make_pipeline(scaled, linear_model.LogisticRegression()).fit(
            rows, labels
        ),
    }
    keywords = {
        "models": models,
        "inputs": rows.assign(approved=labels)[:40],
        "labels": "approved",
        "train": rows.assign(approved=labels)[40:],
        "rules": [{"match": "income", "change": "frozen"}],
    }
    result = dxrun.run(**keywords)
    places = result.findings.index
    found = pd.DataFrame(result.inputs(places), columns=rows.columns)
    assert len(found) > 20
    assert (models["trees"].predict(found) != models["linear"].predict(found)).all()
    assert (found.income == result.seeds(places)[:, 1]).all()
    assert result.features.high[1] == np.float32(rows.income.max())
    assert dxrun.run(**keywords).path == result.path


def test_of_several_outputs_the_labels_or_a_keyword_choose_one(subjects):
    class WithFeatures(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.net = subjects["net"]

        def forward(self, x):
            return x.mean((2, 3)), self.net(x)

    keywords = {"models": WithFeatures(), "inputs": subjects["images"], "seeds": {"count": 2}}
    with pytest.raises(dxrun.InputError, match="output_name"):
        dxrun.run(**keywords, output="logits")
    for more in [{"labels": subjects["labels"]}, {"output_name": "output_1", "output": "logits"}]:
        result = dxrun.run(**keywords, **more)
        assert result.settings["domain"]["models"][0]["output_name"] == "output_1"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"generator": "atuo"}, "did you mean"),
        ({"sedes": {"count": 3}}, "sedes"),
        ({"models": [3]}, "no torch.nn.Module"),
        ({"models": "absent.onnx"}, "no such file"),
        ({"inputs": -np.ones((3, 3, 6, 6)), "input": {"kind": "image"}}, "looks standardised"),
        ({"inputs": np.ones((3, 3, 9, 9))}, "does not run on these inputs"),
        ({"labels": [0, 1]}, "2 labels"),
        ({"budget": {"passes": None}}, "cannot hold None"),
    ],
)
def test_bad_input_is_raised_and_leaves_nothing_unfinished(shell, subjects, keywords, message):
    usual = {"models": subjects["net"], "inputs": subjects["images"], "output": "logits"}
    with pytest.raises(dxrun.InputError, match=message):
        dxrun.run(**usual | keywords)
    assert not list(shell.folder.glob("results/.*"))


def test_without_the_program_the_error_says_how_to_install_it(shell, monkeypatch):
    monkeypatch.setitem(shell.env, "PATH", "")
    monkeypatch.setitem(shell.env, "HOME", str(shell.folder))
    with pytest.raises(dxrun.Error, match="pip install"):
        dxrun.run("mnist_table")


def test_a_call_resumes_after_an_interrupt(toy):
    shell = toy.shell
    call = "dxrun.run('toy.toml', repetitions=60, ranks=2, out='cut.h5')"
    # A suite that a shell starts in the background inherits SIGINT as ignored, unlike a terminal.
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = f'{sys.executable} -c "{interruptible}; import dxrun; {call}"'
    process = shell.start(command)
    journal = shell.folder / "cut.h5.journal"
    while not journal.exists() or journal.stat().st_size < 20_000:
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate()[1]
    assert not (shell.folder / "cut.h5").exists()
    assert "Resuming" in shell(command).stderr
    assert Result(shell.folder / "cut.h5").digest == shell.run("toy.toml", "repetitions=60").digest


def test_the_notebook_evaluates_a_criterion_and_a_generator(shell):
    notebook = nbformat.read(ROOT / "docs/examples/compare_criteria.ipynb", as_version=4)
    variables = shell.env | {"PATH": f"{os.path.dirname(sys.executable)}:{shell.env['PATH']}"}
    nbclient.NotebookClient(notebook, timeout=600).execute(cwd=shell.folder, env=variables)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [one.data["text/html"] for one in outputs if "text/html" in one.get("data", {})]
    assert len(pages) == 5
    for page in pages[:3]:
        assert all(name in page.lower() for name in ["rises", "kmnc", "nlc", "placebo"])
    assert list(shell.folder.glob("paper/*adequacy.tex"))
    assert list(shell.folder.glob("paper/*guidance*.pdf"))
    tests = (shell.folder / "paper/comparison-against_all.tex").read_text()
    assert all(f"ours & {name} &" in tests for name in ["unguided", "placebo", "pgd", "random"])
    assert "over adding pgd" in pages[4]


def test_files_are_copied_into_a_written_folder(shell):
    own.photos(shell.folder / "photos", size=(16, 16))
    models = [own.convnet(shell.folder / f"{name}.onnx", i) for i, name in enumerate("ab")]
    guide = {"name": "python", "file": shutil.copy(ROOT / "docs/examples/rises.py", shell.folder)}
    keys = {"inputs": "photos", "train": "photos", "generator": "deepxplore", "guide": guide}
    result = dxrun.run(models=models, **keys)
    dxrun.write("job", models=models, **keys)
    for file in [*models, Path(guide["file"])]:
        file.unlink()
    assert shell.run("job/experiment.toml").digest == result.attrs["digest"]
