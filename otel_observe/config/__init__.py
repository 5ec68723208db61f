"""Settings from `.otel-observe.toml`, and what a repository's archfit files add to them."""

from otel_observe.config.loading import CONFIG_NAME, load_config, load_repo_config
from otel_observe.config.settings import Config, Depth, Grouping, parse_depth

__all__ = ["CONFIG_NAME", "Config", "Depth", "Grouping", "load_config", "load_repo_config", "parse_depth"]
