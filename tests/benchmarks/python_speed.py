"""Times the manual's classes against their twins in C++, and what a call of dxrun.run adds.

It needs DXRUN_DATA, and a dxrun on PATH that has rises.cpp and climb.cpp built in, as
docs/architecture.md says.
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

EXAMPLES = Path(__file__).parents[2].resolve() / "docs/examples"
USES = {
    "measure": (
        "rises",
        "domain='mnist'\ngenerator.name='none'\nguide.name='none'\n"
        "seeds={split='train', count='all'}\nmeasure=[{OWN, share=0.05, label='rises'}]",
    ),
    "guide": (
        "rises",
        "domain='mnist'\nconstraint.name='occl'\nseeds.count=2000\nmeasure=[]\n"
        "guide={OWN, share=0.05}",
    ),
    "generator": (
        "climb",
        "domain='cifar10'\nmodels=[0]\nconstraint={name='linf', epsilon=0.032}\n"
        "seeds.count=4000\nmeasure=[]\ngenerator={OWN, step=0.004}",
    ),
    # Most steps then come back to an input, and cost the twin next to nothing.
    "generator in a small box": (
        "climb",
        "domain='cifar10'\nmodels=[0]\nconstraint={name='linf', epsilon=0.008}\n"
        "seeds.count=2000\nmeasure=[]\ngenerator={OWN, step=0.004}",
    ),
}


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def run(file):
    command = ["dxrun", file, "--out", f"{file}.h5", "--force", "--quiet"]
    subprocess.run(command, check=True, capture_output=True)


def compare(use):
    name, experiment = USES[use]
    twins = {"C++": f"name='{name}'", "Python": f"name='python', file='{EXAMPLES / name}.py'"}
    times = {language: [] for language in twins}
    for _ in range(4):  # the first makes the profile
        for language, options in twins.items():
            Path(language).write_text(experiment.replace("OWN", options))
            times[language].append(seconds(lambda file=language: run(file)))
    ours, theirs = (dxreport.load(f"{language}.h5") for language in twins)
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
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for use in USES:
            compare(use)
        overhead()
