import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_observe.hooks.naming import Namer
from tests.support.hooks import write

NAMES = {
    'python3 "${CLAUDE_PROJECT_DIR}/my hooks/a.py" --key hunter2': ["my hooks/a.py"],
    '"$CLAUDE_PROJECT_DIR"/.claude/hooks/guard 2>/dev/null || true': [".claude/hooks/guard"],
    "TOKEN=hunter2 /usr/bin/env -u X timeout 5 node --no-warnings tools/a.mjs": ["tools/a.mjs"],
    "cd tools && uv run --script a.py": ["tools/a.py"],
    "uv run --directory tools a.py": ["tools/a.py"],
    "go run ${CLAUDE_PROJECT_DIR}/cmd/main.go hooks stop": ["cmd/main.go"],
    "cd ${CLAUDE_PLUGIN_ROOT}/hooks && bun run ./dist/a.js": ["plugin:hooks/dist/a.js"],
    "~/.claude/hooks/a.sh mark": ["~/.claude/hooks/a.sh"],
    'S="$(git rev-parse --show-toplevel)/a.sh"; bash -eu "$S"': ["a.sh"],
    "bash -lc 'sh a.sh'": ["a.sh"],
    '"$PYTHON" a.py': ["a.py"],
    "sh a.sh && sh b.sh": ["a.sh", "b.sh"],
    "jq -r .tool_input.file_path | xargs prettier --write": ["jq"],
    "curl -H 'Authorization: hunter2' https://example.test/a.sh": ["curl"],
    "npx -y prettier@3 --write a.js": ["prettier"],
    "npx --token hunter2 tool": ["npx"],
    "python3 -m lint.check": ["lint.check"],
    "python3 -c 'import a.py'": ["python3"],
    "/usr/local/bin/notify hunter2": ["notify"],
    "otel-observe hooks run -- sh a.sh": ["a.sh"],
    "uvx otel-observe hooks run --name lint -- sh -c 'ruff check'": ["lint"],
    "source .venv/bin/activate && python a.py": ["a.py"],
    ". ./a.sh": ["a.sh"],
    "(cd sub && ./a.sh); ./b.sh": ["sub/a.sh", "b.sh"],
    "pushd sub; ./a.sh; popd; ./b.sh": ["sub/a.sh", "b.sh"],
    "cd -- sub && ./a.sh": ["sub/a.sh"],
    "uv run --directory tools a.py && sh b.sh": ["tools/a.py", "b.sh"],
    "pnpm --dir web exec tsx a.ts": ["web/a.ts"],
    '[[ "$f" =~ ^(src/api|lib/db) ]] && sh a.sh': ["a.sh"],
    'case "$f" in a|x/y) sh a.sh;; db/schema.rb|x/z) sh b.sh;; esac; sh c.sh': ["a.sh", "b.sh", "c.sh"],
    "keys=(hunter2 b); curl x": ["curl"],
    "deno run -A jsr:@x/y/mod.ts": ["mod.ts"],
    "npx @biomejs/biome check src/a.ts": ["biome"],
    "uv run --frozen python -m pytest tests/a.py": ["pytest"],
    "node --require ts-node/register.js a.ts": ["a.ts"],
    "sh a/check.sh && sh b/check.sh": ["a/check.sh", "b/check.sh"],
    "Checking the types": ["_unnamed"],
    "echo 'see a.py' >> log.sh; exit 0": [],
}


@pytest.mark.parametrize(("line", "names"), NAMES.items())
def test_a_hook_is_named_by_its_script_or_program(project, line, names):
    assert [target.name for target in Namer(str(project)).line(line)] == names


def test_of_a_chain_of_fallbacks_the_copy_that_exists_is_the_hook(project):
    write(project / "new/a.py")
    line = 'if [ -f "old/a.py" ]; then python3 "old/a.py"; elif [ -f new/a.py ]; then python3 new/a.py; fi'
    assert [target.name for target in Namer(str(project)).line(line)] == ["new/a.py"]


@pytest.mark.parametrize(
    "line",
    [
        'sh "$TOOLS/../a.sh"',
        "${CLAUDE_PLUGIN_ROOT}/a.sh",
        "cd $(dirname $X); ./a.sh",
        "cd sub; sh $PWD/a.sh",
        "pnpm --filter web exec tsx a.ts",
        "sh {a,b}/c.sh",
    ],
)
def test_a_path_that_only_the_shell_knows_has_no_file(project, line):
    assert [target.file for target in Namer(str(project)).line(line)] == [""]


@given(
    st.lists(
        st.sampled_from(
            [
                *"\"'`$(){}<>|&;#\\ \n\0=/~-*",
                "sh -c ",
                "a.py",
                "uv ",
                "env ",
                "cd ",
                "case a in ",
                "[[ ",
                "otel-observe hooks run ",
            ]
        )
    )
)
def test_any_line_gives_printable_names(parts):
    for target in Namer("/home/dev/shop").line("".join(parts)):
        assert target.name
        assert "\x01" not in target.name + target.file


def test_a_script_is_found_where_the_shell_or_node_finds_it(project, home):
    scripts = [write(home / "a.sh"), write(project / "{tools}/guard.js")]
    targets = Namer(str(project)).line("node {tools}/guard; cd ~ && ./a.sh")
    assert {target.file for target in targets} == set(map(str, scripts))
