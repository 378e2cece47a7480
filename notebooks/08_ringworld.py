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
# # 8. Acting on a linear memory
#
# Decoding the state is a means. What an agent wants is to *act* well. Paper B's last claim is that its linear
# filter is a good enough memory for reinforcement learning: an agent that reads it earns almost as much as one
# that reads the exact belief.
#
# We rebuild the paper's game, add the yardsticks that say what a score means, and train agents on each memory.

# %% tags=["parameters"]
profile = "quick"
seed = 0

# %% tags=["hide-input"]
import re

import jax
import numpy as np

import linmem
from linmem import plots
from linmem.claims.rules import published
from linmem.experiments import tables
from linmem.experiments.cells import outcomes
from linmem.experiments.profiles import get_profile
from linmem.experiments.records import estimates
from linmem.experiments.seeds import stream
from linmem.page import Page
from linmem.prose import number, plus_minus

page = Page(profile, seed=seed)
sizes, paper = page.sizes, published()


def score(game, policy):
    steps = linmem.play(game, policy, sizes.episodes, key=stream(seed, "test"))
    return linmem.Estimate.of(steps.rewards.sum(0))


# %% [markdown]
# ## RingWorld
#
# The agent stands on one of 12 cells in a ring, and does not know which. At each step it must move one or two
# cells, clockwise (CW) or counterclockwise (CCW). One move in twenty overshoots, and one in twenty slips short.
# Arriving on a goal pays, and arriving on a trap costs. The agent is not told its rewards. All it gets is a signal
# from one of four beacons, more often from a near one.

# %%
game = linmem.ringworld()
ring = game.hmm

# %% tags=["hide-input"]
pay = game.rewards[0, 0]
fills = np.select(
    [pay > 0, pay < 0], [plots.PALE_GREEN, plots.PALE_RED], "white"
).tolist()
beacons, hues = "ABCD", [plots.BLUE, plots.ORANGE, plots.GREEN, plots.PINK]
cells = np.arange(1, 13)
figure, (left, right) = plots.panels(1, 2, height=3.4)
for cell, fill in zip(cells, fills, strict=True):
    angle = 2 * np.pi * (cell - 1) / 12
    box = {"boxstyle": "circle", "fc": fill, "ec": plots.BLACK}
    left.text(
        np.sin(angle),
        np.cos(angle),
        f"{cell:^3}",
        ha="center",
        va="center",
        bbox=box,
        size=9,
    )
for index, (beacon, hue) in enumerate(zip(beacons, hues, strict=True)):
    x, y = 1.42 * np.sin(index * np.pi / 2), 1.42 * np.cos(index * np.pi / 2)
    left.text(x, y, beacon, ha="center", va="center", color=hue, weight="bold")
    right.plot(cells, ring.emission[0, :, index], ".-", color=hue)
    right.text(1 + 3 * index, 0.56, beacon, ha="center", color=hue, weight="bold")
left.text(
    0, 0, "Goals: 2, 3\nTraps: 6, 11, 12", ha="center", va="center", size=10
)
left.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), aspect="equal")
left.axis("off")
right.set(xlabel="Cell", ylabel="P(beacon | cell)", xticks=cells, ylim=(0, 0.62))
page.figure(
    figure,
    "**Figures 2 and 8.** The ring, and how often each beacon is heard in each cell: in proportion to "
    "$e^{\\cos \\theta}$, where $\\theta$ is the angle between them. One signal says little.",
    alt="Twelve cells in a ring with four beacons around it, and four overlapping bumps of signal probability.",
)

# %% [markdown]
# Each arrival pays $\pm 1/K$ in an episode of $K$ steps. So the **return**, the sum of an episode's rewards, is the
# share of time spent on goals less the share spent on traps.
#
# ```{admonition} What we reconstructed
# The parts of the paper that we have do not fix everything. Ours are: $K = 128$; a uniform start, with the first move
# made before any signal; cell 1 at 0° and beacons at 0°, 90°, 180° and 270°; and that an overshoot is one cell further
# and a slip one cell short. All but the timing of that first move are
# arguments of `linmem.ringworld`.
# ```
#
# ## Yardsticks
#
# The paper compares memories only with each other. To know what a return is worth, we add four yardsticks. Two are
# exact: a **random** policy, and the best policy with the **state visible**, which nothing can beat. The third is a
# **planner** that works out what each action would earn from each cell if the state were visible from then on, weighs
# that by the exact belief, and takes the best (QMDP). The fourth, trained
# below, is an agent with **no memory**, which sees only the last signal.

