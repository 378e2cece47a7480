# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 9. Learned memories
#
# The [last chapter's](08_ringworld.ipynb) agents were handed a filter built from the true model. A real agent has no
# such gift, and must learn its memory from rewards alone. Paper B compares two linear memories that can be learned:
# **S5**, a general-purpose one, and **Deep ALF**, which has the shape of the paper's filter and none of its numbers.
# It claims that the shape is worth a great many parameters.

# %% tags=["parameters"]
profile = "quick"
slip = 0.05  # The probability that a move falls short.
overshoot = 0.05  # The probability that it goes too far.
episode_length = 300
delta = 0.1  # ALF's rate of forgetting, and Deep ALF's at first.
depth = 1  # S5's layers.
seeds = None  # How many seeds for each agent. None takes the profile's.
seed = 0

# %%
import equinox as eqx
import jax
import numpy as np
import pandas as pd

import linmem
from linmem.train.probes import probe, rows
from linmem_book import plots, tables
from linmem_book.claims import noise, rules
from linmem_book.page import Page
from linmem_book.prose import duration, span

page = Page(
    profile,
    slip=slip,
    overshoot=overshoot,
    episode_length=episode_length,
    delta=delta,
    depth=depth,
    seeds=seeds,
    seed=seed,
)
sizes = page.sizes
seeds = range(seed, seed + (sizes.seeds if seeds is None else seeds))

game = linmem.ringworld(
    slip=slip, overshoot=overshoot, episode_length=episode_length
)
tasks, ring = {"ringworld": game}, game.hmm

# %% [markdown]
# ## S5
#
# S5 encodes the last signal and action as a vector $u_k$, with a small network, and feeds it to a bank of decaying
# oscillators, the complex numbers $h_k$:
#
# $$
# h_k = e^{s \Delta} \odot h_{k-1} + B u_k.
# $$
#
# Here $B$ is a learned matrix, and $\odot$ multiplies entry by entry. The factors come from continuous-time
# poles $s$, held over learned time steps
# $\Delta$. The poles start from the HiPPO matrix, which is designed to summarize a long past. A gated linear unit and a residual
# connection turn $h_k$ into features. We follow the code of Lu et al. (2023), as the paper does. They stack four layers. We do not
# know the paper's depth, so we use one, and [try four](#on-the-published-protocol) below.
#
# Note what S5 cannot do. The action is *added* to its state. It never *multiplies* it, so it cannot turn the memory as
# a move turns the ring.
#
# ## Deep ALF
#
# ALF does just that: $w_k = (1 - \delta)\, P(a) \cdot w_{k-1} + \delta \log E_{:,y_k}$, where $P(a)$ turns the 12 logits
# by action $a$ and $E$ holds the signals' probabilities. Every turn of a ring is diagonal in the Fourier basis $V$, where
# it multiplies each frequency by a phase. So with $w_k = V h_k$, ALF is a bank of oscillators too:
#
# $$
# h_k = (1 - \delta)\, \Lambda(a) \odot h_{k-1} + \delta\, V^{-1} \log E_{:,y_k}.
# $$

# %% tags=["analysis"]
key = linmem.key_for(seed, "illustration")
_, signals, actions = linmem.sample(ring, 100, key=key)
frequencies = np.arange(12)
# How far each action turns the ring.
turns = linmem.backbone(ring).successors[:, 0]
V = np.exp(2j * np.pi * np.outer(frequencies, frequencies) / 12)
phases = np.exp(-2j * np.pi * np.outer(turns, frequencies) / 12)  # Λ(a)
evidence = np.linalg.solve(V, np.log(ring.emission[0]))  # V⁻¹ log E

h, rate = np.zeros(12), np.clip(delta, 0.001, 0.999)
for y, a in zip(signals, actions, strict=True):
    h = (1 - rate) * phases[a] * h + rate * evidence[:, y]

