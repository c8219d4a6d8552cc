"""Tests that need root, or that build and install. `.ci/run` runs them; `make test` does not."""

import os
import subprocess

import pytest
from dxreport.program import WITHOUT_UCX_HOOKS
from harness import Shell

os.environ |= WITHOUT_UCX_HOOKS


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def shell(tmp_path, cache):
    return Shell(tmp_path, DXRUN_CACHE=cache)


@pytest.fixture
def namespace():
    """Makes network namespaces of the test's own, which reach nothing else."""
    names = []

    def make():
        name = f"dxrun{os.getpid()}-{len(names)}"
        subprocess.run(["ip", "netns", "add", name], check=True)
        names.append(name)
        subprocess.run(["ip", "-n", name, "link", "set", "lo", "up"], check=True)
        return name

    yield make
    for name in names:
        subprocess.run(["ip", "netns", "delete", name], check=True)
