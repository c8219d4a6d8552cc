import os
import shutil
import subprocess
from pathlib import Path

import own
import pytest
from harness import ROOT, Result, Shell

BARE = {"PATH": "/usr/bin:/bin", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Three installations and a wheel from a clone of what is committed, which is then deleted."""
    folder = tmp_path_factory.mktemp("installs")
    shell = Shell(folder)
    shell(f"git clone --quiet file://{ROOT} clone")
    shell(f"make -C clone install package wheel 'PREFIX={folder}/made here'", timeout=1500)
    shell(f"cmake --install clone/build/release --prefix {folder}/cmake")
    (folder / "unpacked").mkdir()
    (archive,) = folder.glob("clone/build/release/dxrun-*.tar.gz")
    shell(f"tar -xf {archive} -C unpacked --strip-components=1")
    shutil.move(folder / "clone/dist", folder)
    shutil.rmtree(folder / "clone")
    return folder


@pytest.mark.parametrize("way", ["made here", "cmake", "unpacked"])
def test_an_installation_runs_from_anywhere_without_its_checkout(installed, way, tmp_path, cache):
    script = f"""
        set -e
        . "{installed / way}"/share/dxrun/activate
        mpirun -n 2 dxrun mnist_table --set seeds.count=8 --out table.h5
        dxrun "{installed / way}"/share/dxrun/experiments/mnist_dlfuzz.toml --backend torch \\
          --set repetitions=1 --out dlfuzz.h5
        dxreport table.h5 dlfuzz.h5
    """
    env = BARE | {"HOME": os.environ["HOME"], "DXRUN_CACHE": str(cache)}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, check=True)
    assert Result(tmp_path / "table.h5").attrs["ranks"] == 2
    assert "mnist_dlfuzz" in (tmp_path / "table.html").read_text()


OWN_METHOD = """
import dxrun, numpy as np
from climb import Climb

rng = np.random.default_rng(0)
weights, rows = rng.normal(size=(6, 3)), rng.normal(size=(50, 6))
own = dxrun.run(models=lambda x: x @ weights, inputs=rows, output="logits", ranks=2)
assert own.trials.confirmed.sum() > 0
climbed = dxrun.run("mnist_table", generator=Climb, vary={}, seeds={"count": 50}, repetitions=1)
assert climbed.trials.steps.sum() > 50
"""


def test_the_wheel_needs_nothing_but_debians_python(installed, tmp_path):
    shell = Shell(tmp_path, PYTHONPATH="")
    (wheel,) = installed.glob("dist/*.whl")
    shell("/usr/bin/python3 -m venv own")
    shell(f"own/bin/pip install --quiet --no-compile {wheel}", timeout=900)
    shutil.copy(ROOT / "docs/examples/climb.py", tmp_path)
    shell.write("method.py", OWN_METHOD)
    own.save_images(tmp_path / "images", own.quadrants(20)[0])
    own.dense(tmp_path / "model.onnx", [1, 6, 6], own.quadrants(20)[2])
    # The environments that built it are hidden, and so is the checkout.
    script = f"""
        set -e
        for folder in "{Path(os.environ["DXRUN_ENV"]).parent}" "{ROOT}"; do
          mount -t tmpfs none "$folder"
        done
        . own/bin/activate
        mpirun --oversubscribe -n 2 dxrun mnist_table --set seeds.count=50 --out table.h5
        dxreport table.h5
        dxrun gate model.onnx model.onnx images --set output=logits --set unit=255
        python method.py
        dxrun mnist_dlfuzz --backend torch 2> refusal || true
    """
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    env = BARE | as_root | {"HOME": str(tmp_path)}
    subprocess.run(["unshare", "--mount", "bash", "-c", script], cwd=tmp_path, env=env, check=True)
    assert Result(tmp_path / "table.h5").attrs["ranks"] == 2
    assert "mnist_table" in (tmp_path / "table.html").read_text()
    assert "pip install 'dxrun[torch]'" in (tmp_path / "refusal").read_text()

    command = ["own/bin/pip", "wheel", "--no-deps", f"git+file://{ROOT}"]
    (tools := tmp_path / "tools").mkdir()
    for name in ("bash", "git", "make"):
        (tools / name).symlink_to(shutil.which(name))
    without_conda = shell.env | {"PATH": str(tools), "DXRUN_GET_MICROMAMBA": "no"}
    refused = subprocess.run(
        command, cwd=tmp_path, env=without_conda, capture_output=True, text=True
    )
    assert "dxrun needs on PATH: micromamba, mamba or conda" in refused.stderr + refused.stdout
