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
# An agent that cannot see where it is needs a **memory**, a summary of what it has observed. Our
# recorded runs show that a memory that is linear in its own state can be learned from rewards
# alone, and that the right form can stand in for size. A small memory, whose state each action
# rotates by learned angles, earns nearly as much as one of the same form that is given the game's
# true probabilities. A general-purpose linear memory earns no more, even with far more parameters.
#
# Both memories are compared in the paper of Zhao et al. {cite}`zhao2026`, which this book calls
# Paper B. Our numbers have three sources: **published** by that paper, **recorded** in an earlier
# run that is saved with the book, or computed by **this build**, when this page was made.

# %% tags=["parameters"]
profile = "quick"  # How much to compute, from least to most: "smoke", "quick", "long" or "paper".
slip = 0.05  # The probability that a move falls one place short.
overshoot = 0.05  # The probability that it goes one place too far.
episode_length = 300
beacon_turn = 45.0  # Degrees that are added to the beacons' angles of 0, 90, 180 and 270.
delta = 0.1  # ALF's rate of forgetting (see below), and Deep ALF's before training.
depth = 1  # The number of layers in S5.
seed = 0  # A seed fixes the random numbers of one run.
seeds = None  # How many seeds each agent is trained from. None takes the profile's number.

# %%
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import linmem
from linmem.train.probes import probe, rows
from linmem_book import plots, tables
from linmem_book.claims import noise, rules
from linmem_book.figures import learned_memories, learning
from linmem_book.page import Page

moves = {"slip": slip, "overshoot": overshoot}
others = {"episode_length": episode_length, "beacon_turn": beacon_turn, "delta": delta}
page = Page(profile, **moves, **others, depth=depth, seed=seed, seeds=seeds)
sizes = page.sizes  # The profile's numbers of seeds, updates and test episodes.
seeds = range(seed, seed + (sizes.seeds if seeds is None else seeds))

# %% [markdown]
# ## The game
#
# In RingWorld, the game of [chapter 8](08_ringworld.ipynb), the agent stands on one of 12 places in
# a ring and is not told which. At each step it moves one or two places, clockwise or
# counterclockwise (the actions CW1, CW2, CCW1 and CCW2), and sometimes misses by one place. It
# then observes a **symbol**: the name of one of four beacons that stand around the ring, more often
# a near one. An **episode** is one game, of $K$ steps. A step earns a **reward** of $1/K$ on two
# goal places, and $-1/K$ on three traps. The episode's **return** is the sum of its rewards.

# %%
beacons = beacon_turn + np.array([0, 90, 180, 270])
game = linmem.ringworld(**moves, episode_length=episode_length, beacons=beacons)
tasks, ring = {"ringworld": game}, game.hmm  # `hmm` is its tables of probabilities.

# %% [markdown]
# ## S5, a general-purpose memory
#
# **S5** (the simplified structured state space sequence model) has a small network, the
# **encoder**, which turns the symbol and the action of step $k$ into a vector $u_k$. That is added
# to a vector of complex numbers $h_k$, each of which shrinks and rotates at its own learned rate:
#
# $$
# h_k = \lambda \odot h_{k-1} + B u_k.
# $$
#
# Here $\odot$ multiplies entry by entry, and the vector $\lambda$ and the matrix $B$ are learned.
# One more small network turns $h_k$ into the **features**, the numbers that the agent reads. S5's
# **width** is the count of real numbers in $h_k$, and the paper tries 12 and 256. The recurrence
# and the network after it make one **layer**. We do not know how many layers the paper stacks, so
# we use one, and [try four](#on-the-published-protocol).
#
# The action is only *added* to $h_k$, so it cannot rotate the memory as a move rotates the agent.
#
# ## Deep ALF, a memory shaped like a filter
#
# A **filter** is a memory that estimates the probability of each place. The paper's **adaptive
# logit filter (ALF)** keeps them as a vector $w_k$ of 12 **logits**, or unnormalized
# log-probabilities, which it does rotate. After action $a$ and symbol $y$,
#
# $$
# w_k = (1 - \delta)\, P(a)\, w_{k-1} + \delta \log E_{:,y}.
# $$
#
# The permutation $P(a)$ shifts the logits around the ring as the action intends, $E_{:,y}$ is the
# symbol's probability in each place (the same after every action; the code calls $E$ `emission`),
# and $\delta$ is the rate of forgetting. Every shift of a ring is diagonal in the Fourier basis
# $V$. So with $w_k = V h_k$, and with $\Lambda(a)$ for the eigenvalues of $P(a)$, ALF looks like
# S5, except that the rotation depends on the action:
#
# $$
# h_k = (1 - \delta)\, \Lambda(a) \odot h_{k-1} + \delta\, V^{-1} \log E_{:,y}.
# $$
#
# We call each entry of $h_k$ a **mode**. The mode of **frequency** $m$ rotates by $m \times 30°$
# for each place that the agent moves.

