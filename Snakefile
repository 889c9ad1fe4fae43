# surefoot: from raw text and motion capture to a pretrained XLNet and a motion-language model.

import sys

from snakemake.utils import min_version

min_version("9.27")
ROOT = Path(workflow.current_basedir.get_path_or_uri(secret_free=True))
sys.path.insert(0, str(ROOT / "scripts"))

from surefoot import USUAL_CONFIG
from surefoot.workflow.requirements import require_python

require_python()

# A workflow that uses this one as a module hands it a section, and its files are its own affair.
is_module = not workflow.modifier.is_main_snakefile()
config_files = [] if is_module else workflow.overwrite_configfiles or [USUAL_CONFIG]

if is_module or not workflow.overwrite_configfiles:

    configfile: str(USUAL_CONFIG)


include: "rules/common.smk"
include: "rules/study.smk"
include: "rules/text_records.smk"
include: "rules/xlnet.smk"
include: "rules/finetuning.smk"
include: "rules/encoder.smk"
include: "rules/minimal_pairs.smk"
include: "rules/motion_dataset.smk"
include: "rules/motion_evaluator.smk"
include: "rules/motion_model.smk"
include: "rules/targets.smk"


rule all:
    default_target: True
    input:
        target("all"),
