# Snakemake adds profiles/default by itself. What differs between sites stands in the site file:
# see docs/cluster.md.
executor: slurm
jobs: 100
# The few rules that stay on the login node.
local-cores: 2
# A failure in one branch does not stop the other.
keep-going: true
# A file server may show a node's files late.
latency-wait: 120
# Every cluster has squeue, and it reports a cancelled job in words that the plugin knows.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 4
slurm-keep-successful-logs: true
# Otherwise the plugin puts the job's command between double quotes, which some paths break.
slurm-pass-command-as-script: true
