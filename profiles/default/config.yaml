# Snakemake loads this by itself.
software-deployment-method: apptainer
# This concerns only your own rules, if they use ours as a module. Ours go by their keys.
rerun-triggers: [mtime, params]
# The workflow holds a lock of its own, which ends with its process, so a kill needs no --unlock.
nolock: true
rerun-incomplete: true
# Rules with `run:` only start a command or copy files, and need no second Snakemake for that.
force-use-threads: true
scheduler: greedy
