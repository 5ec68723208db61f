"""The bash grammar, with its limits and the repairs that its trees need."""

from functools import cache
from typing import TYPE_CHECKING

from otel_observe.shell.calls import TooLargeError

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# Characters of a line, not counting its here-documents.
MAX_SYNTAX = 100_000
# The grammar takes quadratic time and memory over a pipeline with an error in it.
MAX_BARS = 1_000


class Stage:
    """One command or compound in a chain, with the operator before it."""

    __slots__ = ("negated", "node", "operator", "redirects")

    def __init__(self, node: "Node", operator: str, negated: bool) -> None:
        self.node = node
        self.operator = operator
        self.negated = negated
        self.redirects: list[Node] = []


@cache
def _bash() -> "Language":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def parse(text: str) -> "Node":
    from tree_sitter import Parser

    if len(text) > MAX_SYNTAX or text.count("|") > MAX_BARS:
        raise TooLargeError
    return Parser(_bash()).parse(text.encode(errors="replace")).root_node


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def stages(statement: "Node") -> list[Stage]:
    """A chain from left to right.

    The grammar reads `a && b 2>&1 | c` as `(a && b) 2>&1 | c`, so its grouping is not used.
    """
    found: list[Stage] = []
    operator = ""
    negated = False
    pending = [statement]
    while pending:
        node = pending.pop()
        kind = node.type
        if kind in ("list", "pipeline", "redirected_statement", "negated_command"):
            pending += reversed(node.children)
        elif kind in ("&&", "||", "|", "|&"):
            operator = "|" if kind == "|&" else kind
        elif kind == "!":
            negated = True
        elif kind.endswith("_redirect") and found and not operator:
            found[-1].redirects.append(node)
        elif kind != "comment":
            found.append(Stage(node, operator, negated))
            operator, negated = "", False
    return found
