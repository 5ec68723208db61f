"""The version of the code that ran."""

import os

from otel_observe.hooks.places import lineage, read_start, relative_to

UNKNOWN = "unknown"
MAX_HASHED_BYTES = 1 << 18


def version_of(file: str, project: str) -> str:
    """What a `VERSION` or manifest between the file and the project's root says, else the file's checksum."""
    if not os.path.isfile(file):
        return UNKNOWN
    folders = lineage(os.path.dirname(file))
    is_inside = relative_to(file, project) is not None
    # Outside the project, a file far above the script describes something else.
    for folder in (
        [each for each in folders if relative_to(each, project) is not None] if is_inside else folders[:2]
    ):
        if declared := _declared(folder):
            return declared
    from binascii import crc32

    return f"crc-{crc32(read_start(file, MAX_HASHED_BYTES), os.path.getsize(file) & 0xFFFFFFFF):08x}"


def _declared(folder: str) -> str:
    manifest = (
        read_start(folder + "/manifest.json", 1 << 16).partition(b'"frameworkVersion"')[2].split(b'"', 2)
    )
    text = manifest[1] if len(manifest) > 2 else read_start(folder + "/VERSION", 256).strip()
    is_version = len(text) <= 40 and text.translate(None, b".-+_").isalnum()
    return text.decode() if is_version else ""
