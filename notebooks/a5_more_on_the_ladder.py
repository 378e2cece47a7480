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
# # Appendix E. The ladder with rewards, and at other sizes
#
# [Chapter 11](11_ladder.ipynb) trains several kinds of memory to predict a sequence, all at one
# size. It orders them from simple to rich, as a ladder: a richer memory lets each input change what
# it holds in more ways. Here they learn to play two games from rewards alone, and then we vary
# their size on two of chapter 11's prediction tasks. Last, we set some memories' weights by hand.

# %% [markdown] tags=["finding"]
# A memory that learns well to predict may learn badly from rewards. The one that predicts best in
# chapter 11, which has a full matrix for each input, is last or tied for last in both games. In the
# first game the richer linear memories do no better than one that can only choose how fast to
# forget. On two prediction tasks, making a simple memory larger does little to close its gap to a
# richer one. All of this rests on three short training runs of each memory.

# %% tags=["parameters"]
profile = "quick"
seeds = None  # How many times to train each memory. None takes the profile's.
seed = 0

# %%
import equinox as eqx
import jax
import numpy as np
import pandas as pd

import linmem
from linmem_book import plots
from linmem_book.figures import ladder as draw
from linmem_book.page import Page
from linmem_book.prose import number, span

page = Page(profile, seeds=seeds, seed=seed)
sizes = page.sizes
seeds = range(seed, seed + (sizes.ladder_seeds if seeds is None else seeds))

# %% [markdown]
# ## The memories
#
# A **memory** summarizes the past in a vector $h_t$, each number of which is a **unit**. Its input
# $x_t$ is a **symbol**, or discrete observation, together with any action just before it. Five of
# our memories are linear, $h_t = A(x_t)\, h_{t-1} + b(x_t)$. The matrix $A$ and the vector $b$ are
# learned. The five differ in the form of $A$, and are the **rungs** of the ladder, listed here from
# the simplest to the richest.
#
# - **Fixed:** $A$ ignores the input. It shrinks and rotates each pair of units.
# - **Gated:** $A$ is diagonal. The input sets each entry, called a gate, between 0 (forget) and 1
#   (keep).
# - **Signed:** $A$ is diagonal. The input sets each entry between −1 and 1.
# - **Householder:** $A$ is a product of two factors $I - \beta k k^\top$, for each group of four
#   units (a smaller memory is one group). The input sets each factor's vector $k$, of length 1, and
#   its number $\beta$, between 0 and 2. At $\beta = 2$ a factor is a reflection.
# - **Dense:** $A$ is a full matrix of positive numbers for each input, and $b = 0$.
#
# The sixth memory is not linear, and is no rung. It is the **GRU** (gated recurrent unit), a
# standard recurrent network. Each memory is trained together with a small network that reads $h_t$
# and turns it into an action or a prediction. From the dense rung, that network reads
# $\log(h_t / \operatorname{mean}(h_t))$.
#
# By default this page trains nothing. It shows **recorded** runs, which we made earlier with the
# code below and saved with the book. An **experiment** is one memory on one task, trained three
# times, each from its own seed.

# %%
kinds = {
    "fixed": linmem.FixedRecurrence,
    "gated": linmem.GatedRecurrence,
    "signed": linmem.SignedRecurrence,
    "householder": linmem.HouseholderRecurrence,
    "dense": linmem.DenseRecurrence,
    "gru": linmem.GRU,
}


def plan(tasks, methods, training):
    """The pairs of a task and a method that this profile trains. The default profile has none."""
    pairs = [(task, method) for task in tasks for method in methods]
    return dict.fromkeys(pairs[: sizes.variants], training)


# %% [markdown]
# (rungs-in-ringworld)=
# ## Ranking the agents in RingWorld
#
# An **agent** is a memory of 12 units and a neural network that chooses actions from it. We train
# both with proximal policy optimization (PPO), a standard method of reinforcement learning. An
# agent's score is its **return**, the sum of its rewards over one play of the game.
#
# In [RingWorld](08_ringworld.ipynb) the agent moves around a ring of 12 places, of which two give a
# reward and three a penalty. Its moves sometimes go too far or fall short, and it sees only a noisy
# hint of where it is: the name of one of four **beacons**, more often a near one. The code gives
# their angles around the ring, in degrees. The return is the share of its 300 steps that end on a
# reward, less the share that end on a penalty.
#
# For reference we add an agent on the **Kalman filter**, the best linear estimate of the vector
# that is 1 at the agent's place and 0 elsewhere. That memory is worked out from the game's rules
# (`game.hmm`), and is not trained. It hands over its estimate as logarithms, and `softmax=True`
# turns them into probabilities before the agent's network reads them.

# %% tags=["record"]
agents = {name: linmem.rung(kind, 12) for name, kind in kinds.items()}


def on_kalman(game, key):
    return linmem.Agent(linmem.KalmanFilter(game.hmm), softmax=True, key=key)


