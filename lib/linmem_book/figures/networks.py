"""The figures and tables of chapter 4 and of Appendix B, on training the networks."""

from collections.abc import Collection, Mapping

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from linmem import TrainingConfig
from linmem_book import plots, tables
from linmem_book.prose import number

__all__ = [
    "kl_against_dice",
    "learning_curves",
    "pilot_kls",
    "pilot_table",
    "protocols",
    "schedules",
]

_LINES = {"live": "-", "recorded": "--", "published": ":"}


def protocols(scores: pd.DataFrame) -> pd.DataFrame:
    """How each network was trained, in this build, in the recorded runs and in the paper."""
    first = scores.query("source != 'published'").drop_duplicates(["source", "method"])
    paper = vars(TrainingConfig()) | {"test_sequences": 50_000}
    used = [*tables.settings(first).dropna(subset="batch").to_dict("records")]
    used.append(paper | {"source": "published", "method": "Both networks"})
    rows = {}
    for each in used:
        schedule = "halved when progress stalls" if each["halve"] else "rises, then falls to 0"
        rows[tables.source_label(each["source"]), plots.label(each["method"])] = {
            "Training sequences": f"{each['train_sequences']:,.0f}",
            "Validation sequences": f"{each['validation_sequences']:,.0f}",
            "Test sequences": f"{each['test_sequences']:,.0f}",
            "Highest learning rate": f"{each['learning_rate']:g}, {schedule}",
        }
    return pd.DataFrame(rows).T.rename_axis(["Source", "Method"])


def learning_curves(
    scores: pd.DataFrame, networks: Collection[str], casinos: Collection[int]
) -> Figure:
    """Each network's validation KL over training, on the smallest and the largest casino."""
    ends = sorted({min(casinos), max(casinos)})
    figure, grid = plots.panels(1, len(ends), height=3.7, sharey=True, squeeze=False)
    palette = {name: plots.color(name) for name in networks}
    for axes, n in zip(grid[0], ends, strict=True):
        here = scores.query(f"N == {n}")
        for source, curves in tables.curves(here).groupby("source"):
            look = {"hue": "method", "palette": palette, "ls": _LINES[str(source)], "legend": False}
            sns.lineplot(curves, x="step", y="value", errorbar=("pi", 100), ax=axes, **look)
        for method, source, kl in here[["method", "source", "kl"]].to_numpy():
            if source == "published" and method in networks:
                axes.axhline(kl, ls=":", color=plots.color(method))
            elif source == "live" and method == "linear_filter":
                axes.axhline(kl, lw=1, **plots.style(method))
        axes.set(title=f"$N = {n}$", xlabel="Training step", yscale="log")
        axes.set(ylabel="Validation KL (nats)")
    for name in networks:
        grid[0, 0].plot([], [], **plots.style(name))
    for source, line in _LINES.items():
        grid[0, -1].plot([], [], line, color=plots.GRAY, label=tables.source_label(source))
    plots.legend(figure)
    return figure


def kl_against_dice(scores: pd.DataFrame) -> Figure:
    """Each method's KL against the number of loaded dice, from every source."""
    figure, axes = plots.panels(height=3.8)
    plots.scores(axes, scores, "N", "kl")
    axes.set(xlabel="Loaded dice, $N$", ylabel="KL (nats)", yscale="log")
    axes.set(xticks=scores["N"].unique())
    plots.legend(figure)
    return figure


def schedules(short: pd.DataFrame, full: pd.DataFrame, dice: Mapping[str, int]) -> pd.DataFrame:
    """The KL and the steps of the runs on the published protocol, beside the short runs'."""
    if full.empty:
        return pd.DataFrame()
    published = tables.published(dice, full["method"].unique())
    frames = {"Short schedule": short, "Paper's protocol": full, "Published": published}
    rows = pd.concat(frame.assign(source=label) for label, frame in frames.items())
    rows = rows.merge(full[["task", "method"]])
    rows["N"] = [dice[task] for task in rows["task"]]
    rows["steps"] = [f"{s.curves['steps'][-1]:,.0f}" if s.curves else None for s in rows["summary"]]
    kls = tables.pivot(rows, ["method", "N"], "source", "kl", 2, 1e-4, spread=False)
    steps = tables.pivot(rows, ["method", "N"], "source", "steps")
    return pd.concat({"KL × 10⁴": kls, "Training steps": steps}, axis=1)


def pilot_table(pilots: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each network and value of a column, the chosen weight decay and each pilot's KL."""
    rows = {}
    for method, key, decay, kl, chosen in pilots[
        ["method", by, "decay", "kl", "chosen"]
    ].to_numpy():
        row = rows.setdefault((plots.label(method), key), {("", "Chosen"): number(chosen, 1)})
        row["KL × 10⁴ at a weight decay of", number(decay, 1)] = f"{1e4 * kl:.2f}"
    return pd.DataFrame(rows).T.rename_axis(["Network", by]).sort_index()


def pilot_kls(pilots: pd.DataFrame) -> Figure:
    """A panel for each network, with a line for each casino's pilots."""
    networks = pilots["method"].unique()
    figure, grid = plots.panels(1, len(networks), height=3.7, sharey=True, squeeze=False)
    for axes, method in zip(grid[0], networks, strict=True):
        for n in sorted(set(pilots["N"])):
            rows = pilots.query(f"method == '{method}' and N == {n}")
            look = {"color": sns.color_palette("viridis", 7)[n - 1], "label": f"$N = {n}$"}
            axes.loglog(rows["decay"], rows["kl"], ".-", **look)
        axes.set(title=plots.label(method), xlabel="Weight decay")
    grid[0, 0].set(ylabel="Validation KL (nats)")
    plots.legend(figure)
    return figure
