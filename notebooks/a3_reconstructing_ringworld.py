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
# # Appendix C. Reconstructing RingWorld
#
# [Chapter 8](08_ringworld.ipynb) rebuilds a game called RingWorld from the paper of Zhao et al.
# {cite}`zhao2026`, which this book calls Paper B. We have only parts of that paper: its abstract,
# its captions, some of its appendix and copies of some plots. They leave out the length of an
# episode and the positions of the game's beacons, so we infer both from the plots. The paper's
# first beacon probably stands 30° to 60° around the ring from the ring's first place, and the book
# takes 45°. An **episode** is one play of the game. Our recorded runs suggest that it has about 256
# steps or more, but do not identify its length, and the book takes 300.
#
# Chapters 8 and 9 **test the paper**: they check whether our agents get its published results. A
# result that we use here to choose a setting cannot also serve as such a test.

# %% tags=["parameters"]
profile = "quick"
seed = 0

# %%
import jax
import numpy as np
import pandas as pd
import scipy.special
import scipy.stats

import linmem
from linmem_book import tables
from linmem_book.claims import noise, rules
from linmem_book.figures import learning
from linmem_book.page import Page
from linmem_book.prose import number, plus_minus

page = Page(profile, seed=seed)
sizes = page.sizes

# %% [markdown]
# ## The game and the runs
#
# An agent moves around a ring of 12 places without seeing where it is. At each **step** it chooses
# one of four **actions**: a move of one or two places, in either direction. It then observes a
# **symbol**: the name of one of four beacons around the ring, more often a near one. An episode
# has $K$ steps. A step earns a **reward** of $1/K$ if it ends on one of two goals
# (places 2 and 3), and $-1/K$ if it ends on one of three traps (places 6, 11 and 12). An episode's
# **return** is the sum of its rewards. We give the beacons' positions as clockwise angles around
# the ring, with place 1 at 0°, place 2 at 30°, and so on. Chapter 8 has the remaining rules. In the
# code, `game.hmm` (for hidden Markov model) holds the game's probabilities: `initial` those of the
# first place, `transition` those of the next place after each action, and `emission` those of each
# symbol in each place (with an equal copy for each action).
#
# An agent has a **memory**, a running summary of its actions and symbols, and two small neural
# networks that read it. One chooses the action, and the other predicts the rewards to come.
#
# Agents learn by proximal policy optimization (**PPO**). Each PPO **update** plays for a while and
# then improves the agent's **policy**, its rule for choosing actions. Like the paper, we count
# updates from 0. The **published protocol** is the paper's own settings for PPO, under which a
# whole run has 457 updates. The protocol keeps the learning rate constant, so a run that we stop
# early is the same as the start of a whole run.
#
# A **seed** fixes the random numbers of one run. A **recorded run** is one that we made earlier and
# saved with the book. The **profile** says how much is computed when a page is made: only the
# profile named `paper` trains the agents below, and the others show the recorded runs. An
# **experiment** is one kind of agent trained on one game, from one or more seeds.
#
# ## How long is an episode?
#
# The best clue comes from the paper's slowest learner, which reads the raw **logits** of the Bayes
# filter. That filter computes the exact probability of each place, and Paper B calls it the optimal
# logit filter (LOF). A place's logit is the log of the joint probability of being there and of all
# the symbols so far. **Raw** means that the agent reads these numbers without normalizing them.
#
# All 12 logits fall together as an episode goes on, and we suspect that this common offset causes a
# **delay**: many updates pass before the return begins to rise. If so, the delay should grow with
# $K$, and the paper's delay tells us its $K$. The delay should also vanish if we subtract the mean
# of the logits, which loses nothing about the place.


# %%
class CenteredFilter(linmem.BayesFilter):
    def read(self, state):
        logits = super().read(state)
        return logits - logits.mean()


def agent_on(kind):
    return lambda game, key: linmem.Agent(kind(game.hmm, normalized=False), key=key)


agents = {"lof": agent_on(linmem.BayesFilter), "centered_lof": agent_on(CenteredFilter)}


def turned_game(turn, length):
    """The paper's game, with the beacons turned clockwise by some degrees."""
    return linmem.ringworld(episode_length=length, beacons=turn + np.array([0, 90, 180, 270]))