# %%
key = linmem.key_for(seed, "illustration")
_, symbols, actions = linmem.sample(ring, 100, key=key)
frequencies, shifts = np.arange(12), np.array([1, 2, -1, -2])
V = np.exp(2j * np.pi * np.outer(frequencies, frequencies) / 12)
rotations = np.exp(-2j * np.pi * np.outer(shifts, frequencies) / 12)  # Λ(a)
evidence = np.linalg.solve(V, np.log(ring.emission[0]))  # V⁻¹ log E.

h, rate = np.zeros(12), np.clip(delta, 0.001, 0.999)  # A learned δ cannot be 0 or 1.
for y, a in zip(np.array(symbols), np.array(actions), strict=True):
    h = (1 - rate) * rotations[a] * h + rate * evidence[:, y]

# `strict=False` lets ALF run on a game that the paper's theorems do not cover.
for memory in linmem.ALF(ring, rate, strict=False), linmem.DeepALF(ring, rate, key=key):
    w = np.array(linmem.run(memory, symbols, actions).features)[-1]
    page.check(f"`{type(memory).__name__}` equals these lines", abs(V @ h - w).max(), 1e-4)

# %% [markdown]
# **Deep ALF** is this recurrence with $\Lambda(a)$, $V$, $E$ and $\delta$ all learned. The paper
# starts it in five ways: with every part at ALF's value (the **true start**); with $E$, $\delta$ or
# $\Lambda$ alone at random; and with **all random**, which is learning from scratch. Some details
# are our choices: a random $\Lambda$ is uniform on the unit circle, a random $V$ is drawn
# uniformly from all unitary matrices, and the features are the real part of $V h_k$.
#
# ## Training
#
# Two small networks read the features: an **actor** or **policy**, which picks the action, and a
# **critic**, which predicts the rewards to come. They and the memory are trained by proximal policy
# optimization (**PPO**), whose every **update** plays for a while and then takes gradient steps.
# Only the `paper` profile follows the **published protocol**, the paper's settings for PPO. The
# others follow our [**short schedule**](08_ringworld.ipynb#training-agents), of fewer and smaller
# updates (fewer still in `quick`). A recorded **experiment** trains one agent from eight seeds.
#
# To try [a memory of your own](../book/manual/adding_a_memory.md), paste its class into a new cell
# above this one, and add a line to `methods`. It then appears in the tables and figures.


# %%
def s5(width, depth=depth):
    def build(game, key):
        memory_key, key = jax.random.split(key)
        counts = game.hmm.n_symbols, game.hmm.n_actions
        # The paper builds on the S5 code of Lu et al. With `reference=True` our layer is built as
        # theirs is, and `gain=2` is their scale for the actor's and the critic's initial weights.
        memory = linmem.S5(*counts, width=width, depth=depth, reference=True, key=memory_key)
        return linmem.Agent(memory, gain=2, key=key)

    return build


