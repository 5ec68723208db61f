"""Users' text made inert for Markdown.

Escapes are not enough: GitHub finds mentions, issue numbers and emoji after it has undone them.
Only code is left alone, so whatever is not a plain word becomes code.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from otel_observe.model.text import visible
from otel_observe.report.wording import code_spans

_PLAIN = re.compile(r"\(?(?:[^\W\d_]+(?:['-][^\W\d_]+)*|\d{1,6}(?:[.,]\d{1,3})*%?)?\)?[.,:;]?")


def code(text: str) -> str:
    text = visible(text)
    if not text:
        return ""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if text.strip(" ") and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def prose(text: str) -> str:
    """A sentence that may hold anything. It must not start a line, where `1.` would begin a list."""
    # Code spans that touch would run their fences together, so they are joined first.
    runs = groupby(_pieces(visible(text)), key=lambda piece: piece[1])
    return "".join((code if is_code else str)("".join(piece for piece, _ in run)) for is_code, run in runs)


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    for piece, is_code in code_spans(text):
        if is_code:
            yield piece, True
            continue
        for word in filter(None, re.split("( +)", piece)):
            if not word.strip(" ") or _PLAIN.fullmatch(word):
                yield word, False
            elif word[-1] in ".,:;":
                yield from ((word[:-1], True), (word[-1], False))
            else:
                yield word, True


def table_row(cells: Iterable[str]) -> str:
    # A pipe ends a cell even inside code.
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def table_head(titles: Sequence[str], alignment: str) -> str:
    """`alignment` has an `l` or an `r` for each column."""
    return table_row(titles) + "\n" + table_row("--:" if side == "r" else ":--" for side in alignment)
