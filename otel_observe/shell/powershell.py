"""The common PowerShell forms, rewritten as the bash that does the same."""

import re
import shlex

from otel_observe.shell.calls import TooLargeError, names
from otel_observe.shell.syntax import MAX_SYNTAX
from otel_observe.shell.words import DOCUMENT, MAX_DOCUMENTS

_HERE_STRING = re.compile(r"""@(['"])[ \t]*\n""")
_TOKEN = r"""(?xs)
    (?P<blank>[ \t]++|`\n|\#[^\n]*+)
  | (?P<operator>&&|\|\||[|;\n(){}]|[@$][({])
  | (?P<redirect>[12*]?>>?(?:&[12])?)
  | (?P<word>(?:[^\s'"|;&(){}>`,]++|'(?:[^']|'')*+'|"(?:[^"`]|`.|"")*+"|`.)++)
"""
_PIECE = r"""(?s)'((?:[^']|'')*+)'|"((?:[^"`]|`.|"")*+)"|([^'"]++)"""
_VARIABLE = r"(?s)\$(?:env:)?(\w+)|`(.)|\$\("
# How a line starts that bash would not run.
_CMDLET = re.compile(
    r"""(?x)(?:cd\ [^;&\n]{1,300}+(?:;|&&|\n)\ *)?
    (?: \(?(?:Get|Set|Add|Remove|New|Copy|Move|Rename|Select|Test|Write|Push)-[A-Z][a-z]
      | \$env: | \$\w+\ =\  | &\ [\w.'"] | @['"]\r?\n | \.\\\.?\w
      | ['"][^|]{0,2000}+\|\ *(?:Set-Content|Add-Content|Out-File)\  )"""
)

_PROGRAMS = {
    alias: program
    for program, aliases in {
        "cat": "get-content gc type cat",
        "cd": "set-location sl cd chdir",
        "pushd": "push-location",
        "popd": "pop-location",
        "rm": "remove-item ri rm del erase rd rmdir",
        "cp": "copy-item cpi copy cp",
        "mv": "move-item mi move mv",
        "rename": "rename-item ren rni",
        "touch": "new-item ni",
        "tee": "set-content out-file tee-object add-content ac",
        "grep": "select-string sls",
        "ls": "get-childitem gci dir ls",
        "test": "test-path",
        "which": "get-command gcm",
        "echo": "write-output write-host",
        "head": "select-object select",
        "sort": "sort-object where-object foreach-object measure-object out-string format-table format-list "
        "% ?",
    }.items()
    for alias in aliases.split()
}
_VALUED = names(
    "-path -literalpath -filepath -destination -newname -value -encoding -totalcount -head -tail -first "
    "-last -skip -itemtype -type -erroraction -ea -pattern -filter -include -exclude -context -name -width "
    "-index"
)
_KEYWORDS = names("if elseif else foreach for while try catch finally do switch")


def looks_like_powershell(line: str) -> bool:
    """Codex on Windows does not say which shell ran a command."""
    return _CMDLET.match(line) is not None


def to_bash(text: str, documents: list[tuple[str, bool]]) -> str:
    text = _cut_here_strings(text, documents)
    if len(text) > MAX_SYNTAX:
        raise TooLargeError
    parts: list[str] = []
    words: list[str] = []
    redirects: list[str] = []
    operator = ""
    for token in re.finditer(_TOKEN, f"{text}\n"):
        if token.lastgroup == "redirect":
            redirects.append(token[0].replace("*", "&"))
        elif token.lastgroup == "word" and redirects and redirects[-1].endswith(">"):
            redirects.append("/dev/null" if token[0].lower() == "$null" else _word(token[0]))
        elif token.lastgroup == "word":
            words.append(token[0])
        elif token.lastgroup == "operator":
            if command := _command(words):
                parts += [operator, command, *redirects] if parts else [command, *redirects]
                operator = ";"
            if token[0] in ("&&", "||", "|"):
                operator = token[0]
            words, redirects = [], []
    # A native program's exit code outlasts the cmdlets that it is piped into, but agents' shells differ in
    # whether they report it. Read as a bash pipe, the output decides.
    return " ".join(parts)


def _cut_here_strings(text: str, documents: list[tuple[str, bool]]) -> str:
    kept = []
    position = 0
    while (opener := _HERE_STRING.search(text, position)) and (
        end := text.find(f"\n{opener[1]}@", opener.end() - 1)
    ) >= 0:
        if len(documents) >= MAX_DOCUMENTS:
            raise TooLargeError
        kept += [text[position : opener.start()], f"{DOCUMENT}{len(documents)}"]
        documents.append((text[opener.end() : end + 1], opener[1] == '"'))
        position = end + 3
    return "".join(kept) + text[position:]