def deep_alf(*random):
    def build(game, key):
        memory_key, key = jax.random.split(key)
        start = np.clip(delta, 0.001, 0.999)
        return linmem.Agent(linmem.DeepALF(game.hmm, start, random=random, key=memory_key), key=key)

    return build


all_parts = "eigenvalues", "basis", "emission", "delta"
methods = {
    "s5_12": s5(12),
    "s5_256": s5(256),
    "deep_alf_true": deep_alf(),
    "deep_alf_random_e": deep_alf("emission"),
    "deep_alf_random_delta": deep_alf("delta"),
    "deep_alf_random_lambda": deep_alf("eigenvalues"),
    "deep_alf_random": deep_alf(*all_parts),
}

# %% tags=["record"]
short = linmem.PPOConfig.short(sizes.updates, learning_rate=2e-3)
training = linmem.PPOConfig() if sizes.published_protocols else short
running = {"seeds": seeds, "test_size": sizes.episodes}

# By default these five are not trained here, and their records are shown.
partly_true = [f"deep_alf_{x}" for x in ("true", "random_e", "random_delta", "random_lambda")]
optional = [*partly_true, "s5_256"]
skipped = set(optional) - set(optional[: sizes.variants])
chosen = {name: method for name, method in methods.items() if name not in skipped}
results = linmem.sweep(tasks, chosen, training, **running)

# %% [markdown]
# For comparison we add chapter 8's agents, whose memories are fixed. They read ALF or the **Bayes
# filter**, which computes the exact probability of each place, called the **belief**. (Paper B
# calls it the optimal logit filter, LOF.) Each filter's logits are read either **raw** (not
# normalized) or after a softmax. The agent with **no memory** sees only the last symbol.


# %%
def agent_on(kind, softmax=False, **options):
    return lambda game, key: linmem.Agent(kind(game.hmm, **options), softmax=softmax, key=key)


fixed = {
    "softmax_lof": agent_on(linmem.BayesFilter, softmax=True),
    "lof": agent_on(linmem.BayesFilter, normalized=False),
    "alf": agent_on(linmem.ALF, delta=delta, strict=False),
    "softmax_alf": agent_on(linmem.ALF, softmax=True, delta=delta, strict=False),
    "memoryless": agent_on(linmem.MemorylessFilter, softmax=True),
}
recorded = page.recorded("long", tasks, fixed | methods)
# In a game that has no recorded runs, two of these are trained here.
missing = {name: fixed[name] for name in sorted({"alf", "memoryless"} - set(recorded["method"]))}
baselines = linmem.sweep(tasks, missing, training, **running)
scores = pd.concat([page.summarize(results), page.summarize(baselines), recorded])
fullest = scores.drop_duplicates("method", keep="last")  # Recorded runs, where there are any.
runs = results.groupby("method")["run"].first()  # Each method's first seed in this build.

# %% [markdown]
# (learned-returns)=
# ## What each memory earns

# %% tags=["hide-input"]
published = tables.published(tasks, fixed | methods)
page.figure(
    learned_memories.ranking(fullest, published),
    "Every agent, ranked by its mean return on our short schedule. An agent without “softmax” in "
    "its name reads raw features.",
    finding="One seed on the Bayes filter's raw logits hardly learned, and is off the scale.",
    alt="A ranked dot chart of each agent's return after training, beside the published one.",
)
page.table(
    learning.final_returns(pd.concat([published, scores]), methods | fixed),
    "Returns after training, on fresh episodes, ± the standard deviation over seeds, with the "
    "standard error in brackets (over episodes, for one seed). The published ones are read off the "
    "paper's plots to about 0.01. “Bayes filter” alone is the agent on its raw logits.",
)

