"""What `compare --json` and `check --json` print. Times are RFC 3339, in UTC."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from otel_observe.model.account import Problem

SCHEMA_VERSION = "1.0.0"


class Change(StrEnum):
    IMPROVED = "improved"
    WORSE = "worse"
    UNCLEAR = "unclear"


class BeforeAfter(Struct):
    """Null where there is nothing to divide by."""

    before: float | None
    after: float | None


class Difference(Struct):
    """One metric in two groups of sessions."""

    before: float | None
    after: float | None
    # 95%, of after less before. Null with under three sessions on a side.
    interval: tuple[float, float] | None
    verdict: Change
    # The sessions that have this metric.
    sessions_before: int
    sessions_after: int
    # True for the two counts: all figures here are then for one session, where `report` gives the sum.
    per_session: bool
    rest_of_repo: BeforeAfter | None = None


class ComparedPrefix(Struct):
    repo: str
    dir_prefix: str
    sessions_before: int
    sessions_after: int
    metrics: dict[str, Difference]


class MixChange(Struct):
    """Other agents or models did the work afterwards, which can explain a change as well as the repo can."""

    repo: str
    # Null for the whole repo.
    dir_prefix: str | None
    of: Literal["agent", "model"]
    # Sessions, by name.
    before: dict[str, int]
    after: dict[str, int]


class Comparison(Struct, kw_only=True):
    schema_version: str
    at: datetime
    # Set where `at` is the time of a commit.
    commit: str | None = None
    since: datetime | None
    until: datetime | None
    agent: str | None
    model: str | None
    # A session that ran across `at` is in both.
    sessions_before: int
    sessions_after: int
    # Of the sessions in the period, before the filters by agent and model.
    agents_seen: list[str]
    models_seen: list[str]
    # How many differences were tested. Verdicts allow for this number.
    comparisons: int
    prefixes: list[ComparedPrefix]
    mix_changes: list[MixChange]
    problems: list[Problem] = []


class Target(Struct, frozen=True):
    metric: str
    target: float
    # Null for the whole repo.
    dir_prefix: str | None
    # The file that sets it.
    source: str


class Status(StrEnum):
    MET = "met"
    MISSED = "missed"
    NO_DATA = "no_data"
    UNKNOWN_PREFIX = "unknown_prefix"


class CheckedTarget(Struct, kw_only=True):
    repo: str
    # Null for the whole repo.
    dir_prefix: str | None
    metric: str
    bound: Literal["at_most", "at_least"]
    target: float
    actual: float | None
    status: Status
    source: str
    # For an unknown prefix, the known ones that are most like it.
    similar_prefixes: list[str] = []


class Check(Struct, kw_only=True):
    schema_version: str
    since: datetime | None
    until: datetime | None
    sessions: int
    # True only if there are targets and every one is met.
    passed: bool
    targets: list[CheckedTarget]
    problems: list[Problem] = []
