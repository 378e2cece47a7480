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
# # 11. The ladder
#
# Both papers stop at a recurrence whose matrix ignores the observation; Paper B's depends on the action alone. Today's sequence models, such as Mamba, minGRU and DeltaNet,
# let the input set the matrix. What does that buy? A language benchmark can only rank such models against each other. Here the best
# possible predictor is known, so we can say how many nats each one loses, and on what kind of model. All of this chapter is ours.

# %% tags=["parameters"]
profile = "quick"
units = 16  # Real numbers in each rung's state: a multiple of 4.
train_on = ""  # Such as "flipflop,s3". Empty takes the profile's tasks.
seeds = None  # How many seeds for each rung. None takes the profile's.
seed = 0

# %%
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import linmem
from linmem_book import plots, tables
from linmem_book.page import Page
from linmem_book.prose import number

page = Page(
    profile, units=units, train_on=train_on or None, seeds=seeds, seed=seed
)
sizes = page.sizes
seeds = range(seed, seed + (sizes.ladder_seeds if seeds is None else seeds))

suite = linmem.suite()
tasks = {f"ladder.{name}": hmm for name, hmm in suite.items()}

# %% [markdown]
# ## The Bayes filter is linear after all
#
# Let $u_t(j)$ be the probability of the symbols so far *and* of being in state $j$. One more step sums over where we came from, and
# multiplies by the chance of the new symbol $y_t$:
#
# $$
# u_t(j) = \sum_i u_{t-1}(i)\, T_{ij}\, E_{j,y_t}.
# $$
#
# That is a matrix times a vector, $u_t = A(y_t)\, u_{t-1}$, with $A(y) = \operatorname{diag}(E_{:,y})\, T^\top$. The belief is $u_t$ over
# its sum, and that division can wait until the belief is read. So the filter is nonlinear only in how it is read. The price is a full
# matrix, and another for each symbol.

# %% tags=["analysis"]
mess3, key = suite["mess3"], linmem.key_for(seed, "illustration")
symbols = np.array(linmem.sample(mess3, 50, key=key).observations)

u = mess3.initial
for y in symbols:
    u = np.diag(mess3.emission[:, y]) @ mess3.transition.T @ u

belief = np.exp(linmem.run(linmem.BayesFilter(mess3), symbols).features[-1])
page.check(
    "The product of matrices gives the belief",
    abs(u / u.sum() - belief).max(),
    1e-5,
)

# %% [markdown]
# So the question is not whether a linear memory can filter. It is **how much structure its matrix needs**.
#
# ## The rungs
#
# Write $x_t$ for the input: the symbol, with the action before it if there is one. Every rung but the last has a matrix $A$ and an offset $b$ (not a belief here):
#
# $$
# h_t = A(x_t)\, h_{t-1} + b(x_t).
# $$
#
# | Rung | Its matrix | Relatives |
# |---|---|---|
# | None | 0 | The last symbol alone |
# | Kalman | Worked out from the model; it ignores the symbol | The best linear estimate of the state |
# | Fixed | Diagonal and complex; it ignores the input | Paper A, Paper B without actions, S5, the LRU {cite}`orvieto2023` |
# | Gated | Diagonal, set by the input in $[0, 1]$ | Mamba {cite}`gu2023`, minGRU {cite}`feng2024` |
# | Signed | Diagonal, set by the input in $[-1, 1]$ | Negative eigenvalues {cite}`grazzi2025` |
# | Householder | Two factors $I - \beta k k^\top$ for every four units. The input sets the unit vector $k$, and $\beta$ from 0 to 2, where it is a reflection. | DeltaNet {cite}`yang2024`, DeltaProduct {cite}`siems2025` |
# | Dense | Full and not negative, with $b = 0$; read as $\log(h / \sum h)$ | The Bayes filter, observable operator models {cite}`jaeger2000` |
# | GRU | It has none, for it is not linear | The gated recurrent unit, as a reference |
#
# These are each one small recurrence, without the depth, convolutions and matrix-valued states of the models beside them. The rungs do
# not all nest: the fixed one can turn and change sign, which a gate cannot. That keeps apart two things that are easily confused, a
# *sign* and a dependence on the *input*. The Kalman filter's estimate can leave the simplex, so we clip it at 0.001 over the number of
# states. Two steps of any linear rung make one step of the same form, so on a GPU they all run in parallel over time.
#
# ## The tasks
#
# | Task | Model | Should ask for |
# |---|---|---|
# | `casino1`, `casino6` | Paper A's, with one and six loaded dice | Slow averaging |
# | `sticky` | Two states that stay with probability 0.995, and show their own symbol with 0.8 | A cap on its confidence |
# | `swap` | Two states that swap with 0.99, and show themselves with 0.9 | A negative eigenvalue |
# | `mess3` | Three states that stay with 0.9, and show themselves with 0.85 | A [curved geometry](12_belief_geometry.ipynb) |
# | `flipflop` | A bit is written (5% of steps), read (10%) or hidden by coin flips; after {cite}`liu2023` | A gate |
# | `parity` | A random action flips or keeps a bit, which is seen rightly with probability 0.75 | A sign that the input sets |
# | `s3` | Three things are swapped or rotated, and the first is seen rightly with probability 0.6 | More than a diagonal |
# | `rrxor` | Two random bits and then their XOR, over and over | Knowing which of the three it is at |
#
# The last four have noise or slips of 1% to 2%, so no memory can be sure for long. A score is the KL from the Bayes filter's prediction of the next symbol, in nats. 0 is perfect.
#
# ## What a rung can hold
#
# Training can fail where a good setting exists. So first we set some rungs by hand. The dense one takes the matrices above.

