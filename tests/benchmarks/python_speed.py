"""Times rises.py against rises.cpp, and what a call of dxrun.run adds to a run.

It needs DXRUN_DATA, and a dxrun on PATH that has rises.cpp built in, as docs/extending.md says.
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import dxreport
import dxrun
import numpy as np

RISES = Path(__file__).parents[2].resolve() / "docs/examples/rises.py"
TWINS = {
    "C++": "{name='rises', share=0.05",
    "Python": f"{{name='python', file='{RISES}', share=0.05",
}
USES = {
    "measure": "generator.name='none'\nguide.name='none'\nseeds={{split='train', count='all'}}\n"
    "measure=[{}, label='rises'}}]",
    "guide": "constraint.name='occl'\nseeds.count=2000\nmeasure=[]\nguide={}}}",
}


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run(file):
    command = ["dxrun", file, "--out", f"{file}.h5", "--force", "--quiet"]
    subprocess.run(command, check=True, capture_output=True)


def compare(use):
    times = {language: [] for language in TWINS}
    for _ in range(4):  # the first makes the profile
        for language, options in TWINS.items():
            Path(language).write_text("domain='mnist'\n" + USES[use].format(options))
            times[language].append(seconds(lambda name=language: run(name)))
    ours, theirs = (dxreport.load(f"{language}.h5") for language in TWINS)
    assert ours.findings.equals(theirs.findings)
    assert ours.coverage.equals(theirs.coverage)
    cpp, python = (statistics.median(sample[1:]) for sample in times.values())
    print(f"As a {use}: {python:.2f} s against {cpp:.2f} s, {python / cpp:.2f} times")


def overhead():
    models = sorted(Path(os.environ["DXRUN_DATA"], "deephunter").glob("lenet[15].onnx"))
    images = np.random.default_rng(0).integers(0, 256, (1000, 28, 28), np.uint8)
    keywords = {"models": models, "inputs": images}
    whole = seconds(lambda: dxrun.run(**keywords, quiet=True))
    written = dxrun.write("job", **keywords)
    print(f"A call takes {whole:.2f} s, and its run alone {seconds(lambda: run(written)):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for use in USES:
            compare(use)
        overhead()
