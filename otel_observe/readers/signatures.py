"""One line that says why a command failed, the same for the same cause, and fit to leave the machine.

Only a line of a known error shape qualifies. Of its words, those stay that are the common language of error
messages, a path inside the repo, or a name in a known place (a module, a symbol, a command, a target).
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from otel_observe.readers import error_shapes, safe_words
from otel_observe.readers.secret_shapes import (
    HIDDEN,
    OUTSIDE,
    Relative,
    has_extension,
    is_absolute,
    looks_private,
    names_a_secret,
    pattern,
    safe_path,
)
from otel_observe.readers.secrets import passed_values

MAX_SIGNATURE_CHARS = 160
_END_CHARS = 24_000  # read at each end of a long output
_MAX_LINE_CHARS = 500
_MAX_CANDIDATES = 120
_TOKEN = r"""(?x)
    (?P<url>[a-z][a-z0-9+]{1,20}://\S*)
  | (?P<quoted>(?<!\w)[bfru]?(?:'.*?(?:'(?!\w)|$)|".*?(?:(?<!\\)"(?!\w)|$)|`.*?(?:[`']|$)|\u2018.*?(?:\u2019|$)))
  | (?P<rest>[={].*)
  | (?P<word>(?:[^\s'"`=(){}\[\]<>,;:]|(?<=\w)'(?=[ts]\b)|:(?=[^\s'"`]))+)
"""


def error_signature(output: str, relative: Relative, command: str = "") -> str:
    """At most 160 characters; empty when the output has no line that is both safe and telling."""
    found = _most_telling(output)
    if found is None:
        return ""
    signature = _Line(found, relative, command).normalised()
    if len(signature) > MAX_SIGNATURE_CHARS:
        signature = signature[: MAX_SIGNATURE_CHARS - 3].rpartition(" ")[0] + " ..."
    return signature if pattern(r"[A-Za-z]{2}").search(signature.replace(OUTSIDE, "")) else ""


def _most_telling(output: str) -> str | None:
    """The first line of the best shape. Of chained Python exceptions the first is the root cause."""
    shapes = _shapes()
    best, best_rank = None, len(shapes)
    for line in _candidates(output):
        for rank, (clue, shape, template) in enumerate(shapes[:best_rank]):
            if clue in line and (match := shape.match(line)):
                best, best_rank = match.expand(template) if template else match[match.lastindex or 0], rank
                break
        if best_rank == 0:
            break
    return best


@cache
def _shapes() -> list[tuple[str, re.Pattern[str], str]]:
    return [(clue, re.compile(shape), template) for clue, shape, template in error_shapes.LINES]


def _candidates(output: str) -> list[str]:
    if len(output) > 2 * _END_CHARS:  # Lines that the cuts go through are left out.
        output = output[:_END_CHARS].rpartition("\n")[0] + "\n" + output[-_END_CHARS:].partition("\n")[2]
    if "\x1b" in output:
        output = pattern(r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\))").sub(
            "", output
        )
    has_clue = pattern(error_shapes.CLUE).search
    lines = list(dict.fromkeys(filter(has_clue, output.splitlines())))
    if len(lines) > 2 * _MAX_CANDIDATES:
        del lines[_MAX_CANDIDATES:-_MAX_CANDIDATES]
    return [(line if len(line) <= _MAX_LINE_CHARS else _shortened(line)).strip() for line in lines]


def _shortened(line: str) -> str:
    return line[:_MAX_LINE_CHARS].rpartition(" ")[0]


class _Line:
    def __init__(self, text: str, relative: Relative, command: str) -> None:
        self._text = text
        self._relative = relative
        self._command = command
        self._passed: set[str] | None = None
        self._people = pattern(r"[/\\](?:home|Users)[/\\]+([\w.-]+)").findall(text) if "/" in text else []

    def normalised(self) -> str:
        text = "".join(self._pieces())
        text = pattern(r"(?<!\S)(?:\*\*\*|N)(?:[\s,;:.()\[\]]+(?:\*\*\*|N\b))+").sub(HIDDEN, text)
        return " ".join(text.split()).rstrip(":,;.([ ")

    def _pieces(self) -> Iterator[str]:
        names = {
            match.span(group): match[group]
            for clue, shape in error_shapes.NAMES
            if clue in self._text
            for match in pattern(shape).finditer(self._text)
            for group in range(1, match.re.groups + 1)
            if match[group]
        }
        at, guarded = 0, False
        for token in pattern(_TOKEN).finditer(self._text):
            yield pattern(r"[^ :,;()\[\]<>]").sub(" ", self._text[at : token.start()])
            at = token.end()
            text = token[0]
            if token.lastgroup == "rest" or (guarded and text.lower().rstrip(".") not in _VERDICTS):
                yield HIDDEN
                return
            name = next((name for (start, end), name in names.items() if token.start() <= start < at), None)
            yield self._token(token.lastgroup, text, name)
            if token.lastgroup == "word" and name is None and self._introduces_secret(text):
                guarded = True
            elif token.lastgroup == "quoted" and name is None and names_a_secret(text) and "/" not in text:
                guarded = True
        yield pattern(r"[^)\]>]").sub("", self._text[at:])

    def _introduces_secret(self, word: str) -> bool:
        return names_a_secret(word) and not ("/" in word or has_extension(word) or _is_error_class(word))

    def _token(self, kind: str | None, text: str, name: str | None) -> str:
        if kind == "url":
            return "<url>"
        if kind == "word":
            word = text.rstrip(".!?")
            return self._word(word, name is not None) + text[len(word) :][:1] if word else ""
        quote, inner = ("'" if text[0] in "bfru\u2018" else text[0]), text.lstrip("bfru")[1:-1]
        if name == inner or is_absolute(inner) or (has_extension(inner) and " " not in inner):
            return quote + self._word(inner, name == inner) + quote
        return quote + (inner if pattern(r"[(){}\[\];,:<>=.]{1,2}").fullmatch(inner) else HIDDEN) + quote

    def _word(self, word: str, is_name: bool) -> str:
        if _is_common(word):
            return word if not self._was_passed(word, common=True) else HIDDEN
        if pattern(r"[-#v]?\d[\d.,:]*(?:[a-zµ%]{1,3}|(?:\d*\.?\d*[hms])+)?|0x[0-9a-fA-F]+").fullmatch(word):
            return word if is_name and not self._was_passed(word) else "N"
        path = pattern(r"(?::\d+)+$").sub("", word)
        file, colons, test = path.partition("::")
        if is_absolute(file) or has_extension(file) or file.startswith(("./", "../")):
            shown = self._path(file)
            if colons and is_name and not looks_private(test) and pattern(r"[\w:]+").fullmatch(test):
                shown += colons + test
        elif is_name or _is_error_class(word) or pattern(error_shapes.CODE).fullmatch(word):
            is_safe = pattern(r"-{0,2}[@\w$][\w./:@$+#-]{0,100}").fullmatch(word) and "@" not in word[1:]
            shown = word if is_safe and not looks_private(word) else HIDDEN
        else:
            return HIDDEN
        return HIDDEN if shown != OUTSIDE and self._was_passed(shown) else shown

    def _path(self, path: str) -> str:
        program = path.rpartition("/")[2]
        if program in safe_words.PROGRAMS and "/bin/" in path:
            return program
        if pattern(r"(?:^|[/\\])(?:tmp[\w.]{6,}|go-build\d|pytest-(?:of-|\d))").search(path):
            return OUTSIDE
        if not is_absolute(path) and pattern(r"(?i)[/\\](?:home|users)[/\\]+[^/\\]+ $").search(
            self._text.partition(path)[0]
        ):
            return OUTSIDE  # the rest of a home folder with a space in its name
        return safe_path(path.removeprefix("./"), self._relative)

    def _was_passed(self, word: str, *, common: bool = False) -> bool:
        """Whether the word echoes a value that the command gave, or names a person."""
        if common:
            # `MODE=error` must not cost every message that word; `PASSWORD=error` must.
            return word in self._command and word in _called_secrets(self._command)
        parts = {word, *pattern(r"[^\w-]+").split(word)} - {""}
        if not parts.isdisjoint(self._people) and not has_extension(word):
            return True
        if not any(part in self._command for part in parts | set(pattern(r"[_-]").split(word))):
            return False
        if self._passed is None:
            self._passed = {value for value in passed_values(self._command) if not _is_common(value)}
        if "/" in word or has_extension(word):  # `PYTHONPATH=src` must not hide every file under src
            return word in self._passed or any(value in word for value in _called_secrets(self._command))
        return any(value in parts or (len(value) > 5 and value in word) for value in self._passed)


# All that may follow a word such as "password" or "token".
_VERDICTS = frozenset(
    """authentication constraint denied error expired failed for found has invalid is missing not or provided
    required set token unique user value verification violates was""".split()
)


@lru_cache(maxsize=8)
def _called_secrets(command: str) -> set[str]:
    return passed_values(command, only_secrets=True)


@lru_cache(maxsize=4096)
def _is_common(word: str) -> bool:
    word = word.lower()
    stems = {
        word,
        *(word.removesuffix(ending) for ending in ("s", "es", "d", "ed", "ing", "ly", "(s)", "'s")),
    }
    if word.endswith("ing"):
        stems.add(word[:-3] + "e")
    return not safe_words.ERROR_WORDS.isdisjoint(stems)


def _is_error_class(word: str) -> bool:
    return bool(pattern(error_shapes.ERROR_CLASS).fullmatch(word))