# %% [markdown] tags=["finding"]
# Deep ALF earns about what ALF does from every start, even from scratch. S5 does not catch up at
# either width. Learning from scratch goes better here than [in the paper](#learned-protocol).
# An agent that sees just the last action and symbol can get most of S5's lead over no memory, as
# [our Appendix C](a3_reconstructing_ringworld.ipynb#where-are-the-beacons) computes.

# %% tags=["hide-input"]
figure = plots.learning_curves(scores[scores["method"].isin({"alf", *methods} - {*partly_true})])
plots.level(figure, fullest.set_index("method")["return"]["memoryless"], "No memory")
page.figure(
    figure,
    "Learning from scratch, beside ALF (the paper's Figures 3 and 10). Shading spans all seeds.",
    alt="The return of each learned memory, and of ALF, against PPO's updates.",
)

# %% tags=["hide-input"]
page.figure(
    learned_memories.starts(fullest, [*partly_true, "deep_alf_random"]),
    "Deep ALF from each of its five starts, beside ALF, as in the paper's Figure 9.",
    alt="The return of Deep ALF from each start, and of ALF, against PPO's updates.",
)

# %% [markdown]
# (learned-sizes)=
# ## What each costs
#
# The paper counts only the weights of each memory's encoder, which for Deep ALF is the table $E$.
# In S5's it counts no biases, nor the first layer's weights on the action. We count both ways.


# %%
def size(tree):
    return sum(map(jnp.size, jax.tree.leaves(eqx.filter(tree, eqx.is_array))))


def encoder_size(memory):
    if isinstance(memory, linmem.DeepALF):
        return memory.emission_logits.size
    first, second = memory.encoder
    return first.out_features * ring.n_symbols + second.weight.size


papers = {"s5_12": s5(12), "s5_256": s5(256), "deep_alf": deep_alf()}
agents = {name: build(game, key) for name, build in papers.items()}
encoders = {name: encoder_size(agent.memory) for name, agent in agents.items()}
for name, agent in agents.items():
    page.report("ringworld", name, encoder_parameters=encoders[name], parameters=size(agent))
added = runs.drop([*optional, "s5_12", "deep_alf_random"], errors="ignore")  # A memory of your own.
agents |= {name: run.untrained for name, run in added.items()}

# %% tags=["hide-input"]
theirs = rules.theirs("ringworld", list(papers), "encoder_parameters")
counts = {
    "Encoder, published": dict(zip(papers, theirs, strict=True)),
    "Encoder": encoders,
    "Whole memory": {name: size(agent.memory) for name, agent in agents.items()},
    "With actor and critic": {name: size(agent) for name, agent in agents.items()},
}
table = pd.DataFrame(counts).map("{:,.0f}".format, na_action="ignore")
page.table(
    table.rename(plots.label).rename_axis("Memory"),
    "Numbers of parameters. A complex one counts twice. “Encoder” is our count, the paper's way.",
)

# %% [markdown]
# ## Did Deep ALF find the ring?
#
# (learned-probes)=
# ### Can the place be read from the memory?
#
# We let one seed of each agent play, and fit a **probe**: a linear regression from its features to
# the cosine and sine of its true angle on the ring. The probe is scored on other episodes by $R^2$,
# the share of the variance that it explains. For scale, we probe the same memory as it was before
# training, and the Bayes filter's belief, both on the same episodes.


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
    episodes = [linmem.play(game, run.trained, sizes.episodes, key=k) for k in keys]
    probes[name] = {
        "untrained": probe_for_the_place(run.untrained.memory, episodes),
        "trained": probe_for_the_place(run.trained.memory, episodes),
        "belief": probe_for_the_place(linmem.BayesFilter(ring), episodes, np.exp),
    }
    found = {f"{kind}_probe_r2": r2 for kind, r2 in probes[name].items()}
    page.report("ringworld", name, trained_seeds=1, **found)

# %% tags=["hide-input"]
table = pd.DataFrame(probes).T.map("{:.3f}".format).rename(columns=str.capitalize)
page.table(
    table.rename(plots.label).rename_axis("Memory"),
    "The probes' $R^2$, each row on that agent's own episodes. A good agent stays near the goals, "
    "so its angle varies little, and even the probe of the belief (last column) scores low.",
)

