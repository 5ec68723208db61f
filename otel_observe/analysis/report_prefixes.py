"""How a repo was divided into prefixes, told from its report, which is all that a server gives."""

import re

from otel_observe.analysis.prefixes import AUTO_START_DEPTH, Areas, Prefixes
from otel_observe.config import Grouping
from otel_observe.model.report import Report


def split_folders(report: Report, repo: str) -> frozenset[str]:
    """Those that automatic depth has split."""
    pinned = (area for each in report.repos if each.repo == repo for area in each.pinned_areas)
    return frozenset(re.sub(r"\\(.)", r"\1", area.removesuffix("/*")) for area in pinned)


def prefixes_behind(report: Report, repo: str, grouping: Grouping) -> Prefixes:
    """The server's depth may not be ours, so it is read off the prefixes. Areas come from `grouping`."""
    areas, split = Areas(grouping), split_folders(report, repo)
    depths = (
        row.dir_prefix.count("/") + 1
        for row in report.prefixes
        if row.repo == repo and not areas.is_name(row.dir_prefix) and areas.area_of(row.dir_prefix) is None
    )
    return Prefixes(areas, AUTO_START_DEPTH if split else max(depths, default=AUTO_START_DEPTH), split)
