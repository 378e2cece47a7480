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
# An agent that cannot see where it is must act on a **memory**, a summary of what it has observed.
# We train agents in a small game, each with a different memory. In our recorded runs, a linear
# memory, which is a decaying average of the evidence, earns almost as much as the exact probability
# of every position does, and far more than no memory. But its rate of forgetting must suit the
# game: with a fixed rate it falls behind when the agent's moves go wrong much more or much less
# often than in the game that the rate was chosen for.
#
# The game and the linear memory are from the paper of Zhao et al. {cite}`zhao2026`, which this book
# calls Paper B. Our numbers have three sources: **published** by that paper, **recorded** in an
# earlier run that is saved with the book, or computed by **this build**, when this page was made.

# %% tags=["parameters"]
profile = "quick"  # How much to compute, from least to most: "smoke", "quick", "long" or "paper".
slip = 0.05  # The probability that a move falls one place short.
overshoot = 0.05  # The probability that it goes one place too far.
episode_length = 300
beacon_turn = 45.0  # Degrees that are added to the beacons' angles of 0, 90, 180 and 270.
delta = 0.1  # The linear memory's rate of forgetting.
seed = 0  # A seed fixes the random numbers of one run.
seeds = None  # How many seeds each agent is trained from. None takes the profile's number.

# %%
import jax
import numpy as np
import pandas as pd

import linmem
from linmem_book import plots, tables
from linmem_book.claims import noise
from linmem_book.figures import learning, ringworld
from linmem_book.page import Page
from linmem_book.prose import number, plus_minus

rules = {"slip": slip, "overshoot": overshoot, "episode_length": episode_length}
page = Page(profile, **rules, beacon_turn=beacon_turn, delta=delta, seed=seed, seeds=seeds)
sizes = page.sizes  # How many test episodes, sampled sequences and training updates to use.
seeds = range(seed, seed + (sizes.seeds if seeds is None else seeds))

# %% [markdown]
# ## RingWorld
#
# The agent starts on a random one of 12 places in a ring, and is not told which. At each step it
# must move one or two places, clockwise or counterclockwise (the actions CW1, CW2, CCW1 and CCW2).
# A move may **slip** one place short or **overshoot** by one. The agent then observes a **symbol**:
# the name of one of four beacons, more often a near one. So the game is a hidden Markov model (HMM)
# whose hidden state is the place.
#
# An **episode** is one game of $K$ steps. Two of the places are **goals** and three are **traps**.
# Arriving on a goal pays $1/K$ and arriving on a trap costs $1/K$, though the memory never sees
# these rewards. Their sum over an episode is the **return**: the share of time spent on goals, less
# the share spent on traps.


# %%
def make_game(**changes):
    return linmem.ringworld(**rules | changes, beacons=beacon_turn + np.array([0, 90, 180, 270]))


game = make_game()
tasks, ring = {"ringworld": game}, game.hmm

# %% tags=["hide-input"]
page.figure(
    ringworld.ring(game),
    "The ring and its beacons A to D, as in the paper's Figures 2 and 8. A beacon is heard "
    "(its name is the symbol observed) with probability proportional to $e^{\\cos \\theta}$, where "
    "$\\theta$ is the angle between beacon and agent, seen from the ring's center.",
    alt="Twelve places in a ring with four beacons, and each beacon's probability in each place.",
)

# %% [markdown]
# We have only the paper's abstract, its captions, parts of its appendix, and a reader's public
# notes on the rest. These give neither $K$, nor the beacons' angles, nor where the agent starts,
# nor how far a move misses, so those are our choices.
# We chose $K = 300$ to fit the paper's learning curve for the agent on the Bayes filter's raw
# logits, and the angles to fit its curves for a learned memory that only the next chapter uses.
# [Appendix C](a3_reconstructing_ringworld.ipynb) explains both choices.
#
# (ring-yardsticks)=
# ## Yardsticks
#
# The **belief** is the probability of each place, given all the actions and symbols so far. A
# **filter** is a memory that estimates the belief, and the **Bayes filter** computes it exactly.
# (Paper B calls that the optimal logit filter, LOF, and so our code calls it `lof`.)
#
# A **policy** is a rule for choosing actions. Three policies serve as yardsticks, to show what a
# return is worth. One is **random**. One is the best policy with the **state visible**, which
# nothing can beat. The third is a **planner**, which works out what each action would earn from
# each place if the place were visible from then on, averages that over the Bayes filter's belief,
# and takes the best action.