# %% tags=["analysis"]
gaps = {}
with jax.enable_x64():
    for name, hmm in tasks.items():
        _, *inputs = linmem.sample(hmm, 256, key=key)
        both = linmem.DenseRecurrence.from_model(hmm), linmem.BayesFilter(hmm)
        dense, exact = (
            jax.nn.softmax(linmem.run(m, *inputs).features) for m in both
        )
        gaps[name] = float(abs(dense - exact).max())
        page.report(name, "dense_by_hand", largest_difference=gaps[name])
page.check(
    "On every task, the dense rung equals the Bayes filter",
    max(gaps.values()),
    1e-10,
)


# %% [markdown]
# A diagonal rung can hold the odds of one bit. For `flipflop`, set $A$ near 0 when the bit is shown, so that it overwrites the state, and near 1 otherwise. For
# `swap` and `parity`, let the old evidence fade, and negate it when the bit flips. The numbers below are round guesses, not tuned.
# Each list has an entry for each symbol and one for a missing symbol, under each action in turn. $A$ is the sigmoid of a gated rung's `gates`, and the
# tanh of a signed one's. The first four symbols of `flipflop` show the bit.


# %%
def by_hand(kind, hmm, gates, values):
    """A unit for each state, whose logit is the odds of its bit or their negative."""
    blank = kind(
        hmm.n_symbols, hmm.n_actions, units=hmm.n_states, key=jax.random.key(0)
    )
    bits = np.resize([1.0, -1.0], hmm.n_states)
    weights = (
        jnp.outer(jnp.array(gates), abs(bits)),
        jnp.outer(jnp.array(values), bits),
    )
    memory = eqx.tree_at(lambda it: (it.gates, it.values), blank, weights)
    return linmem.Predictor(memory, linmem.BeliefReadout(hmm))


settings = {
    "flipflop": (
        linmem.GatedRecurrence,
        [-9] * 4 + [5] * 3,
        [2.5, -2.5] * 2 + [0] * 3,
    ),
    "swap": (linmem.SignedRecurrence, [-1] * 3, [1.5, -1.5, 0]),
    "parity": (linmem.SignedRecurrence, [1.2] * 3 + [-1.2] * 3, [1, -1, 0] * 2),
}

# %% tags=["analysis"]
held = {}
for name, (kind, *weights) in settings.items():
    hand_made = {"it": by_hand(kind, suite[name], *weights)}
    test = {
        "sequences": sizes.ladder_sequences,
        "length": 256,
        "key": linmem.key_for(seed, "test"),
    }
    held[name] = linmem.evaluate(suite[name], hand_made, **test)["it"].kl
    page.report(f"ladder.{name}", "diagonal_by_hand", kl=held[name])