for memory in (
    linmem.ALF(ring, rate, strict=False),
    linmem.DeepALF(ring, rate, key=key),
):
    w = np.array(linmem.run(memory, signals, actions).features[-1])
    page.check(
        f"`{type(memory).__name__}` equals these lines",
        abs(V @ h - w).max(),
        1e-4,
    )

# %% [markdown]
# Deep ALF makes $\Lambda(a)$, $V$, $E$ and $\delta$ all trainable. The paper starts it in five ways: with every part
# true; with $E$, $\delta$ or $\Lambda$ alone at random; and with everything at random. Only the last learns from
# scratch. (Our reconstruction: a random $\Lambda$ has uniform phases, a random $V$ is a uniform unitary
# matrix, and the agent reads the real part of $V h_k$.)
#
# ## Training
#
# PPO now trains the memory along with the actor and the critic, with gradients through each unroll. The schedule is
# the last chapter's, for every memory alike, and so are two baselines: ALF, and no memory.
#
# To try [a memory of your own](../book/manual/adding_a_memory.md), add it to `methods`. It then appears in the tables and
# in the first figure below.


# %%
def s5(width, depth=depth):
    def build(game, key):
        memory_key, key = jax.random.split(key)
        counts = game.hmm.n_symbols, game.hmm.n_actions
        form = {"width": width, "depth": depth, "reference": True}
        memory = linmem.S5(*counts, **form, key=memory_key)
        return linmem.Agent(memory, gain=2, key=key)

    return build


def deep_alf(*random):
    def build(game, key):
        memory_key, key = jax.random.split(key)
        start = np.clip(delta, 0.001, 0.999)  # A learned δ cannot be 0 or 1.
        memory = linmem.DeepALF(game.hmm, start, random=random, key=memory_key)
        return linmem.Agent(memory, key=key)

    return build


def agent_on(make, softmax=False, **options):
    def build(game, key):
        return linmem.Agent(make(game.hmm, **options), softmax=softmax, key=key)

    return build


starts = {
    "deep_alf_true": deep_alf(),
    "deep_alf_random_e": deep_alf("emission"),
    "deep_alf_random_delta": deep_alf("delta"),
    "deep_alf_random_lambda": deep_alf("eigenvalues"),
}
methods = {
    "alf": agent_on(linmem.ALF, delta=delta, strict=False),
    "memoryless": agent_on(linmem.MemorylessFilter, softmax=True),
    "s5_12": s5(12),
    "s5_256": s5(256),
    **starts,
    "deep_alf_random": deep_alf("eigenvalues", "basis", "emission", "delta"),
}

# %% tags=["record"]
short = linmem.PPOConfig.short(sizes.updates, learning_rate=2e-3)
training = linmem.PPOConfig() if sizes.published_protocols else short

# A first build only shows the records of these.
optional = [*list(starts)[1:], "s5_256"]
left_out = set(optional) - set(optional[: sizes.variants])
chosen = {name: methods[name] for name in methods if name not in left_out}

results = linmem.sweep(
    tasks, chosen, training, seeds=seeds, test_size=sizes.episodes
)

# %% [markdown]
# We add the records, and also those of the last chapter's other agents, so that all of the paper's eleven can be compared.

# %%
others = {
    "softmax_lof": agent_on(linmem.BayesFilter, softmax=True),
    "lof": agent_on(linmem.BayesFilter, normalized=False),
    "softmax_alf": agent_on(linmem.ALF, softmax=True, delta=delta, strict=False),
}
live = page.summarize(results)
recorded = page.recorded("long", tasks, others | methods)
runs = results.groupby("method")["run"].first()  # Each method's first seed.

# %% tags=["hide-input"]
ours, got = pd.concat([live, recorded]), live.set_index("method")["return"]


def curves(shown):
    figure = plots.learning_curves(ours[ours["method"].isin(shown)])
    if "memoryless" in got:
        plots.level(figure, got["memoryless"], "No memory")
    return figure


page.figure(
    curves(set(methods) - {*starts, "memoryless"}),
    "**Figures 3 and 10: learning from scratch**, beside the hand-built ALF. Shading runs from the worst seed to the best.",
    alt="The return of each learned memory, and of ALF, against PPO's updates.",
)

