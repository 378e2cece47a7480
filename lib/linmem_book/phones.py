"""Laying a figure out again for a narrow screen, where its text would otherwise be too small."""

from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec

_WIDTH = 4.1  # Inches. Across a phone, 10-point text is then about 12 pixels high.


def narrow(figure: Figure) -> None:
    """Stack a figure's panels and wrap its legend, in place."""
    panels = [a for a in figure.axes if a.get_subplotspec() and a.get_label() != "<colorbar>"]
    width, height = figure.get_size_inches()
    rows, columns = panels[0].get_subplotspec().get_geometry()[:2] if panels else (1, 1)  # pyright: ignore
    if columns > 1 and len(panels) == rows * columns:
        across = 1 if columns == 2 else 2
        grid = GridSpec(-(-len(panels) // across), across, figure)
        labels = [panels[index - index % columns].get_ylabel() for index in range(len(panels))]
        for index, axes in enumerate(panels):
            axes.set_subplotspec(grid[index])
            axes.tick_params(labelbottom=True)
            if len(axes.get_shared_y_axes().get_siblings(axes)) > 1:
                axes.tick_params(labelleft=index % across == 0)
                axes.set_ylabel("" if index % across else labels[index])
        height *= grid.nrows / rows * (0.8 if rows == 1 else 1)
    else:
        height *= 1 if rows > 1 else max(0.85, _WIDTH / width)
    for legend in list(figure.legends):
        texts = [text.get_text() for text in legend.get_texts()]
        across = 2 if max(map(len, texts), default=0) <= 22 else 1
        handles: list = legend.legend_handles
        legend.remove()
        figure.legend(handles, texts, loc="outside upper center", ncols=across, columnspacing=1)
        height += 0.2 * max(0, len(texts) / across - 2)
    figure.set_size_inches(_WIDTH, height)
