from harness import TABLE, Result, errors

# Stands in for ssh: each host is a network namespace with a name and a /tmp of its own.
AGENT = """\
#!/bin/sh
host=$1
shift
mkdir -p {folder}/$host
exec ip netns exec $host unshare --uts sh -c "hostname $host; export TMPDIR={folder}/$host; $*"
"""


def test_two_hosts_give_the_same_digest_and_must_see_the_same_data(shell, namespace):
    first, second = namespace(), namespace()
    shell(f"ip -n {first} link add wire type veth peer name wire netns {second}")
    for number, host in enumerate([first, second], 1):
        shell(f"ip -n {host} address add 192.168.77.{number}/24 dev wire")
        shell(f"ip -n {host} link set wire up")
    shell.write("agent", AGENT.format(folder=shell.folder)).chmod(0o755)
    alone = shell.run(TABLE, "seeds.count=100", out="alone.h5")

    del shell.env["OMPI_MCA_btl"]
    mpirun = (
        f"ip netns exec {first} mpirun --prtemca plm_ssh_agent {shell.folder}/agent -x DXRUN_CACHE"
    )
    run = f"dxrun {TABLE} --set seeds.count=100"
    hosts = f"--host localhost:2,{second}:2 --map-by node"
    names = shell(f"{mpirun} {hosts} -n 3 hostname").stdout.split()
    assert len(set(names)) == 2
    shell(f"{mpirun} {hosts} -n 3 {run} --out spread.h5")
    spread = Result(shell.folder / "spread.h5")
    assert (spread.attrs["ranks"], spread.digest) == (3, alone.digest)

    other = f"{run} --set domain.stand_in.train_per_class=299"
    refused = shell(
        f"{mpirun} --host localhost -n 1 {run} : --host {second} -n 1 {other}", status=2
    )
    assert errors(refused) == [
        "error: on rank 1: what this rank sees differs from rank 0's in: experiment, data"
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