# %% tags=["hide-input"]
fullest = tables.curves(ours.drop_duplicates("method", keep="last"))
figure, grid = plots.panels(2, 3, height=4.8, sharex=True, sharey=True)
for axes, name in zip(grid.flat, [*starts, "deep_alf_random"], strict=False):
    for method, color in ("alf", plots.GRAY), (name, plots.color(name)):
        returns = fullest[fullest["method"] == method].groupby("step")["value"]
        axes.plot(
            returns.mean(),
            color=color,
            lw=1.3,
            label="ALF" if method == "alf" else None,
        )
    axes.fill_between(
        returns.min().index,
        returns.min(),
        returns.max(),
        color=color,
        alpha=0.2,
        lw=0,
    )
    axes.set(
        title=plots.label(name).removeprefix("Deep ALF, "),
        xlabel="PPO update",
        ylim=(0.3, 0.62),
    )
for axes in grid[:, 0]:
    axes.set(ylabel="Return")
grid[1, 2].axis("off")
plots.legend(figure)
page.figure(
    figure,
    "**Figure 9: Deep ALF's starts**, each beside the hand-built ALF, and from a return of 0.3 up. These are the records where "
    "there are any, shaded from the worst seed to the best.",
    alt="The return of Deep ALF from each start, and of ALF, against PPO's updates.",
)

# %% [markdown]
# ## On the published protocol
#
# As in the last chapter, a run's first 45 updates, numbered 0 to 44, follow the paper's protocol at a tenth of its cost. We recorded them from one
# seed, for Deep ALF from scratch and for S5 of width 12 with one layer and with four. No learned memory has had a whole run.

# %% tags=["record"]
usual = {
    "ringworld.k300": linmem.ringworld(
        slip=slip, overshoot=overshoot, episode_length=300
    )
}
from_scratch = {
    "deep_alf_random": deep_alf("eigenvalues", "basis", "emission", "delta"),
    "s5_12": s5(12, depth=1),
    "s5_12_deep": s5(12, depth=4),
}
early = linmem.sweep(
    usual if sizes.published_protocols else {},  # The others show the records.
    from_scratch,
    linmem.PPOConfig(updates=45),
    seeds=[seed],
    test_size=sizes.episodes,
)

# %% tags=["analysis"]
early = pd.concat(
    [page.recorded("paper", usual, from_scratch), page.summarize(early)]
).drop_duplicates("method", keep="last")

# %% tags=["hide-input"]
if len(early):
    page.figure(
        plots.beside_published(early),
        "The first updates on the published protocol. Squares are the paper's means of eight seeds at update 45, the first that can "
        "be read off its figure. Our runs end one update earlier.",
        alt="The returns of Deep ALF and of S5 at two depths over 45 updates, beside the published points.",
    )

# %% [markdown] tags=["finding"]
# This early, all three earn about what an agent without memory does, so these runs cannot tell S5's two depths apart. Our S5 levels off below the paper's, close to what
# the last signal and action can earn in our game. That is why we think that [the paper's beacons stand elsewhere](08_ringworld.ipynb#where-are-the-beacons).
# Our Deep ALF is ahead of the paper's mean, but only by about the standard deviation between the paper's own seeds. With one seed of each, neither gap decides anything.


# %% [markdown]
# ## What each costs
#
# The paper counts the parameters of each memory's *encoder*, and in them only the weights on the signal: no biases, no
# action input, and nothing of the recurrence. We count its way, and also count everything.


# %%
def size(tree):
    return sum(
        np.size(leaf) for leaf in jax.tree.leaves(eqx.filter(tree, eqx.is_array))
    )


def encoder_size(memory):
    if isinstance(memory, linmem.DeepALF):
        return memory.emission_logits.size
    first, second = memory.encoder
    return first.weight[:, : ring.n_symbols].size + second.weight.size