# %% [markdown]
# ## What it learns
#
# Now every rung learns from symbols alone. All have the same number of units, the same data and the same readout, which is
# [chapter 5's](05_inside_the_networks.ipynb) mixture. All get the same tuning too. In our longer, *recorded* runs, each trains for 2,000 steps of 16 sequences, after a
# short trial has picked its learning rate, 0.04 or 0.12. Each keeps its last weights.
#
# ```{dropdown} How we chose this protocol
# We settled the initial weights and the rates in trials on other seeds. Most of those trials were of the dense rung, so it may be favored. At first we kept the
# epoch with the best validation loss. On `casino6` that followed the validation set's noise, and left the dense rung just over the limit in
# [our rule](#verdict) for it. We then changed to the last weights, for every rung, and kept the rule and the seeds. The mean is now under that limit, but one seed of the three is still over it, so the verdict is undecided.
# ```
#
# To try [a memory of your own](../book/manual/adding_a_memory.md#put-it-on-the-ladder), add it to `methods`.

# %%
methods = {
    "none": lambda hmm, key: linmem.MemorylessFilter(hmm),
    "kalman": lambda hmm, key: linmem.KalmanFilter(hmm),
    "fixed": linmem.rung(linmem.FixedRecurrence, units),
    "gated": linmem.rung(linmem.GatedRecurrence, units),
    "signed": linmem.rung(linmem.SignedRecurrence, units),
    "householder": linmem.rung(linmem.HouseholderRecurrence, units),
    "dense": linmem.rung(linmem.DenseRecurrence, units),
    "gru": linmem.rung(linmem.GRU, units),
}

# %% tags=["record"]
rates = [0.04, 0.12] if sizes.searches else [0.04]
training = linmem.Search(
    [linmem.rung_training(sizes.ladder_steps, rate) for rate in rates]
)

# A first build trains on two tasks, for a quarter of the steps.
names = list(dict.fromkeys(["swap", "rrxor", *suite]))[: sizes.ladder_tasks]
names = train_on.split(",") if train_on else names
if unknown := set(names) - set(suite):
    raise linmem.InputError(
        f"There is no task {min(unknown)!r}. Choose from {', '.join(suite)}."
    )

results = linmem.sweep(
    {f"ladder.{name}": suite[name] for name in names},
    methods,
    training,
    seeds=seeds,
    length=256,
    long_length=16 * 256,
    test_size=sizes.ladder_sequences,
)

# %% tags=["analysis"]
live = page.summarize(results)
recorded = page.recorded("long", tasks, methods, length=256)

runs = results.groupby("method", sort=False)["run"].first()
counts = {
    name: sum(np.size(leaf) for leaf in jax.tree.leaves(run.trained.memory))
    for name, run in runs.items()
    if run.training
}

# %% tags=["hide-input"]
scores = pd.concat([recorded, live])
scores = scores.assign(
    name=scores["task"].map(dict(zip(tasks, suite, strict=True)))
)
labels = {
    m: plots.label(m) + (f" ({counts[m]:,})" if m in counts else "")
    for m in methods
}

figure, grid = plots.panels(
    3, 3, height=3.2 + 0.6 * len(methods), sharex=True, sharey=True
)
for axes, name in zip(grid.flat, suite, strict=False):
    for row in scores[scores["name"] == name].itertuples():
        y, color = list(methods).index(row.method), plots.color(row.method)
        kls = row.summary.curves.get("final", [row.kl])
        look = (
            {"marker": "o", "alpha": 0.6}
            if row.source == "recorded"
            else {"marker": "x"}
        )
        axes.plot(kls, [y] * len(kls), color=color, ls="", **look)
    if name in held:
        y = (
            list(methods).index(hand)
            if (hand := "gated" if name == "flipflop" else "signed") in methods
            else np.nan
        )
        axes.plot(held[name].value, y, "*", color=plots.BLACK, ms=9, mfc="none")
    axes.set(title=name, xscale="log", ylim=(len(methods) - 0.5, -0.5))
    axes.set_yticks(range(len(methods)), labels.values())
    axes.grid(axis="x", alpha=0.4)
for marker, label in (
    ("o", "Recorded, each seed"),
    ("x", "This build"),
    ("*", "Set by hand"),
):
    axes.plot([], [], marker, color=plots.GRAY, label=label)
figure.supxlabel(
    "KL from the Bayes filter (nats); further left is better", size=11
)
plots.legend(figure)
page.figure(
    figure,
    f"**The ladder.** Each rung has {units} units. In brackets are its recurrence's parameters on `{names[0]}`; they grow with a task's "
    "symbols and actions, and the readout adds the same to each. The dense rung set by hand is at 0, off the scale.",
    alt="For nine tasks, each rung's KL on a log scale, with a dot for each seed.",
    name="ladder",
)

