import pytest

from otel_observe.experiments import Fixture
from otel_observe.experiments.fixtures import build, run_folder
from otel_observe.model.errors import UsageError
from tests.experiments.parts import git, write, write_skill

PATCH = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-overlaid\n+patched\n"


@pytest.fixture
def built(tmp_path):
    return lambda **parts: build(Fixture(**parts), tmp_path / "run", ".claude/skills")


@pytest.fixture
def shop(tmp_path):
    folder = write(tmp_path / "shop/a.py", "first\n").parent
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    write(folder / "a.py", "second\n")
    git(folder, "commit", "-am", "The answer")
    write(folder / "a.py", "uncommitted\n")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_commit_comes_without_its_future_or_a_way_back(built, shop, monkeypatch):
    before = contents(shop)
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(shop / ".git"))
        project = built(source=shop, commit="HEAD~1")
    assert (project.name, (project / "a.py").read_text()) == ("shop", "first\n")
    assert git(project, "log", "--all", "--format=%s").split("\n") == ["Update the project", "First"]
    assert not any(bytes(shop) in data for data in contents(project).values())
    assert contents(shop) == before


def test_parts_apply_in_order_and_leave_nothing_uncommitted(built, shop, tmp_path):
    write(shop / "old/AGENTS.md", "old")
    project = built(
        source=shop,
        remove=["old"],
        folders=[write(tmp_path / "data/rows.csv", "1").parent],
        overlays=[write(tmp_path / "overlay/a.py", "overlaid\n").parent],
        patches=[write(tmp_path / "change.diff", PATCH)],
        skills=[write_skill(tmp_path / "rules", "Body")],
    )
    assert git(project, "ls-files").split() == [".claude/skills/rules/SKILL.md", "a.py", "data/rows.csv"]
    assert ((project / "a.py").read_text(), git(project, "status", "--short")) == ("patched\n", "")


def test_links_never_lead_a_write_into_the_original(built, shop, tmp_path):
    (shop / "link.py").symlink_to(shop / "a.py")
    (shop / "outer.py").symlink_to(outer := write(tmp_path / "outer.py", "outer"))
    before = contents(shop)
    project = built(source=shop, overlays=[write(tmp_path / "overlay/outer.py", "overlaid").parent])
    (project / "link.py").write_text("by the agent")
    assert (project / "a.py").read_text() == "by the agent"
    assert (contents(shop), outer.read_text()) == (before, "outer")


def test_a_skill_is_not_installed_through_a_link_out_of_the_fixture(built, shop, tmp_path):
    own = write_skill(tmp_path / "dotfiles/skills/rules", "Mine")
    (shop / ".claude").symlink_to(tmp_path / "dotfiles")
    with pytest.raises(UsageError, match="leads out of the fixture"):
        built(source=shop, skills=[write_skill(tmp_path / "rules", "Body")])
    assert "Mine" in (own / "SKILL.md").read_text()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"source": "shop", "commit": "nope"}, "has no commit nope"),
        ({"source": "shop/inner", "commit": "HEAD"}, "must be the root"),
        ({"commit": "HEAD"}, "needs a source"),
        ({"source": "nowhere"}, "no such folder"),
        ({"skills": ["shop"]}, "a folder with a SKILL.md"),
        ({"skills": "shop"}, "must be a list"),
        ({"source": "shop", "patches": ["change.diff"]}, "change.diff does not apply"),
        ({"source": "shop", "remove": ["AGENT.md"]}, "no such path"),
        ({"source": "shop", "remove": ["../../../shop"]}, "leads out"),
        ({"source": "shop", "remove": ["."]}, "leads out"),
    ],
)
def test_a_wrong_fixture_is_explained(built, shop, tmp_path, monkeypatch, parts, message):
    write(tmp_path / "change.diff", PATCH)
    (shop / "inner").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        built(**parts)
    assert (shop / "a.py").exists()


def test_a_runs_folder_goes_with_all_that_is_read_only_unless_kept(temporary):
    with run_folder() as folder:
        write(folder / "cache/module/file", "x").parent.chmod(0o500)
    with run_folder(keep=True) as kept:
        pass
    assert list(temporary.iterdir()) == [kept]
