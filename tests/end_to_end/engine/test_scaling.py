import os
import re

import dxreport
import numpy as np
import pytest
from harness import ROOT, TABLE
from own import save
from PIL import Image


@pytest.mark.parametrize("backend", ["lanes", "torch"])
def test_every_rank_gets_shards_and_each_trial_its_measures(toy, backend):
    settings = ["repetitions=9", "budget.passes=2000", "measure=[{name='snac'}]"]
    result = toy.shell.run("toy.toml", *settings, ranks=3, flags=f"--backend {backend}")
    jobs = dxreport.load(result.path).timing_table("jobs")
    assert set(jobs.query("activity == 'searching' and trial < 0")["rank"]) == {0, 1, 2}
    assert (jobs.activity == "measuring").sum() == 27 * 4  # each trial's three models and its yield


@pytest.mark.parametrize("ranks", [3, 32])
def test_trials_with_small_rounds_go_to_ranks_whole(toy, ranks):
    settings = ["repetitions=50", "round_size=8", "seeds.count=16", "measure=[{name='dsc'}]"]
    result = toy.shell.run("toy.toml", *settings, ranks=ranks)
    assert result.digest == toy.shell.run("toy.toml", *settings, out="one.h5").digest
    table = dxreport.load(result.path).timing_table("jobs").query("trial >= 0")
    assert dict(table.value_counts("activity")) == {"searching": 150, "measuring": 150 * 4}


@pytest.mark.parametrize(
    "guide", ["{name='none'}", "{name='nc', threshold=0.25}", "{name='nearest', threshold=9}"]
)
def test_rounds_that_run_ahead_on_idle_ranks_change_no_result(toy, guide):
    settings = [f"guide={guide}", "vary={}", "repetitions=1", "round_size=9", "seeds.count=120"]
    one, many = (toy.shell.run("toy.toml", *settings, ranks=n, out=f"{n}.h5") for n in (1, 5))
    assert one.digest == many.digest
    assert len(many.curve) == 14
    assert many.timing["repeated_seconds"] == 0 or "none" not in guide


def test_each_ranks_time_is_recorded_and_the_benchmark_splits_it(mnist):
    script = f"python {ROOT}/tests/benchmarks/scale.py mnist_table --ranks 4 --keep ."
    printed = mnist.shell(f"{script} --set seeds.count=70 --set repetitions=1").stdout
    shares = dict(re.findall(r"  (\w[\w ]*?) +-?[\d.]+ s +(-?[\d.]+)%", printed))
    assert len(shares) == 6
    assert float(shares["work"]) > 0 < float(shares["empty lanes"])
    ranks = dxreport.load(mnist.shell.folder / "mnist_table.h5").timing_table("ranks")
    assert (ranks[["working_seconds", "waiting_seconds"]] > 0).all(axis=None)
    assert list(ranks.writing_seconds > 0) == [True, False, False, False]


def test_the_ranks_of_a_node_hold_large_arrays_once(shell):
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (300, 32, 32, 3), np.uint8)
    np.save(shell.folder / "images.npy", images)
    np.save(shell.folder / "labels.npy", np.arange(300) % 2)
    weights = {"k": rng.normal(0, 0.1, (256, 3, 1, 1)), "l": rng.normal(0, 0.1, (512, 256, 1, 1))}
    nodes = [("Conv", ["x", "k"]), ("Conv", ["t0", "l"]), ("GlobalAveragePool", ["t1"])]
    nodes += [("Flatten", ["t2"]), ("MatMul", ["t3", "w"])]
    save(shell.folder / "a.onnx", [3, 32, 32], nodes, **weights, w=rng.normal(0, 1, (512, 2)))
    shell.write(
        "maps.py",
        "import os\nclass Maps:\n    def __init__(self, subject): pass\n"
        "    def observe(self, batch):\n"
        "        with open(f'{os.getppid()}.maps', 'w') as file:\n"
        "            file.write(open(f'/proc/{os.getppid()}/maps').read())\n"
        "        return batch.neurons > 0\n",
    )
    shell.write(
        "e.toml",
        "repetitions = 1\nseeds.count = 16\n"
        'generator = {name = "dlfuzz", strategies = ["uncovered"], max_steps = 1}\n'
        'guide = {name = "python", file = "maps.py", class = "Maps"}\noracle.name = "wrong"\n'
        "[domain]\ninput = {height = 32, width = 32, channels = 3}\n"
        'splits.test = {images = "images.npy", labels = "labels.npy"}\n'
        'models = [{file = "a.onnx", output = "logits"}]\n',
    )
    two = shell.run("e.toml", ranks=2, flags="--backend onednn")
    mapped = []
    for file in shell.folder.glob("*.maps"):
        found = re.findall(r"(\w+)-(\w+) rw-p (\w+) \S+ (\d+) +/memfd:dxrun", file.read_text())
        mapped.append(
            {(inode, at): int(end, 16) - int(start, 16) for start, end, at, inode in found}
        )
    # The images, and the second convolution's weights as they are read and as they are packed.
    common = sorted(size for place, size in mapped[0].items() if place in mapped[1])
    assert sum(1 <= size / (512 * 256 * 4) < 1.1 for size in common) >= 2  # packing may pad them
    assert images.nbytes in common
    assert shell.run("e.toml", flags="--backend onednn").digest == two.digest


