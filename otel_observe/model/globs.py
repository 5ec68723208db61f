"""Path globs, as in `.gitignore`."""

from collections.abc import Callable, Sequence


def compile_globs(globs: Sequence[str]) -> Callable[[str], bool]:
    """A test for repo-relative paths. Raises ValueError on a malformed glob."""
    if not globs:
        return lambda _path: False
    import pathspec

    return pathspec.PathSpec.from_lines("gitignore", [glob.removeprefix("./") for glob in globs]).match_file
