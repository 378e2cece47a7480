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
seed = 0

# %% tags=["hide-input"]
import jax
import numpy as np

import linmem
from linmem import plots
from linmem.claims.rules import published
from linmem.experiments import tables
from linmem.experiments.agents import AGENTS, LEARNED
from linmem.experiments.cells import outcomes
from linmem.experiments.records import estimates
from linmem.experiments.seeds import stream
from linmem.page import Page
from linmem.prose import duration, number, plus_minus, span
from linmem.train.probes import probe, rows
from linmem.weights import named_arrays

page = Page(profile, seed=seed)
sizes, paper = page.sizes, published()
game = linmem.ringworld()
ring = game.hmm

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
# $\Delta$. The poles start from the HiPPO matrix, which is designed to summarize a long past. A gate and a residual
# connection turn $h_k$ into features. We follow Lu et al. (2023), as the paper does. They stack four layers; we do not
# know the paper's depth, and use one.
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

# %%
_, signals, actions = linmem.sample(ring, 100, key=stream(seed, "illustration"))
frequencies, turns = np.arange(12), np.array([1, 2, -1, -2])
V = np.exp(2j * np.pi * np.outer(frequencies, frequencies) / 12)
phases = np.exp(-2j * np.pi * np.outer(turns, frequencies) / 12)  # Λ(a)
evidence = np.linalg.solve(V, np.log(ring.emission[0]))  # V⁻¹ log E

h = np.zeros(12)
for y, a in zip(signals, actions, strict=True):
    h = 0.9 * phases[a] * h + 0.1 * evidence[:, y]

# %% tags=["hide-input"]
for memory in linmem.ALF(ring, 0.1), linmem.DeepALF(ring, key=jax.random.key(0)):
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
# PPO now trains the memory along with the actor and the critic, with gradients through whole episodes. The schedule is
# the last chapter's, for every memory alike.

# %%
cells, fixed = (
    tables.learned_agents(sizes, seed),
    tables.filter_agents(sizes, seed),
)
cells |= {name: fixed[name] for name in ("ringworld.alf", "ringworld.memoryless")}
live = outcomes(cells, "Training")
page.report(estimates(live))
recorded = page.recorded("long", *(f"ringworld.{name}" for name in AGENTS))

# %% tags=["hide-input"]
got = {name.split(".")[1]: final.value for name, final in estimates(live).items()}


def curves(*methods):
    names = [f"ringworld.{method}" for method in methods]
    figure = plots.learning_curves({"Live": live, "Recorded": recorded}, names)
    plots.level(figure, got["memoryless"], "No memory")
    return figure


page.figure(
    curves("alf", "s5_12", "s5_256", "deep_alf_random"),
    "**Figures 3 and 10: learning from scratch**, beside the hand-built ALF. Shading runs from the worst seed to the best.",
    alt="Learning curves of S5 and Deep ALF. They rise more slowly than ALF's, and pass the agent without memory.",
)

# %% tags=["hide-input"]
page.figure(
    curves("alf", *(name for name in LEARNED if name.startswith("deep_alf"))),
    "**Figure 9: Deep ALF's starts.** Shading runs from the worst seed to the best.",
    alt="Learning curves of Deep ALF from different starts. The true start keeps pace with ALF; the random one is slower.",
)


# %% [markdown]
# ## What each costs
#
# The paper counts the parameters of each memory's *encoder*, and in them only the weights on the signal: no biases, no
# action input, and nothing of the recurrence. We count its way, and also count everything.


# %% tags=["hide-input"]
def size(tree):
    return sum(array.size for array in named_arrays(tree).values())


def encoder_size(memory):
    if isinstance(memory, linmem.DeepALF):
        return memory.emission_logits.size
    first, second = memory.encoder
    return first.weight[:, : ring.n_symbols].size + second.weight.size


shown = {"s5_12": "s5_12", "s5_256": "s5_256", "deep_alf": "deep_alf_random"}
blank = {
    name: AGENTS[method](ring, stream(seed, "weights"))
    for name, method in shown.items()
}
encoders = {
    f"ringworld.{name}.encoder_parameters": encoder_size(a.memory)
    for name, a in blank.items()
}
page.report(
    encoders
    | {f"ringworld.{name}.parameters": size(a) for name, a in blank.items()}
)
page.table(
    [
        {
            "Memory": plots.METHODS[shown[name]][0].removesuffix(", all random"),
            "Encoder, the paper's way: ours": number(encoders[i]),
            "Encoder, the paper's way: published": number(int(paper[i].value)),
            "Everything: memory": number(size(agent.memory)),
            "Everything: with actor and critic": number(size(agent)),
        }
        for i, (name, agent) in zip(encoders, blank.items(), strict=True)
    ],
    "Real parameters; a complex one counts twice. Counted in full, the actor and the critic are most of a small agent.",
)

# %% tags=["hide-input"]
sources = {
    "live": estimates(live),
    "recorded": estimates(recorded),
    "published": paper,
}
table = []
for method in "alf", *LEARNED:
    table.append({"Memory": plots.METHODS[method][0]})
    for source, found in sources.items():
        table[-1][f"Return: {source}"] = plus_minus(
            found.get(f"ringworld.{method}.return"), 3
        )
    if cell := recorded.get(f"ringworld.{method}"):
        table[-1]["A recorded run"] = duration(
            cell.seconds / cell.settings["seeds"]
        )
