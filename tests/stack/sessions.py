"""Trace files with one of each kind of trouble, dated back from now."""

import json
from datetime import UTC, datetime, timedelta

FAILING, HEALTHY, OLD_SESSION = "services/billing", "web/ui", "from-last-spring"
# Would match its neighbour, or break the query, if it were taken as a pattern.
ODD, NEIGHBOUR = "apps/[id] (v1.0)+é", "apps/i v100é"


def session(
    name, hours_ago, folder, *, failures=0, passes=1, reads=0, repo="shop", agent="alpha", revert=False
):
    events = [{"type": "file_read", "path": f"libs/core/part{number}.py"} for number in range(reads)]
    events += [{"type": kind, "path": f"{folder}/main.py"} for kind in ("file_read", "file_write")]
    if revert:
        events.append({"type": "file_write", "path": f"{folder}/main.py", "revert": True})
    failure = {"type": "command_fail", "command": "pytest", "exit_code": 2, "output": "ImportError: no money"}
    events += [failure] * failures + [
        {"type": "command_run", "command": "make test", "exit_code": 0}
    ] * passes
    start = datetime.now(UTC) - timedelta(hours=hours_ago)
    timed = [
        event | {"ts": (start + timedelta(seconds=7 * number)).isoformat(), "duration_ms": 1500}
        for number, event in enumerate(events)
    ]
    return {
        "schema_version": "0.1.0",
        "agent": agent,
        "session_id": name,
        "repo": repo,
        "repo_commit": "abc",
        "events": timed,
    }


def troubled_history():
    sessions = [session(OLD_SESSION, 200 * 24, FAILING, failures=1)]
    for number, agent in enumerate(["alpha", "beta", "alpha"]):
        hours = 1 + number
        sessions += [
            session(
                f"failing-{number}", hours, FAILING, failures=4, passes=4, agent=agent, revert=not number
            ),
            session(f"healthy-{number}", hours, HEALTHY, failures=1, passes=9, agent=agent),
            session(f"untested-{number}", 30 * hours, "db/migrations", passes=0, agent=agent),
            session(f"wide-{number}", 100 * hours, ODD, reads=8 + number, agent=agent),
            session(f"beside-{number}", 50 * hours, NEIGHBOUR, passes=2),
            session(f"docs-{number}", 170 * hours, "site/theme", failures=number, repo="hand book"),
        ]
    return sessions


def write(folder, sessions):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sessions.jsonl").write_text("".join(json.dumps(each) + "\n" for each in sessions))
    return folder