# %%
# `sweep` scores each method on each task (here, a game), after training it if it can learn.
# `page.report` keeps a number for the verdicts at the end of the page.
planner = linmem.Planner(game)
testing = {"seeds": [seed], "test_size": sizes.episodes}
planned = page.summarize(linmem.sweep(tasks, {"planner": lambda game, key: planner}, **testing))
yardsticks = {"random": linmem.random_return(game), "visible": linmem.visible_return(game)}
for name, value in yardsticks.items():
    page.report("ringworld", name, **{"return": value})
yardsticks["planner"] = planned["return"].item()
print(*(f"{plots.label(name)}: {value:.3f}" for name, value in yardsticks.items()), sep="\n")

# %% [markdown]
# ## A linear memory
#
# A filter can hold its belief as 12 **logits**: log-probabilities up to a common offset, which the
# softmax function turns back into probabilities. The Bayes filter's update of them is not linear.
# The paper's **adaptive logit filter (ALF)** is linear, because it pretends that no move misses.
# Let $P(a)$ be the permutation that turns the ring as action $a$ intends, which is called the
# action's **backbone**. Let $E_{:,y}$ be the vector of symbol $y$'s probabilities in the 12 places.
# The code reads it from `ring.emission`, which has one such matrix $E$ for each action, all equal
# in this game. After taking action $a_{k-1}$ and observing $y_k$ at step $k$, ALF's logits are
#
# $$
# w_k = (1 - \delta)\, P(a_{k-1})\, w_{k-1} + \delta \log E_{:,y_k}.
# $$
#
# The **rate of forgetting** $\delta$ makes old evidence fade, so that ALF recovers from a missed
# move. The paper takes $\delta = 0.1$. **ALF's belief**, its estimate of the exact one, is the
# softmax of $w_k / \delta$: dividing by $\delta$ gives the newest symbol its full weight. We run
# ALF on episodes that the planner plays.

# %%
test_key = linmem.key_for(seed, "test")
played = linmem.play(game, planner, sizes.episodes, key=test_key)
steps = jax.tree.map(lambda x: np.array(x)[:, 0], played)  # The first episode.

P = linmem.backbone(ring).matrix  # The transpose of each P(a), because `w` is a row here.
w, history = np.zeros(ring.n_states), []
for y, a in zip(steps.observations, steps.actions, strict=True):
    w = (1 - delta) * w @ P[a] + delta * np.log(ring.emission[a, :, y])
    history.append(w)

# A filter runs on all the episodes at once. Its `features` are logits by step, place and episode.
# With `strict=False`, ALF also accepts a game in which half of the moves or more miss.
filters = {"lof": linmem.BayesFilter(ring), "alf": linmem.ALF(ring, delta, strict=False)}
seen = played.observations, played.actions
logits = {name: np.array(linmem.run(memory, *seen).features) for name, memory in filters.items()}
exact, alf = logits["lof"][:, :, 0], logits["alf"][:, :, 0]
page.check("The library's `ALF` equals these lines", abs(alf - history).max(), 1e-4)

# %% tags=["hide-input"]
page.interactive(
    "episode",
    ringworld.animation(game, steps, exact, alf / (delta or 1)),
    "Press play, or drag the slider. The thick circle is the true place, and the lit square is the "
    "beacon just heard. Gray bars are the Bayes filter's belief. Purple ones are ALF's, the "
    "softmax of $w_k / \\delta$. Goals are green and traps are pale orange.",
)

# %% [markdown]
# (ring-guesses)=
# ## Finding the place
#
# A filter's **guess** is the place with the largest logit.

