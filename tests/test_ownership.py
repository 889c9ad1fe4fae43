"""No command replaces or removes what surefoot did not write."""

import pytest

from harness import contents, surefoot
from surefoot.artifacts import Job
from surefoot.artifacts.manifest import StepConfig
from surefoot.artifacts.outline import OUTLINE, Outline, Step
from surefoot.disk import atomic
from surefoot.errors import UserError
from surefoot.workflow.plan import Plan


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_file_never_takes_the_place_of_a_folder(tmp_path):
    put(tmp_path / "folder/notes.txt")
    with pytest.raises(IsADirectoryError), atomic(tmp_path / "folder") as partial:
        partial.write_text("page")
    assert contents(tmp_path) == {"folder/notes.txt": b"mine"}


@pytest.mark.parametrize(
    ("command", "page"),
    [(["report", "a"], "report.html"), (["compare", "a", "b"], "comparison.html")],
)
def test_a_page_goes_into_a_folder_and_over_no_file_of_the_users(tmp_path, command, page):
    settings = {"seed": 0, "xlnet": None, "motion": None}
    step = Step(artifact="corpus", recipe=StepConfig(), reads=[], waits_for=[])
    for run in "ab":
        outline = Outline(run="", settings=settings, steps={"corpus": step}, reported={})
        put(tmp_path / run / OUTLINE, outline.model_dump_json())
    put(tmp_path / "a/thesis.html")
    before = contents(tmp_path)
    done = surefoot(*command, "--out=a/thesis.html", cwd=tmp_path)
    assert (done.returncode, "would be lost" in done.stderr) == (1, True), done.stderr
    for _ in ("new", "over its own"):
        done = surefoot(*command, "--out=a/", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert before.items() < contents(tmp_path).items()
    table = {f"a/comparison.{end}" for end in ("csv", "json", "tex") if command[0] == "compare"}
    assert contents(tmp_path).keys() - before.keys() == {f"a/{page}", *table}


@pytest.mark.parametrize(
    "name", ["report.html", "xlnet/model/a.pt", "xlnet/metrics.json", "store/a"]
)
def test_results_may_not_name_a_folder_in_which_the_users_files_would_be_replaced(tmp_path, name):
    config = {"results": str(tmp_path), "xlnet": {"preset": "demo"}}
    for harmless in ("notes.txt", "logs/mine.log", "xlnet/paper.pdf"):
        put(tmp_path / harmless)
    Plan(config).check_results()
    put(tmp_path / name)
    with pytest.raises(UserError, match="did not write"):
        Plan(config).check_results()


def test_a_step_does_not_replace_a_folder_that_holds_a_file_of_the_users(tmp_path):
    put(tmp_path / "out/notes.txt")
    with (
        pytest.raises(UserError, match=r"notes\.txt"),
        Job("step", StepConfig(), tmp_path / "out").publish("a"),
    ):
        pass
    assert contents(tmp_path) == {"out/notes.txt": b"mine"}


def test_init_writes_through_no_link(tmp_path):
    (tmp_path / "config.yaml").symlink_to("elsewhere.yaml")
    assert surefoot("init", tmp_path).returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]
