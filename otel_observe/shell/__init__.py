"""What a command line did."""

from otel_observe.shell.calls import WHOLE_REPO, Effects, Result
from otel_observe.shell.command import Command, Shell
from otel_observe.shell.patch import parse_patch

__all__ = ["WHOLE_REPO", "Command", "Effects", "Result", "Shell", "parse_patch"]
