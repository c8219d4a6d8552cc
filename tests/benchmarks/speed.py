"""Runs dxrun beside batched PyTorch on one core, and prints the ratios of their speeds.

A shared machine's speed drifts, so the two take turns, and a ratio is that of their medians.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import baselines
import h5py
import large_models
import numpy as np
import torch
from baselines import Domain

CORES = sorted(os.sched_getaffinity(0))[-2:]
MEASURING = """\
domain = "mnist"
study.name = "coverage"
seeds.count = "all"
generator.name = "none"
guide.name = "none"
measure = [{{{}}}]
"""
FUZZING = """\
domain = "mnist"
repetitions = 3
seeds.count = 1000
generator = {name = "deephunter", target = 2}
"""
ASCENT = """\
repetitions = 1
seeds.count = "all"
generator = {name = "pgd", epsilon = 0.5, step = 0.004, random_start = false, stop_early = false}
guide.name = "none"

[domain]
input = {height = 224, width = 224, channels = 3}
splits.test = {images = "images.npy", labels = "labels.npy"}
models = [{file = "model.onnx", output = "logits"}]
"""
SENTENCES = """\
domain = "sst2"
seeds.count = "all"
generator.name = "none"
guide.name = "none"
measure = []
"""

# A quantity, with dxrun's rate and the baseline's.
type Rates = Iterator[tuple[str, float, float]]


@contextmanager
def empty_cache() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as cache:
        (Path(cache) / "downloads").symlink_to(baselines.DOWNLOADS.absolute())
        yield cache


def cpu_seconds(*command: str | Path, cache: str | None = None) -> float:
    """Of the whole process."""
    variables = os.environ | {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"}
    variables |= {"DXRUN_CACHE": cache} if cache else {}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


class Run:
    def __init__(
        self,
        experiment: Path,
        *launcher: str,
        cache: str | None = None,
        settings: str = "",
        flags: str = "",
    ) -> None:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "result.h5"
            command = [*launcher, "dxrun", experiment, "--strict", "--quiet", "--out", out]
            command += [f"--set={setting}" for setting in settings.split()] + flags.split()
            self.cpu_seconds = cpu_seconds(*command, cache=cache)
            with h5py.File(out) as result:
                self.attrs = dict(result.attrs) | dict(result["timing"].attrs)
                self.steps = result["trials/steps"][()].sum()
                counts = [name for name in ["seeds", "picks"] if name in result["trials"]]
                self.searches = sum(result["trials"][name][()].sum() for name in counts)
                self.megabytes = result["timing/ranks/peak_bytes"][()].max() / 1e6
                coverage, jobs = result["coverage"], result["timing/jobs"]
                self.covered = coverage["covered"][()][coverage["suite"].asstr()[()] == "seeds"]
                self.job_seconds = defaultdict(float)
                for activity, seconds in zip(jobs["activity"], jobs["seconds"], strict=True):
                    self.job_seconds[activity.decode()] += seconds


def table_of(domain: str) -> Path:
    return baselines.ROOT / f"experiments/{domain}_table.toml"


def measured(criterion: str, options: str = "label = 'it'", cache: str | None = None) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        experiment = Path(folder) / "measuring.toml"
        experiment.write_text(MEASURING.format(f"name = '{criterion}', {options}"))
        return Run(experiment, cache=cache)


def search(domain: str, rounds: int, script: str = "") -> Rates:
    def baseline() -> float:
        if script:
            return float(subprocess.check_output([sys.executable, *script.split()]).split()[-1])
        return baselines.cifar_search() if domain == "cifar10" else baselines.search(Domain(domain))

    settings = "repetitions=1 seeds.count=200" if domain == "cifar10" else ""
    after = baseline()
    for _ in range(rounds):
        before, run, after = after, Run(table_of(domain), settings=settings), baseline()
        evaluations = run.attrs["evaluations"] / run.attrs["search_cpu_seconds"]
        yield f"{domain} table, evaluations of the search", evaluations, (before + after) / 2
        yield f"{domain} table, steps of the run", run.steps / run.cpu_seconds, (before + after) / 2


def large(name: str, rounds: int, compiled: bool = False) -> Rates:
    """dxrun's time includes the search around the passes. Both sides leave out their first step."""
    pixels = np.random.default_rng(0).integers(0, 256, (8, 224, 224, 3), np.uint8)
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    with tempfile.TemporaryDirectory() as folder:
        experiment = Path(folder) / "ascent.toml"
        experiment.write_text(ASCENT)
        network = large_models.build(name, experiment.with_name("model.onnx"))
        np.save(experiment.with_name("images.npy"), pixels[:1])
        np.save(experiment.with_name("labels.npy"), network(images[:1]).argmax(1).numpy())
        work = partial(large_models.evaluate, network, images)
        after, batch = max((baselines.best_rate(work, [size], 1), size) for size in [1, 4, 8])
        if compiled:
            work = partial(large_models.evaluate, torch.compile(network), images)
            work(batch)
            after = baselines.best_rate(work, [batch], 1)
        steps = max(12, round(6 * after))
        first = Run(experiment, settings="generator.max_steps=1").attrs["search_cpu_seconds"]
        for _ in range(rounds):
            run = Run(experiment, settings=f"generator.max_steps={1 + steps}")
            before, after = after, baselines.best_rate(work, [batch], 2)
            if run.attrs["evaluations"] < steps + 2:
                sys.exit(f"{name}: the search came back to an input, and skipped passes")
            ours = steps / (run.attrs["search_cpu_seconds"] - first)
            yield f"{name}, gradient steps", ours, (before + after) / 2