# %% tags=["hide-input"]
fullest = scores.drop_duplicates(["task", "method"])
none = fullest["task"].map(
    fullest[fullest["method"] == "none"].set_index("task")["kl"]
)
shares = [f"{share:.1%}".replace("-", "−") for share in 1 - fullest["kl"] / none]
with_memory = fullest.assign(kept=shares, task=fullest["name"]).query(
    "method != 'none'"
)
if "none" in methods:
    page.table(
        tables.pivot(with_memory, ["task"], "method", "kept"),
        "The share of the Bayes filter's gain over no memory that each rung keeps: the mean of the recorded seeds, or this "
        "build's where there is no record. A negative share is worse than no memory.",
    )

# %% [markdown] tags=["finding"]
# **On the first five tasks, a fixed matrix is nearly all that is needed.** A gate adds nothing there, and on `swap` it is far worse, since it has no
# sign. The dense rung and the GRU close most of the small gap that is left.
#
# **The last four pull the rungs apart.** On `flipflop` the fixed rung already keeps most of the gain, perhaps because its readout can weigh fast and slow
# traces against each other. All three seeds of the gated rung do better still, but they vary too much to show that a gate halves the loss. `parity` needs a sign that the action sets. No diagonal learns `s3`, where the Householder and the dense rung do. Only the dense rung
# finds the phase of `rrxor`.
#
# The GRU is no ceiling. At this budget it fails on `s3`, and trails on `rrxor`. And the dense rung can be exact on every task, so whatever it loses is lost in
# training: see how its seeds spread on those two.

# %% [markdown]
# ## Longer sequences
#
# The rungs were trained on 256 symbols. A filter should not care how long it runs, so we score them on 4,096 as well.

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.8)
for method, rows in fullest.groupby("method", sort=False):
    look = plots.style(method) | {"ls": "", "marker": "o", "alpha": 0.7}
    axes.plot(rows["kl"], rows["long_kl"] / rows["kl"], **look)
axes.axhline(1, color=plots.GRAY, ls=":", lw=1)
axes.set(
    xscale="log",
    yscale="log",
    xlabel="KL on 256 symbols",
    ylabel="KL on 4,096, over that",
)
plots.legend(figure, 4)
page.figure(
    figure,
    "A dot for each task and rung. On the dotted line, a rung does as well on the long sequences as on the short.",
    alt="The ratio of the KL on long sequences to the KL on short ones, against the latter.",
)

# %% [markdown] tags=["finding"]
# Length costs nothing, but for the Householder rung. Its steps shrink the state only along the directions $k$, so a state can go on growing in another.
# That is the likely reason why it breaks down on `swap`, far beyond its training length. Adding a decay, as gated forms of DeltaNet do, would bound it.

# %% [markdown]
# ## Do more units make up for less structure?
#
# We vary the state's size on `mess3`, which has three states, and on `s3`, which has six. These train for half as many steps, at one learning rate.