counted = {"s5_12": s5(12), "s5_256": s5(256), "deep_alf": deep_alf()}
blank = {name: build(game, key) for name, build in counted.items()}
for name, agent in blank.items():
    counts = {
        "encoder_parameters": encoder_size(agent.memory),
        "parameters": size(agent),
    }
    page.report("ringworld", name, **counts)

# %% tags=["hide-input"]
own = runs.drop(
    ["alf", "memoryless", *blank, *starts, "deep_alf_random"], errors="ignore"
)
agents = blank | {name: run.untrained for name, run in own.items()}
theirs = dict(
    zip(
        blank,
        rules.theirs("ringworld", [*blank], "encoder_parameters"),
        strict=True,
    )
)
table = {
    ("Encoder, the paper's way", "ours"): {
        name: encoder_size(a.memory) for name, a in blank.items()
    },
    ("Encoder, the paper's way", "published"): theirs,
    ("Everything", "memory"): {
        name: size(a.memory) for name, a in agents.items()
    },
    ("Everything", "with actor and critic"): {
        name: size(a) for name, a in agents.items()
    },
}
page.table(
    pd.DataFrame(table)
    .map("{:,.0f}".format, na_action="ignore")
    .rename(plots.label)
    .rename_axis("Memory"),
    "Real parameters; a complex one counts twice. Counted in full, the actor and the critic are most of a small agent.",
)

# %% tags=["hide-input"]
scores = pd.concat([ours, tables.published(tasks, others | methods)])
scores = scores.sort_values(
    "method",
    key=lambda names: names.map(list(others | methods).index),
    kind="stable",
)
table = tables.pivot(scores, ["method"], "source", "return", 3)
for row in recorded.itertuples():
    seconds = row.summary.seconds / row.summary.settings["seeds"]
    table.loc[plots.label(row.method), "a recorded run"] = duration(seconds)
page.table(
    table,
    "Final returns on fresh episodes, ± the standard deviation over seeds where there are several. The "
    "standard error, in brackets, is over seeds or over episodes, whichever is larger. Published returns are for the paper's own game, and are read off its plots to about 0.01. "
    "Times are rough: they include compilation and scoring, on a shared CPU core.",
)

# %% tags=["hide-input"]
ranked = ours.drop_duplicates("method", keep="last").sort_values("return")
paper = scores[scores["source"] == "published"].set_index("method")["return"]
figure, axes = plots.panels(height=1.2 + 0.28 * len(ranked))
for y, (name, summary) in enumerate(
    zip(ranked["method"], ranked["summary"], strict=True)
):
    finals = summary.curves["final"]
    axes.plot(finals, [y] * len(finals), "|", color=plots.GRAY, label="Our seeds")
    axes.plot(finals.mean(), y, "o", color=plots.BLUE, label="Our mean")
    axes.plot(
        paper.get(name, np.nan),
        y,
        "s",
        ms=9,
        mfc="none",
        color=plots.RED,
        label="Published",
    )
axes.set_yticks(range(len(ranked)), map(plots.label, ranked["method"]))
axes.set(
    xlabel="Final return", xlim=(min(0.38, ranked["return"].min() - 0.03), None)
)
axes.grid(alpha=0.3)
plots.legend(figure)
page.figure(
    figure,
    "Every agent in RingWorld, ranked by our mean return on our short schedule, beside the paper's on its own.",
    finding="One seed of raw LOF never learned, and is off the scale to the left.",
    alt="A ranked dot chart of each agent's final return, ours and published.",
)

# %% [markdown]
# ## Did Deep ALF find the ring?
#
# A good return does not show *how* it was earned. If Deep ALF has learned the ring from scratch, its eigenvalues should say
# so. A mode of frequency $m$ turns by $m \times 30°$ under one step clockwise, by twice that under two, and by the opposite
# angles counterclockwise. The beacons' signal is almost all in frequency 1, so that is the mode to look for.