def forward(rounds: int) -> Rates:
    settings = "repetitions=1 seeds.count=1 generator.max_steps=1 measure=[{name='nbc'}]"
    for _ in range(rounds):
        with empty_cache() as cache:
            run = Run(
                table_of("cifar10"),
                cache=cache,
                settings=f"{settings} domain.splits.train.rows=[0,10000]",
            )
        ours = 10_000 / run.job_seconds["profiling"]
        yield "cifar10 profiling, against ONNX Runtime", ours, baselines.cifar_forward()


def text(rounds: int) -> Rates:
    """dxrun's time is that on the clock, so that it includes the worker that tokenises."""
    from text_baseline import SortedBatches

    count = 400
    work = SortedBatches(count)
    after, batch = max((baselines.best_rate(work, [size], 0.1), size) for size in [8, 32])
    with tempfile.TemporaryDirectory() as folder:
        (experiment := Path(folder) / "sentences.toml").write_text(SENTENCES)
        for _ in range(rounds):
            run = Run(experiment, settings=f"domain.splits.test.rows=[0,{count}]")
            start = time.process_time()
            before, after = after, work(batch) / (time.process_time() - start)
            yield (
                "distilbert, sentences",
                count / run.job_seconds["searching"],
                (before + after) / 2,
            )


def fuzzing(rounds: int) -> Rates:
    mnist = Domain("mnist")
    baseline = partial(baselines.forward, mnist.models()[2], mnist.inputs("test"))
    with tempfile.TemporaryDirectory() as folder:
        experiment = Path(folder) / "fuzzing.toml"
        experiment.write_text(FUZZING)
        after = baseline()
        for _ in range(rounds):
            before, run, after = after, Run(experiment), baseline()
            mutants = (run.steps - run.searches) / run.attrs["search_cpu_seconds"]
            yield "deephunter mutants, against a forward pass", mutants, (before + after) / 2


def profiling(rounds: int) -> Rates:
    for _ in range(rounds):
        with empty_cache() as cache:
            seconds = measured("nbc", cache=cache).job_seconds["profiling"]
        yield "profiling, images", 60_000 / seconds, baselines.profile(Domain("mnist"))


def criteria(rounds: int) -> Rates:
    mnist = Domain("mnist")
    train, test = mnist.inputs("train"), mnist.inputs("test")
    models = [baselines.Surprise(model, train, test) for model in mnist.models()]
    for _ in range(rounds):
        # A measure that keeps one number costs only the forward passes, which are taken off.
        forward = measured("nearest", "summed = true, threshold = 1e9").job_seconds["measuring"]
        for name, upper in [("lsc", 2000), ("dsc", 2)]:
            run, scores = measured(name, f"upper = {upper}"), []

            def score(batch: int, name: str = name, scores: list[torch.Tensor] = scores) -> int:
                scores[:] = [getattr(model, name)(batch) for model in models]
                return len(test)

            theirs = baselines.best_rate(score, [16, 64, 256], seconds=0.5)
            covered = [baselines.buckets_covered(part, upper) for part in scores]
            if abs(run.covered - covered).max() > 2:
                sys.exit(f"{name}: dxrun covers {run.covered} buckets, and the baseline {covered}")
            yield f"{name}, images", len(test) / (run.job_seconds["measuring"] - forward), theirs