ring = {"ringworld": linmem.ringworld(episode_length=300, beacons=(45, 135, 225, 315))}
ring_agents = {"kalman": on_kalman, **agents}
training = plan(ring, ring_agents, linmem.PPOConfig.short(sizes.updates))
ring_runs = linmem.sweep(ring, ring_agents, training, seeds=seeds, test_size=sizes.episodes)

# %%
in_ring = pd.concat([page.recorded("long", ring, ring_agents), page.summarize(ring_runs)])
ranking = in_ring.drop_duplicates("method").sort_values("return", ascending=False)

# %% tags=["hide-input"]
table = {
    "Memory": [plots.label(method) for method in ranking["method"]],
    "Mean return": [number(mean) for mean in ranking["return"]],
    "Worst to best seed": [span(each.curves["final"]) for each in ranking["summary"]],
}
page.table(pd.DataFrame(table), "The agents in RingWorld, from the best to the worst.")

# %% [markdown] tags=["finding"]
# A move shifts the probabilities of the places around the ring, which is a rotation. So we expected
# the Householder and the dense rung to lead, since the action can set how they rotate $h_t$. They
# do not. Of the five rungs, the gated and the signed are the best, and the dense is last. That does
# not make such rotations useless. [Chapter 9](09_learned_memories.ipynb) trains, in the same game
# and for as long, a linear memory whose rotations the action sets. That memory, which the chapter
# calls Deep ALF, earns more than the gated rung.

# %% [markdown]
# (rungs-in-the-maze)=
# ## Carrying a cue down a corridor
#
# In a **T-maze**, a first symbol cues left or right, and a corridor of blank symbols follows. The
# turn at its end is rewarded if it agrees with the cue, and penalized if not. The agent is carried
# along the corridor, so only its memory is tested. A return of 1 is perfect, and guessing earns 0.

# %% tags=["record"]
corridors = {f"t_maze.c{steps}": steps for steps in (2, 8, 32)}
mazes = {name: linmem.t_maze(steps) for name, steps in corridors.items()}
training = plan(mazes, agents, linmem.PPOConfig.short(sizes.maze_updates))
maze_runs = linmem.sweep(mazes, agents, training, seeds=seeds, test_size=sizes.episodes)

# %%
in_mazes = pd.concat([page.recorded("long", mazes, agents), page.summarize(maze_runs)])

# %% tags=["hide-input"]
page.figure(
    draw.by_corridor(in_mazes.drop_duplicates(["task", "method"]), corridors),
    "Each agent's mean return in the T-maze, shaded from its worst seed to its best.",
    alt="The return of six agents against the length of the corridor.",
)

# %% [markdown] tags=["finding"]
# In the longest corridor, the Householder rung learns the task from every seed, and the dense rung
# and the GRU from none. The fixed, gated and signed rungs vary too much between seeds to be ranked.
# Every one of these memories could *hold* a cue that long. We suspect that what matters is whether
# any of the cue survives the corridor before training, since without that there is nothing to learn
# from. If so, the figure ranks our initial weights, and not the kinds of matrix.

# %% [markdown]
# ## Do more units make up for less structure?
#
# Now the memories predict the next symbol of a **hidden Markov model** (`hmm` in the code), as in
# chapter 11. Such a model has a **state** that we cannot see, which moves at random, and at each
# step it **emits** a symbol that we do see, with probabilities that depend on the state. The score
# is the **KL divergence** (Kullback–Leibler, or just KL) from the best possible prediction, which
# Bayes' rule gives from the model's true probabilities and all the inputs so far. The KL is the
# log-likelihood lost on each symbol. It is in **nats**, which means that the logarithms are
# natural. We use two of that chapter's tasks. There is no agent here. If a task has actions, they
# are drawn at random, they decide how the state moves, and the memory is told each one.
#
# - In `mess3`, there are three states. The state seldom changes, and each tends to emit a symbol of
#   its own.
# - In `s3`, the state is the order of three things in a row. Random actions swap two of them or
#   rotate all three, and the symbol is a noisy report of which thing is first.
#
# We ask whether a simple rung, given more units, can match a richer one. These runs take half as
# many gradient steps as chapter 11's, at one learning rate.

