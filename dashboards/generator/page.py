"""What the dashboards share: variables, settings and layout."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import (
    Dashboard,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from dashboards.generator.panels import PROMETHEUS
from dashboards.generator.queries import Scope
from otel_observe.analysis import gauges
from otel_observe.analysis.catalogue import Measure
from otel_observe.analysis.period import WINDOWS

TAG = "otel-observe"
DEFAULT_WINDOW = "30d"


def option(value: str, text: str = "") -> VariableOption:
    return VariableOption(text=text or value, value=value)


def variables(*, one_directory: bool) -> list[Any]:
    commands = gauges.MEASURE_GAUGES[Measure.COMMANDS]
    in_repo = Scope().where(repo='=~"$repo"').selector(commands)
    return [
        dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"),
        _label_variable("repo", "Repo", f"label_values({commands.prometheus_name}, repo)", not one_directory),
        _label_variable("agent", "Agent", f"label_values({in_repo}, agent)", True),
        _label_variable("prefix", "Directory", f"label_values({in_repo}, dir_prefix)", not one_directory),
        dashboard.CustomVariable("window")
        .label("Window")
        .description("The period that figures cover. The time picker moves only daily charts and logs.")
        .values(",".join(WINDOWS))
        .options([option(window) for window in WINDOWS])
        .current(option(DEFAULT_WINDOW))
        .allow_custom_value(False),
    ]


def _label_variable(name: str, label: str, query: str, has_all: bool) -> dashboard.QueryVariable:
    # Always multi-value, since Grafana regex-escapes only those.
    variable = (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(PROMETHEUS)
        .query(query)
        .definition(query)
        .multi(True)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )
    return (
        variable.include_all(True).all_value(".*").current(option("$__all", "All")) if has_all else variable
    )


def page(
    name: str, title: str, own_variables: list[Any], rows: Mapping[str, Sequence[Any]], *links: Any
) -> Dashboard:
    """`rows` maps each row's title to its panels, which flow from left to right."""
    siblings = (
        dashboard.DashboardLink("Dashboards").type(DashboardLinkType.DASHBOARDS).tags([TAG]).keep_time(True)
    )
    builder = (
        dashboard.Dashboard(title)
        .uid(f"{TAG}-{name}")
        .tags([TAG])
        # The daily gauges count days in UTC.
        .timezone("utc")
        .time("now-30d", "now")
        .refresh("1m")
        .variables(own_variables)
        .links([siblings, *links])
    )
    ids = count(1)
    for row, panels in rows.items():
        builder.with_row(dashboard.Row(row).id(next(ids)))
        for panel in panels:
            builder.with_panel(panel.id(next(ids)))
    built = builder.build()
    for link in built.links or ():
        # The SDK's default hides links in a menu.
        link.placement = None  # type: ignore[assignment]
    return built