def test_check_counts_the_records_that_a_criterion_keeps(shell):
    def megabytes(name, seeds):
        sets = f"--set seeds.count={seeds} --set 'measure=[{{name=\"{name}\"}}]'"
        sets += " --set 'guide={name=\"none\"}'"
        number, unit = re.search(
            r"([\d.]+) (\w+) is coverage", shell(f"dxrun check {TABLE} {sets}").stdout
        ).groups()
        return float(number) * {"B": 1e-6, "kB": 1e-3, "MB": 1}[unit]

    assert megabytes("ss", 2000) == pytest.approx(10 * megabytes("ss", 200), rel=0.1)
    assert megabytes("ss", 2000) > 100 * megabytes("snac", 2000)


@pytest.mark.parametrize("ranks", [1, 2])
def test_memory_does_not_grow_with_a_trials_findings_and_check_knows_it(shell, ranks):
    rng = np.random.default_rng(0)
    (shell.folder / "photos").mkdir()
    Image.fromarray(rng.integers(0, 256, (224, 224, 3), np.uint8)).save(shell.folder / "one.jpg")
    for index in range(1500):
        os.link(shell.folder / "one.jpg", shell.folder / f"photos/{index}.jpg")
    for name, bias in {"a": [1.0, 0.0], "b": [0.0, 1.0]}.items():  # so that each seed is a finding
        nodes = [("GlobalAveragePool", ["x"]), ("Flatten", ["t0"]), ("Gemm", ["t1", "w", "b"])]
        save(shell.folder / f"{name}.onnx", [3, 224, 224], nodes, w=np.full((3, 2), 0.01), b=bias)
    shell("dxrun init --models a.onnx b.onnx --inputs photos --set output=logits")

    def peak(seeds):
        settings = [f"seeds.count={seeds}", "round_size=8", "keep_inputs=false"]
        result = dxreport.load(shell.run("experiment.toml", *settings, ranks=ranks).path)
        assert len(result.findings) == seeds
        assert set(result.coverage.suite) == {"seeds", "findings", "both"}
        return result.timing_table("ranks").peak_bytes.max() / 1e6

    few, many = peak(150), peak(1500)
    assert many - few < 40  # where the further findings alone take 200 MB
    sets = "--set seeds.count=1500 --set round_size=8 --set keep_inputs=false"
    checked = shell(f"dxrun check experiment.toml {sets}").stdout
    promised = re.search(r"memory +([\d.]+) MB", checked)
    node = r"node +([\d.]+) ([MG])B with (\d+) ranks.*share ([\d.]+) MB, and each takes ([\d.]+) MB"
    total, unit, cpus, shared, own = re.search(node, checked).groups()
    assert float(shared) > 0
    assert float(shared) + float(own) == pytest.approx(float(promised[1]), 0.03)
    megabytes = float(total) * (1000 if unit == "G" else 1)
    assert megabytes == pytest.approx(float(shared) + int(cpus) * float(own), 0.06)
    assert float(promised[1]) == pytest.approx(many, rel=1 / 3)