def train(games, agents, plan, seeds):
    """Under the `paper` profile, train each pair of a game and an agent in the plan."""
    plan = plan if sizes.published_protocols else {}
    seeds = range(seed, seed + seeds)
    return linmem.sweep(games, agents, plan, seeds=seeds, test_size=sizes.episodes)


# %% [markdown]
# We begin with the plainest angles for the beacons, 0°, 90°, 180° and 270°, and question them
# [further down](#beacon-turns). We recorded updates 0 to 44 for four lengths, from three seeds
# each. We also recorded one whole run at $K = 128$, and updates 0 to 44 of one run at $K = 512$
# with the mean of the logits subtracted. The list of recorded runs below calls the whole run
# `ringworld.lof`, the name under which it was made.

# %% tags=["record"]
games = {f"ringworld.k{k}": turned_game(0, k) for k in (128, 256, 300, 400, 512)}
start, whole = linmem.PPOConfig(updates=45), linmem.PPOConfig()
thrice = {(f"ringworld.k{k}", "lof"): start for k in (256, 300, 400, 512)}
once = {("ringworld.k128", "lof"): whole, ("ringworld.k512", "centered_lof"): start}
trained = [train(games, agents, thrice, seeds=3), train(games, agents, once, seeds=1)]

# %% [markdown]
# The paper's Figure 3 plots each agent's return against the update. For the agent on raw logits,
# five early points can be read off it, at updates 5, 10, 20, 30 and 45. We call a run's mean return
# at those five its **early return**. The longer the delay, the lower the early return. Our short
# runs end at update 44, which stands in for 45. The published curve is a mean of eight seeds, whose
# standard deviation is up to 0.10, so we take its standard error to be $0.10 / \sqrt{8}$.
#
# There is a second clue. An agent loses a few rewards while it finds out where it is, so the best
# return rises a little with $K$. We estimate the best return with chapter 8's **planner**, a policy
# that is computed from the rules of the game and needs no training.

# %%
published = rules.published_curve("lof").loc[:45]  # The points that we read off the paper's plot.
paper = noise.Result(published.mean(), stderr=0.1 / np.sqrt(8))


def gather(games, agents, trained):
    """A row for each game and agent that was recorded, or trained by this build."""
    rows = [page.recorded("paper", games, agents), *map(page.summarize, trained)]
    return pd.concat(rows).drop_duplicates(["task", "method"], keep="last")


def starts(rows, games, last):
    """The runs' returns up to the last update, and the early return for each episode length."""
    curves = tables.curves(rows).query("step <= @last")  # In this table, a `step` is an update.
    curves["K"] = [games[task].episode_length for task in curves["task"]]
    raw = curves[curves["method"] == "lof"]
    points = raw[raw["step"].isin(np.minimum(published.index, last))]
    by_seed = points.groupby(["K", "seed"])["value"].mean()
    return curves, {k: noise.Result.over_seeds(values) for k, values in by_seed.groupby("K")}


runs = gather(games, agents, trained)
curves, early = starts(runs, games, last=44)

# The planner ignores the time, so the start of a long episode serves as a shorter one.
longest, key = games["ringworld.k512"], linmem.key_for(seed, "test")
rewards = np.array(linmem.play(longest, linmem.Planner(longest), sizes.episodes, key=key).rewards)
best = {}
for task, game in games.items():
    K = game.episode_length
    best[K] = linmem.Estimate.of(longest.episode_length * rewards[:K].mean(0))
    page.report(task, "planner", **{"return": best[K]})

# %% [markdown]
# (early-returns)=
# ### The start of learning


# %% tags=["hide-input"]
def early_table(early):
    rows = {"Published": paper, **early}
    texts = {k: plus_minus(linmem.Estimate(x.value, x.stderr), 3) for k, x in rows.items()}
    return pd.DataFrame({"Early return": texts}).rename_axis("K")


