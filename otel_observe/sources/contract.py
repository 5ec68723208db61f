"""The targets for agents in archfit's fitness contract, which archfit loads but does not evaluate."""

from pathlib import Path

import msgspec

from otel_observe.config.archfit import find_file, read_yaml
from otel_observe.model.account import Problem
from otel_observe.model.comparison import Target
from otel_observe.model.errors import UsageError

CONTRACT_STEM = ".archfit-contract"


class _SoftTarget(msgspec.Struct):
    metric: str | None = None
    target: float | None = None


class _Contract(msgspec.Struct):
    soft_targets: list[_SoftTarget] | None = None


def read_contract(root: Path) -> list[Target]:
    """Targets on other metrics and on principles are archfit's own, and are left to it."""
    path = find_file(root, CONTRACT_STEM)
    if path is None:
        return []
    contract = read_yaml(path, _Contract)
    if isinstance(contract, Problem):
        raise UsageError(str(contract))
    targets = []
    for entry in contract.soft_targets or ():
        if entry.metric and entry.metric.lower().startswith("agent_"):
            if entry.target is None:
                raise UsageError(f"{path}: the soft target on {entry.metric} has no `target`")
            targets.append(Target(entry.metric, entry.target, None, str(path)))
    return targets