# %%
def nearest_mode(values):
    """The mode that turns most like frequency ±1, and its worst error in degrees."""
    errors = [abs(np.angle(values / phases[:, [m]], deg=True)) for m in (1, -1)]
    by_mode = np.min([error.max(axis=0) for error in errors], axis=0)
    return by_mode.argmin(), by_mode.min()


eigenvalues, best_mode, misfit = {}, {}, {}
if run := runs.get("deep_alf_random"):
    for when, agent in ("untrained", run.untrained), ("trained", run.trained):
        real, imaginary = np.array(agent.memory.eigenvalues)
        eigenvalues[when] = real + 1j * imaginary  # Actions by modes.
        best_mode[when], misfit[when] = nearest_mode(eigenvalues[when])

# %% tags=["hide-input"]
if eigenvalues:
    figure, both = plots.panels(1, 2, height=4)
    for axes, (when, values) in zip(both, eigenvalues.items(), strict=True):
        title, best = when.capitalize(), best_mode[when]
        circle = np.exp(2j * np.pi * np.linspace(0, 1, 121))
        axes.plot(circle.real, circle.imag, color=plots.GRAY, lw=0.7)
        for spoke in circle[:-1:10]:
            axes.plot([0, spoke.real], [0, spoke.imag], color=plots.GRAY, lw=0.3)
        for action, row, marker in zip(ring.actions, values, "os^v", strict=True):
            dots = axes.scatter(
                row.real, row.imag, s=14, marker=marker, alpha=0.5, lw=0
            )
            color = dots.get_facecolor()[0, :3]
            axes.plot(
                row[best].real,
                row[best].imag,
                marker,
                ms=10,
                color=color,
                mec=plots.BLACK,
                label=action,
            )
        axes.set(
            title=title,
            aspect="equal",
            xlabel="Real part",
            xlim=(-1.4, 1.4),
            ylim=(-1.4, 1.4),
        )
    both[0].set(ylabel="Imaginary part")
    plots.legend(figure, 4)
    page.figure(
        figure,
        "The eigenvalues $\\Lambda(a)$ of Deep ALF from a random start, for the first seed. Large markers are the one mode that is "
        "nearest to frequency 1, which would sit on the spokes at ±30° and ±60°.",
        alt="Eigenvalues for each action around the unit circle, before and after training.",
    )


# %% [markdown]
# A second test does not care how the state is coded. We let each agent play, and fit a linear **probe** from its memory's
# features to the agent's true position on the circle. It is scored by $R^2$ on other episodes. The control is the same memory
# before training, fed the same episodes, and the ceiling is the Bayes filter's belief.


# %%
def probe_for_the_place(memory, episodes, read=lambda features: features):
    splits = []
    for steps in episodes:
        features = linmem.run(memory, steps.observations, steps.actions).features
        angle = 2 * np.pi * np.ravel(steps.states) / 12
        splits.append((read(rows(features)), np.c_[np.cos(angle), np.sin(angle)]))
    return probe(*splits)


probes, keys = {}, [linmem.key_for(seed, use) for use in ("fit", "illustration")]
for name, run in runs.filter(["s5_12", "deep_alf_random"]).items():
    episodes = [
        linmem.play(game, run.trained, sizes.episodes, key=k) for k in keys
    ]
    probes[name] = {
        "untrained": probe_for_the_place(run.untrained.memory, episodes),
        "trained": probe_for_the_place(run.trained.memory, episodes),
        "belief": probe_for_the_place(linmem.BayesFilter(ring), episodes, np.exp),
    }
    page.report(
        "ringworld",
        name,
        trained_seeds=1,
        **{f"{k}_probe_r2": v for k, v in probes[name].items()},
    )