if len(curves):
    page.figure(
        learning.starts_by_length(curves, published),
        "The start of learning from the Bayes filter's raw logits, with a line for each seed. "
        "The last panel, of 512 steps, also has the run that subtracts the mean of the logits.",
        alt="For each episode length, each seed's return over 45 updates, and the published mean.",
    )
    texts = {K: plus_minus(estimate, 3, spread=False) for K, estimate in best.items()}
    texts["Published"] = f"{rules.published_curve('softmax_lof').iloc[-4:].mean():.3f}"
    page.table(
        early_table(early).assign(**{"Best return": pd.Series(texts)}),
        "Standard errors are in brackets. The early return at 128 steps has none, since it comes "
        "from one seed. The best return is the planner's, except in the first row. There it is "
        "the final return of the paper's agent that reads the Bayes filter's probabilities.",
    )

# %% [markdown] tags=["finding"]
# The agent starts to learn later when episodes are longer. With 128 or 256 steps it learns sooner
# than the paper's agent. From 300 steps on, the delay is nearer the paper's. But our seeds start to
# learn at very different times, and three seeds are too few to tell 300, 400 and 512 apart. So
# **these runs give a lower bound on $K$, and no more**. The book takes 300, the shortest length
# tried that fits. Since we chose $K$ to match the published early return, that match is no test of
# the paper. The second clue adds little. With 128 steps the planner falls short of the paper's best
# return, but only slightly, and we have no standard error for the paper's number.
#
# In the one run that subtracts the mean of the logits, the delay disappears. That fits our
# explanation, but one seed does not settle it. We call a claim **undecided** if its test hangs on
# one seed, or if the outcome changes more than one time in twenty when we redraw the measured
# numbers within their noise.

# %%
if {256, 300, 400, 512} <= set(early):
    page.verdict(
        "At 0° and with 256 steps, the agent on raw logits learns sooner than the paper's does.",
        lambda x: x[256] > x["paper"],
        f"Its early return is {early[256].value:.3f}, and the published one is {paper.value:.3f}.",
        on={256: early[256], "paper": paper},
        test="The claim would fail unless its early return were the higher of the two.",
        see="[the table of early returns](#early-returns)",
    )
    longer = {k: early[k] for k in (300, 400, 512)}
    listed = ", ".join(f"{number(x.value, 2)} with {k} steps" for k, x in longer.items())
    page.verdict(
        "Episodes of 300 steps fit the paper better than longer ones.",
        lambda x: min(longer, key=lambda k: abs(x[k] - x["paper"])) == 300,
        f"The early return is {listed}.",
        on=longer | {"paper": paper},
        test="The claim would fail if a longer episode came nearer to the published early return.",
        see="[the table of early returns](#early-returns)",
    )
last = curves.query("step == 44 and K == 512").groupby("method")["value"]
last = {method: noise.Result.over_seeds(values) for method, values in last}
if len(last) == 2:
    page.verdict(
        "The delay comes from the common offset of the logits.",
        lambda x: x["centered_lof"] > x["lof"] + 0.3,
        f"With 512 steps, the return at update 44 is {number(last['lof'].value, 2)} with the "
        f"offset and {number(last['centered_lof'].value, 2)} without it.",
        on=last,
        test="The claim would fail unless subtracting the mean gained more than 0.3.",
        see="[the last panel of the learning curves](#early-returns)",
    )

# %% [markdown]
# ### A whole run with short episodes
#
# The recorded run at $K = 128$ went on to the end of the protocol, so we can compare all of it.

# %% tags=["hide-input"]
if len(short := runs[runs["task"] == "ringworld.k128"]):
    page.figure(
        learning.whole_runs(short),
        "One seed of the agent on raw logits, with episodes of 128 steps. Squares are points on "
        "the curve of the paper's Figure 3.",
        finding="With episodes this short, it stays ahead of the paper's agent on raw logits.",
        alt="The return over a whole run, and over its last 100 updates, with published points.",
    )

# %% [markdown]
# (beacon-turns)=
# ## Where are the beacons?
#
# An agent that remembers well finds its place about equally well wherever the beacons stand, so
# the best return is no clue to their angles. The paper's **S5** agents give a better one. S5 (the
# simplified structured state space sequence model) is a recurrent network, which is handed the last
# action and the last symbol and must learn what to remember
# ([chapter 9](09_learned_memories.ipynb)). Its **width** is the size of its state, and the paper
# tries 12 and 256. Both learning curves rise quickly and then bend into a slow climb. We call the
# bend the **knee**. We expect the knee to be what a policy can earn from the last action and symbol
# alone, before it has learned to remember more. That amount does depend on the angles.
#
# Such a policy is a table, with a row of action probabilities for each last action and symbol.
# Under it, the last action (one of four) and the place together form a Markov chain of 48 states,
# so its expected return can be computed exactly. We improve the table in rounds. An action's
# **worth** is the reward that we expect from taking it and following the table afterwards. Each
# round raises the probability of the actions that are worth more than their row's average. This
# search can end at a local optimum, so we keep the best result from several random first tables.
# Each return below can therefore be earned, and the true best may be slightly higher.


