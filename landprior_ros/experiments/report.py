"""Results as Markdown tables and as a plot."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from landprior_ros.arrays import Array

PLOTS_IN_A_ROW = 3


class TableCell(NamedTuple):
    """One draw's entry in one cell of one table."""

    table: str
    method: str
    setting: str
    measures: dict[str, float]


Table = dict[str, dict[str, list[dict[str, float]]]]  # method, setting, draw, measure


def tables(results: Sequence[TableCell]) -> str:
    lines = []
    for title, table in _pivot(results).items():
        settings = _settings(table)
        names = next(r.measures for r in results if r.table == title)
        lines += [
            f"## {title}",
            "",
            _row([" / ".join(names), *settings]),
            _row(["---"] * (len(settings) + 1)),
        ]
        for method, row in table.items():
            cells = [
                [_values(row[s], name) for name in names] if s in row else [] for s in settings
            ]
            lines.append(_row([method, *(" / ".join(map(_spread, cell)) for cell in cells)]))
        lines.append("")
    return "\n".join(lines)


def plot(results: Sequence[TableCell], measure: str) -> Figure:
    """Bars of one measure, for each table that has it."""
    pivoted = _pivot([result for result in results if measure in result.measures])
    methods = list(dict.fromkeys(method for table in pivoted.values() for method in table))
    rows = -(-len(pivoted) // PLOTS_IN_A_ROW)
    columns = min(len(pivoted), PLOTS_IN_A_ROW)
    figure = Figure(figsize=(2 + 5.5 * columns, 3.6 * rows), layout="constrained")
    bars = {}
    for index, (title, table) in enumerate(pivoted.items(), start=1):
        axes = figure.add_subplot(rows, columns, index)
        settings = _settings(table)
        width = 0.85 / len(table)
        for place, (method, row) in enumerate(table.items()):
            x = np.array([settings.index(s) for s in row]) + (place + 0.5) * width - 0.425
            values = [_values(draws, measure) for draws in row.values()]
            colour = colormaps["Paired"](methods.index(method) % 12)
            means, spreads = (list(map(statistic, values)) for statistic in (np.mean, np.std))
            bars[method] = axes.bar(x, means, width, yerr=spreads, color=colour, ecolor="grey")
        axes.set(title=title, ylabel=measure, ylim=(0, 100))
        axes.set_xticks(range(len(settings)), [setting.replace(" ", "\n") for setting in settings])
    figure.legend(list(bars.values()), list(bars), loc="outside right upper")
    return figure


def _pivot(results: Sequence[TableCell]) -> dict[str, Table]:
    pivoted: dict[str, Table] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for result in results:
        pivoted[result.table][result.method][result.setting].append(result.measures)
    return pivoted


def _settings(table: Table) -> list[str]:
    return list(dict.fromkeys(setting for row in table.values() for setting in row))


def _values(draws: list[dict[str, float]], measure: str) -> Array:
    return np.array([draw[measure] for draw in draws])


def _spread(values: Array) -> str:
    return f"{values.mean():.1f}±{values.std(ddof=min(1, len(values) - 1)):.1f}"


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