# %% tags=["record"]
suite, names = linmem.suite(), ["mess3", "s3"]
by_size = {}
for units in 2, 4, 8, 16:
    tasks = {f"units{units}.{name}": suite[name] for name in names}
    methods = {m: linmem.rung(kinds[m], units) for m in ("fixed", "signed", "householder", "dense")}
    training = plan(tasks, methods, linmem.rung_training(max(1, sizes.ladder_steps // 2)))
    if units > 2 and sizes.variants is not None:
        training = {}  # Only the longer profiles train at every size.
    test = {"length": 256, "test_size": sizes.ladder_sequences}
    by_size[units] = tasks, methods, linmem.sweep(tasks, methods, training, seeds=seeds, **test)

# %%
parts = []
for units, (tasks, methods, runs) in by_size.items():
    found = pd.concat([page.recorded("long", tasks, methods, length=256), page.summarize(runs)])
    name = found["task"].map(dict(zip(tasks, names, strict=True)))
    parts.append(found.assign(units=units, name=name).drop_duplicates(["task", "method"]))

# %% tags=["hide-input"]
page.figure(
    draw.by_units(pd.concat(parts), names, list(by_size)),
    "The KL against the size of the memory. Bars are two standard errors over seeds.",
    alt="For two tasks, the KL of four rungs against their number of units.",
)

# %% [markdown] tags=["finding"]
# Up to 16 units, size does not make up for a fixed or a signed matrix. On `mess3`, four dense units
# beat sixteen of any other rung, though two are too few for three states. On `s3`, more fixed or
# signed units gain little, while eight Householder units remove most of the KL that those two rungs
# leave. The dense rung removes most of it with only four units, but needs sixteen to draw level
# with those eight. We tried nothing larger, and did not tune the learning rate for each size, so a
# much larger simple memory might still catch up.

# %% [markdown]
# ## Diagonal rungs set by hand
#
# Training can fail where a good setting exists, so we also set the two diagonal rungs, gated and
# signed, by hand, on three more of chapter 11's tasks. In each, all that is worth remembering is
# one hidden bit, and a unit can hold the **evidence** about that bit: roughly, its log-odds. The
# numbers that we put in $A$ and $b$ are round guesses, and were not tuned.
#
# - In `flipflop` the bit is shown now and then. Two symbols show a newly drawn bit, two show the
#   old one, and two say nothing about it. Showings are nearly always right, so we set the gate near
#   0 on a showing, to overwrite the unit, and near 1 otherwise. There are six states: the bit's two
#   values, in each of those three kinds of step.
# - In `swap` the bit flips at nearly every step, and in `parity` an action flips it. Both show it
#   through noise. Their two states are the bit's two values. We let old evidence fade, and change
#   its sign when the bit flips.
#
# One unit would do, but the code gives each state its own, so that the units can be read as the
# states' log-probabilities. Each holds the evidence with a plus or a minus sign, according to its
# state's bit. Every memory also accepts a **missing symbol**, an extra input that marks a step at
# which nothing was observed. We give it $b = 0$, so that it adds no evidence.
#
# We set $b$ through each input's **value**, a number that says which way, and how strongly, the
# input points about the bit. A unit's entry of $b$ is that value, with the unit's sign, times about
# $\sqrt{1 - a^2}$, where $a$ is its entry of $A$. So a unit that forgets slowly adds less per step.
#
# Nothing here is trained. `BeliefReadout` takes the softmax of the units as the probability of each
# state, and predicts the next symbol from that with the task's true probabilities.


# %%
def by_hand(kind, hmm, gates, values):
    """A unit for each state, read as that state's log-probability up to a constant.

    Both lists have an entry for each symbol and one for a missing symbol, under each action in
    turn. A's entries are the sigmoid of `gates` in a gated rung, and their tanh in a signed one.
    b is a multiple of the value, with a sign that depends on the state's bit.
    """
    blank = kind(hmm.n_symbols, hmm.n_actions, units=hmm.n_states, key=jax.random.key(0))
    signs = np.resize([1.0, -1.0], hmm.n_states)
    weights = jax.device_put((np.outer(gates, abs(signs)), np.outer(values, signs)))
    memory = eqx.tree_at(lambda it: (it.gates, it.values), blank, weights)
    return linmem.Predictor(memory, linmem.BeliefReadout(hmm))


settings = {
    "flipflop": ("gated", [-9] * 4 + [5] * 3, [2.5, -2.5] * 2 + [0] * 3),
    "swap": ("signed", [-1] * 3, [1.5, -1.5, 0]),
    "parity": ("signed", [1.2] * 3 + [-1.2] * 3, [1, -1, 0] * 2),
}
test = {"sequences": sizes.ladder_sequences, "length": 256, "key": linmem.key_for(seed, "test")}
rows = []
for name, (rung, gates, values) in settings.items():
    hmm = suite[name]
    predictors = {
        rung: by_hand(kinds[rung], hmm, gates, values),
        "none": linmem.Predictor(linmem.MemorylessFilter(hmm), linmem.BeliefReadout(hmm)),
    }
    scores = linmem.evaluate(hmm, predictors, **test)
    kl = scores[rung].kl
    page.report(f"ladder.{name}", "diagonal_by_hand", kl=kl)
    rows.append((name, plots.label(rung), number(kl.value, 2), number(scores["none"].kl.value, 2)))

# %% tags=["hide-input"]
page.table(
    pd.DataFrame(rows, columns=["Task", "Rung", "KL (nats)", "KL with no memory"]),
    "The rungs set by hand, as scored in this build. A KL of 0 is the best possible. The last "
    "column is for a prediction from the newest input alone. Chapter 11's first figure has the "
    "trained rungs on the same tasks.",
)

# %% [markdown] tags=["finding"]
# On all three tasks, the rung set by hand removes most of the KL that is left with no memory. So a
# diagonal matrix can hold these bits. The same rungs do better still when chapter 11 trains them,
# with more units, so we found no good setting that training had missed.

# %% [markdown]
# ## Verdict
#
# We fixed these tests before the recorded runs.

# %%
page.judge("a5")