# %% [markdown]
# (learned-rotations)=
# ### Does the memory rotate as the ring does?
#
# All that a symbol says about the place is in ALF's mode of frequency 1 and its complex conjugate,
# of frequency −1 (see exercise 1). If Deep ALF has rediscovered ALF, one of its modes should rotate
# like those: by 30° and 60° for moves one way, and by the opposite angles for moves the other way.


# %%
def nearest_mode(values):
    """The mode that rotates most like frequency ±1, and its worst error in degrees."""
    errors = [abs(np.angle(values / rotations[:, [m]], deg=True)) for m in (1, -1)]
    by_mode = np.min([error.max(axis=0) for error in errors], axis=0)
    return by_mode.argmin(), by_mode.min()


eigenvalues, best_mode, misfit = {}, {}, {}
if run := runs.get("deep_alf_random"):
    for stage, agent in ("untrained", run.untrained), ("trained", run.trained):
        real, imaginary = np.array(agent.memory.eigenvalues)
        eigenvalues[stage] = real + 1j * imaginary  # Actions by modes.
        best_mode[stage], misfit[stage] = nearest_mode(eigenvalues[stage])

# %% tags=["hide-input"]
if eigenvalues:
    page.figure(
        learned_memories.eigenvalues(eigenvalues, best_mode, ring.actions),
        "The eigenvalues $\\Lambda(a)$ of Deep ALF, learned from scratch. Large markers are the "
        "mode nearest to frequency 1. A perfect match would sit on the lines at ±30° and ±60°.",
        alt="Eigenvalues for each action around the unit circle, before and after training.",
    )

# %% [markdown] tags=["finding"]
# In this one seed, the place can be partly read from Deep ALF's memory, yet no mode rotates as the
# ring does. An agent that stays near the goals seldom goes round the ring, so angles other than 30°
# for each place may serve it as well.

# %% [markdown]
# (learned-protocol)=
# ## On the published protocol
#
# We recorded one **whole run**, of all the protocol's 457 updates, for the small S5, for Deep ALF
# from scratch and for ALF. We could not find the beacons' angles in the paper, so
# [we chose them](a3_reconstructing_ringworld.ipynb#where-are-the-beacons) by the return at which
# the paper's S5 first levels off, near update 45. The later points played no part in that choice.

# %% tags=["hide-input"]
whole = page.recorded("paper", tasks, {"alf": fixed["alf"]} | methods)
if len(whole):
    page.figure(
        learning.whole_runs(whole),
        "One seed each, beside the paper's means of eight (its Figure 10), with the end enlarged.",
        alt="The recorded and the published learning curves, with the last 100 updates enlarged.",
    )
    both = pd.concat([tables.published(tasks, whole["method"]), whole])
    page.table(learning.final_returns(both, fixed | methods), "Final return (standard error).")

# %% [markdown] tags=["finding"]
# The agents end in the paper's order, with ALF and S5 near its returns. Our Deep ALF is ahead of
# the paper's at every published point. This one seed may be lucky, or the random $\Lambda$ and $V$
# that we chose may be an easier start than the paper's. We have tested neither explanation.

# %% tags=["record"]
# Does S5's depth matter? We recorded updates 0 to 45 with one layer and with four, beside Deep ALF.
same_game = {"ringworld.start": game}  # Under another name, so that its records are kept apart.
tested = {"deep_alf_random": deep_alf(*all_parts), "s5_12": s5(12, 1), "s5_12_deep": s5(12, 4)}
wanted = tested if sizes.published_protocols else {}
start = linmem.PPOConfig(updates=46)
early = linmem.sweep(same_game, wanted, start, seeds=[seed], test_size=sizes.episodes)
early = pd.concat([page.recorded("paper", same_game, tested), page.summarize(early)])
early = early.drop_duplicates("method", keep="last")

