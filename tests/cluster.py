"""A real Slurm on this machine: private, on loopback, with two nodes and stand-in GPUs."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fairseq_cls.runs.commands import _free_port
from support import wait_until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "srun", "scontrol")
AVAILABLE = os.geteuid() == 0 and all(map(shutil.which, PROGRAMS))

_CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
MpiDefault=none
ReturnToService=2
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=2 Gres=gpu:1
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 Gres=gpu:1
PartitionName=main Nodes=one,two Default=YES PriorityTier=1 GraceTime=60
PartitionName=urgent Nodes=one,two PriorityTier=2
"""


def call(*command):
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=True
    ).stdout


@contextmanager
def slurm(monkeypatch):
    with ExitStack() as stack:
        # A socket's path has to be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        (key := folder / "munge.key").write_bytes(os.urandom(64))
        key.chmod(0o600)
        host, ports = socket.gethostname().partition(".")[0], [_free_port() for _ in range(3)]
        (folder / "slurm.conf").write_text(
            _CONFIGURATION.format(host=host, ports=ports, folder=folder)
        )
        (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(*command):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            daemon = stack.enter_context(subprocess.Popen(command, **quiet))
            stack.callback(daemon.terminate)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, 30)
        start("slurmctld", "-D")
        for node in ("one", "two"):
            start("slurmd", "-D", "-N", node)

        def is_ready():
            done = subprocess.run(["sinfo", "-hN", "-p", "main", "-o", "%t"], capture_output=True)
            return done.stdout.split() == [b"idle", b"idle"]

        wait_until(is_ready, 60)
        try:
            yield folder
        finally:
            call("scancel", "--user", "root", "--full", "--signal", "KILL")
            call("scancel", "--user", "root")
            wait_until(lambda: not call("squeue", "-h"), 90)