# %% tags=["hide-input"]
table = pd.DataFrame(probes).T.map("{:.3f}".format).add_prefix("R², ")
page.table(
    table.rename(plots.label).rename_axis("Episodes of"),
    "How much of the variance in the agent's position a probe explains, for the first seed. A good agent stays near "
    "the goals, so what variance is left is hard to explain, even for the exact belief.",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(9)
# A record is used where there is one.
finals = {method: x for (_, method), x in noise.results(ours, "return").items()}
if {"s5_12", "deep_alf_random", "memoryless", "alf"} <= set(finals):
    scratch = [finals[name].value for name in ("s5_12", "deep_alf_random")]
    page.verdict(
        "A linear memory can be learned from rewards alone.",
        lambda x: min(x["s5_12"], x["deep_alf_random"]) > x["memoryless"] + 0.05,
        f"S5 of width 12 and Deep ALF from scratch earn {span(scratch)}, against {finals['memoryless'].value:.3f} without memory and "
        f"{finals['alf'].value:.3f} with the hand-built ALF. We ask for a gain of 0.05.",
        on=finals,
    )
last = tables.curves(early).query("step == 44").groupby("method")["value"]
last = {method: noise.Result.over_seeds(v) for method, v in last}
if {"s5_12", "s5_12_deep"} <= set(last):
    target = rules.published_curve("s5_12")[45]
    page.verdict(
        "One layer of S5 fits the published curve better than four.",
        lambda x: abs(x["s5_12"] - target) < abs(x["s5_12_deep"] - target),
        f"At update 44, one layer earns {last['s5_12'].value:.3f} and four earn {last['s5_12_deep'].value:.3f}. "
        f"The paper has {target:.3f} at update 45.",
        on=last,
    )
if eigenvalues:
    r2 = probes["deep_alf_random"]
    page.verdict(
        "From scratch, Deep ALF learns to track the place.",
        lambda x: x["trained"] > (r2["untrained"] + r2["belief"]) / 2,
        f"In the first seed, the probe's $R^2$ goes from {r2['untrained']:.2f} to {r2['trained']:.2f}. We ask for half of the way to the "
        f"belief's {r2['belief']:.2f}.",
        on={"trained": noise.Result(r2["trained"], seeds=1)},
    )
    page.verdict(
        "It does so by finding the ring's own rotations.",
        lambda x: x["misfit"] < 15,
        f"In the first seed, its best mode is within {misfit['trained']:.0f}° of frequency 1 under every action, from "
        f"{misfit['untrained']:.0f}° at the start. We ask for 15°."
        + (
            " An agent that stays near the goals may not need the angles to add up around the ring."
            if misfit["trained"] >= 15
            else ""
        ),
        on={"misfit": noise.Result(misfit["trained"], seeds=1)},
    )

# %% [markdown]
# ## Exercises
#
# **1.** How many of ALF's twelve frequencies carry any signal in RingWorld?
#
# ```{dropdown} Solution
# $\log E$ is a cosine of the place's angle, less a nearly constant normalizer that is the same for all beacons. So only frequencies 1
# and 11, a conjugate pair, depend on the signal. One complex number holds all that ALF knows.
# ```

# %% tags=["hide-cell"]
print(
    "Frequencies that depend on the signal:",
    *np.flatnonzero(evidence.std(1) > 1e-9),
)

# %% [markdown]
# **2.** Deep ALF's memory of a signal shrinks by $(1 - \delta)\,|\Lambda|$ a step. From the true start, did training make that
# memory longer or shorter than ALF's $1 - \delta$?
#
# ```{dropdown} Solution
# Look at frequency 1, averaged over the actions, and compare it with the last chapter's sweep over $\delta$.
# ```

# %% tags=["hide-cell"]
if "deep_alf_true" in runs:
    memory = runs["deep_alf_true"].trained.memory
    kept = (1 - memory.delta) * np.hypot(*memory.eigenvalues[:, :, 1]).mean()
    print(f"It keeps {kept:.2f} a step, against {1 - delta:.2f}.")

# %% [markdown]
# ## Sources and further reading
#
# Deep ALF is Paper B's {cite}`zhao2026`. S5 is from Smith et al. {cite}`smith2022`, and its initial poles from HiPPO {cite}`gu2020`.
# Lu et al. {cite}`lu2023` made it resettable and trained it by PPO.
