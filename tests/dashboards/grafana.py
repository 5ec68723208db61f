"""Reads the shipped dashboards, and fills in variables as Grafana's Prometheus and Loki data sources do."""

import json
import re
import time

from dashboards.generator import FOLDER

DASHBOARDS = {
    file.stem: json.loads(file.read_text(encoding="utf-8")) for file in sorted(FOLDER.glob("*.json"))
}


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def targets(dashboard, kind):
    return [
        (panel, target)
        for panel in panels(dashboard)
        for target in panel["targets"]
        if target["datasource"]["type"] == kind
    ]


def variables(dashboard):
    return {variable["name"]: variable for variable in dashboard["templating"]["list"]}


def fill(text, dashboard, chosen, now=None):
    """A variable that is not in `chosen` has its default."""
    built_in = {"__to:date:seconds": str(int(now or time.time())), "__range": "30d"}

    def value(match):
        name = match[1] or match[2]
        if name in built_in:
            return built_in[name]
        variable = variables(dashboard)[name]
        if name not in chosen:
            default = variable["current"]["value"]
            return variable["allValue"] if default == "$__all" else default
        if not variable.get("multi"):
            return chosen[name]
        return re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", chosen[name].replace("\\", "\\" * 4))

    return re.sub(r"\$\{([\w:]+)\}|\$(\w+)", value, text)
