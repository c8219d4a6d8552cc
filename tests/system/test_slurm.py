import os
import shlex
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import ROOT, TABLE, Result

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5

StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0,requeue_delay=1
NodeName={host} NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket={cores} ThreadsPerCore=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture
def slurm(shell, namespace):
    """Runs a command beside a one-node Slurm, in a namespace that has only loopback."""
    network = namespace()
    inside = f"nsenter --net=/run/netns/{network}"
    # Slurm resolves no name on a host whose only address is 127.0.0.1.
    shell(f"ip -n {network} address add 127.0.0.2/8 dev lo")
    # A socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="slurm") as name:
        folder = Path(name)
        (folder / "spool").mkdir()
        # Nothing here uses control groups, and the other plug-in would ask systemd for one.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                host=socket.gethostname().split(".")[0], folder=folder, cores=os.cpu_count()
            )
        )
        shell.env["SLURM_CONF"] = str(folder / "slurm.conf")
        files = " ".join(f"--{kind}-file={folder}/{kind}" for kind in ["key", "pid", "seed"])
        daemons = []

        def launch(command):
            with (shell.folder / f"{command.split()[0]}.log").open("w") as log:
                words = shlex.split(f"{inside} /usr/sbin/{command}")
                daemons.append(subprocess.Popen(words, env=shell.env, stdout=log, stderr=log))

        def call(command, **options):
            return shell(f"{inside} {command}", **options)

        try:
            launch(f"munged --foreground --force --socket={folder}/munge.socket {files}")
            until((folder / "munge.socket").exists, 20)
            launch("slurmctld -D")
            launch("slurmd -D")
            until(lambda: "idle\n" in call("sinfo -h -o %T").stdout, 30)
            yield call
            until(lambda: not call("squeue -h").stdout, 30)
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_a_job_that_is_warned_stops_requeues_and_finishes(shell, slurm):
    expected = shell.run(TABLE, "repetitions=2", ranks=2).digest
    run = f"{TABLE} --set repetitions=2 --out out.h5"
    job = slurm(f"sbatch --parsable -n 2 -o log {ROOT}/cluster/dxrun.sbatch {run}").stdout.strip()
    until((shell.folder / "out.h5.journal").exists)
    slurm(f"scancel --batch --signal=USR1 {job}")
    until(lambda: not slurm("squeue -h").stdout)
    log = (shell.folder / "log").read_text()
    assert "JobState=COMPLETED" in slurm(f"scontrol show job {job}").stdout, log
    moments = [
        "Attempt 1",
        "Asked to stop",
        "Stopped early",
        "Attempt 2",
        "Resuming",
        "Result:",
    ]
    assert sorted(moments, key=log.index) == moments
    assert Result(shell.folder / "out.h5").digest == expected


def test_an_array_on_hyperthreads_stops_by_its_end_time_and_each_task_finishes(shell, slurm):
    """The margin leaves the first attempts one second. The others get Slurm's usual time."""
    shell.write(
        "job.sh",
        "#!/bin/bash\n"
        "[[ -n $SLURM_RESTART_COUNT ]] || export DXRUN_MARGIN=9999\n"
        f"exec bash {ROOT}/cluster/dxrun.sbatch {TABLE} --set repetitions=1"
        " --out $SLURM_ARRAY_TASK_ID.h5\n",
    )
    threads = 2 * os.cpu_count()
    slurm(
        f"sbatch --array=1-2 --time=20 --ntasks-per-node={threads} --requeue"
        " --open-mode=append -o %a.log job.sh"
    )
    until(lambda: not slurm("squeue -h").stdout)
    for task in "12":
        log = (shell.folder / f"{task}.log").read_text()
        assert log.count("Stopped early") == 1, log
        assert log.count("Attempt") == 2, log
        assert Result(shell.folder / f"{task}.h5").attrs["ranks"] == threads


def test_under_srun_an_unfinished_run_is_requeued(shell, slurm):
    shell.env["DXRUN_LAUNCHER"] = "srun --kill-on-bad-exit"
    shell.write(
        "job.sh",
        "#!/bin/bash\n"
        "[[ -n $SLURM_RESTART_COUNT ]] || set -- --time-limit 0.001s\n"
        f'exec bash {ROOT}/cluster/dxrun.sbatch {TABLE} --set seeds.count=100 --out out.h5 "$@"\n',
    )
    slurm("sbatch -n 1 --requeue -o log job.sh")
    until(lambda: not slurm("squeue -h").stdout)
    assert "Attempt 2" in (shell.folder / "log").read_text()
    assert (shell.folder / "out.h5").exists()


def test_srun_without_pmix_is_refused(slurm):
    assert slurm(f"srun -n 2 dxrun {TABLE}", status=2).stderr.count("2 separate copies") == 1
