"""Generated Claude Code sessions, with parallel calls, background commands and times that tie."""

from hypothesis import strategies as st

from tests.support.transcripts import Claude

paths = st.sampled_from(["a/x/f.py", "a/x/g.py", "a/y/f.py", "auth/f.py", "docs/f.md", "f.py", "/etc/hosts"])
texts = st.sampled_from("12")
commands = st.one_of(
    st.sampled_from(["pytest", "pytest | tail", "make", "grep x f.py", "git reset --hard"]),
    st.builds(str.format, st.sampled_from(["cat {}", "rm {}", "git restore {}", "sed -i s/1/2/ {}"]), paths),
)
requests = st.one_of(
    st.tuples(st.just("Read"), st.fixed_dictionaries({"file_path": paths})),
    st.tuples(
        st.just("Edit"), st.fixed_dictionaries({"file_path": paths, "old_string": texts, "new_string": texts})
    ),
    st.tuples(st.just("Bash"), st.fixed_dictionaries({"command": commands})),
)
results = st.sampled_from(["ok", "ok", "ok", "error", "failing output", "refused", "background"])


def _finish(claude, call_id, result):
    if result == "notice":
        summary = "<status>failed</status><summary>failed with exit code 1</summary>"
        claude.add("user", f"<task-notification><task-id>{call_id}</task-id>{summary}")
    elif result == "background":
        claude.answer(call_id, details={"backgroundTaskId": call_id})
    else:
        text = {"ok": "", "error": "Exit code 1\nKeyError: 'x'", "refused": "User rejected tool use"}
        claude.answer(call_id, text.get(result, "1 failed in 0.1s"), result in ("error", "refused"))


@st.composite
def sessions(draw, name):
    claude = Claude(name, start=draw(st.sampled_from([0, 86_400])))
    waiting = []
    for tool, given in draw(st.lists(requests, min_size=1, max_size=12)):
        claude.clock += draw(st.sampled_from([-3, -1, 0, 40]))
        waiting.append((claude.ask(tool, given), draw(results)))
        while waiting and draw(st.integers(0, 3)):
            claude.clock += draw(st.sampled_from([-1, 0]))
            call_id, result = waiting.pop(draw(st.integers(0, len(waiting) - 1)))
            _finish(claude, call_id, result)
            if result == "background":
                waiting.append((call_id, "notice"))
    return claude
