"""Facts about repo-relative paths."""

ROOT = "."
PROSE_SUFFIXES = (".md", ".mdx", ".rst", ".txt", ".adoc")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or ROOT


def is_code(path: str) -> bool:
    return not path.lower().endswith(PROSE_SUFFIXES)


def is_within(path: str, folder: str) -> bool:
    return folder in (ROOT, path) or path.startswith(folder + "/")
