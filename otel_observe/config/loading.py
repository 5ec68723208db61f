"""Reading settings from disk."""

import re
from pathlib import Path

import msgspec

from otel_observe.config.archfit import read_archfit
from otel_observe.config.settings import Config, Grouping, LoadedConfig
from otel_observe.config.text import read_text
from otel_observe.model.errors import UsageError
from otel_observe.model.globs import compile_globs

CONFIG_NAME = ".otel-observe.toml"


def load_config(path: Path) -> Config:
    import tomllib

    try:
        text = read_text(path)
        config = msgspec.convert(tomllib.loads(text), Config)
        _check_globs(config)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except msgspec.ValidationError as error:
        raise UsageError(_explain(path, text, str(error))) from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from error
    return config


def load_repo_config(root: Path, explicit: Path | None = None) -> LoadedConfig:
    """The settings of the repository at `root`; `explicit` stands in for its own file."""
    path = explicit or root / CONFIG_NAME
    loaded = (
        LoadedConfig(load_config(path), [str(path)]) if explicit or path.is_file() else LoadedConfig(Config())
    )
    archfit = read_archfit(root)
    loaded.config.test_commands += archfit.config.test_commands
    loaded.config.dangerous_paths += archfit.config.dangerous_paths
    return LoadedConfig(loaded.config, loaded.files + archfit.files, archfit.problems)


def _check_globs(config: Config) -> None:
    compile_globs(config.dangerous_paths)
    groupings: list[Grouping] = [config, *config.repos.values()]
    for grouping in groupings:
        compile_globs([glob for _, glob in grouping.area_globs()])


def _explain(path: Path, text: str, message: str) -> str:
    """Add the line of the key that the message names, and for an unknown key the known ones."""
    unknown = re.search(r"unknown field `([^`]+)`", message)
    named = unknown or re.search(r"at `\$.*?(\w+)(?:\[[^]]*\])*`$", message)
    found = named and re.search(rf"^[ \t\[]*{re.escape(named[1])}\b", text, re.MULTILINE)
    line = f":{text.count(chr(10), 0, found.start()) + 1}" if found else ""
    keys = (Grouping if "$.repos" in message else Config).__struct_fields__
    hint = f"; the settings are {', '.join(sorted(keys))}" if unknown else ""
    return f"{path}{line}: {message.replace('$.', '')}{hint}"
