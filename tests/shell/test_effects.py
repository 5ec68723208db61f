import pytest

from otel_observe.model.changes import Change, View, fingerprint, swap
from otel_observe.shell import WHOLE_REPO, Shell, parse_patch


def effects(line, **options):
    return Shell().parse(line, **options).effects


def changed(found):
    return " ".join("-" * change.deleted + change.path for change in found.changes)


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("cat a 'b c' /dev/null - ~/d $HOME/e", ["a", "b c", "~/d", "~/e"]),
        ("cd src && head -n 5 ../a; (cd x; cat b); cat c", ["a", "src/x/b", "src/c"]),
        ('F=a.py; cat "$F" ${F}x $G *.py', ["a.py", "a.pyx"]),
        ("for f in a b; do cat src/$f; done; for f in *.c; do cat $f; done", ["src/a", "src/b"]),
        ("cat a.{c,h} app/[id]/page.tsx", ["a.c", "a.h", "app/[id]/page.tsx"]),
        ("jq -r --arg x y .a p.json; awk -F , 'NR<3' d.csv; cat < e", ["p.json", "d.csv", "e"]),
        ('cd "$(mktemp -d)"; cat a /b', ["/b"]),
        ("grep x a; git diff b; cat c | wc -l; cat d > e; x=$(cat f); docker exec app cat g", []),
    ],
)
def test_files_that_are_shown_are_views(line, paths):
    assert [view.path for view in effects(line).views] == paths


def test_one_range_has_one_spelling():
    for line in ("sed -n '1,20p' a", "head -20 a", "head -n 20 a", "nl -ba a | sed -n 1,20p"):
        assert effects(line).views == (View("a", "1-20"),)
    assert effects("cat -n a").views == (View("a"),)
    assert effects("tail -20 a").views != effects("tail -30 a").views


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cd a && make 2>&1 > log | tail; echo x >> b 2>/dev/null", "a/log a/b"),
        ("rm -rf a b/*.o; git rm -q c; git rm --cached d", "-a -c"),
        (
            "mv a.py b.py; mv c.py d.py lib/; git mv e.py src",
            "-a.py b.py -c.py lib/c.py -d.py lib/d.py -e.py src/e.py",
        ),
        ("sed -i '' -e 1d a b; sed -i.bak 1d c; sed -n 1p d; perl -pi -e 's/x/y/' e", "a b c e"),
        (
            "ruff format a.py src; ruff format --check b.py; npx prettier --write c.ts; gofmt -l d.go",
            "a.py c.ts",
        ),
        ("{ echo a; echo b; } > c; echo x | tee -a d; > e", "c d e"),
        ("git apply <<'EOF'\n--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a\n+b\nEOF", "x.py"),
        ('python -c "print(1 << n)\nprint(2 > 1)"; [[ a > b ]]; echo ">" c', ""),
        ("docker run img sh -c 'rm a; echo > b' > c", "c"),
    ],
)
def test_files_that_are_written_are_changes(line, expected):
    assert changed(effects(line)) == expected


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("cat > a <<'EOF'\n$x `y`\nEOF", "$x `y`\n"),
        ('cat <<-"END" > a\n\tx\n\tEND\nls', "x\n"),
        ("N=1; cat <<EOF | tee a\n$N \\$y\nEOF", "1 $y\n"),
        ("echo 'x  y' z > a", "x  y z\n"),
        ("printf 'x\\ny' > a", "x\ny"),
        ("cat > a <<EOF\n$(date)\nEOF", None),
        ("echo x >> a", None),
        ("echo $USER > a", None),
    ],
)
def test_an_overwrite_has_the_fingerprint_of_its_text(line, text):
    assert effects(line).changes == (Change("a", after=text and fingerprint(text)),)