# %% tags=["hide-input"]
if len(early):
    page.figure(
        plots.beside_published(early),
        "One seed of each agent, which is too few to decide. Squares are the paper's first points.",
        finding="With four layers our S5 reaches the published point. With one it is just below.",
        alt="The returns of Deep ALF and of S5 at two depths, beside the published points.",
    )

# %% [markdown]
# ## Verdict
#
# “Reproduced with a difference” means that we find the paper's effect, but at another size.

# %%
page.judge(9)
finals = {method: x for (_, method), x in noise.results(fullest, "return").items()}
if {"s5_12", "deep_alf_random"} <= set(finals):
    page.verdict(
        "A linear memory can be learned from rewards alone.",
        lambda x: min(x["s5_12"], x["deep_alf_random"]) > x["memoryless"] + 0.05,
        f"From scratch, the small S5 earns {finals['s5_12'].value:.3f} and Deep ALF "
        f"{finals['deep_alf_random'].value:.3f}. The agent with no memory earns "
        f"{finals['memoryless'].value:.3f}.",
        on=finals,
        test="The claim would fail unless both gained more than 0.05 over no memory.",
        see="[what each memory earns](#learned-returns)",
    )
last = tables.curves(early).query("step == 45").groupby("method")["value"]
last = {method: noise.Result.over_seeds(values) for method, values in last}
if {"s5_12", "s5_12_deep"} <= set(last):
    target = rules.published_curve("s5_12")[45]
    page.verdict(
        "One layer of S5 fits the published curve better than four.",
        lambda x: abs(x["s5_12"] - target) < abs(x["s5_12_deep"] - target),
        f"At update 45, one layer earns {last['s5_12'].value:.3f} and four earn "
        f"{last['s5_12_deep'].value:.3f}. The published return is {target:.3f}.",
        on=last,
        test="The claim would fail if four layers came nearer to the published return.",
        see="[the runs on the published protocol](#learned-protocol)",
    )
if eigenvalues:
    before, after, ceiling = probes["deep_alf_random"].values()
    page.verdict(
        "From scratch, Deep ALF learns to track the place.",
        lambda x: x["trained"] > (before + ceiling) / 2,
        f"Training takes the probe's $R^2$ from {before:.2f} to {after:.2f}.",
        on={"trained": noise.Result(after, seeds=1)},
        test=f"The claim would fail if it rose less than halfway to the belief's {ceiling:.2f}.",
        see="[the probes](#learned-probes)",
    )
    page.verdict(
        "From scratch, Deep ALF learns the ring's own rotations.",
        lambda x: x["misfit"] < 15,
        f"Under its worst action, the nearest mode's rotation is {misfit['untrained']:.0f}° from "
        f"that of ALF's frequency 1 before training, and {misfit['trained']:.0f}° after.",
        on={"misfit": noise.Result(misfit["trained"], seeds=1)},
        test="The claim would fail if that mode ended 15° off or more.",
        see="[the eigenvalues](#learned-rotations)",
    )

# %% [markdown]
# ## Exercises
#
# **1.** How many of ALF's twelve modes depend on the symbols in RingWorld? A beacon is observed
# with probability proportional to $e^{\cos \theta}$, where $\theta$ is its angle from the agent.
#
# ```{dropdown} Solution
# $\log E_{:,y}$ is a cosine of the place's angle, less a normalizer that is the same for every
# beacon. So only frequencies 1 and −1 depend on the symbol, as `evidence.std(axis=1)` confirms.
# They are complex conjugates, so one complex number holds all that ALF knows.
# ```
#
# ## Sources and further reading
#
# S5 is from Smith et al. {cite}`smith2022`. Its $\lambda$ starts from values that Gu et al.
# {cite}`gu2020` designed to summarize a long past. Lu et al. {cite}`lu2023` trained it by PPO.
