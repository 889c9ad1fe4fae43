# What both branches need: images, hub models, room on the disk, the pages and the public paths.


rule image:
    """Builds an image into the per-user cache, unless it is there, and checks that it runs."""
    output:
        touch(this_run.marks / "images" / "{runtime}"),
    log:
        this_run.results / "logs" / "image_{runtime}.log",
    priority: GATE
    localrule: True
    params:
        command=lambda wildcards: this_run.plan.runtime(wildcards.runtime).provide_command,
    run:
        shell("{params.command} 2>&1 | tee {log:q}")


rule download:
    """Fetches a model from the hub, at the commit that the study has pinned."""
    input:
        after=prerequisites,
    output:
        stored("download"),
    log:
        JOB_LOG,
    priority: GATE
    localrule: True
    container:
        image("host")
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["config.json"],
    shell:
        "{params.python} -m surefoot.steps download {params.job}"
        " --writes {params.writes:q} > {log:q} 2>&1"


# It holds the rehearsal's core until the trainers are ready, or a job of lower priority would take it.
rule check_disk:
    """Stops the run if the disk lacks the room that a rehearsal has forecast."""
    input:
        rehearsal=this_run.outputs_of_job,
    output:
        touch(this_run.marks / "disk" / "{key}"),
    log:
        JOB_LOGS / "{key}.check_disk.log",
    priority: GATE
    localrule: True
    run:
        this_run.check_disk(Path(log[0]))


rule write_report:
    """Writes a run's report, in the image of one of its branches."""
    input:
        steps=artifact("steps"),
        after=prerequisites,
    output:
        stored("write_report"),
    log:
        JOB_LOG,
    localrule: True
    container:
        image()
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["report.html"],
    shell:
        "{params.python} -m surefoot.steps report {params.job}"
        " --steps {input.steps:q} --writes {params.writes:q} > {log:q} 2>&1"


rule compare_runs:
    """Writes the page that sets variants and seeds side by side."""
    input:
        reports=artifact("reports"),
        after=prerequisites,
    output:
        stored("compare_runs"),
    log:
        JOB_LOG,
    localrule: True
    container:
        image()
    threads: job_threads
    resources:
        **REQUESTS,
    params:
        python=python,
        job=job_options,
        writes=["report.html", "comparison.csv", "comparison.json", "comparison.tex"],
    shell:
        "{params.python} -m surefoot.steps compare {params.job}"
        " --reports {input.reports:q} --writes {params.writes:q} > {log:q} 2>&1"


rule publish:
    """Shows a complete artifact at its public paths."""
    input:
        artifact=this_run.outputs_of_job,
    output:
        touch(this_run.marks / "published" / "{key}"),
    log:
        JOB_LOGS / "{key}.publish.log",
    priority: 2 * GATE
    localrule: True
    threads: 0
    run:
        this_run.publish(wildcards.key, Path(log[0]))


rule public_file:
    """Publishes a file that is asked for by its path. `update` keeps Snakemake from deleting it."""
    input:
        this_run.inputs_of_public_file,
    output:
        update(this_run.results / "{path}"),
    log:
        this_run.marks / "asked_for" / "{path}.log",
    wildcard_constraints:
        path=this_run.public_pattern(),
    priority: 2 * GATE
    localrule: True
    threads: 0
    run:
        this_run.publish_file(wildcards.path, Path(log[0]))