def _command(words: list[str]) -> str:
    if not words or words[0].lower() in _KEYWORDS or words[0][0] in "-[" or re.match(r"\.\w+$", words[0]):
        return ""
    if words[0][0] == "$":
        return _assignment(words)
    if words[0].startswith(DOCUMENT):
        return f"cat < {_word(words[0])}"
    cmdlet = words[0].lower()
    if cmdlet in _PROGRAMS:
        return _cmdlet(cmdlet, words[1:])
    if len(words) == 1 and words[0][0] in "'\"":
        return f"echo {_word(words[0])}"
    return " ".join(map(_word, words))


def _assignment(words: list[str]) -> str:
    found = re.fullmatch(r"(?s)\$(?:env:)?([A-Za-z_]\w*) ?= ?(.*)", " ".join(words[:3]))
    if not found:
        return ""
    value = words[2:] if words[1:2] == ["="] else [found[2]]
    if value and value[0][:1] in ("'", '"'):
        return f"{found[1]}={_word(value[0])}"
    command = _command(value) if value and value[0][:1].isalpha() else ""
    return f"{found[1]}=$({command})" if command else f"{found[1]}=$_"


def _cmdlet(cmdlet: str, arguments: list[str]) -> str:
    program = _PROGRAMS[cmdlet]
    options: dict[str, str] = {}
    operands: list[str] = []
    rest = iter(arguments)
    for word in rest:
        flag = word.lower()
        if flag in ("-path", "-literalpath", "-filepath"):
            operands.insert(0, _word(next(rest, "")))
        elif flag[0] == "-":
            options[flag] = _word(next(rest, "")) if flag in _VALUED else ""
        else:
            operands.append(_word(word))
    operands += [options[flag] for flag in ("-destination", "-newname", "-value") if flag in options]
    if program == "tee":
        return _write(
            operands, cmdlet in ("add-content", "ac") or "-append" in options, cmdlet == "tee-object"
        )
    if program in ("cat", "head"):
        program = _reader(program, options)
    elif program == "touch" and "dir" in options.get("-itemtype", options.get("-type", "")).lower():
        program = "mkdir"
    elif program == "touch":
        operands = operands[:1]
    elif program == "rename" and len(operands) == 2:
        folder = operands[0].rpartition("/")[0]
        program, operands[1] = (
            "mv",
            f"{folder}/{operands[1]}" if folder and "'" not in folder else operands[1],
        )
    elif program == "grep" and "-pattern" in options:
        operands.insert(0, options["-pattern"])
    return " ".join([":" if "-whatif" in options else program, *operands])


def _reader(program: str, options: dict[str, str]) -> str:
    first = options.get("-totalcount") or options.get("-head") or options.get("-first")
    last = options.get("-tail") or options.get("-last")
    skipped = f"tail -n +{options['-skip']} | " if program == "head" and "-skip" in options else ""
    if first or last:
        return f"{skipped}head -n {first}" if first else f"{skipped}tail -n {last}"
    return f"{skipped}cat"


def _write(operands: list[str], append: bool, shown: bool) -> str:
    if not operands:
        return ":"
    if shown:
        return f"tee {'-a ' * append}{operands[0]}"
    source = "cat"
    if operands[1:]:
        source = f"cat < {operands[1]}" if operands[1].startswith(DOCUMENT) else f"echo {operands[1]}"
    return f"{source} {'>>' if append else '>'} {operands[0]}"


def _word(word: str) -> str:
    """Backslashes become slashes, except in quoted text that has spaces and is no Windows path."""
    pieces = []
    for single, double, bare in re.findall(_PIECE, word):
        text = single.replace("''", "'") or double.replace('""', '"') or bare
        if " " not in text or text[1:3] == ":\\":
            text = text.replace("\\", "/")
        if single or ("$" not in text and "`" not in text):
            pieces.append('"$_"' if "*" in text and " " not in text else shlex.quote(text))
        else:
            escaped = text.replace("\\", "\\\\").replace('"', '\\"')
            pieces.append('"' + re.sub(_VARIABLE, _expansion, escaped).replace("`", "") + '"')
    return "".join(pieces) or "''"


def _expansion(found: re.Match[str]) -> str:
    if found[1]:
        return "$?" if found[1].upper() == "LASTEXITCODE" else f"${{{found[1]}}}"
    return {"n": "\n", "t": "\t", "$": "\\$"}.get(found[2], "${_}")
