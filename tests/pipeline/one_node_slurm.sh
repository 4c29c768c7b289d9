#!/usr/bin/env bash
# Runs its arguments as a command, beside a Slurm cluster of one node that lives only that long.
# Needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
set -euo pipefail

# Private namespaces: only loopback exists, the mount below is ours alone, and every daemon
# and job dies with this script.
if (($$ != 1)); then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Name lookup wants an address besides 127.0.0.1.

# Job steps look for the configuration in its default place only.
state=/etc/slurm
mount -t tmpfs -o mode=755 cluster "$state"
mkdir "$state/controller" "$state/node"
host=$(hostname -s)
cat > "$state/slurm.conf" << END
ClusterName=physiohmm
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP
END

mungekey --create --keyfile="$state/munge.key"
munged --key-file="$state/munge.key" --socket="$state/munge.socket" --log-file="$state/munge.log" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed"
slurmctld -D &> "$state/controller.log" &
slurmd -D &> "$state/node.log" &
for _ in {1..60}; do
    if [[ $(timeout 2 sinfo --noheader --format=%t 2> /dev/null) == idle ]]; then
        timeout -s INT -k 10 "${SLURM_TEST_SECONDS:-600}" "$@"
        exit
    fi
    sleep 0.5
done
tail "$state"/*.log >&2
exit 1
