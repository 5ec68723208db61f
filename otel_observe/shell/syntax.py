"""The bash grammar, with its limits and the repairs that its trees need."""

import re
from functools import cache
from typing import TYPE_CHECKING

from otel_observe.shell.calls import TooLargeError

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# Characters of a line, not counting its here-documents.
MAX_SYNTAX = 100_000
# The grammar takes quadratic time to recover from some errors, above all in a pipeline.
MAX_PIPES_AND_EXPANSIONS = 1_000
# Operators and brackets outside quotes.
MAX_OPERATORS = 2_000

QUOTED = re.compile(r"""\\.|'[^']*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)


_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_SPELLED_OUT = re.compile(r"__u(?!0000[0-7])((?:0[0-9a-f]|10)[0-9a-f]{4})")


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

    if len(text) > MAX_SYNTAX or sum(map(text.count, ("|", "$(", "${", "$["))) > MAX_PIPES_AND_EXPANSIONS:
        raise TooLargeError
    if len(text) > MAX_OPERATORS and sum(map(QUOTED.sub("", text).count, "<>()[]{}|&;`")) > MAX_OPERATORS:
        raise TooLargeError
    if not text.isascii():
        # tree-sitter-bash 0.25 can crash the process on a high code point, so it sees only ASCII.
        text = _NOT_ASCII.sub(lambda found: f"__u{ord(found[0]):06x}", text)
    return Parser(_bash()).parse(text.encode()).root_node


def text_of(node: "Node") -> str:
    text = (node.text or b"").decode()
    return _SPELLED_OUT.sub(lambda found: chr(int(found[1], 16)), text) if "__u" in text else text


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
