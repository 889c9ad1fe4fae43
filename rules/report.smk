# The report on all branches of the study.

LAST = plan.runtimes[plan.branches[-1]]


rule write_report:
    input:
        artifacts=list(REPORTED.values()),
        after=LAST.ready,
    output:
        artifact=plan.results / "report.html",
    log:
        log_of("report"),
    localrule: True
    container:
        LAST.container
    params:
        **LAST.step("report", recipe(1, artifacts=list(REPORTED))),
    shell:
        "{params.command} 2>&1 | tee {log:q}"
