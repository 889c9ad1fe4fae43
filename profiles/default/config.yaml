# Snakemake loads this by itself.
software-deployment-method: apptainer
# A rule's params hold its settings and its version. Another image or shard count redoes nothing.
rerun-triggers: [mtime, params]
# The workflow holds a lock of its own, which ends with its process, so a kill needs no --unlock.
nolock: true
rerun-incomplete: true
# Rules with `run:` only start a command, and need no second Snakemake for that.
force-use-threads: true
scheduler: greedy
