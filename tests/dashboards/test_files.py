import json
import re
import subprocess
from itertools import combinations

import pytest
import yaml

from dashboards.generator import FOLDER, generated_files
from tests.dashboards.grafana import DASHBOARDS, fill, panels, targets, variables
from tests.stack.programs import program

each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)

COUNT_ERRORS = """
import {parser} from '@grafana/lezer-logql';
const errors = (query) => {
  let found = 0;
  parser.parse(query).iterate({enter: (node) => { found += node.type.isError; }});
  return found;
};
console.log(JSON.stringify(JSON.parse(process.argv[1]).map(errors)));
"""


def test_the_committed_files_are_what_the_generator_writes():
    committed = {
        file.name: file.read_text(encoding="utf-8")
        for file in FOLDER.iterdir()
        if file.suffix in (".json", ".yml")
    }
    assert committed == generated_files(), "run `python -m dashboards.generator`"


@each_dashboard
def test_panels_have_their_own_ids_and_do_not_overlap(dashboard):
    everything = dashboard["panels"]
    assert len({panel["id"] for panel in everything}) == len(everything)
    boxes = [panel["gridPos"] for panel in everything]
    assert all(box["x"] + box["w"] <= 24 for box in boxes)
    cells = [
        {(box["x"] + x, box["y"] + y) for x in range(box["w"]) for y in range(box["h"])} for box in boxes
    ]
    assert not any(one & other for one, other in combinations(cells, 2))


@each_dashboard
def test_each_panel_asks_a_question_and_names_each_query_once(dashboard):
    for panel in panels(dashboard):
        assert panel["description"].endswith("?")
        assert len({target["refId"] for target in panel["targets"]}) == len(panel["targets"])


@each_dashboard
def test_no_data_source_is_fixed_and_every_variable_exists(dashboard):
    for panel in panels(dashboard):
        for source in (each["datasource"] for each in (panel, *panel["targets"])):
            assert variables(dashboard)[source["uid"].strip("${}")]["query"] == source["type"]
    used = set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(dashboard)))
    assert used == set(variables(dashboard)) >= {"datasource", "repo", "agent", "prefix", "window"}


@each_dashboard
def test_variables_used_as_patterns_are_ones_that_grafana_escapes(dashboard):
    names = {
        name
        for panel in panels(dashboard)
        for target in panel["targets"]
        for name in re.findall(r'=~"\(?\$(\w+)', target["expr"])
    }
    assert names
    assert all(variables(dashboard)[name]["multi"] for name in names)


def test_every_alert_has_a_runbook_entry_that_says_what_to_check_and_change():
    runbook = (FOLDER.parent / "docs/runbook.md").read_text(encoding="utf-8")
    entries = dict(section.split("\n", 1) for section in runbook.split("\n## ")[1:])
    groups = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
    assert set(entries) == {rule["alert"] for group in groups for rule in group["rules"]}
    assert all("**Check.**" in text and "**Change.**" in text for text in entries.values())


@pytest.mark.stack
def test_log_queries_parse_with_grafanas_grammar():
    folder = program("logql-grammar")
    chosen = {"repo": "hand book", "prefix": "apps/[id] (v1.0)"}
    queries = [
        fill(target["expr"], each, chosen)
        for each in DASHBOARDS.values()
        for _, target in targets(each, "loki")
    ]
    command = ["node", "--input-type=module", "-e", COUNT_ERRORS, json.dumps([*queries, '{a="b"} | | c'])]
    *ours, broken = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
    assert queries
    assert ours == [0] * len(queries)
    assert broken
