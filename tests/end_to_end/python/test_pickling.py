"""What a class refers to reaches the worker as it stands."""

import sys
import threading

import dxrun
import pytest

SCRIPT = """\
import math
import dxrun, numpy as np, own, scipy.stats, settings, tools.deep, torch
from scipy.special import expit
{above}
settings.BOUND, tools.deep.FACTOR = 100, 2
import late
late.SHIFT = 0.25

def above(bound):
    return lambda values: values > bound

low, high = above(0.5), above(1.0)
WORDS, WEIGHTS = {{"ash", "birch", "cedar", "elm"}}, torch.nn.Linear(1, 1).requires_grad_(False)
WEIGHTS.weight[:], WEIGHTS.bias[:] = 1, 0

class Own:
    layered: bool = False
    items = 8

    def __init__(self, subject):
        pass

    def observe(self, batch):
        import late
        facts = [
            low(0.7), not high(0.7), settings.BOUND == 100, tools.deep.twice(1) == 2,
            late.SHIFT == 0.25, expit(0) == scipy.stats.norm.cdf(0) < math.inf,
            "elm" in WORDS, WEIGHTS(torch.ones(1)).item() == 1,
        ]
        return np.tile(facts, (len(batch.neurons), 1))

own.linear("model.onnx", np.eye(2), np.zeros(2))
rows = np.random.default_rng(0).normal(size=(9, 2))
result = dxrun.run(models="model.onnx", inputs=rows, output="logits", measure=Own, quiet=True)
print(result.coverage.query("suite == 'seeds'").covered.item(), result.path)
"""


def test_closures_and_settings_arrive_and_another_process_finds_the_same_run(shell):
    shell.env["PYTHONPATH"] += f":{dxrun.__path__[0]}/../../tests/end_to_end"
    shell.write("settings.py", "import tools.deep\nBOUND = 0.5")
    shell.write("late.py", "SHIFT = 0")
    shell.write("tools/deep.py", "import settings\nFACTOR = 1\ndef twice(x): return FACTOR * x")
    printed = []
    for above in ["", "\n# A line that moves all below it."]:
        shell.write("script.py", SCRIPT.format(above=above))
        printed.append(shell(f"{sys.executable} script.py").stdout.split())
    assert float(printed[0][0]) == 8
    assert printed[0] == printed[1]
    shell.write("tools/deep.py", "import settings\nFACTOR = 1\ndef twice(x): return FACTOR + x")
    assert float(shell(f"{sys.executable} script.py").stdout.split()[0]) == 7


@pytest.mark.usefixtures("in_the_shells_place")
def test_what_cannot_be_sent_is_named_and_an_exception_shows_its_line(subjects):
    lock = threading.Lock()

    class Holding:
        def observe(self, batch):
            return lock

    class Failing:
        def __init__(self, subject, path):
            raise KeyError(path)

        def observe(self, batch):
            pass

    keywords = {"models": subjects["net"], "inputs": subjects["images"], "output": "logits"}
    with pytest.raises(dxrun.InputError, match=r"Holding cannot be sent .* '_thread\.lock'"):
        dxrun.run(**keywords, measure=Holding)
    with pytest.raises(dxrun.InputError, match=r"(?s)Failing.__init__.*raise KeyError\(path\)"):
        dxrun.run(**keywords, measure={"name": Failing, "path": "/a/path"})
