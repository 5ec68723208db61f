"""The report as SARIF 2.1.0: a rule for each reason, and a result for each reason of each hotspot."""

import hashlib
import json
import re
from typing import Any, NamedTuple
from urllib.parse import quote

from otel_observe._version import __version__
from otel_observe.analysis.hotspots import MAX_FAILURES_A_SESSION, MAX_TIMES_TYPICAL_FAN_OUT
from otel_observe.model.report import Hotspot, Reason, Report
from otel_observe.model.text import counted, visible
from otel_observe.report import wording

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


class _Rule(NamedTuple):
    principle: str
    description: str
    help: str


_RULES = {
    Reason.RETRY_COUNT: _Rule(
        "P4",
        f"More than {MAX_FAILURES_A_SESSION} commands fail in the average agent session that runs one here.",
        "Make the failing command work in a fresh checkout, or name the one that works in AGENTS.md.",
    ),
    Reason.READ_FAN_OUT: _Rule(
        "P1",
        f"For each file that they edit here, agents read more than {MAX_TIMES_TYPICAL_FAN_OUT} times "
        "as many files as is typical of the repository.",
        "Write down in AGENTS.md what this directory needs from elsewhere, or move that behind one interface.",
    ),
    Reason.UNVERIFIED: _Rule(
        "P4",
        "Most agent sessions that change code here never get a test to pass, though most elsewhere do.",
        "Give the directory a test command that passes, and name it in AGENTS.md.",
    ),
}


def render_sarif(report: Report) -> dict[str, Any]:
    # One run however many repos there are: GitHub refuses a file with two runs of one category.
    repos = sorted({hotspot.repo for hotspot in report.hotspots})
    is_one_repo = len(report.repos) <= 1
    roots = {repo: "%SRCROOT%" if is_one_repo else f"REPO_{_digest(repo)[:12]}" for repo in repos}
    notifications = [{"level": "warning", "message": _message(str(problem))} for problem in report.problems]
    run = {
        "tool": {
            "driver": {"name": "otel-observe", "version": __version__, "rules": list(map(_rule, _RULES))}
        },
        "originalUriBaseIds": {
            root: {"description": _message(f"The root of {repo}.")} for repo, root in roots.items()
        },
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [
            _result(report, hotspot, reason, figures, roots[hotspot.repo])
            for hotspot in report.hotspots
            for reason, figures in zip(hotspot.reasons, wording.reasons(report, hotspot), strict=True)
        ],
    }
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(reason: Reason) -> dict[str, Any]:
    rule = _RULES[reason]
    return {
        "id": reason.value,
        "name": reason.value.title().replace("_", ""),
        "shortDescription": {"text": wording.REASON_TITLES[reason]},
        "fullDescription": {"text": rule.description},
        "help": {"text": f"{rule.help} Run `otel-observe report --report` for the evidence."},
        "defaultConfiguration": {"level": "warning"},
        "properties": {"tags": ["maintainability", wording.principle(rule.principle)]},
    }


def _result(report: Report, hotspot: Hotspot, reason: Reason, figures: str, root: str) -> dict[str, Any]:
    # No figure goes into it, so an alert stays the same alert while its numbers move.
    fingerprint = _digest(hotspot.repo, hotspot.dir_prefix, reason.value)
    uri = quote(hotspot.dir_prefix.lstrip("/") or ".", errors="backslashreplace")
    return {
        "ruleId": reason.value,
        "ruleIndex": list(_RULES).index(reason),
        "level": "note" if hotspot.confidence == "low" else "warning",
        "message": _message(_explain(report, hotspot, reason, figures)),
        "locations": [
            {
                # GitHub wants a region, even for a directory.
                "physicalLocation": {
                    "artifactLocation": {"uri": uri, "uriBaseId": root},
                    "region": {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1},
                }
            }
        ],
        # The only key that GitHub reads.
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint[:16]}:1"},
        "fingerprints": {"hotspot/v1": fingerprint},
        "properties": {
            "repo": hotspot.repo,
            "dir_prefix": hotspot.dir_prefix,
            "confidence": hotspot.confidence,
            "sessions": hotspot.sessions,
        },
    }


def _explain(report: Report, hotspot: Hotspot, reason: Reason, figures: str) -> str:
    sentences = [f"{wording.place(report, hotspot)}: {figures} ({wording.sample(hotspot)})."]
    is_about_reading = reason is Reason.READ_FAN_OUT
    if not is_about_reading:
        if hotspot.waste.failed_attempts:
            sentences.append(f"Waste: {wording.waste(hotspot.waste)}.")
        for cause in hotspot.causes[:1]:
            status = f"{counted(cause.count, 'time')}{', resolved' if cause.resolved else ''}"
            sentences.append(f"Main cause: {wording.cause_title(cause)} ({status}).")
    # Advice on locality goes with the reading and the rest with the failures, where a hotspot has both.
    has_both = Reason.READ_FAN_OUT in hotspot.reasons and len(hotspot.reasons) > 1
    sentences += [
        change.text
        for change in hotspot.recommendations
        if not has_both or (change.principle == _RULES[Reason.READ_FAN_OUT].principle) == is_about_reading
    ]
    return " ".join(sentences)


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, brackets make a link and braces a placeholder."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text))
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
