"""Which project a folder belongs to. On a hook's own path: no pathlib, re or typing."""

import os

_SETTINGS_FOLDERS = (".claude", ".ai-badger")


def lineage(folder: str) -> list[str]:
    """The folder and each one above it."""
    folders = [folder]
    while (parent := os.path.dirname(folders[-1])) != folders[-1] and parent:
        folders.append(parent)
    return folders


def relative_to(path: str, folder: str) -> str | None:
    """With `/`, or None if the path is not inside the folder."""
    start = os.path.normcase(folder).rstrip(os.sep) + os.sep
    if not folder or not (os.path.normcase(path) + os.sep).startswith(start):
        return None
    return path[len(start) :].replace(os.sep, "/")


def read_start(path: str, size: int = 4096) -> bytes:
    """Nothing if it is no regular file: a named pipe would hang the hook."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(size)
    except (OSError, ValueError):
        pass
    return b""


def checkout_of(folder: str) -> str:
    """The nearest folder with a `.git`. A home folder kept in git is nobody's project."""
    home = os.path.expanduser("~")
    found = (each for each in lineage(folder) if each != home and os.path.lexists(each + "/.git"))
    return next(found, "")


def project_of(folder: str) -> str:
    """The nearest folder that registers hooks or is a checkout; else the folder itself."""
    home = os.path.realpath(os.path.expanduser("~"))
    for each in lineage(folder):
        if each == home:
            break
        if any(os.path.lexists(f"{each}/{name}") for name in (*_SETTINGS_FOLDERS, ".git")):
            return each
    return folder


def in_main_checkout(path: str) -> tuple[str, str]:
    """A path as it is in its repository's main checkout, and that checkout. They differ in a worktree."""
    path = os.path.realpath(path)
    root = checkout_of(path)
    pointer = os.fsdecode(read_start(root + "/.git")).removeprefix("gitdir:").strip() if root else ""
    if not pointer:
        return path, root
    shared, kind = os.path.split(os.path.dirname(os.path.realpath(os.path.join(root, pointer))))
    if kind != "worktrees":
        # A submodule is a subfolder of the checkout around it.
        return path, checkout_of(os.path.dirname(root)) or root
    main = os.path.dirname(shared) if os.path.basename(shared) == ".git" else shared
    return main + path[len(root) :], main


def belongs(folder: str, project: str) -> bool:
    """Subfolders and worktrees belong to a project; another repository inside it does not."""
    if not os.path.isabs(folder) or "\0" in folder:
        return False
    (place, checkout), (top, own_checkout) = in_main_checkout(folder), in_main_checkout(project)
    return checkout == own_checkout and relative_to(place, top) is not None
