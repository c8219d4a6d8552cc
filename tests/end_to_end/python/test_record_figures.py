"""The figures of findings under each constraint, on small models."""

import dxreport
import own
import pytest
from dxreport.record_figures import FIGURES
from matplotlib.text import Text

PHOTOGRAPHS = FIGURES["dxrun experiments/imagenet_constraints.toml"]
EXPERIMENT = """
generator = {name = "deepxplore", step = 10, max_steps = 30}
vary."constraint.name" = ["light", "occl"]
[domain]
input = {height = 16, width = 16, channels = 3, unit = 1}
splits.test.images = "photos"
models = [{name = "a", file = "a.onnx", unit = 255}, {name = "b", file = "b.onnx", unit = 255}]
"""


@pytest.fixture
def result(shell):
    own.photos(shell.folder / "photos", count=30, size=(16, 16))
    for seed, name in enumerate("ab", 1):
        own.convnet(shell.folder / f"{name}.onnx", seed)
    return dxreport.load(shell.run(shell.write("e.toml", EXPERIMENT)).path)


def test_each_photograph_that_is_shown_has_its_own_credit(shell, result, monkeypatch):
    names = [path.name for path in (shell.folder / "photos").iterdir()]
    lines = [f"{name},\\303\\207é &amp; {name},https://page,CC BY\n" for name in names]
    shell.write("nips2017/credits.csv", "".join(["file,author,page,licence\n", *lines]))
    monkeypatch.setenv("DXRUN_DATA", str(shell.folder))
    texts = [text.get_text() for text in PHOTOGRAPHS(result).findobj(Text)]
    shown = result.findings.query("confirmed == 1 and step > 0").groupby("trial").head(2)
    assert len(shown) > 0
    expected = [dxreport.gallery.example(result, row, "").seed for row in shown.index]
    assert [text for text in texts if text.startswith("Photograph")] == [
        f"Photograph by Çé & {name}\npage\nCC BY" for name in expected
    ]


def test_no_photograph_is_shown_without_the_credits(shell, result, monkeypatch):
    monkeypatch.setenv("DXRUN_DATA", str(shell.folder))
    with pytest.raises(dxreport.ResultError, match="credits"):
        PHOTOGRAPHS(result)