page.table(
    table,
    "Final returns on fresh episodes, ± the standard deviation over seeds where there are several. The "
    "standard error, in brackets, is over seeds or over episodes, whichever is larger. Published returns are read off plots, to about 0.01. "
    "Times are rough: they include compilation and scoring, on a shared CPU core.",
)

# %% [markdown]
# ## Did Deep ALF find the ring?
#
# A good return does not show *how* it was earned. If Deep ALF has learned the ring from scratch, its eigenvalues should say
# so. A mode of frequency $m$ turns by $m \times 30°$ under one step clockwise, by twice that under two, and by the opposite
# angles counterclockwise. The beacons' signal is almost all in frequency 1, so that is the mode to look for.

# %% tags=["hide-input"]
run = cells["ringworld.deep_alf_random"].runs()[0]
pair = {"Before training": run.untrained(), "After training": run.trained()}
figure, both = plots.panels(1, 2, height=4)
misfit = {}
for axes, (title, agent) in zip(both, pair.items(), strict=True):
    real, imaginary = np.array(agent.memory.eigenvalues)
    values = real + 1j * imaginary  # Actions by modes.
    off = [
        abs(np.angle(values / phases[:, [m]], deg=True)).max(0) for m in (1, -1)
    ]
    best, misfit[title] = np.min(off, axis=0).argmin(), np.min(off)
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
# features to the true cell's position on the circle. It is scored by $R^2$ on other episodes. The control is the same memory
# before training, fed the same episodes, and the ceiling is the Bayes filter's belief.


# %%
def probe_for_the_cell(memory, episodes, read=lambda features: features):
    splits = []
    for steps in episodes:
        features = linmem.run(memory, steps.observations, steps.actions).features
        angle = 2 * np.pi * np.ravel(steps.states) / 12
        splits.append((read(rows(features)), np.c_[np.cos(angle), np.sin(angle)]))
    return probe(*splits)


# %% tags=["hide-input"]
table, probes = [], {}
for name in "s5_12", "deep_alf_random":
    run = cells[f"ringworld.{name}"].runs()[0]
    episodes = [
        linmem.play(game, run.trained(), sizes.episodes, key=stream(seed, p))
        for p in ("fit", "illustration")
    ]
    probes[name] = {
        "untrained": probe_for_the_cell(run.untrained().memory, episodes),
        "trained": probe_for_the_cell(run.trained().memory, episodes),
        "belief": probe_for_the_cell(linmem.BayesFilter(ring), episodes, np.exp),
    }
    page.report(
        {f"ringworld.{name}.{k}_probe_r2": v for k, v in probes[name].items()}
    )
    table.append(
        {"Episodes of": plots.METHODS[name][0]}
        | {f"R²: {k}": f"{v:.3f}" for k, v in probes[name].items()}
    )
page.table(
    table,
    "How much of the variance in the cell's position a probe explains, for the first seed. A good agent stays near "
    "the goals, so what variance is left is hard to explain, even for the exact belief.",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(9)
scratch = [got[name] for name in ("s5_12", "deep_alf_random")]
page.verdict(
    "A linear memory can be learned from rewards alone.",
    min(scratch) > got["memoryless"] + 0.05,
    f"S5 of width 12 and Deep ALF from scratch earn {span(scratch)}, against {got['memoryless']:.3f} without memory and "
    f"{got['alf']:.3f} with the hand-built ALF. We ask for a gain of 0.05.",
)
r2 = probes["deep_alf_random"]
page.verdict(
    "From scratch, Deep ALF learns to track the cell.",
    r2["trained"] > (r2["untrained"] + r2["belief"]) / 2,
    f"The probe's $R^2$ goes from {r2['untrained']:.2f} to {r2['trained']:.2f}. We ask for half of the way to the "
    f"belief's {r2['belief']:.2f}.",
)
page.verdict(
    "It does so by finding the ring's own rotations.",
    misfit["After training"] < 15,
    f"Its best mode is within {misfit['After training']:.0f}° of frequency 1 under every action, from "
    f"{misfit['Before training']:.0f}° at the start. We ask for 15°."
    + " An agent that stays near the goals may not need the angles to add up around the ring."
    * int(misfit["After training"] >= 15),
)

# %% [markdown]
# ## Exercises
#
# **1.** How many of ALF's twelve frequencies carry any signal in RingWorld?
#
# ```{dropdown} Solution
# $\log E$ is a cosine of the cell's angle, less a nearly constant normalizer that is the same for all beacons. So only frequencies 1
# and 11, a conjugate pair, depend on the signal. One complex number holds all that ALF knows.
# ```

# %% tags=["hide-cell"]
print(
    "Frequencies that depend on the signal:",
    *np.flatnonzero(evidence.std(1) > 1e-9),
)

# %% [markdown]
# **2.** Deep ALF's memory of a signal shrinks by $(1 - \delta)\,|\Lambda|$ a step. From the true start, did training make that
# memory longer or shorter than ALF's 0.9?
#
# ```{dropdown} Solution
# Look at frequency 1, averaged over the actions, and compare it with the last chapter's sweep over $\delta$.
# ```

# %% tags=["hide-cell"]
memory = cells["ringworld.deep_alf_true"].runs()[0].trained().memory
kept = (1 - memory.delta) * np.hypot(*memory.eigenvalues[:, :, 1]).mean()
print(f"It keeps {kept:.2f} a step.")
