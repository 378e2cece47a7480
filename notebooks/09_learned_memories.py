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
from linmem.experiments.agents import AGENTS, AgentRun, train_seeds
from linmem.experiments.seeds import stream
from linmem.page import Page, number, plus_minus, published, span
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
agents = {}
for name in ("alf", "memoryless", *sizes.learned_agents):
    run = AgentRun(game, AGENTS[name], sizes.ppo, sizes.episodes, seed)
    seeds = (
        sizes.learned_seeds
        if name in sizes.learned_agents
        else sizes.filter_seeds
    )
    agents[name] = train_seeds(run, seeds, sizes.learning_rates)

# %% tags=["hide-input"]
finals = {name: seeds.final for name, seeds in agents.items()}
page.report({f"ringworld.{name}.return": final for name, final in finals.items()})
starts = [name for name in AGENTS if name.startswith("deep_alf")]
shading = (
    f"Shading is the standard deviation over {sizes.learned_seeds} seeds."
    if sizes.learned_seeds > 1
    else "Each learned memory was trained from one seed."
)


def curves(names):
    figure, axes = plots.panels(height=3.8)
    for name in filter(agents.__contains__, names):
        plots.learning_curve(axes, agents[name].curves, name)
    plots.level(axes, finals["memoryless"].value, "No memory")
    plots.legend(figure)
    return figure


page.figure(
    curves(["alf", "s5_12", "s5_256", "deep_alf_random"]),
    f"**Figures 3 and 10: learning from scratch**, beside the hand-built ALF. {shading}",
    alt="Learning curves of S5 and Deep ALF. They rise more slowly than ALF's, and pass the agent without memory.",
)

# %% tags=["hide-input"]
page.figure(
    curves(["alf", *starts]),
    f"**Figure 9: Deep ALF's starts**, of which {len(set(starts) & set(agents))} of 5 were run. {shading}",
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


learned = [name for name in AGENTS if name.startswith(("s5", "deep_alf"))]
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
page.table(
    [
        {
            "Memory": plots.METHODS[name][0],
            "Return: ours": plus_minus(finals.get(name), 3),
            "Return: published": paper[f"ringworld.{name}.return"].value,
            "Seconds a run": f"{agents[name].seconds:.0f}"
            if name in agents
            else "",
        }
        for name in ("alf", *learned)
    ],
    f"Final returns on {sizes.episodes:,} fresh episodes, ± the standard deviation over seeds where there are several. The "
    "standard error, in brackets, is over seeds or over episodes, whichever is larger. Published returns are read off plots, to about 0.01. "
    "Times include compilation and scoring.",
)

# %% [markdown]
# ## Did Deep ALF find the ring?
#
# A good return does not show *how* it was earned. If Deep ALF has learned the ring from scratch, its eigenvalues should say
# so. A mode of frequency $m$ turns by $m \times 30°$ under one step clockwise, by twice that under two, and by the opposite
# angles counterclockwise. The beacons' signal is almost all in frequency 1, so that is the mode to look for.

# %% tags=["hide-input"]
run = agents["deep_alf_random"].runs[0]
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
    run = agents[name].runs[0]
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
got = {name: final.value for name, final in finals.items()}
theirs = {name: paper[f"ringworld.{name}.return"].value for name in learned}
scratch = [got[name] for name in ("s5_12", "deep_alf_random")]
page.verdict(
    "A linear memory can be learned from rewards alone.",
    min(scratch) > got["memoryless"] + 0.05,
    f"S5 of width 12 and Deep ALF from scratch earn {span(scratch)}, against {got['memoryless']:.3f} without memory and "
    f"{got['alf']:.3f} with the hand-built ALF. We ask for a gain of 0.05.",
)
lead, published_lead = (
    got["deep_alf_random"] - got["s5_12"],
    theirs["deep_alf_random"] - theirs["s5_12"],
)
page.verdict(
    "From scratch, Deep ALF ends clearly ahead of S5 of the same width (Figure 10).",
    lead > published_lead / 2,
    f"Its lead is {number(lead, 2)} here, against about {published_lead:.3f} in the paper; we ask for half of that. S5 earns "
    f"{got['s5_12']:.3f}, against about {theirs['s5_12']} there. "
    + (
        "Our schedule closes most of the gap, so the paper's ranking may owe more to its optimizer settings than to the memories. "
        if sizes.ppo != linmem.PPOConfig() and lead <= published_lead / 2
        else ""
    )
    + f"Seeds for each: {sizes.learned_seeds}.",
)
if "s5_256" in got:
    page.verdict(
        "Deep ALF from scratch matches an S5 with far more parameters (Figure 10).",
        got["deep_alf_random"] > got["s5_256"] - 0.01,
        f"It earns {got['deep_alf_random']:.3f}, and S5 of width 256 earns {got['s5_256']:.3f}. We allow 0.01.",
    )
else:
    page.note(
        "S5 of width 256 was not run, so Deep ALF is not judged against it. It belongs to the `long` profile."
    )
page.verdict(
    "From its true start, Deep ALF is at least as good as ALF (Figure 9).",
    got["deep_alf_true"] > got["alf"] - 0.005,
    f"It earns {got['deep_alf_true']:.3f}, against {got['alf']:.3f}. We allow 0.005 for noise.",
)
page.verdict(
    "The encoders have the published sizes.",
    all(count == paper[name].value for name, count in encoders.items()),
    f"Ours have {' and '.join(map(number, encoders.values()))} parameters. In full, the memories have "
    f"{' and '.join(number(size(a.memory)) for a in blank.values())}.",
)
r2 = probes["deep_alf_random"]
page.verdict(
    "From scratch, Deep ALF learns to track the cell (our question).",
    r2["trained"] > (r2["untrained"] + r2["belief"]) / 2,
    f"The probe's $R^2$ goes from {r2['untrained']:.2f} to {r2['trained']:.2f}. We ask for half of the way to the "
    f"belief's {r2['belief']:.2f}.",
)
page.verdict(
    "It does so by finding the ring's own rotations (our question).",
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
memory = agents["deep_alf_true"].runs[0].trained().memory
kept = (1 - memory.delta) * np.hypot(*memory.eigenvalues[:, :, 1]).mean()
print(f"It keeps {kept:.2f} a step.")
