# surefoot: from raw text and motion capture to a pretrained XLNet and a motion-language model.

import sys

from snakemake.utils import min_version

min_version("9.27")
ROOT = Path(workflow.current_basedir.get_path_or_uri(secret_free=True))
sys.path.insert(0, str(ROOT / "scripts"))

from surefoot import USUAL_CONFIG

# A workflow that uses this one as a module hands it a section, and its files are its own affair.
is_module = not workflow.modifier.is_main_snakefile()
config_files = [] if is_module else workflow.overwrite_configfiles or [USUAL_CONFIG]

if is_module or not workflow.overwrite_configfiles:

    configfile: str(USUAL_CONFIG)


include: "rules/common.smk"
include: "rules/images.smk"


rules_before = len(workflow.rules)


include: "rules/study.smk"


this_run.lineages.append(lineage_of(plan, rules_before))

if origin.runs:

    include: "rules/variants.smk"


include: "rules/targets.smk"


rule all:
    default_target: True
    input:
        plan.results / "report.html",
        [target(branch) for branch in plan.branches],
