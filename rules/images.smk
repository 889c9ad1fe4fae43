# Images live in the per-user cache, so a study holds only a mark that each is ready.


rule image:
    output:
        mark=touch(plan.work / "ready" / "{runtime}"),
    log:
        log_of("image_{runtime}"),
    priority: GATE
    localrule: True
    params:
        command=lambda wildcards, output: plan.runtimes[wildcards.runtime].provide_command,
    run:
        shell("{params.command} 2>&1 | tee {log:q}")
