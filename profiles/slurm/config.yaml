# Snakemake adds profiles/default by itself. What differs between sites stands in the site file:
# see docs/cluster.md.
executor: surefoot
jobs: 100
# The few rules that stay on the login node.
local-cores: 2
# A failure in one branch does not stop the other.
keep-going: true
# A file server may show a node's files late.
latency-wait: 120
# One squeue call asks about all jobs. A job that succeeds is seen at once, by a file that it leaves.
seconds-between-status-checks: 30
