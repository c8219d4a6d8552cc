import os
import shutil
import subprocess
import sys

import pytest
from harness import ROOT, Result, Shell

BARE = {"PATH": "/usr/bin:/bin", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm"}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Three installations from one clone of what is committed, which is then deleted."""
    folder = tmp_path_factory.mktemp("installs")
    shell = Shell(folder)
    shell(f"git clone --quiet file://{ROOT} clone")
    shell(f"make -C clone install package 'PREFIX={folder}/made here'", timeout=1500)
    shell(f"cmake --install clone/build/release --prefix {folder}/cmake")
    (folder / "unpacked").mkdir()
    (archive,) = folder.glob("clone/build/release/dxrun-*.tar.gz")
    shell(f"tar -xf {archive} -C unpacked --strip-components=1")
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


def test_pip_installs_both_packages_which_find_an_installed_program(installed, tmp_path, cache):
    shell = Shell(tmp_path, PYTHONPATH="")
    shell(f"{sys.executable} -m venv --system-site-packages own")
    shell(f"own/bin/pip install --quiet git+file://{ROOT}")
    script = f"""
        set -e
        own/bin/python -c "import dxrun; dxrun.run('mnist_table')" 2> missing || true
        ln -s "{installed}/made here" .local
        own/bin/python -c "if True:
            import dxrun, torch
            net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 3))
            inputs = torch.rand(9, 1, 8, 8)
            dxrun.run(models=net, inputs=inputs, output='logits', ranks=2, out='own.h5')"
        own/bin/dxreport own.h5
    """
    own_home = {"HOME": str(tmp_path), "DXRUN_CACHE": str(cache)}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=BARE | own_home, check=True)
    assert f"git clone file://{ROOT} " in (tmp_path / "missing").read_text()
    assert Result(tmp_path / "own.h5").attrs["ranks"] == 2
