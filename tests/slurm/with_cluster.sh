#!/usr/bin/env bash
# Runs a command on the login node of a throw-away SLURM cluster. It needs root.
#
# The login node and the two compute nodes each have a private network namespace, with no way out.
# The daemons end with the command, as they share its PID namespace.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
PATH=$PATH:/usr/sbin:/sbin

mount -t tmpfs none /etc/slurm
state=/etc/slurm
mkdir $state/saved
printf '%s\n' '127.0.0.1 localhost' '10.9.0.1 login' '10.9.0.11 node1' '10.9.0.12 node2' >$state/hosts
mount --bind $state/hosts /etc/hosts
hostname login
ip link set lo up
ip link add switch type bridge
ip address add 10.9.0.1/24 dev switch
ip link set switch up

(umask 077 && head -c 1024 /dev/urandom >$state/key)
munged --force --key-file $state/key --socket $state/munge --pid-file $state/munge.pid \
    --log-file $state/munge.log --seed-file $state/seed
mknod $state/gpu0 c 1 3 # SLURM only counts these.
mknod $state/gpu1 c 1 3
echo "Name=gpu Type=fake File=$state/gpu[0-1]" >$state/gres.conf
cat >$state/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=$state/munge
StateSaveLocation=$state/saved
SlurmdSpoolDir=$state/spool-%n
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/%n.log
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
MinJobAge=3600
NodeName=node[1-2] CPUs=2 RealMemory=8000 Gres=gpu:fake:2
PartitionName=main Nodes=ALL Default=YES MaxTime=${MAX_MINUTES:-120} PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
CONF
slurmctld

for number in 1 2; do
    touch $state/net$number
    unshare --net=$state/net$number true
    ip link add port$number type veth peer name eth0 netns $state/net$number
    ip link set port$number master switch up
    nsenter --net=$state/net$number unshare --uts bash -ec "
        hostname node$number
        ip link set lo up
        ip address add 10.9.0.1$number/24 dev eth0
        ip link set eth0 up
        slurmd"
done
for _ in $(seq 300); do
    if [ "$(sinfo --noheader --partition=main --states=idle --format=%D)" = 2 ]; then
        "$@" # Not `exec`: only a shell reaps the daemons' orphans.
        exit
    fi
    sleep 0.2
done
cat $state/*.log >&2
exit 1