# %%
planner = linmem.Planner(game)
yardsticks = {
    "random": linmem.Estimate(linmem.random_return(game)),
    "planner": score(game, planner)._replace(spread=None),
    "visible": linmem.Estimate(linmem.visible_return(game)),
}
page.report({f"ringworld.{k}.return": v for k, v in yardsticks.items()})

# %% [markdown]
# Watch the planner play. Press play, or drag the slider.

# %% tags=["hide-input"]
steps = jax.tree.map(
    lambda x: np.array(x[:, 0]),
    linmem.play(game, planner, 1, key=stream(seed, "illustration")),
)
heard = steps.observations, steps.actions
beliefs = np.exp(linmem.run(planner.memory, *heard).features).astype(float)
frames = [
    {
        "state": int(steps.states[k]),
        "heard": int(steps.observations[k]),
        "belief": beliefs[k].round(3).tolist(),
        "text": f"Step {k + 1}: moved {ring.actions[steps.actions[k]]}, reached cell {steps.states[k] + 1} and heard "
        f"beacon {beacons[steps.observations[k]]}. Return so far: {steps.rewards[: k + 1].sum():.3f}.",
    }
    for k in range(game.episode_length)
]
colors = {"belief": plots.BLUE, "heard": plots.ORANGE}
page.interactive(
    "episode",
    {
        "cells": fills,
        "beacons": [0, 0.25, 0.5, 0.75],
        "colors": colors,
        "steps": frames,
    },
    "One episode. The thick circle is the true cell, the bars inside the ring are the belief, and the lit square is the "
    "beacon just heard. Goals are green and traps are red.",
)

# %% [markdown]
# ## Two memories
#
# Each action turns the ring, but for a slip, so each has a permutation $P(a)$ for its backbone. The
# [adaptive logit filter](07_state_decoding.ipynb) (**ALF**) turns its 12 logits by the action just taken, and then
# mixes in the log-likelihoods $\log E_{:,y}$ of the signal $y$. The paper takes $\delta = 0.1$:
#
# $$
# w_k = (1 - \delta)\, P(a_{k-1}) \cdot w_{k-1} + \delta \log E_{:,y_k}.
# $$
#
# Theorem 5.9 extends the last chapter's guarantee to this case, where every backbone is a permutation and all states'
# emissions differ. ALF's rival is **LOF**, the Bayes filter in unnormalized logits.

# %%
turns = {"CW1": 1, "CW2": 2, "CCW1": -1, "CCW2": -2}
w, alf = np.zeros(12), []
for y, a in zip(*heard, strict=True):
    evidence = np.log(ring.emission[a, :, y])
    w = 0.9 * np.roll(w, turns[ring.actions[a]]) + 0.1 * evidence
    alf.append(w)

library = linmem.run(linmem.ALF(ring, 0.1), *heard).features
page.check(
    "The library's `ALF` equals these lines",
    abs(library - np.array(alf)).max(),
    1e-5,
)

# %% tags=["hide-input"]
when = np.arange(1, 61)
figure, (top, middle, bottom) = plots.panels(
    3, height=5, sharex=True, height_ratios=[3, 1, 1]
)
top.plot(
    when,
    steps.states[:60] + 1,
    "s",
    ms=7,
    color=plots.ORANGE,
    alpha=0.45,
    mew=0,
    label="The true cell",
)
top.plot(when, beliefs[:60].argmax(1) + 1, "+", ms=6, **plots.style("lof"))
top.plot(when, np.argmax(alf[:60], axis=1) + 1, "x", ms=5, **plots.style("alf"))
top.set(ylabel="Cell", yticks=cells[1::2], ylim=(0.4, 12.6))
for axes, values, names in (
    (middle, steps.actions, ring.actions),
    (bottom, steps.observations, beacons),
):
    axes.plot(when, values[:60], ".", color=plots.GRAY)
    axes.set_yticks(range(4), labels=names, size=8)
    axes.set(ylim=(-0.6, 3.6))
middle.set(ylabel="Action")
bottom.set(ylabel="Beacon", xlabel="Step $k$")
plots.legend(figure)
page.figure(
    figure,
    "**Figure 6**, on the start of the same episode. Each filter's guess is its largest logit. Neither is always right, "
    "but a wrong guess is seldom far off.",
    alt="The true cell and the two filters' guesses over sixty steps, above the actions and the signals.",
)
played = linmem.play(game, planner, sizes.episodes, key=stream(seed, "test"))
for name, memory in ("lof", planner.memory), ("alf", linmem.ALF(ring, 0.1)):
    guess = linmem.run(
        memory, played.observations, played.actions
    ).features.argmax(1)
    right = linmem.Estimate.of((guess == played.states).mean(0))
    page.report({f"ringworld.{name}.accuracy": right})

