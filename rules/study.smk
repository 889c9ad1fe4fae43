# What both branches need: images, hub models, room on the disk, the pages and the public paths.


# Builds an image into the per-user cache, unless it is there, and checks that it runs.
rule image:
    output:
        touch(this_run.marks / "images" / "{runtime}"),
    log:
        plan.results / "logs" / "image_{runtime}.log",
    priority: GATE
    localrule: True
    params:
        command=lambda wildcards: plan.runtime(wildcards.runtime).provide_command,
    run:
        shell("{params.command} 2>&1 | tee {log:q}")


# Fetches a model from the hub, at the commit that the study has pinned.
use rule step as download with:
    output:
        stored("download"),
    priority: GATE
    localrule: True


# Every trainer waits for this, and so for its rehearsal. It holds the rehearsal's core until they
# are ready, or a job of lower priority would take it.
rule check_disk:
    input:
        rehearsal=this_run.artifact,
    output:
        touch(this_run.marks / "disk" / "{key}"),
    log:
        JOB_LOGS / "{key}.check_disk.log",
    priority: GATE
    localrule: True
    run:
        this_run.check_disk(Path(log[0]))


# Writes a run's report.
use rule step as write_report with:
    output:
        stored("write_report"),
    localrule: True


# Writes the page that sets variants and seeds side by side.
use rule step as compare_runs with:
    output:
        stored("compare_runs"),
    localrule: True


# Shows a complete artifact at its public paths.
rule publish:
    input:
        artifact=this_run.artifact,
    output:
        touch(this_run.marks / "published" / "{key}"),
    log:
        JOB_LOGS / "{key}.publish.log",
    priority: 2 * GATE
    localrule: True
    threads: 0
    run:
        this_run.publish(wildcards, Path(log[0]))


# Lets a public file be asked for by its path. `publish` has written it, and `update` keeps it.
rule public_file:
    input:
        this_run.behind,
    output:
        update(plan.results / "{path}"),
    log:
        this_run.marks / "asked_for" / "{path}.log",
    wildcard_constraints:
        path=this_run.public_pattern(),
    localrule: True
    threads: 0
    run:
        pass
