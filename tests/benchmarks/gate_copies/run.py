"""Puts good and broken copies through the gate, with its defaults, and through Polygraphy.

    run.py FOLDER [--tuning] [--ranks 2] [--only TEXT...] [--table results/gate.md]

It needs DXRUN_DATA. It keeps the subjects and copies in FOLDER, and a finished run is not repeated.
"""

import argparse
import os
import pickle
import re
import subprocess
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it starts

import blind  # noqa: F401
import broken  # noqa: F401
import dxreport
import good  # noqa: F401
import pandas as pd
from copies import COPIES
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import Comparator
from polygraphy.logger import G_LOGGER
from subjects import make_subject

GROUPS = {"good": "Good copies", "broken": "Broken copies", "blind": "Broken copies, made blind"}


def subject_in(folder, name, tuning):
    kept = folder / name / "subject.pickle"
    if not kept.exists():
        subject = make_subject(name, kept.parent, tuning)
        kept.write_bytes(pickle.dumps(subject))
    return pickle.loads(kept.read_bytes())


def polygraphy_verdict(reference, copy):
    """With its default inputs and tolerances."""
    G_LOGGER.module_severity = G_LOGGER.CRITICAL + 1
    runners = [OnnxrtRunner(SessionFromOnnx(str(file))) for file in (reference, copy)]
    try:
        results = Comparator.run(runners)
        return "pass" if bool(Comparator.compare_accuracy(results)) else "fail"
    except Exception:
        return "error"


def gate_verdict(subject, copy, ranks):
    """The verdict, and the checks that have it."""
    output = copy.with_suffix(".h5")
    command = ["mpirun", "-n", ranks, "dxrun", "gate", subject.reference, copy, *subject.arguments]
    command += ["--out", output]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if "holds another run" in done.stderr:
        done = subprocess.run([*command, "--force"], capture_output=True, text=True, check=False)
    copy.with_suffix(".txt").write_text(done.stdout + done.stderr)
    if done.returncode == 2:
        return "refused", ""
    if done.returncode not in (0, 3):
        raise SystemExit(done.stderr)
    tables = dxreport.load(output).tables
    verdict = tables["answer"].sentence[0].partition(":")[0].lower()
    checks = tables["gate_checks"].query("verdict == @verdict and verdict != 'pass'")
    return verdict, ", ".join(dict.fromkeys(f"`{name}`" for name in checks.check))


def as_markdown(frame):
    lines = [list(frame.columns), ["---"] * frame.shape[1], *frame.astype(str).to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write_table(rows, path):
    """It keeps the page's text, up to the heading of the first table."""
    first = f"## {GROUPS['good']}"
    text = path.read_text().partition(first)[0] if path.exists() else ""
    for group, heading in GROUPS.items():
        own = rows[rows.group == group].drop(columns="group")
        counts = "; ".join(
            f"{tool}: " + ", ".join(f"{n} {word}" for word, n in own[tool].value_counts().items())
            for tool in ["dxrun", "Polygraphy"]
        )
        text += f"## {heading}\n\n{len(own)} copies. {counts}.\n\n{as_markdown(own)}\n"
    path.write_text(text.rstrip() + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuning", action="store_true", help="on the other inputs")
    parser.add_argument("--ranks", default="2")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="in a group, subject or description"
    )
    parser.add_argument("--table", type=Path)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve() / ("tuning" if arguments.tuning else "test")
    rows = []
    for one in COPIES:
        title = f"{one.group} {one.subject}: {one.description}"
        if not any(text in title for text in arguments.only):
            continue
        subject = subject_in(folder, one.subject, arguments.tuning)
        copy = folder / one.subject / f"{re.sub(r'\W+', '_', one.description)}.onnx"
        if not copy.exists():
            one.make(subject, copy.with_stem("unfinished"))
            copy.with_stem("unfinished").rename(copy)
        start = time.perf_counter()
        verdict, checks = gate_verdict(subject, copy, arguments.ranks)
        print(f"{title}: {verdict} in {time.perf_counter() - start:.0f} s {checks}", flush=True)
        rows.append(
            {
                "group": one.group,
                "Model": f"`{one.subject}`",
                "Takes": subject.inputs,
                "Gives": subject.output,
                "Copy": one.description,
                "dxrun": verdict,
                "Polygraphy": polygraphy_verdict(subject.reference, copy),
                "By the checks": checks,
            }
        )
    if arguments.table:
        write_table(pd.DataFrame(rows).sort_values("Model", kind="stable"), arguments.table)


if __name__ == "__main__":
    main()