# %% tags=["record"]
kinds = {
    "fixed": linmem.FixedRecurrence,
    "signed": linmem.SignedRecurrence,
    "householder": linmem.HouseholderRecurrence,
    "dense": linmem.DenseRecurrence,
}
by_size = {}
for size in 2, 4, 8, 16:
    own = {f"units{size}.{name}": suite[name] for name in ("mess3", "s3")}
    sized = {name: linmem.rung(kind, size) for name, kind in kinds.items()}
    pairs = [(task, name) for task in own for name in sized][: sizes.variants]
    plan = dict.fromkeys(
        pairs, linmem.rung_training(max(1, sizes.ladder_steps // 2))
    )
    if size > 2 and sizes.variants is not None:
        plan = {}  # Only the longer profiles go through all the sizes.
    found = linmem.sweep(
        own,
        sized,
        plan,
        seeds=seeds,
        length=256,
        test_size=sizes.ladder_sequences,
    )
    by_size[size] = own, sized, found

# %% tags=["analysis"]
sized_scores = pd.concat(
    part.assign(
        units=size,
        name=part["task"].map(dict(zip(own, ("mess3", "s3"), strict=True))),
    )
    for size, (own, sized, found) in by_size.items()
    for part in (
        page.summarize(found),
        page.recorded("long", own, sized, length=256),
    )
).drop_duplicates(["task", "method"], keep="last")

# %% tags=["hide-input"]
figure, both = plots.panels(1, 2, height=3.6, sharey=True)
for axes, name in zip(both, ("mess3", "s3"), strict=True):
    plots.scores(
        axes,
        sized_scores[sized_scores["name"] == name].assign(source=""),
        "units",
        "kl",
    )
    axes.set(title=name, xscale="log", yscale="log", xlabel="Units")
    axes.set_xticks(list(by_size), map(str, by_size))
    axes.set_xticks([], minor=True)
both[0].set(ylabel="KL (nats)")
plots.legend(figure, 4)
page.figure(
    figure,
    "KL against the size of the state, as recorded. Bars are two standard errors over seeds.",
    alt="For two tasks, the KL of four rungs against their number of units.",
)

# %% [markdown] tags=["finding"]
# Hardly. On `mess3`, four dense units beat sixteen of any other rung; two are too few for three states. On `s3`, more diagonal units buy very little,
# while eight Householder units do most of the job.


# %% [markdown]
# ## From rewards alone
#
# Now the rungs are agents' memories, and PPO trains them. In [RingWorld](08_ringworld.ipynb) they get 12 units and the schedule of
# [chapter 9](09_learned_memories.ipynb), so that they stand beside ALF, S5 and Deep ALF. In a **T-maze**, a cue says left or right, a
# corridor of blank steps follows, and the turn at its end pays if it agrees with the cue. The agent is carried along, so only its memory is tested.


# %%
def on_filter(make, softmax=True, **options):
    return lambda game, key: linmem.Agent(
        make(game.hmm, **options), softmax=softmax, key=key
    )


kinds = kinds | {"gated": linmem.GatedRecurrence, "gru": linmem.GRU}
agents = {name: linmem.rung(kinds[name], 12) for name in methods if name in kinds}
ring = {"ringworld": linmem.ringworld(episode_length=300)}
ring_agents = {"kalman": on_filter(linmem.KalmanFilter), **agents}
corridors = {f"t_maze.c{steps}": steps for steps in (2, 8, 32)}
mazes = {name: linmem.t_maze(steps) for name, steps in corridors.items()}

# %% tags=["record"]
played = []
for games, players, updates in (
    (ring, ring_agents, sizes.updates),
    (mazes, agents, sizes.maze_updates),
):
    pairs = [(game, player) for game in games for player in players][
        : sizes.variants
    ]
    plan = dict.fromkeys(
        pairs, linmem.PPOConfig.short(updates)
    )  # A first build has none.
    played.append(
        linmem.sweep(games, players, plan, seeds=seeds, test_size=sizes.episodes)
    )


# %% tags=["analysis"]
def s5(game, key):
    memory_key, key = jax.random.split(key)
    counts = game.hmm.n_symbols, game.hmm.n_actions
    return linmem.Agent(
        linmem.S5(*counts, width=12, reference=True, key=memory_key),
        gain=2,
        key=key,
    )


def deep_alf(game, key):
    memory_key, key = jax.random.split(key)
    random = "eigenvalues", "basis", "emission", "delta"
    return linmem.Agent(
        linmem.DeepALF(game.hmm, 0.1, random=random, key=memory_key), key=key
    )


earlier = {  # As in chapter 9, whose records these are.
    "memoryless": on_filter(linmem.MemorylessFilter),
    "s5_12": s5,
    "deep_alf_random": deep_alf,
    "alf": on_filter(linmem.ALF, softmax=False, delta=0.1, strict=False),
    "softmax_lof": on_filter(linmem.BayesFilter),
}
returns = pd.concat(
    [
        page.recorded("long", ring, ring_agents | earlier),
        page.recorded("long", mazes, agents),
        *map(page.summarize, played),
    ]
).drop_duplicates(["task", "method"])

# %% tags=["hide-input"]
figure, (left, right) = plots.panels(1, 2, height=4)
in_ring = returns[returns["task"] == "ringworld"]
for y, row in enumerate(in_ring.itertuples()):
    found = row.summary.curves["final"]
    left.plot(
        found, [y] * len(found), "o", color=plots.color(row.method), alpha=0.6
    )
left.set_yticks(range(len(in_ring)), map(plots.label, in_ring["method"]))
left.set(title="RingWorld", xlabel="Return")
left.invert_yaxis()
left.grid(axis="x", alpha=0.4)
in_mazes = returns.assign(corridor=returns["task"].map(corridors), source="")
for method, rows in in_mazes.dropna(subset="corridor").groupby(
    "method", sort=False
):
    found = [summary.curves["final"] for summary in rows["summary"]]
    right.plot(
        rows["corridor"], rows["return"], marker=".", **plots.style(method)
    )
    ends = [[end(each) for each in found] for end in (min, max)]
    right.fill_between(
        rows["corridor"], *ends, color=plots.color(method), alpha=0.12, lw=0
    )
right.set(
    title="T-maze", xscale="log", xlabel="Steps in the corridor", ylabel="Return"
)
right.set_xticks(list(corridors.values()), map(str, corridors.values()))
right.set_xticks([], minor=True)
plots.legend(figure, 6)
page.figure(
    figure,
    "Recorded returns. First: a dot for each seed. Second: the mean, shaded from the worst seed to the best. In the maze, 1 is perfect and "
    "0 is a guess.",
    alt="Each rung's return in RingWorld beside the earlier agents', and in a T-maze against the corridor's length.",
)

# %% [markdown] tags=["finding"]
# **What a rung learns from symbols, it need not learn from rewards.** We expected the rungs that can turn with the action to lead in RingWorld, and they do not.
# The gated rung and the GRU do better, and the dense rung is last. An agent that stays near the goals may need little more than its last few moves. None of them reaches Deep ALF or the
# Kalman filter, which is built from the model.
#
# In the long corridor, we think the question is whether any of the cue survives at the start of training, for there is no gradient without it. The Householder rung, which forgets in few directions, finds it
# from every seed. The diagonal rungs do from some, so three seeds cannot rank them, and the dense rung and the GRU do from none. All of them could *hold* a cue that long, so this ranks their initial weights under our 30 updates, and not their forms.

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(11)

# %% [markdown] tags=["finding"]
# ### Which model asks for which rung?
#
# | If the hidden state… | the least that served here | Evidence |
# |---|---|---|
# | drifts or sticks, and is seen through noise | A fixed matrix, under a readout shaped like a belief | Four tasks |
# | alternates | A fixed matrix with a negative or complex eigenvalue | `swap` |
# | is shown at times, among distractions | A fixed matrix keeps most of the gain, and a gate most of the rest | `flipflop` |
# | is flipped by actions | A sign that the input sets | `parity` |
# | is moved by actions whose order matters | Householder products, or a dense matrix | `s3` |
# | changes what a symbol means, as a phase does | A dense matrix | `rrxor` |
#
# **Where the evidence is thin.** Most rows rest on one task and three seeds. Each rung is a single small layer with one initialization, and
# a deeper model can do with two layers what one cannot. A failure to learn in 2,000 steps does not show that a rung cannot hold a task. In the games
# nothing was tuned. For your own model, `linmem assess --train` climbs the same ladder.

# %% [markdown]
# ## Exercises
#
# **1.** In `s3`, does a swap and then a rotation lead to the same order as a rotation and then a swap? What follows for a diagonal rung?
#
# ```{dropdown} Solution
# No, as the cell below shows. Diagonal matrices commute, so a diagonal rung carries old evidence forward in the same way under both orders.
# It can tell them apart only through $b$, which knows nothing of that evidence.
# ```

# %% tags=["hide-cell"]
swap, rotate = suite["s3"].transition
print(
    f"The two products differ by up to {abs(swap @ rotate - rotate @ swap).max():.2f}."
)

# %% [markdown]
# **2.** Our signed rung for `parity` was set from round guesses. How much of its KL does training remove?
#
# ```{dropdown} Solution
# Compare the star with the dots in the first figure. The trained rung also has more units, and a readout of its own.
# ```

# %% tags=["hide-cell"]
for row in fullest.query("name == 'parity' and method == 'signed'").itertuples():
    print(
        f"By hand {number(held['parity'].value, 2)}; trained {number(row.kl, 2)}."
    )

# %% [markdown]
# ## Sources and further reading
#
# Writing the filter as one matrix for each symbol is the idea of Jaeger's observable operator models {cite}`jaeger2000`. Grazzi et al.
# {cite}`grazzi2025` and Siems et al. {cite}`siems2025` prove what signs and Householder products let a recurrence track without noise. Read those next, and Mamba
# {cite}`gu2023` for gates at scale.