# %% tags=["hide-input"]
page.figure(
    ringworld.guesses(game, steps, exact, alf),
    "Both filters' guesses at the start of the same episode, as in the paper's Figure 6.",
    alt="The true place and the two filters' guesses at each step, above the actions and symbols.",
)

# %%
for name in filters:  # An `Estimate` is a mean with its standard error.
    right = linmem.Estimate.of((logits[name].argmax(1) == np.array(played.states)).mean(0))
    page.report("ringworld", name, accuracy=right)
    print(f"{plots.label(name)}: right {right.value:.0%} of the time, over many episodes.")

# %% [markdown]
# (ring-decoding)=
# ### When moves seldom miss
#
# Moves miss too often here for either filter to be sure. Let $\varepsilon$ be the probability that
# a move slips or overshoots. The paper's Theorem 5.9 says that ALF's **decoding error**, the share
# of its guesses that are wrong in the long run, goes to 0 with $\varepsilon$, if $\delta$ goes to 0
# more slowly, so that $\varepsilon / \delta \to 0$. The theorem assumes that no two places give the
# symbols the same probabilities, which is so here. We test it with $\delta = \sqrt\varepsilon$,
# under random actions.

# %%
errors = {}
for inverse in 100, 1_000, 10_000, 100_000:
    calm = make_game(slip=0.5 / inverse, overshoot=0.5 / inverse).hmm
    places, *observed = linmem.sample(calm, 4_000, sizes.decoding_sequences // 2, key=test_key)
    guesses = linmem.run(linmem.ALF(calm, inverse**-0.5), *observed).features.argmax(1)
    errors[inverse] = linmem.Estimate.of(np.array(guesses != places)[2_000:].mean(0))
    page.report(f"ringworld.inv{inverse}", "alf_sqrt", error=errors[inverse])

rows = [(number(inverse), plus_minus(e, 4, spread=False)) for inverse, e in errors.items()]
page.table(
    pd.DataFrame(rows, columns=["1/ε", "ALF's decoding error"]),
    "Over steps 2,001 to 4,000, with standard errors in brackets.",
)

# %% [markdown]
# ## Training agents
#
# An agent has two small neural networks that read its memory. The **actor** picks the action, and
# the **critic** predicts the rewards to come. Both are trained by proximal policy optimization
# (**PPO**). Each PPO **update** plays for a while, and then nudges the actor toward the actions
# that turned out better than the critic expected. The paper gives the networks each filter's logits
# either **raw** (as they are) or after a **softmax**. ALF's logits are $w_k$, so our agent “ALF,
# softmax” reads the softmax of $w_k$. That is not ALF's belief, which uses $w_k / \delta$. The
# Bayes filter's raw logits are not normalized: each is the log of the joint probability of a place
# and all the symbols so far. We add an agent with **no memory** but the last symbol.
#
# The **published protocol**, the paper's settings for PPO, plays 30 million steps a run. Only the
# `paper` profile follows it. The others use our **short schedule**: settings with far fewer steps,
# the same for every agent. The default profile, `quick`, shortens it again. It trains only the
# agents on raw ALF and on the Bayes filter's belief, and any other agent that has no recorded run.
# Below, an **experiment** is one kind of agent trained on one game, from all of its seeds.


# %% tags=["record"]
def agent_on(kind, softmax=False, **options):
    """A function that builds an agent on a filter, from a game and a random key."""
    return lambda game, key: linmem.Agent(kind(game.hmm, **options), softmax=softmax, key=key)


methods = {
    "softmax_lof": agent_on(linmem.BayesFilter, softmax=True),
    "lof": agent_on(linmem.BayesFilter, normalized=False),
    "alf": agent_on(linmem.ALF, delta=delta, strict=False),
    "softmax_alf": agent_on(linmem.ALF, softmax=True, delta=delta, strict=False),
    "memoryless": agent_on(linmem.MemorylessFilter, softmax=True),
}
short = linmem.PPOConfig.short(sizes.filter_updates, learning_rate=2e-3)
training = linmem.PPOConfig() if sizes.published_protocols else short

recorded = page.recorded("long", tasks, methods)
skipped = set() if sizes.variants is None else set(recorded["method"]) - {"softmax_lof", "alf"}
chosen = {name: method for name, method in methods.items() if name not in skipped}
results = linmem.sweep(tasks, chosen, training, seeds=seeds, test_size=sizes.episodes)
scores = pd.concat([page.summarize(results), recorded])
page.note_if_changed("ringworld", recorded.empty, usual=False)  # The usual game has records.

# %% tags=["hide-input"]
page.table(
    learning.protocols(scores),
    "The settings of PPO. “In each” means in each update. An epoch is one pass over the steps just "
    "played. The discount is the weight of a reward that comes one step later. GAE λ (generalized "
    "advantage estimation) says how far an action is judged by actual rewards (near 1) and not by "
    "the critic (near 0). Rewards “as paid” are the game's own, ±1/K. Rescaled rewards are "
    "multiplied by a constant, so that the sums of them that the critic predicts lie between −1 "
    "and 1.",
)

# %% [markdown]
# (ring-returns)=
# ## What each memory earns

# %% tags=["hide-input"]
figure = plots.learning_curves(scores)
for name, value in yardsticks.items():
    plots.level(figure, value, plots.label(name))
page.figure(
    figure,
    "The mean return while training, as in the paper's Figure 3, shaded from the worst seed to the "
    "best. An agent without “softmax” in its name reads raw logits.",
    alt="Each agent's return against PPO's updates, with the yardsticks as level lines.",
    name="ringworld",
)

# %% tags=["hide-input"]
page.table(
    learning.final_returns(pd.concat([tables.published(tasks, methods), scores]), methods),
    "Returns after training, on fresh episodes, ± the standard deviation over seeds, with the "
    "standard error in brackets. A result from one seed has no ±, and its standard error is over "
    "episodes. A blank means that the source has no such agent. The published returns are read "
    "off the paper's plots to about 0.01.",
)

# %%
finals = {plots.label(row.method): row.summary.curves["final"] for row in recorded.itertuples()}
page.table(
    pd.DataFrame(finals.values(), finals).map(number, digits=2).rename_axis("Seed"),
    "The recorded returns, seed by seed. “Bayes filter” alone is the agent on its raw logits.",
)

# %% [markdown] tags=["finding"]
# ALF earns nearly what the Bayes filter's belief does, with or without a softmax. The Bayes
# filter's raw logits hold the same information as its belief, yet they are harder to learn from,
# and one recorded seed hardly learned at all. The likely cause is their common offset, the
# log-probability of all the symbols so far. It keeps falling, and soon dwarfs the differences
# between places. ALF forgets, so its offset stays put.
# [Appendix C](a3_reconstructing_ringworld.ipynb#how-long-is-an-episode) tests this explanation.

# %% [markdown]
# (ring-protocol)=
# ## On the published protocol
#
# Does our game give the paper's learning curves under the paper's own settings? The paper's
# learning rate is constant, so a run that we stop early is the same as the start of a
# **whole run**, one of all 30 million steps. We recorded updates 0 to 45 (the paper counts from 0)
# from three seeds. The agent on the Bayes filter's raw logits is left out of these starts. Its
# logits grow more negative in a longer episode, so its curve depends on $K$. We chose $K$ to make
# the start of that curve match the paper's, so the match would test nothing.

# %% tags=["record"]
same_game = {"ringworld.start": game}  # Under another name, so that its records are kept apart.
tested = {name: methods[name] for name in ("alf", "softmax_alf", "softmax_lof") if name in methods}
start, thrice = linmem.PPOConfig(updates=46), range(seed, seed + 3)
wanted = tested if sizes.published_protocols else {}
starts = linmem.sweep(same_game, wanted, start, seeds=thrice, test_size=sizes.episodes)
starts = pd.concat([page.recorded("paper", same_game, tested), page.summarize(starts)])

# %% tags=["hide-input"]
if len(starts):
    page.figure(
        plots.beside_published(starts),
        "Our mean returns, shaded from the worst seed to the best. Squares are the points that "
        "can be read off the paper's Figure 3, up to update 45.",
        alt="Three agents' returns up to update 45, beside the published points.",
    )

# %% [markdown]
# Those runs are only starts. A whole run is ten times as long, and only whole runs can test whether
# raw logits stay as far behind as the paper finds. We recorded whole runs of three agents: two
# seeds on the Bayes filter's raw logits, one on its belief (their softmax), and one on ALF.

# %%
whole = page.recorded("paper", tasks, methods)

# %% tags=["hide-input"]
if len(whole):
    page.figure(
        learning.whole_runs(whole),
        "Whole runs on the published protocol. Squares are the paper's means of eight seeds. "
        "“Bayes filter” alone is the agent on raw logits, shaded from one of its seeds to the "
        "other. The right panel enlarges the gray strip of the left.",
        alt="The recorded and the published learning curves, with the last 100 updates enlarged.",
    )
    both = pd.concat([tables.published(tasks, methods), whole])
    page.table(
        learning.final_returns(both, methods),
        "Returns after those whole runs, ± the standard deviation over seeds, with the standard "
        "error in brackets (over episodes, for one seed).",
    )

# %% [markdown] tags=["finding"]
# Our runs on the belief and on ALF end where the paper's do. On raw logits, both of our runs end
# above the paper's mean: one stays well below the belief, and the other nearly catches up. The
# first would pass the test in the verdict below, and the second would fail it, so these two seeds
# cannot decide the claim. If our gap to the belief really is smaller than the paper's, one possible
# cause is our choice of $K$, which we fitted to the start of the curve alone.
# [Appendix C](a3_reconstructing_ringworld.ipynb#how-long-is-an-episode) shows how much $K$ matters.

# %% [markdown]
# (ring-limits)=
# ## Where does ALF stop being enough?
#
# We call ALF **enough** if it earns within 0.02 of what the Bayes filter's belief earns. The paper
# tries one $\delta$ and one probability of a slip. We vary both, and keep an overshoot as likely as
# a slip. The planner makes that cheap: we hand it ALF's belief in place of the Bayes filter's, and
# nothing needs training.


# %%
def planner_on_alf(rate):
    options = {"rescaled": rate > 0, "strict": False}  # `rescaled` divides the logits by δ.
    return lambda game, key: linmem.Planner(game, linmem.ALF(game.hmm, rate, **options))


rates = {f"delta{d:.3g}.planner_alf": d for d in np.geomspace(0.01, 1, 13)}
planners = {name: planner_on_alf(rate) for name, rate in rates.items()}
slips = {f"ringworld.slip{s:g}": s for s in (0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)}
games = {task: make_game(slip=s, overshoot=s) for task, s in slips.items()}

# %%
by_delta = page.summarize(linmem.sweep(tasks, planners, **testing))
# Each game's best δ is chosen on other episodes than those that score it.
trials = linmem.sweep(games, planners, seeds=[seed + 1], test_size=sizes.episodes // 4)
best = trials.loc[trials.groupby("task")["return"].idxmax()]
# `sweep` runs only these pairs of a game and a planner. None stands for no training settings.
pairs = {(row.task, row.method): None for row in best.itertuples()}
tuned = linmem.sweep(games, planners, pairs, **testing).assign(method="planner_alf_best")
fixed = {"planner_softmax_lof": lambda game, key: linmem.Planner(game)}
fixed["planner_alf"] = planner_on_alf(delta)
by_slip = page.summarize(pd.concat([linmem.sweep(games, fixed, **testing), tuned]))

best_rates = {slips[task]: number(rates[method], 2) for task, method in pairs}
page.table(
    pd.DataFrame({"Best δ": best_rates}).sort_index().rename_axis("P(slip), and P(overshoot)"),
    "The δ with which the planner earns the most in each game. A slip and an overshoot each have "
    f"the probability in the first column. We tried no δ below {min(rates.values()):g}. If no move "
    "misses, there is no need to forget, so a still smaller δ may be better in the first row.",
)

# %% [markdown]
# A planner takes ALF's belief at face value, whereas a trained agent could learn that this belief
# is too sure, or not sure enough. So the `long` profile also trains agents for some of these rates
# $\delta$ and games, from fewer seeds (`sizes.variant_seeds`).

# %% tags=["record"]
agent_rates = {f"delta{d:g}.alf": d for d in (0.01, 0.03, 0.1, 0.3, 1.0)}
alfs = {name: agent_on(linmem.ALF, delta=d, strict=False) for name, d in agent_rates.items()}
noisier = {task: games[task] for task, s in slips.items() if s in (0, 0.1, 0.2, 0.3)}
rivals = {name: methods[name] for name in ("softmax_lof", "alf") if name in methods}
fewer = {"seeds": range(seed, seed + sizes.variant_seeds), "test_size": sizes.episodes}
trained = []
for own_games, agents in (tasks, alfs), (noisier, rivals):
    plan = [(task, agent) for task in own_games for agent in agents][: sizes.variants]
    swept = linmem.sweep(own_games, agents, dict.fromkeys(plan, training), **fewer)
    both = pd.concat([page.recorded("long", own_games, agents), page.summarize(swept)])
    trained.append(both.drop_duplicates(["task", "method"]))

# %%
left = [
    by_delta.assign(delta=by_delta["method"].map(rates), method="planner_alf"),
    trained[0].assign(delta=trained[0]["method"].map(agent_rates), method="alf"),
]
right = pd.concat([by_slip, trained[1]]).assign(slip=lambda rows: rows["task"].map(slips))

# %% tags=["hide-input"]
page.figure(
    ringworld.planners(pd.concat(left), right, yardsticks["planner"]),
    "Lines are the planner's return, with bars of two standard errors, and squares are trained "
    "agents. The first panel varies δ in this chapter's game. The second varies how often moves "
    f"miss, with δ = {delta:g} or with the best δ for each game.",
    finding="A fixed δ falls behind when moves miss much more or less often than in the paper.",
    alt="Return against delta, and against the probability of a slip, for planners and agents.",
)

# %% [markdown]
# ## Verdict
#
# The paper's claims come first, and then one of our own. A claim is “reproduced with a difference”
# if we find the paper's effect, but at a clearly different size.

# %%
page.judge(8)  # Tests the paper's claims that belong to chapter 8.
returns = by_slip.pivot(index="task", columns="method", values="return")
cost = returns.rsub(returns["planner_softmax_lof"], axis=0).max()
page.verdict(
    "ALF stays enough as the moves get noisier, if δ is chosen for each game.",
    lambda x: all(x[g, "planner_alf_best"] > x[g, "planner_softmax_lof"] - 0.02 for g in games),
    f"With its best δ, ALF costs the planner at most {cost['planner_alf_best']:.3f} of return. "
    f"With δ fixed at {delta:g}, it costs up to {cost['planner_alf']:.3f}.",
    on=noise.results(by_slip, "return"),
    test="The claim would fail if ALF with its best δ cost 0.02 or more in any of the games.",
    see="[the planner's returns](#ring-limits)",
)

# %% [markdown]
# These filters were built from the game's true probabilities. In the
# [next chapter](09_learned_memories.ipynb), the agent must learn its memory too.
#
# ## Exercises
#
# **1.** Work out the random policy's return by hand.
#
# ```{dropdown} Solution
# Every action keeps a uniform distribution over the places uniform. Two places of twelve pay and
# three cost, so the return is $-1/12$.
# ```
#
# **2.** Suppose that no move ever misses. How would you change ALF to get the exact belief?
#
# ```{dropdown} Solution
# Stop forgetting: $w_k = P(a_{k-1})\, w_{k-1} + \log E_{:,y_k}$. Every action is then a permutation
# of the places, so this is Bayes' rule in logits, as [chapter 6](06_exact_linear_filter.ipynb)
# shows. The library has it as `linmem.ExactLinearFilter`.
# ```
#
# ## Sources and further reading
#
# PPO is from Schulman et al. {cite}`schulman2017`. Kaelbling et al. {cite}`kaelbling1998` is the
# place to start on acting from beliefs. Our planner is from Littman et al. {cite}`littman1995`, who
# named it QMDP.
