"""Checks that a change leaves the shipped experiments' findings as another build gives them.

    python tests/benchmarks/same_findings.py OTHER/build/release/bin/dxrun FOLDER [NAME...]

Findings follow the CPU, so none is committed. The other build's results stay in FOLDER, and are
made only once. It needs the test environment and DXRUN_DATA. Small stand-ins take the place of
ImageNet's models and of a user's own files.
"""

import argparse
import os
import shlex
import sys
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/end_to_end"), str(ROOT / "analysis")]

from harness import Shell  # noqa: E402
from stand_ins import write_stand_ins  # noqa: E402
from study.test_studies import SHORT, SIZES  # noqa: E402

SMALL = ["repetitions=1", "seeds.count=10", "domain.training.epochs=1"]
FEW_STEPS = ["repetitions=1", "seeds.count=2", "generator.max_steps=2", "domain.training.epochs=1"]
FUZZING = ["seeds.count=6", "generator.iterations=3", "profile.count=100", "keep_inputs=true"]
PROFILED = ["repetitions=1", "keep_inputs=true", "profile.count=300"]
# By a name or its end, where the domain's usual settings do not apply.
BY_STUDY = {
    "adequacy": [*PROFILED, "arms.0.seeds.count=60", "arms.1.seeds.count=60", "study.sizes=[5]"],
    "prioritisation": [*PROFILED, "seeds.count=60"],
    "cifar10_guidance": [*SIZES["mnist_guidance"], "profile.count=300"],
    "cifar10_criteria": [*PROFILED, "seeds.count=2", "budget.passes=300", "study.suite_size=1"],
    "imagenet_constraints": ["domain=imagenet", "seeds.count=2"],
    "imagenet_criteria": ["domain=imagenet", "seeds.count=2", "profile.count=12"],
    "imagenet_dlfuzz": ["domain=imagenet", "seeds.count=2"],
    "imagenet_thresholds": ["domain=imagenet", "seeds.count=12"],
    "cifar10_attacks": ["repetitions=1", "seeds.count=1", "keep_inputs=true"],
}
COLUMNS = ["trial", "seed", "step", "confirmed", "output", "input"]


def cases():
    """By name: the experiment, its settings and its back end."""
    for name in sorted(path.stem for path in (ROOT / "experiments").rglob("*.toml")):
        sizes = {
            "mnist": SIZES.get(name, SHORT),
            "cifar10": FUZZING if "deephunter" in name else SHORT,
            "imagenet": ["seeds.count=2"],
            "pdf": SMALL,
            "android": SMALL,
            "driving": SMALL if name.endswith("thresholds") else FEW_STEPS,
            "any": ["domain=pdf", *SMALL],
        }
        # This is given by its path, since the other build need not ship it.
        if name == "own_model":
            settings = [*SMALL, "oracle.margin=0"]
            yield name, (ROOT / f"experiments/examples/{name}.toml", settings, "auto")
        elif name != "mnist_gate":  # it searches only as far as its verdict needs
            domain, study = name.split("_", 1)
            yield name, (name, BY_STUDY.get(name) or BY_STUDY.get(study) or sizes[domain], "auto")
    for name in ["mnist_table", "mnist_criteria", "mnist_diversity"]:
        yield f"{name}_on_torch", (name, SIZES.get(name, SHORT), "torch")


def findings(program, folder, name, case, flags):
    experiment, settings, backend = case
    sets = " ".join(f"--set {shlex.quote(setting)}" for setting in settings)
    data = f"{folder.parent / 'stand_ins'}:{os.environ['DXRUN_DATA']}"
    shell = Shell(folder, DXRUN_CACHE=folder / "cache", DXRUN_DATA=data)
    folder.mkdir(parents=True, exist_ok=True)
    if flags or not (folder / f"{name}.h5").exists():
        command = f"{program} {experiment} {sets} --backend {backend} --out {name}.h5 {flags}"
        shell(f"mpirun -n 2 {command}", timeout=3600)
    with h5py.File(folder / f"{name}.h5") as file:
        return [file["findings"][column][()] for column in COLUMNS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if not (folder / "stand_ins").exists():
        write_stand_ins(folder / "stand_ins")
    changed = 0
    for name, case in cases():
        if arguments.names and name not in arguments.names:
            continue
        try:
            theirs = findings(arguments.other.resolve(), folder / "other", name, case, "")
            ours = findings("dxrun", folder / ROOT.name, name, case, "--force")
        except AssertionError as error:
            changed += 1
            print(f"{name:32} FAILED: {error}", flush=True)
            continue
        same = all(np.array_equal(a, b, equal_nan=True) for a, b in zip(ours, theirs, strict=True))
        changed += not same
        print(f"{name:32} {len(ours[0]):6} findings, {'same' if same else 'CHANGED'}", flush=True)
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
