"""Splits a hook's shell line into commands. The wrapper needs this too, and cannot wait for `re` or a grammar."""

# Stands for a value that only the shell would know.
UNKNOWN = "\x01"
MAX_LINE = 16_384

_SEPARATORS = frozenset(";&|()\n")


def split_commands(line: str, variables: dict[str, str]) -> list[list[str]]:
    """Each simple command's words, with quotes removed, variables filled in and redirections left out.

    A subshell's brackets are commands of their own. Patterns of `case` and `[[`, and arrays, are left out.
    """
    return _Splitter(line[:MAX_LINE].replace("\0", UNKNOWN), dict(variables)).split()


def is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


class _Splitter:
    def __init__(self, line: str, variables: dict[str, str]) -> None:
        self.line, self.at, self.variables = line, 0, variables

    def split(self) -> list[list[str]]:
        commands: list[list[str]] = [[]]
        is_target = False
        while self.at < len(self.line):
            char = self.line[self.at]
            if char in "<>":
                if self.line.startswith("<<", self.at) and not self.line.startswith("<<<", self.at):
                    # What follows is a document, not commands.
                    break
                while self.line[self.at : self.at + 1] in ("<", ">", "&"):
                    self.at += 1
                is_target = True
            elif char in _SEPARATORS:
                self._remember(commands[-1])
                commands += [[char], []] if char in "()" else [[]]
                self.at += 1
                if self.line.startswith(";;", self.at - 1):
                    self.at += 1
                    self._skip_pattern()
            elif char.isspace() or self.line.startswith("\\\n", self.at):
                self.at += 1 if char.isspace() else 2
            elif char == "#":
                self._until("\n")
                commands.append([])
            else:
                word = self._word()
                if not is_target and not (word.isdigit() and self.line[self.at : self.at + 1] in ("<", ">")):
                    commands[-1].append(word)
                    self._skip_data(commands)
                is_target = False
        return [words for words in commands if words]

    def _skip_data(self, commands: list[list[str]]) -> None:
        """After some words, brackets and bars separate no commands."""
        words = commands[-1]
        if words[-1] == "[[":
            end = self.line.find(" ]]", self.at)
            self.at = max(end, self.at)
        elif words[-1] == "in" and words[-3:-2] == ["case"]:
            commands.append([])
            self._skip_pattern()
        elif words[-1].endswith("=") and self.line.startswith("(", self.at):
            self._until(")")
            words[-1] += UNKNOWN

    def _skip_pattern(self) -> None:
        if not self.line[self.at :].lstrip().startswith("esac"):
            self._until(")")

    def _remember(self, words: list[str]) -> None:
        if "cd" in words or "pushd" in words:
            self.variables["PWD"] = UNKNOWN
        if all(is_assignment(word) or word == "export" for word in words):
            self.variables.update(word.partition("=")[::2] for word in words)

    def _word(self) -> str:
        parts, is_quoted = [], False
        if self.line[self.at : self.at + 2].rstrip("/ ;&") == "~":
            parts.append(self.variables.get("HOME", UNKNOWN))
            self.at += 1
        while self.at < len(self.line):
            char = self.line[self.at]
            if not is_quoted and (char.isspace() or char in _SEPARATORS or char in "<>"):
                break
            self.at += 1
            following = self.line[self.at : self.at + 1]
            if char == '"':
                is_quoted = not is_quoted
            elif char == "'" and not is_quoted:
                parts.append(self._until("'"))
            elif char == "\\" and following in ('"', "'", "$", "`", " ", "\\", ";", "(", ")"):
                parts.append(following)
                self.at += 1
            elif char == "`":
                parts.append(self._output_of(self._until("`")))
            else:
                parts.append(self._expansion() if char == "$" else char)
        return "".join(parts)

    def _until(self, end: str, opener: str = "") -> str:
        start, depth = self.at, 1
        while self.at < len(self.line) and depth:
            depth += (self.line[self.at] == opener) - (self.line[self.at] == end)
            self.at += 1
        return self.line[start : self.at - (depth == 0)]

    def _output_of(self, command: str) -> str:
        if command.strip() == "pwd":
            return self.variables.get("PWD", UNKNOWN)
        is_root = command.strip().startswith("git rev-parse --show-toplevel")
        return self.variables.get("CLAUDE_PROJECT_DIR", UNKNOWN) if is_root else UNKNOWN

    def _expansion(self) -> str:
        opener = self.line[self.at : self.at + 1]
        if opener in ("(", "{"):
            self.at += 1
            if opener == "(":
                return self._output_of(self._until(")", "("))
            return self.variables.get(self._until("}", "{").partition(":-")[0], UNKNOWN)
        start = self.at
        while self.at < len(self.line) and (self.line[self.at].isalnum() or self.line[self.at] == "_"):
            self.at += 1
        return self.variables.get(self.line[start : self.at], UNKNOWN)