def test_only_literal_substitutions_are_swaps():
    assert effects(r"sed -i '3s/f(x\[0\])/g/; s|a/b|c|g' a").changes[0].swaps == (
        swap("f(x[0])", "g"),
        swap("a/b", "c"),
    )
    for script in ("'s/a.*/b/'", "'s/a/&b/'", "-E 's/(a)/b/'", "'s/a/b/;3d'", '"s/a/$B/"'):
        assert effects(f"sed -i {script} a").changes == (Change("a"),)


@pytest.mark.parametrize(
    ("line", "reverts"),
    [
        ("mv a.py.bak a.py", True),
        ("cp a.py /tmp/keep.py; sed -i 1d a.py; cp /tmp/keep.py a.py", True),
        ("sed 1d a.py > a.py.bak && mv a.py.bak a.py", False),
        ("cp /tmp/a.py a.py", False),
    ],
)
def test_only_a_certain_backup_is_a_revert(line, reverts):
    change = effects(line).changes[-1]
    assert change == Change("a.py", revert=reverts, source=line.split()[-2])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("git restore a b; git checkout -- c; git checkout HEAD~1 d; git checkout e.py", "a b c d e.py"),
        ("cd src && git checkout .; git -C ../lib restore -SW a", "src lib/a"),
        ("hg revert a; jj restore b; git show HEAD:c > c", "a b c"),
        ("git reset --hard origin/main", WHOLE_REPO),
        ("git stash -u && git stash drop", WHOLE_REPO),
        ("git stash push -m why a && git stash drop", "a"),
        ("git stash; git stash apply; git stash drop", ""),
        ("git stash; git reset a; git restore --staged a; git checkout --ours a", ""),
        ("git checkout main; git checkout -b fix origin/main; git checkout 1a2b3c4", ""),
    ],
)
def test_version_control_discards(line, expected):
    assert list(effects(line).discards) == expected.split()


@pytest.mark.parametrize(
    ("line", "directory"),
    [
        ("cd a && cd b/..//c", "a/c"),
        ("(cd a)", None),
        ("bash -c 'cd a'", None),
        ("cd $X", None),
        ("pushd a; popd", "."),
    ],
)
def test_the_directory_that_a_line_leaves(line, directory):
    assert effects(line).directory == directory


def test_powershell_cmdlets_read_and_write():
    found = effects(
        "Set-Location C:\\shop; Get-Content -Path src\\a.cs | Select-Object -First 20\n"
        "@'\nx\n'@ | Set-Content -Encoding utf8 b.txt; Remove-Item -Force c, d; dotnet build > $null"
    )
    assert found.views == (View("C:/shop/src/a.cs", "1-20"),)
    assert changed(found) == "C:/shop/b.txt -C:/shop/c -C:/shop/d"
    assert found.changes[0].after == fingerprint("x\n")


PATCH = """*** Begin Patch
*** Add File: new.py
+x
*** Update File: a.py
@@ def f():
 keep
-old
+new
@@
+more
*** Update File: b.py
*** Move to: c.py
@@
-1
+2
*** Delete File: d.py
*** End Patch"""


def test_a_patch_gives_one_change_a_file():
    assert parse_patch(PATCH) == [
        Change("new.py", created=True, after=fingerprint("x\n")),
        Change("a.py", swaps=(swap("old", "new"), swap("", "more"))),
        Change("b.py", deleted=True),
        Change("c.py", swaps=(swap("1", "2"),)),
        Change("d.py", deleted=True),
    ]
    assert parse_patch(PATCH.replace("\n", "\r\n")) == parse_patch(PATCH)


def test_the_inverse_patch_mirrors_the_swap_whatever_its_context():
    (undo,) = parse_patch("*** Begin Patch\n*** Update File: a.py\n-new\n+old\n other\n*** End Patch")
    assert undo.swaps[0][::-1] == parse_patch(PATCH)[1].swaps[0]


def test_a_patch_in_the_shell_follows_cd():
    assert (
        changed(effects(f"cd s && apply_patch <<'EOF'\n{PATCH}\nEOF"))
        == "s/new.py s/a.py -s/b.py s/c.py -s/d.py"
    )
