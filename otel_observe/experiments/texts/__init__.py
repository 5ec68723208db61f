"""Where each agent's transcript keeps the text that the model saw or wrote, by the readers' names for them."""

from otel_observe.experiments.passages import Collector
from otel_observe.experiments.texts.antigravity import Antigravity
from otel_observe.experiments.texts.claude_code import ClaudeCode
from otel_observe.experiments.texts.codex import Codex
from otel_observe.experiments.texts.copilot_cli import Copilot
from otel_observe.experiments.texts.gemini_cli import Gemini

COLLECTORS: dict[str, type[Collector]] = {
    "antigravity": Antigravity,
    "claude-code": ClaudeCode,
    "codex": Codex,
    "copilot-cli": Copilot,
    "gemini-cli": Gemini,
}