def training(rounds: int) -> Rates:
    count, epochs = 10_000, 3
    for batch in [32, 256] * rounds:
        recipe = f"training={{count={count}, epochs={epochs}, batch_size={batch}}}"
        with empty_cache() as cache:
            seconds = cpu_seconds("dxrun", "train", "mnist", "--set", recipe, cache=cache)
        theirs = baselines.training(Domain("mnist"), batch)
        yield f"training, images in batches of {batch}", count * epochs / seconds, theirs


def print_two_ranks() -> None:
    one = Run(table_of("mnist"))
    cores = ",".join(map(str, CORES))
    two = Run(table_of("mnist"), "taskset", "-c", cores, "mpirun", "-n", "2", "--bind-to", "none")
    if one.attrs["digest"] != two.attrs["digest"]:
        sys.exit("the results on one and two ranks differ")
    first, second = one.attrs["total_seconds"], two.attrs["total_seconds"]
    print(
        f"mnist table: {first:.1f} s on one rank and {second:.1f} s on two, {first / second:.2f} "
        f"times as fast, in {max(one.megabytes, two.megabytes):.0f} MB a rank; "
        f"{one.attrs['evaluations']} evaluations for {one.steps} steps\n"
        f"{one.attrs['cpu']}, {one.attrs['simd']}, PyTorch {torch.__version__}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, domain in [("--baseline", "MNIST"), ("--cifar10-baseline", "CIFAR-10")]:
        parser.add_argument(
            flag, default="", help=f"for {domain}: a script whose last word is its steps a second"
        )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--compile", action="store_true", help="the large models' baselines")
    names = [
        "mnist",
        "pdf",
        "cifar10",
        "forward",
        "fuzzing",
        "profiling",
        "criteria",
        "training",
        *large_models.MODELS,
        "text",
        "ranks",
    ]
    parser.add_argument("--only", nargs="+", choices=[*names, "large"], default=names)
    arguments = parser.parse_args()
    chosen = {*arguments.only, *(large_models.MODELS if "large" in arguments.only else [])}
    parts: dict[str, Callable[[int], Rates]] = {
        "mnist": partial(search, "mnist", script=arguments.baseline),
        "pdf": partial(search, "pdf"),
        "cifar10": partial(search, "cifar10", script=arguments.cifar10_baseline),
        "forward": forward,
        "fuzzing": fuzzing,
        "profiling": profiling,
        "criteria": criteria,
        "training": training,
        "text": text,
    } | {name: partial(large, name, compiled=arguments.compile) for name in large_models.MODELS}
    needs_data = chosen - {"large", "text", *large_models.MODELS}
    for domain in ["mnist", "pdf", "cifar10"] if needs_data else []:
        command = ["dxrun", "check", table_of(domain), "--strict"]
        if (check := subprocess.run(command, capture_output=True, text=True)).returncode != 0:
            sys.exit(f"{check.stderr}The benchmark needs the real data; see docs/performance.md.")
    os.sched_setaffinity(0, CORES[-1:])
    torch.set_num_threads(1)

    print(f"{'For each CPU-second':44}{'dxrun':>8}{'PyTorch':>9}{'ratio':>7}  by round")
    ratios = {}
    for name in [name for name in parts if name in chosen]:
        rounds = defaultdict(list)
        for quantity, *rates in parts[name](arguments.rounds):
            rounds[quantity].append(rates)
        for quantity, pairs in rounds.items():
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            each = " ".join(f"{a / b:.2f}" for a, b in pairs)
            ratios[name], digits = ours / theirs, 2 if theirs < 100 else 0
            rates = f"{ours:8.{digits}f}{theirs:9.{digits}f}"
            print(f"{quantity:44}{rates}{ratios[name]:7.2f}  {each}", flush=True)
    if chosen >= large_models.MODELS.keys():
        mean = statistics.geometric_mean(ratios[name] for name in large_models.MODELS)
        print(f"{'large models, geometric mean':61}{mean:7.2f}")
    if "ranks" in chosen:
        print_two_ranks()


if __name__ == "__main__":
    main()
