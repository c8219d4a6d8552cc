import os
import shutil
import time

import pytest
from harness import TABLE, Result, errors
from network import SUBNET, Switch

# Stands in for ssh: each host is a network namespace with a name, a home and a /tmp of its own, and
# with none of the caller's environment.
AGENT = """\
#!/bin/sh
home={folder}/host${{1##*.}}
shift
mkdir -p $home
exec ip netns exec {prefix}$((${{home##*host}} - 1)) unshare --uts \\
  env -i HOME=$home TMPDIR=$home PATH=/usr/bin:/bin sh -c "hostname ${{home##*/}}; $*"
"""


@pytest.fixture
def cluster(shell, namespace):
    """Four hosts that are a millisecond apart, and the manual's command for them. Start only MPI
    programs on them: Open MPI 5.0 can wait for ever for a process, such as `hostname`, that exits
    before its host has reported the launch."""
    hosts = [namespace() for _ in range(4)]
    agent = shell.write("agent", AGENT.format(folder=shell.folder, prefix=hosts[0][:-1]))
    agent.chmod(0o755)
    shell.write("hosts", "".join(f"{SUBNET}.{number} slots=2\n" for number in range(1, 5)))
    del shell.env["OMPI_MCA_btl"]
    shell.env |= {"DXRUN_DATA": os.environ["DXRUN_DATA"], "PRTE_MCA_plm_ssh_agent": str(agent)}
    switch = Switch(hosts, delay=1e-3)
    yield switch, f"ip netns exec {hosts[0]} {shutil.which('mpirun')} --hostfile hosts"
    switch.close()


def test_a_job_that_loses_a_host_names_it_and_resumes_to_the_same_digest(shell, cluster):
    switch, mpirun = cluster
    command = f"{mpirun} -x DXRUN_DATA -n 8 {shutil.which('dxrun')} {TABLE} --strict --out four.h5"
    journal = shell.folder / "four.h5.journal"
    process = shell.start(command)
    try:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > 3e6):
            time.sleep(0.01)
        switch.cut.add(2)
        alone = shell.run(TABLE, out="alone.h5")
        _, log = process.communicate(timeout=150)
    finally:
        process.terminate()
    # Open MPI 5.0 exits with 0 here, whatever the ranks do.
    assert "lost communication" in log, log
    assert "on node host3" in log, log
    assert not (shell.folder / "four.h5").exists()

    switch.cut.clear()
    assert "Resuming" in shell(command).stderr
    four = Result(shell.folder / "four.h5")
    assert (four.attrs["ranks"], four.digest) == (8, alone.digest)


def test_hosts_must_see_the_same_data(shell, cluster):
    _, mpirun = cluster
    run = f"-x DXRUN_DATA -n 2 {shutil.which('dxrun')} {TABLE} --set seeds.count=100"
    refused = shell(f"{mpirun} {run} : {run} --set seeds.split=train", status=2)
    assert errors(refused) == [
        "error: on rank 2: what this rank sees differs from rank 0's in: experiment, data"
    ]


def test_a_disk_that_really_fills_up_loses_nothing(shell):
    disk = shell.folder / "disk"
    disk.mkdir()
    command = f"mpirun -n 2 dxrun {TABLE} --set seeds.count=200 --out disk/out.h5"
    whole = shell.run(TABLE, "seeds.count=200")
    shell(f"mount -t tmpfs -o size=1m tmpfs {disk}")
    try:
        failed_on = set()
        for kilobytes in range(1000, 9000, 400):
            shell(f"mount -o remount,size={kilobytes}k {disk}")
            process = shell.start(command)
            _, log = process.communicate()
            if process.returncode == 0:
                break
            assert process.returncode == 1, log
            assert "No space left on device" in log
            failed_on.add("out.h5.journal: No" in log)
        assert failed_on == {True, False}
        assert Result(disk / "out.h5").digest == whole.digest
    finally:
        shell(f"umount {disk}")
