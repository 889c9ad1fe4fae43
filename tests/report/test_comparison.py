"""A comparison shows the settings that made its runs differ."""

from surefoot.config.resolve import resolve
from surefoot.graph.context import Context
from surefoot.report.comparison import Comparison
from surefoot.report.results import Results
from surefoot.store.outlines import outline_of
from surefoot.store.store import Store
from surefoot.workflow.graph import graph_of


def test_a_setting_that_a_run_does_not_read_is_not_given_as_its_value(motion_branch, tmp_path):
    def run(**vae):
        study = resolve({"motion": {"preset": "demo", "vae": vae}})
        outline = outline_of(graph_of(Context(study, tmp_path / "checksums")), Store(tmp_path))
        return Results(tmp_path, outline, {}, {})

    runs = {"a": run(steps=3), "b": run(steps=9), "brought": run(path=str(motion_branch.vae))}
    table = Comparison(runs).settings()
    assert [row["motion.vae.steps"] for row in table.values()] == ["3", "9", "not used"]
    assert table["brought"]["motion.vae.path"].startswith(str(motion_branch.vae))