# %% [markdown]
# The paper's game slips too often for either filter to be sure. To test Theorem 5.9 we make slips
# rarer, take $\delta = \sqrt\varepsilon$, and count ALF's mistakes under random actions once it has
# forgotten its start.

# %%
errors = {}
for inverse in 100, 1_000, 10_000, 100_000:
    calm = linmem.ringworld(slip=0.5 / inverse, overshoot=0.5 / inverse).hmm
    sizing = {"batch": sizes.decoding_sequences // 2, "key": stream(seed, "test")}
    truth, *seen = linmem.sample(calm, 4_000, **sizing)
    guess = linmem.run(linmem.ALF(calm, inverse**-0.5), *seen).features.argmax(1)
    errors[inverse] = linmem.Estimate.of((guess != truth)[2_000:].mean(0))
page.report({f"ringworld.inv{k}.alf_sqrt.error": e for k, e in errors.items()})

# %% tags=["remove-input"]
page.table(
    [
        {"1/ε": number(k), "ALF's decoding error": plus_minus(e, 4, spread=False)}
        for k, e in errors.items()
    ],
    "Over steps 2,001 to 4,000, with standard errors in brackets.",
)

# %% [markdown]
# ## Training agents
#
# An agent is two small networks that read the memory: an actor, which picks the action, and a critic, which predicts
# the return. Both are trained by **PPO**, which alternates between playing and nudging the actor toward actions that
# turned out better than the critic expected. The paper feeds each filter to the networks both raw and after a softmax.
#
# The published protocol takes 30 million steps a run, and the `paper` profile follows it. The others **depart from it**
# for a much shorter schedule. Every memory gets the same one.

# %%
live = outcomes(tables.filter_agents(sizes, seed), "Training")
page.report(estimates(live))

# %% [markdown]
# Beside these *live* runs we show *recorded* ones: every agent from the paper's eight seeds. A first build
# trains only the first seed, so trust the records more.

# %%
recorded = page.recorded("long", *live)

# %% tags=["hide-input"]
page.table(
    [
        {
            "": name,
            "Steps": number(c.updates * c.environments * c.unroll),
            "Unroll": number(c.unroll),
            "Epochs": c.epochs,
            "Rate": f"{c.learning_rate:g}" + ", falling" * c.anneal,
            "γ": c.discount,
            "λ": c.gae_lambda,
            "Rewards": "scaled" if c.scale_rewards else "as paid",
        }
        for name, c in (
            ("Live", sizes.ppo),
            ("Recorded", get_profile("long").ppo),
            ("Published", linmem.PPOConfig()),
        )
    ],
    "The protocols. An unroll is the steps played in each of 64 games between updates. γ discounts later rewards, "
    "and λ says how far the critic is trusted (less as it nears 1). No agent is tuned.",
)

# %% tags=["hide-input"]
figure = plots.learning_curves({"Live": live, "Recorded": recorded}, live)
for name, estimate in yardsticks.items():
    plots.level(figure, estimate.value, plots.METHODS[name][0])
page.figure(
    figure,
    "**Figure 3, the fixed filters.** The mean return while training, shaded from the worst seed to the best.",
    alt="Learning curves. The agents with a filter approach the planner; raw LOF is slowest, and its seeds differ widely; the agent without memory "
    "levels off well below them.",
    name="ringworld",
)

# %% tags=["hide-input"]
sources = {
    "live": estimates(live)
    | {f"ringworld.{k}.return": v for k, v in yardsticks.items()},
    "recorded": estimates(recorded),
    "published": paper,
}
page.table(
    [
        {"Policy": plots.METHODS[name.split(".")[1]][0]}
        | {
            f"Return: {source}": plus_minus(found[name], 3)
            if name in found
            else ""
            for source, found in sources.items()
        }
        for name in sorted(
            sources["live"], key=lambda name: -sources["live"][name].value
        )
    ],
    "Final returns on fresh episodes, ± the standard deviation over seeds, with the standard error in "
    "brackets. The published ones are read off the paper's plots, to about 0.01.",
)

# %% [markdown]
# Raw LOF's mean hides two kinds of run, so here is each recorded seed. An agent that repeats one action goes round
# and round the ring, and earns what a random one does.

# %% tags=["hide-input"]
finals = {
    name: recorded[f"ringworld.{name}"].curves["final"]
    for name in ("lof", "softmax_lof")
}
page.table(
    [
        {"Memory": plots.METHODS[name][0]}
        | {f"Seed: {i}": number(final, 2) for i, final in enumerate(found)}
        for name, found in finals.items()
    ],
    "Final returns of the recorded runs.",
)
for i, run in enumerate(
    tables.filter_agents(sizes, seed)["ringworld.lof"].runs()
):
    test = linmem.play(game, run.trained(), 64, key=stream(seed, "test"))
    share = np.bincount(np.ravel(test.actions)).max() / test.actions.size
    page.note(
        f"Live, raw LOF's seed {i} takes its favorite action {share:.0%} of the time."
    )

# %% [markdown]
# Why is raw LOF hard to learn from, when it holds exactly the same information as its softmax? A likely reason is that its logits share an offset, the
# log-likelihood of the whole episode so far, which falls by about 1 a step. The networks must learn to ignore
# a number that soon dwarfs the differences that matter. On inputs so large, a few early updates can make the policy certain of
# one action, and then it explores no more. ALF forgets, so its offset stays put.
#
# ## On the published protocol
#
# The paper's raw LOF also ends far behind. But it trains at a much lower rate, and for much longer, so
# the cause may be another. Do its optimizer's settings hold raw LOF back? We recorded the first
# seed of both agents on those settings, with nothing shortened.

# %%
to_the_letter = page.recorded("paper", "ringworld.softmax_lof", "ringworld.lof")

# %% tags=["hide-input"]
figure = plots.learning_curves(
    {"Recorded on the published protocol": to_the_letter}, to_the_letter
)
for name, label in ("softmax_lof", "softmax"), ("lof", "raw"):
    theirs = paper[f"ringworld.{name}.return"].value
    plots.level(figure, theirs, f"Paper, {label}")
page.figure(
    figure,
    "The return while training on the paper's own settings. Dotted lines are where its curves end, "
    "as means of eight seeds.",
    alt="Two learning curves. Softmax LOF rises at once to near its published level. Raw LOF rises more "
    "slowly, passes its published level early, and ends level with softmax LOF.",
)

# %% tags=["hide-input"]
page.table(
    [
        {
            "Memory": plots.METHODS[name][0],
            "Seed 0: Our schedule": f"{found[0]:.3f}".replace("-", "−"),
            "Seed 0: Published protocol": plus_minus(
                estimates(to_the_letter)[f"ringworld.{name}.return"], 3
            ),
            "In the paper": plus_minus(paper[f"ringworld.{name}.return"], 3),
        }
        for name, found in finals.items()
    ],
    "Final returns of the recorded runs on the same fresh episodes, with the standard error over "
    "episodes in brackets.",
)

# %% [markdown]
# The seed that fails on our schedule learns on the paper's. It starts more slowly than softmax LOF, but ends level with it, and far
# above the paper's raw LOF. So in our game, those settings put no ceiling on raw LOF.
#
# One seed cannot say where the published gap does come from. The paper's figure is a mean of eight, and one or two failed runs would pull a mean down
# about that far. Or its episodes may be longer than the 128 steps that we chose, which would let the offset grow larger. We have tested neither.

# %% [markdown]
# ## Where does ALF stop being enough?
#
# The paper tries one $\delta$ and one rate of slips. We vary both (this is ours). The planner makes that cheap: we hand it
# ALF's logits, divided by $\delta$, in place of the exact ones, and nothing needs training. It takes those logits at face value, so it
# can understate what a trained agent would get from them. The `long` profile also trains
# PPO agents along both sweeps, and we show its record.

# %%
deltas = np.geomspace(0.01, 1, 13)
slips = [0.0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]


def with_alf(game, delta):
    alf = linmem.ALF(game.hmm, delta, rescaled=True, strict=False)
    return linmem.Planner(game, alf)


def best_alf(game):
    def earned(policy):  # On episodes that are not scored.
        steps = linmem.play(
            game, policy, sizes.episodes // 4, key=stream(seed, "fit")
        )
        return steps.rewards.sum()

    return max((with_alf(game, delta) for delta in deltas), key=earned)


# %% tags=["hide-input"]
games = [linmem.ringworld(slip=slip, overshoot=slip) for slip in slips]
by_delta = [score(game, with_alf(game, delta)) for delta in deltas]
by_slip = {
    "softmax_lof": [score(g, linmem.Planner(g)) for g in games],
    "alf": [score(g, with_alf(g, 0.1)) for g in games],
    "alf_best": [score(g, best_alf(g)) for g in games],
}
swept = estimates(outcomes(tables.swept_agents(sizes, seed), "Sweeping"))
page.report(swept)
swept_before = estimates(
    page.recorded("long", "ringworld.delta*", "ringworld.slip*")
)

# %% tags=["hide-input"]
figure, (left, right) = plots.panels(1, 2, height=3.8)
labels = {
    "softmax_lof": "Exact belief",
    "alf": "ALF, δ = 0.1",
    "alf_best": "ALF, best δ",
}
plots.estimates(left, deltas, by_delta, color=plots.style("alf")["color"])
left.axhline(yardsticks["planner"].value, color=plots.BLACK, lw=1)
for name, found in by_slip.items():
    plots.estimates(
        right,
        slips,
        found,
        **plots.style(name)
        | {"label": labels[name], "ls": "--" if name == "alf_best" else "-"},
    )
    page.report(
        {
            f"ringworld.slip{s:g}.planner_{name}.return": e
            for s, e in zip(slips, found, strict=True)
        }
    )

for source, found, marker in (
    ("recorded", swept_before, "s"),
    ("live", swept, "x"),
):
    dots = {"marker": marker, "ms": 7, "ls": "", "mfc": "none"}
    for name, final in found.items():
        sweep, x, method = re.match(
            r"ringworld\.([a-z]+)(.+)\.(.+)\.", name
        ).groups()
        axes, color = (
            left if sweep == "delta" else right,
            plots.style(method)["color"],
        )
        plots.estimates(axes, [float(x)], [final], color=color, **dots)
    if found:
        right.plot([], [], color=plots.GRAY, label=f"PPO, {source}", **dots)
left.set(xlabel="ALF's δ", ylabel="Return", xscale="log")
right.set(xlabel="P(slip), and P(overshoot)")
plots.legend(figure, 4)
page.figure(
    figure,
    "The planner's return, with bars of two standard errors. Left: against δ, in the paper's game; the black line is the "
    "exact belief's. Right: against the noise of the moves, where the paper has 0.05. Unjoined markers are trained agents.",
    alt="Return against delta has a peak just under the exact belief's level. Against the slip probability, all "
    "returns fall, and ALF with a fixed delta trails at both ends.",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(8)
raw, soft = (np.median(found) for found in finals.values())
page.verdict(
    "On our schedule, raw LOF's gap comes from runs that fail, not from a lower ceiling.",
    raw > soft - 0.02,
    f"Its median recorded seed earns {raw:.3f}, against {soft:.3f} after a softmax; we allow 0.02. "
    f"Its worst earns {number(finals['lof'].min(), 2)}.",
)
exact, fixed, tuned = (
    np.array([e.value for e in found]) for found in by_slip.values()
)
short = [
    slip for slip, loss in zip(slips, exact - fixed, strict=True) if loss > 0.02
]
page.verdict(
    "ALF stays enough as the moves get noisier, if δ follows them.",
    (exact - tuned).max() < 0.02,
    f"With its best δ, ALF costs the planner at most {(exact - tuned).max():.3f}; we allow 0.02. With δ = 0.1 it costs up to "
    f"{(exact - fixed).max():.3f}, and exceeds the allowance at "
    + (
        f"these probabilities of a slip: {', '.join(map(str, short))}."
        if short
        else "no probability tried."
    ),
)

# %% [markdown]
# These filters were built from the true model. The [next chapter](09_learned_memories.ipynb) takes that away.
#
# ## Exercises
#
# **1.** Work out the random policy's return by hand.
#
# ```{dropdown} Solution
# Every action keeps a uniform distribution over cells uniform. Two cells of twelve pay and three cost, so the return is
# $-1/12$.
# ```

# %% tags=["hide-cell"]
page.check("It is −1/12", abs(linmem.random_return(game) + 1 / 12), 1e-12)

# %% [markdown]
# **2.** With no slips at all, which linear filter of this book gives the planner the exact belief?
#
# ```{dropdown} Solution
# The [exact linear filter](06_exact_linear_filter.ipynb), since every action is then a permutation.
# ```

# %% tags=["hide-cell"]
still = games[0]
linear = score(still, linmem.Planner(still, linmem.ExactLinearFilter(still.hmm)))
print(f"It earns {linear.value:.3f}, and the Bayes filter {exact[0]:.3f}.")
