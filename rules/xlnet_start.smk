# The weights that XLNet starts from, if the study brings any.

from surefoot.config.checkpoints import TORCH_WEIGHTS

start_files = plan.brought["xlnet.model.path"]
XLNET_START = start_files[1] if start_files else []

if xlnet.model.hub:
    pieces = [] if xlnet.tokenizer.path else [["spiece.model"]]
    XLNET_START = download(
        "xlnet", "xlnet.model", xlnet.model, [["config.json"], TORCH_WEIGHTS, *pieces]
    )

elif start_files and start_files[1].suffix == ".index":
    XLNET_START = private("converted_xlnet")

    rule read_checkpoint:
        input:
            after=[DATA.ready, *start_files],
        output:
            artifact=XLNET_START,
        log:
            log_of("read_checkpoint"),
        priority: GATE
        container:
            DATA.container
        resources:
            **DATA.resources(gb=2 + 3 * sum(file.stat().st_size for file in start_files) / 1e9),
        params:
            **DATA.step(
                "text.read_checkpoint", recipe(1, path=start_files[1], files=listing(start_files))
            ),
        shell:
            "{params.command} 2>&1 | tee {log:q}"

    REPORTED.update(read_checkpoint=XLNET_START)
