import hashlib
import shutil

import pytest
from harness import ROOT

# Stands in for micromamba: it makes the folder that follows --prefix.
INSTALLER = b'#!/bin/sh\nmkdir "$5"\n'
TOOLS = ["bash", "basename", "chmod", "curl", "cut", "dirname", "mkdir", "mv", "rm"]
TOOLS += ["sha256sum", "touch", "uname"]


@pytest.fixture
def bare(shell):
    """A machine with no conda of any kind, and a release of micromamba in a local folder."""
    (shell.folder / "bin").mkdir()
    for tool in TOOLS:
        (shell.folder / "bin" / tool).symlink_to(shutil.which(tool))
    for platform in ("linux-64", "linux-aarch64"):
        name = f"release/micromamba-{platform}"
        shell.write(name, INSTALLER.decode())
        shell.write(f"{name}.sha256", hashlib.sha256(INSTALLER).hexdigest())
    shell.env |= {
        "PATH": str(shell.folder / "bin"),
        "DXRUN_ENVS": str(shell.folder / "envs"),
        "DXRUN_MICROMAMBA_RELEASE": (shell.folder / "release").as_uri(),
        "DXRUN_GET_MICROMAMBA": "yes",
    }
    return shell


def test_the_environment_is_keyed_by_its_files_hash(bare):
    key = hashlib.sha256((ROOT / "environment.yml").read_bytes()).hexdigest()[:12]
    prefix = bare.folder / f"envs/environment-{key}"
    assert bare(f"{ROOT}/scripts/environment").stdout == f"{prefix}\n"
    assert (prefix / ".complete").exists()


def test_micromamba_is_not_downloaded_unasked_or_kept_with_a_wrong_checksum(bare):
    for binary in bare.folder.glob("release/*64"):
        binary.write_bytes(INSTALLER + b"# changed")
    assert "checksum" in bare(f"{ROOT}/scripts/environment", status=1).stderr
    del bare.env["DXRUN_GET_MICROMAMBA"]
    assert "DXRUN_GET_MICROMAMBA=yes" in bare(f"{ROOT}/scripts/environment", status=1).stderr
    assert list((bare.folder / "envs").iterdir()) == []