# %%
def best_on_last_step(game, starts=12, steps=150):
    """The exact return of the best policy found on the last action and symbol."""
    T, E, K = game.hmm.transition, game.hmm.emission, game.episode_length
    n_actions, n, n_symbols = E.shape
    reward = (T * game.rewards).sum(-1).T  # By place and action.
    generator, returns = np.random.default_rng(seed), []
    for _ in range(starts):
        table = generator.normal(size=(n_actions, n_symbols, n_actions))  # Log-probabilities.
        for _ in range(steps):
            # From the last action b and the place s, see symbol y, take action a and reach t.
            choice = E @ scipy.special.softmax(table, axis=2)
            chain = np.einsum("bsa,ast->bsat", choice, T).reshape(-1, n_actions * n)
            pay = (choice * reward).sum(-1).ravel()
            # Expected visits, if play stops with probability 1/K at each step.
            visits = np.linalg.inv(np.eye(len(chain)) - (1 - 1 / K) * chain)
            values = (visits @ pay).reshape(n_actions, n)
            # Rewards are ±1/K, so the factor K keeps each round's change from shrinking with K.
            worth = K * (reward + (1 - 1 / K) * np.einsum("ast,at->sa", T, values))
            seen = visits.sum(0).reshape(n_actions, n, 1) * E
            table += np.einsum("bsy,sa->bya", seen / seen.sum(1)[:, None], worth)
        values = np.zeros(len(chain))
        for _ in range(K - 1):
            values = pay + chain @ values
        # The first move comes before any symbol, so we take the best of the four.
        later = np.einsum("ast,at->sa", T, values.reshape(n_actions, n))
        returns.append((game.hmm.initial @ (reward + later)).max())
    return max(returns)


# %%
knees = {turn: best_on_last_step(turned_game(turn, 300)) for turn in range(0, 90, 15)}
for turn, knee in knees.items():
    page.report(f"ringworld.turn{turn}", "last_step", **{"return": knee})
published_knees = {s5: rules.published_curve(s5)[45] for s5 in ("s5_12", "s5_256")}

# %% tags=["hide-input"]
page.figure(
    learning.knees(knees, published_knees),
    "What the last action and symbol can earn when all four beacons are turned clockwise. A turn "
    "of 90° gives the same game as 0°. The horizontal lines are the returns of the paper's S5 "
    "agents at update 45, just past their knee.",
    alt="The best return on the last action and symbol against the turn of the beacons.",
)

# %% [markdown]
# If this reasoning is right, an S5 agent of our own should level off near the return that we have
# computed for its game. We recorded one seed of chapter 9's smaller S5 with the beacons at 0°. In
# the code, the two fours are the numbers of symbols and of actions. `reference=True` follows the
# code on which the paper builds, that of Lu et al. {cite}`lu2023`, and `gain` scales the starting
# weights of the networks that read the memory.


# %% tags=["record"]
def small_s5(game, key):
    memory_key, key = jax.random.split(key)
    memory = linmem.S5(4, 4, width=12, reference=True, key=memory_key)
    return linmem.Agent(memory, gain=2, key=key)


unturned, s5 = {"ringworld.k300": games["ringworld.k300"]}, {"s5_12": small_s5}
tried = train(unturned, s5, {("ringworld.k300", "s5_12"): start}, seeds=1)

# %%
for summary in gather(unturned, s5, [tried])["summary"]:
    level = summary.curves["returns"][:, -5:].mean()
    print(f"In its last five updates it earns {level:.3f}. We computed {knees[0]:.3f}.")

