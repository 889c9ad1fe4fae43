# Images live in the per-user cache, so a study holds only a mark that each is ready.


rule image:
    output:
        mark=touch(plan.work / "ready" / "{runtime}"),
    log:
        plan.log("image_{runtime}"),
    priority: 10
    localrule: True
    params:
        command=lambda wildcards, output: this_run.runtimes[wildcards.runtime].provide_command,
    run:
        shell("{params.command} 2>&1 | tee {log:q}")
