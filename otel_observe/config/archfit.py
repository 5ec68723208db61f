"""What archfit's files say about a repository: its risky paths and its own test commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from otel_observe.config.settings import Config, LoadedConfig
from otel_observe.config.text import read_text
from otel_observe.model.account import Problem
from otel_observe.model.globs import compile_globs

SUFFIXES = (".yaml", ".yml", ".json")
HIGH_TIERS = ("high", "critical")

T = TypeVar("T")


class _Layer(msgspec.Struct):
    command: str = ""


class _Settings(msgspec.Struct):
    risk_tiers: dict[str, list[str] | None] | None = None
    verification: dict[str, _Layer] | None = None


def find_file(root: Path, stem: str, suffixes: Sequence[str] = SUFFIXES) -> Path | None:
    return next((path for suffix in suffixes if (path := root / (stem + suffix)).is_file()), None)


def read_yaml(path: Path, shape: type[T]) -> T | Problem:
    import yaml

    try:
        text = read_text(path)
        # JSON is often indented with tabs, which YAML refuses.
        text = text.replace("\t", " ") if text.lstrip().startswith("{") else text
        return msgspec.convert(yaml.safe_load(text) or {}, shape, strict=False)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        return Problem(str(path), line, f"not valid YAML: {error.problem}")
    except (OSError, ValueError, RecursionError, yaml.YAMLError, msgspec.ValidationError) as error:
        return Problem(str(path), None, f"cannot be used: {error}")


def read_archfit(root: Path) -> LoadedConfig:
    path = find_file(root, ".archfit")
    if path is None:
        return LoadedConfig(Config())
    settings = read_yaml(path, _Settings)
    if isinstance(settings, Problem):
        return LoadedConfig(Config(), problems=[settings])
    tiers = settings.risk_tiers or {}
    globs = [glob for tier, listed in tiers.items() if tier.lower() in HIGH_TIERS for glob in listed or ()]
    try:
        compile_globs(globs)
    except ValueError as error:
        return LoadedConfig(Config(), problems=[Problem(str(path), None, f"risk_tiers: {error}")])
    commands = [layer.command for layer in (settings.verification or {}).values() if layer.command]
    return LoadedConfig(Config(test_commands=commands, dangerous_paths=globs), [str(path)])
