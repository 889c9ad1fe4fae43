#!/usr/bin/env bash
# Runs a command on the login node of a throw-away SLURM cluster. It needs root.
#
# The login node and the two compute nodes each have a private network namespace, with no way out.
# The daemons end with the command, as they share its PID namespace. These limits are enforced:
#
#   account lab (the default)   none
#   account capped              MaxWall of 7 minutes
#   QOS limited                 MaxWall of 5 minutes, and 2 submitted jobs
#   partition brief             9 minutes, and 1500 MB for each core
#   QOS strict                  MaxWall of 5 minutes, with DenyOnLimit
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

await() {
    for _ in $(seq 600); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.2
    done
    tail -n 40 $state/*.log >&2
    exit 1
}

# The database needs no password, as only the login node's namespace can reach it.
database=(--no-defaults --user=root --datadir=$state/database --innodb-log-file-size=8M)
mariadb-install-db "${database[@]}" --skip-test-db >$state/database.log 2>&1
mariadbd "${database[@]}" --socket=$state/database.socket --bind-address=127.0.0.1 \
    --skip-grant-tables >>$state/database.log 2>&1 &
(umask 077 && cat >$state/slurmdbd.conf) <<CONF
DbdHost=login
SlurmUser=root
AuthInfo=socket=$state/munge
PidFile=$state/accounting.pid
LogFile=$state/accounting.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
CONF

# From 23.11 on, slurmd always loads a cgroup plugin, and systemd cannot serve a PID namespace.
echo IgnoreSystemd=yes >$state/cgroup.conf
mknod $state/gpu0 c 1 3 # SLURM only counts these.
mknod $state/gpu1 c 1 3
echo "Name=gpu Type=fake-80gb File=$state/gpu[0-1]" >$state/gres.conf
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
WaitTime=1
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
AccountingStoragePass=$state/munge
AccountingStorageEnforce=associations,limits,qos
NodeName=node[1-2] CPUs=2 RealMemory=8000 Gres=gpu:fake-80gb:2 Features=fast
PartitionName=main Nodes=ALL Default=YES MaxTime=${MAX_MINUTES:-120} PriorityTier=1
PartitionName=brief Nodes=ALL MaxTime=9 MaxMemPerCPU=1500
PartitionName=urgent Nodes=ALL PriorityTier=2
CONF

await grep "ready for connections" $state/database.log
slurmdbd
await sacctmgr show cluster
xargs -L1 sacctmgr --immediate >$state/accounts.log <<COMMANDS
add cluster test
add qos limited MaxWall=5 MaxSubmitJobs=2
add qos strict MaxWall=5 Flags=DenyOnLimit
add account lab,capped
add user root Account=lab,capped QosLevel=normal,limited,strict DefaultQOS=normal
modify user root set DefaultAccount=lab
modify user root where Account=capped set MaxWall=7
COMMANDS
slurmctld

for number in 1 2; do
    touch $state/net$number
    unshare --net=$state/net$number true
    ip link add port$number type veth peer name eth0 netns $state/net$number
    ip link set port$number master switch up
    # As Debian installs a machine, its own name stands for a loopback address.
    sed "s/.* node$number$/127.0.1.1 node$number/" $state/hosts >$state/hosts$number
    nsenter --net=$state/net$number unshare --uts --mount bash -ec "
        hostname node$number
        mount --bind $state/hosts$number /etc/hosts
        ip link set lo up
        ip address add 10.9.0.1$number/24 dev eth0
        ip link set eth0 up
        slurmd"
done
await sh -c '[ "$(sinfo --noheader --partition=main --states=idle --format=%D)" = 2 ]'
"$@" # Not `exec`: only a shell reaps the daemons' orphans.
exit
