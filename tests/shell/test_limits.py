import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_observe.shell import Shell, parse_patch

PIECES = [
    *"pytest cat sed -i -n -c -e -m cd git checkout stash drop rm mv cp echo printf tee bash uv run make".split(),
    *"npm head jq for in do done if then else fi case esac exit Get-Content Set-Content -Path apply_patch".split(),
    *"&& || | ; & ( ) { } $( ` ' \" \\ < > >> 2>&1 <<EOF <<< EOF @' '@ $x $? x= * a.py s/a/b/ -- ! # [[ ]]".split(),
    *("\n", "\0", "\1", "\udcb2", "\u2028", "²", "\x1b[31m", "1 failed", "cat: a.py: No such file"),
    *("\n*** Update File: a\n", "\n*** Move to: b\n", "bash: syntax error", "''"),
]
TEXT = (
    st.lists(st.sampled_from([*PIECES, *(f"{piece} " for piece in PIECES)]), max_size=25).map("".join)
    | st.text()
)


@settings(max_examples=500)
@given(TEXT, TEXT, st.none() | TEXT, st.sampled_from([None, 0, 1, 2, 130, 141]), st.booleans())
def test_any_text_is_read_and_judged(line, declared, output, code, powershell):
    command = Shell([declared]).parse(line, powershell=powershell)
    result = command.judge(nonzero=None if code is None else code > 0, exit_code=code, output=output)
    gist = command.gist(lambda path: path)
    assert len(gist) <= 120
    assert gist.isprintable()
    assert (result.verdict is not None) == (command.kind == "test")
    assert set(result.effects.views) <= set(command.effects.views)
    assert all(change.path and "\0" not in change.path for change in command.effects.changes)
    assert all(change.path for change in parse_patch(line))


@pytest.mark.parametrize(
    "line",
    [
        "(" * 5_000 + " pytest " + ")" * 5_000,
        "echo " + "$(echo " * 2_000 + ")" * 2_000,
        "pytest " + "a" * 200_000,
        "pytest <<EOF\n" + "a\n" * 2_000_000 + "EOF",
        "pytest" + "|a" * 40_000 + "|",
        "pytest;" * 5_000,
        "pytest <<E\nE\n" * 500,
        "for a in 1 2 3 4 5 6 7 8 9; do " * 9 + "pytest; " + "done; " * 9,
    ],
    ids=["subshells", "substitutions", "long", "document", "pipeline", "calls", "documents", "loops"],
)
def test_a_line_past_a_limit_is_known_only_by_its_status(line):
    command = Shell().parse(line)
    assert (command.too_large, command.kind, command.gist(str)) == (True, "other", "…")
    assert command.judge(nonzero=True, exit_code=1, output="").outcome == "failed"


def test_a_megabyte_here_document_is_within_the_limits():
    command = Shell().parse("cat > a <<'EOF'\n" + "x = (1 | 2\n" * 100_000 + "EOF\npytest")
    assert (command.kind, command.effects.changes[0].path) == ("test", "a")


def test_the_cache_keeps_recent_lines_only():
    shell = Shell()
    first = shell.parse("ls")
    assert shell.parse("ls") is first
    for number in range(5_000):
        shell.parse(f"ls {number}")
    assert shell.parse("ls") is not first


def test_any_character_may_follow_a_brace_and_is_kept_in_paths():
    line = "echo {\U0010ffff {\U000ffff0; cat é.py 日本/\U0001f600 | head"
    assert [view.path for view in Shell().parse(line).effects.views] == ["é.py", "日本/\U0001f600"]
