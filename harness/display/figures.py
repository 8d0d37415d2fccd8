"""Figures as PNG bytes: curves with bands, bars with intervals, and heat maps."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from harness.common.arrays import Array
from harness.display.tables import printable

_PANEL_WIDTH, _PANEL_HEIGHT = 4.2, 3.2


class Curve(NamedTuple):
    x: Array
    mean: Array
    low: Array
    high: Array
    warm_up: int = 0
    """How many points at the start are from a self-play warm-up. They are dotted."""


class Bar(NamedTuple):
    mean: float
    low: float
    high: float


def curves(panels: Mapping[str, Mapping[str, Curve]], y_label: str, columns: int = 3) -> bytes:
    """A panel for each key, and in it a line for each of its keys."""
    figure, colours = _figure(len(panels), columns), _colours(panels)
    for axes, lines in zip(_panels(figure, list(panels), columns), panels.values(), strict=True):
        for label, curve in lines.items():
            x, mean, low, high = (each[curve.warm_up :] for each in (curve.x, curve.mean, curve.low, curve.high))
            early = slice(curve.warm_up + 1)
            axes.plot(curve.x[early], curve.mean[early], ":", color=colours[label], linewidth=1.2)
            axes.plot(x, mean, color=colours[label], label=_plain(label), linewidth=1.4)
            axes.fill_between(x, low, high, color=colours[label], alpha=0.18, linewidth=0)
        if any(curve.warm_up for curve in lines.values()):
            axes.plot([], [], ":", color="grey", label="warming up in self-play")
        _zoom_to(axes, np.concatenate([curve.mean for curve in lines.values()]))
        axes.set(xlabel="environment steps", ylabel=y_label)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return _png(figure, legend=True)


def bars(panels: Mapping[str, Mapping[str, Mapping[str, Bar]]], y_label: str) -> bytes:
    """A panel for each key, a colour for each of its keys, and a group for each of theirs."""
    figure, colours = _figure(len(panels), 3), _colours(panels)
    for axes, series in zip(_panels(figure, list(panels), 3), panels.values(), strict=True):
        groups, width = (
            list(dict.fromkeys(name for each in series.values() for name in each)),
            0.8 / len(series),
        )
        for index, (label, values) in enumerate(series.items()):
            mean, low, high = np.array(list(values.values())).T
            x = np.array([groups.index(name) for name in values]) - 0.4 + (index + 0.5) * width
            axes.bar(x, mean, width, yerr=(mean - low, high - mean), color=colours[label], label=_plain(label))
        _zoom_to(axes, np.array([bar.mean for values in series.values() for bar in values.values()]))
        axes.set(xticks=range(len(groups)), xticklabels=[_plain(name) for name in groups], ylabel=y_label)
    return _png(figure, legend=True)


def heat_maps(panels: Mapping[str, Array], names: Sequence[str]) -> bytes:
    """Square matrices of scores, with agents as rows and partners as columns."""
    labels, side = [_plain(name) for name in names], max(3.6, 2 + 0.42 * len(names))
    figure = _figure(len(panels), 3, side, side)
    for axes, matrix in zip(_panels(figure, list(panels), 3), panels.values(), strict=True):
        top = max(float(matrix.max()), 1)
        axes.imshow(matrix, cmap="viridis", vmin=0, vmax=top)
        axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", fontsize=8)
        axes.set_yticks(range(len(names)), labels, fontsize=8)
        for (row, column), score in np.ndenumerate(matrix):
            colour = "black" if score > 0.6 * top else "white"
            axes.text(column, row, f"{score:.0f}", ha="center", va="center", color=colour, size=8, in_layout=False)
    return _png(figure, legend=False)


def _figure(count: int, columns: int, width: float = _PANEL_WIDTH, height: float = _PANEL_HEIGHT) -> Figure:
    size = (max(5.5, width * min(count, columns)), 0.5 + height * -(-count // columns))
    return Figure(figsize=size, dpi=120, layout="constrained")


def _panels(figure: Figure, titles: list[str], columns: int) -> Iterator[Axes]:
    for index, title in enumerate(titles):
        axes = figure.add_subplot(-(-len(titles) // columns), min(len(titles), columns), index + 1)
        axes.set_title(_plain(title), fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes


def _zoom_to(axes: Axes, means: Array) -> None:
    """With two or three seeds an interval can dwarf its mean. Let it run off the panel."""
    bottom, top = axes.get_ylim()
    low, high = min(0.0, np.nanmin(means)), max(0.0, np.nanmax(means))
    if margin := (high - low) / 3:
        axes.set_ylim(max(bottom, low - margin * (1 if low else 0.05)), min(top, high + margin))


def _colours(panels: Mapping[str, Mapping[str, object]]) -> dict[str, str]:
    labels = dict.fromkeys(label for series in panels.values() for label in series)
    return {label: f"C{index}" for index, label in enumerate(labels)}


def _plain(text: str) -> str:
    """Matplotlib would read $...$ as mathematics, and leave a label that starts with _ out of a legend."""
    return printable(text)[:70].replace("$", r"\$").lstrip("_")


def _png(figure: Figure, legend: bool) -> bytes:
    if legend:
        pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
        handles = {label: handle for each in pairs for handle, label in each}
        columns = max(1, int(figure.get_figwidth() * 12) // (max(map(len, handles), default=0) + 8))
        figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=columns, frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format="png", metadata={"Software": None})
    return content.getvalue()
