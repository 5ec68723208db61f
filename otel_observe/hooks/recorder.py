"""How a hook written in Python reports."""

import os
import sys

from otel_observe.hooks import switch
from otel_observe.hooks.places import project_of

MAX_LIST = 20


def record(
    event: str,
    *,
    component: str | None = None,
    reason: str | None = None,
    payload: object = None,
    project: "str | os.PathLike[str] | None" = None,
    session: str | None = None,
    version: str | None = None,
    duration_ms: float | None = None,
    query: str | None = None,
    terms: object = None,
    candidates: int | None = None,
    top: object = None,
    returned: object = None,
    threshold: float | None = None,
    tool: str | None = None,
    **ignored: object,
) -> bool:
    """Record `start`, `skip`, `fail` or an outcome of your own. Says whether it was written; never raises.

    `component` defaults to the running script. Of `payload`, the hook's decoded input, only `session_id`
    and `cwd` are read. `query` to `tool` describe a retrieval. Any other keyword is dropped, and only its
    name kept, so that tool input cannot be recorded by mistake.
    """
    try:
        state = switch.active()
        if state is None:
            return False
        given = payload if isinstance(payload, dict) else {}
        folder = os.path.abspath(project) if project else current_project(given.get("cwd"))
        if not switch.covers(state, folder):
            return False
        fields = {"reason": reason, "candidates": candidates, "top": top, "returned": returned}
        fields |= {"threshold": threshold, "tool": tool, "dropped": sorted(ignored) or None}
        if not switch.is_set(switch.REDACT):
            fields |= {"query": query, "terms": terms}
        named = {"event": event, "component": component, "version": version}
        named["session"] = session or given.get("session_id") or session_in_environment()
        _write(named, fields, folder, duration_ms)
    except Exception:
        return False
    return True


def current_project(cwd: object = None) -> str:
    """Empty where it is not known."""
    try:
        if stated := os.environ.get("CLAUDE_PROJECT_DIR"):
            return os.path.abspath(stated)
        return project_of(os.path.realpath(cwd if isinstance(cwd, str) and cwd else os.getcwd()))
    except (OSError, ValueError):
        return ""


def session_in_environment() -> str:
    return os.environ.get("CLAUDE_CODE_SESSION_ID", "")


def _write(
    named: dict[str, str | None], fields: dict[str, object], project: str, duration_ms: object
) -> None:
    import json

    from otel_observe.hooks import store
    from otel_observe.hooks.naming import name_of_file
    from otel_observe.hooks.versions import version_of

    main = getattr(sys.modules.get("__main__"), "__file__", None)
    file = os.path.abspath(main) if main and os.path.isfile(main) else ""
    script = name_of_file(file, project, os.environ.get("CLAUDE_PLUGIN_ROOT", "")) if file else ""
    row: dict[str, object] = {"source": "hook", "event": "unknown", "component": script or "python"}
    row |= {"project": project, "script": script, "file": file}
    row |= {key: _text(value, store.MAX_VALUE) for key, value in named.items() if value}
    row["version"] = row.get("version") or version_of(file, project)
    if isinstance(duration_ms, int | float) and 0 <= duration_ms < 1e12:
        row["duration_ms"] = duration_ms
    texts = {
        key: _text(value, store.MAX_QUERY if key == "query" else store.MAX_VALUE)
        for key, value in fields.items()
        if value is not None
    }
    store.write(row | {"fields": json.dumps(texts) if texts else None})


def _text(value: object, limit: int) -> str:
    if isinstance(value, list | tuple | set | frozenset):
        value = ",".join(map(str, list(value)[:MAX_LIST]))
    return " ".join(str(value)[:limit].splitlines()).encode(errors="replace").decode()