# %% [markdown] tags=["finding"]
# This seed levels off at the computed return. With the beacons at 0°, that is clearly less than
# the paper's S5 agents earn at their knee. With the beacons turned by 30° to 60°, the computed
# return lies between those of the paper's two agents.
#
# **So the book turns the beacons by 45°, the middle of that range.** This evidence speaks against
# 0°, and does not prove another angle, since the paper's S5 may already remember something by
# update 45. Because we chose the angle by the knee, it is no test of the paper if our S5 agents
# bend where its own do. The paper's other agents, whose memories are not S5, played no part in
# choosing the angle, so they remain a test of the paper.
#
# The claim below is what we would expect if 0° were right.

# %%
page.verdict(
    "With beacons at 0°, the last action and symbol earn as much as the paper's S5 at its knee.",
    lambda x: knees[0] > x["paper"] - 0.01,
    f"They earn {knees[0]:.3f}, and at the best turn tried {max(knees.values()):.3f}. The paper's "
    f"S5 of width 12 earns {published_knees['s5_12']:.3f}, read off a plot to about 0.005.",
    on={"paper": noise.Result(published_knees["s5_12"], 0.005)},
    test="The claim would fail if they earned 0.01 or more below the paper's S5 of width 12.",
    see="[the returns at each turn](#beacon-turns)",
)

# %% [markdown]
# ## The episode length with turned beacons
#
# Our bound on $K$ assumed beacons at 0°. So we compare the lengths again with the beacons turned by
# 45°. Each of four lengths gets four seeds, and each run goes on to update 45.

# %% tags=["record"]
turned = {f"ringworld.turn45.k{k}": turned_game(45, k) for k in (256, 300, 400, 512)}
plan = {(task, "lof"): linmem.PPOConfig(updates=46) for task in turned}
searched = train(turned, agents, plan, seeds=4)

# %% [markdown]
# We fixed the following rule before making any of these runs.
#
# 1. A length is **told apart** from 300 if Welch's t-test, which compares two means without
#    assuming equal variances, gives $p < 0.05/3$ on the seeds' early returns. The test is
#    two-sided, and we divide by 3 because three lengths are compared with 300.
# 2. The book keeps 300 if its early return is within two standard errors of the published one. That
#    standard error is of the difference, so it counts the noise of the paper's seeds and of ours.
# 3. Otherwise, of 300 and the lengths told apart from it, the book takes the one whose early return
#    is nearest to the published one. So if no length can be told apart, it keeps 300.


# %%
def choose_length(early, paper):
    """The lengths that are told apart from 300, and the length that the rule chooses."""

    def sample(x):
        return x.value, x.stderr * np.sqrt(x.seeds), x.seeds

    def p_value(k):
        samples = *sample(early[k]), *sample(early[300])
        return scipy.stats.ttest_ind_from_stats(*samples, equal_var=False).pvalue

    def miss(k):
        return abs(early[k].value - paper.value)

    apart = [k for k in early if k != 300 and p_value(k) < 0.05 / 3]
    if miss(300) <= 2 * np.hypot(early[300].stderr, paper.stderr):
        return apart, 300
    return apart, min([300, *apart], key=miss)


# %%
turned_curves, turned_early = starts(gather(turned, agents, [searched]), turned, last=45)
if 300 in turned_early:
    apart, length = choose_length(turned_early, paper)
    told = ", ".join(map(str, apart)) or "none"
    page.note(f"Lengths that can be told apart from 300: {told}. The rule chooses {length} steps.")

# %% tags=["hide-input"]
if len(turned_curves):
    page.figure(
        learning.starts_by_length(turned_curves, published),
        "The start of learning with the beacons turned by 45°, with a line for each seed.",
        alt="For each episode length, each seed's return over 46 updates, and the published mean.",
    )
    page.table(early_table(turned_early), "Standard errors over the seeds are in brackets.")

# %% [markdown] tags=["finding"]
# With the turned beacons, the published early return lies between ours for 256 steps and ours for
# 300, and about as far from each. The two longer episodes cannot be told apart from 300, because
# with all three lengths most seeds have not begun to learn by update 45.
#
# **The book keeps 300, since its early return is within two standard errors of the published one,
# but only narrowly.** The same is true of 256, which the runs at 0° had ruled out. A length between
# the two might fit better than either, and we tried none.
