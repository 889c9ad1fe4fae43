# surefoot: from raw text and motion capture to a pretrained XLNet and a motion-language model.

import sys

from snakemake.utils import min_version

min_version("9.27")
ROOT = Path(workflow.current_basedir.get_path_or_uri(secret_free=True))
sys.path.insert(0, str(ROOT / "scripts"))

if not workflow.overwrite_configfiles:

    configfile: str(ROOT / "config" / "config.yaml")


include: "rules/common.smk"
include: "rules/images.smk"


if xlnet:

    include: "rules/xlnet_start.smk"
    include: "rules/records.smk"
    include: "rules/xlnet.smk"


if motion:

    include: "rules/motion_recipes.smk"
    include: "rules/motion_dataset.smk"
    include: "rules/motion_evaluator.smk"
    include: "rules/motion_starts.smk"
    include: "rules/motion_stages.smk"


include: "rules/report.smk"
include: "rules/targets.smk"


rule all:
    default_target: True
    input:
        rules.write_report.output,
        [TARGETS[branch] for branch in plan.branches],
