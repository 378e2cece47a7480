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
slip = 0.05  # The probability that a move falls short.
overshoot = 0.05  # The probability that it goes too far.
episode_length = 300
delta = 0.1  # ALF's rate of forgetting.
seeds = None  # How many seeds for each agent. None takes the profile's.
seed = 0

# %%
import jax
import numpy as np
import pandas as pd
import scipy.special

import linmem
from linmem_book import plots, tables
from linmem_book.claims import noise, rules
from linmem_book.page import Page
from linmem_book.prose import number, plus_minus

page = Page(
    profile,
    slip=slip,
    overshoot=overshoot,
    episode_length=episode_length,
    delta=delta,
    seeds=seeds,
    seed=seed,
)
sizes = page.sizes
seeds = range(seed, seed + (sizes.seeds if seeds is None else seeds))

# %% [markdown]
# ## RingWorld
#
# The agent stands on one of 12 places in a ring, and does not know which. (The places are named 1 to 12, as in the paper; in code they are states 0 to 11.) At each step it must move one or two
# places, clockwise (CW) or counterclockwise (CCW). A move may overshoot or slip short; in the paper, each happens one time in twenty.
# Arriving on a goal pays, and arriving on a trap costs. The agent is not told its rewards. All it gets is a signal
# from one of four beacons, more often from a near one.

# %%
game = linmem.ringworld(
    slip=slip, overshoot=overshoot, episode_length=episode_length
)
tasks, ring = {"ringworld": game}, game.hmm

# %% tags=["hide-input"]
page.note_if_changed("ringworld", game, linmem.ringworld(episode_length=300))
pay, places = game.rewards[0, 0], np.arange(1, ring.n_states + 1)
fills = np.select(
    [pay > 0, pay < 0], [plots.PALE_GREEN, plots.PALE_RED], "white"
).tolist()
beacons = [chr(ord("A") + y) for y in range(ring.n_symbols)]
# Clockwise from the top.
around = np.exp(2j * np.pi * (places - 1) / len(places))
bearings = np.angle(around @ np.log(ring.emission[0])).round(6) % (2 * np.pi)
centered = {"ha": "center", "va": "center"}

figure, (left, right) = plots.panels(1, 2, height=3.4)
for place, z, fill in zip(places, around, fills, strict=True):
    box = {"boxstyle": "circle", "fc": fill, "ec": plots.BLACK}
    left.text(z.imag, z.real, f"{place:^3}", bbox=box, size=9, **centered)
for beacon, angle, heard in zip(
    beacons, bearings, ring.emission[0].T, strict=True
):
    (line,) = right.plot(places, heard, ".-")
    look = {"color": line.get_color(), "weight": "bold", **centered}
    left.text(1.42 * np.sin(angle), 1.42 * np.cos(angle), beacon, **look)
    right.text(places[heard.argmax()], heard.max() + 0.04, beacon, **look)
goals, traps = (
    ", ".join(map(str, places[where])) for where in (pay > 0, pay < 0)
)
left.text(0, 0, f"Goals: {goals}\nTraps: {traps}", size=10, **centered)
left.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), aspect="equal")
left.axis("off")
right.set(
    xlabel="Place",
    ylabel="P(beacon | place)",
    xticks=places,
    ylim=(0, ring.emission.max() + 0.1),
)
page.figure(
    figure,
    "**Figures 2 and 8.** The ring, and how often each beacon is heard in each place: in proportion to "
    "$e^{\\cos \\theta}$, where $\\theta$ is the angle between them.",
    finding="One signal says little.",
    alt="The places in a ring with the beacons around it, and the probability of each beacon in each place.",
)

# %% [markdown]
# Each arrival pays $\pm 1/K$ in an episode of $K$ steps. So the **return**, the sum of an episode's rewards, is the
# share of time spent on goals less the share spent on traps.
#
# ```{admonition} What we reconstructed
# The parts of the paper that we have do not fix everything. Our defaults are: $K = 300$, which we [chose from the paper's curves](#how-long-is-an-episode); a uniform start, with the first move
# made before any signal; place 1 at 0° and beacons at 0°, 90°, 180° and 270°; and that an overshoot is one place further
# and a slip one place short. All but the timing of that first move are
# arguments of `linmem.ringworld`. **The paper's beacons probably stand elsewhere**: [the evidence](#where-are-the-beacons) favors
# turning ours by 30° to 60°. All the agents in this book, live and recorded, play with the beacons at 0°.
# ```
#
# ## Yardsticks
#
# The paper compares memories only with each other. To know what a return is worth, we add four yardsticks. Two are
# exact: a **random** policy, and the best policy with the **state visible**, which nothing can beat. The third is a
# **planner** that works out what each action would earn from each place if the state were visible from then on, weighs
# that by the exact belief, and takes the best (QMDP). The fourth, trained
# below, is an agent with **no memory**, which sees only the last signal.

# %% tags=["analysis"]
planner = linmem.Planner(game)
testing = {"seeds": [seed], "test_size": sizes.episodes}
planned = linmem.sweep(tasks, {"planner": lambda game, key: planner}, **testing)
planned = page.summarize(planned)
exact = {
    "random": linmem.random_return(game),
    "visible": linmem.visible_return(game),
}
for name, value in exact.items():
    page.report("ringworld", name, **{"return": value})
yardsticks = exact | {"planner": planned["return"].item()}

# %% [markdown]
# Watch the planner play. Press play, or drag the slider.

# %% tags=["analysis"]
episode = linmem.play(game, planner, 1, key=linmem.key_for(seed, "illustration"))
steps = jax.tree.map(lambda x: np.array(x[:, 0]), episode)
heard = steps.observations, steps.actions
beliefs = np.exp(linmem.run(planner.memory, *heard).features).astype(float)
# The linear filter of the next section watches too.
watcher = linmem.ALF(ring, delta, rescaled=delta > 0, strict=False)
rough = np.array(jax.nn.softmax(linmem.run(watcher, *heard).features), float)

# %% tags=["hide-input"]
frames = [
    {
        "state": int(steps.states[k]),
        "heard": int(steps.observations[k]),
        "belief": beliefs[k].round(3).tolist(),
        "alf": rough[k].round(3).tolist(),
        "text": f"Step {k + 1}: moved {ring.actions[steps.actions[k]]}, reached place {steps.states[k] + 1} and heard "
        f"beacon {beacons[steps.observations[k]]}. Return so far: {steps.rewards[: k + 1].sum():.3f}.",
    }
    for k in range(game.episode_length)
]
colors = {"belief": plots.GRAY, "alf": plots.color("alf"), "heard": plots.ORANGE}
page.interactive(
    "episode",
    {
        "places": fills,
        "beacons": (bearings / (2 * np.pi)).tolist(),
        "colors": colors,
        "steps": frames,
    },
    "One episode. The thick circle is the true place, and the lit square is the beacon just heard. Inside the ring, gray bars are the "
    "exact belief, and purple ones are ALF's: the softmax of its logits over δ. Goals are green and traps are red.",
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

# %% tags=["analysis"]
# For each action, where each place most likely leads.
P = linmem.backbone(ring).matrix
w, alf = np.zeros(ring.n_states), []
for y, a in zip(*heard, strict=True):
    w = (1 - delta) * w @ P[a] + delta * np.log(ring.emission[a, :, y])
    alf.append(w)

filters = {"lof": planner.memory, "alf": linmem.ALF(ring, delta, strict=False)}
library = linmem.run(filters["alf"], *heard).features
page.check(
    "The library's `ALF` equals these lines",
    abs(library - np.array(alf)).max(),
    1e-4,
)

# %% tags=["hide-input"]
when = np.arange(1, len(alf[:60]) + 1)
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
    label="The true place",
)
top.plot(when, beliefs[:60].argmax(1) + 1, "+", ms=6, **plots.style("lof"))
top.plot(when, np.argmax(alf[:60], axis=1) + 1, "x", ms=5, **plots.style("alf"))
top.set(ylabel="Place", yticks=places[1::2], ylim=(0.4, len(places) + 0.6))
for axes, values, names in (
    (middle, steps.actions, ring.actions),
    (bottom, steps.observations, beacons),
):
    axes.plot(when, values[:60], ".", color=plots.GRAY)
    axes.set_yticks(range(len(names)), labels=names, size=8)
    axes.set(ylim=(-0.6, len(names) - 0.4))
middle.set(ylabel="Action")
bottom.set(ylabel="Beacon", xlabel="Step $k$")
plots.legend(figure)
page.figure(
    figure,
    "**Figure 6**, on the start of the same episode. Each filter's guess is its largest logit.",
    alt="The true place and the two filters' guesses at each step, above the actions and the signals.",
)

# %% [markdown]
# How often is each guess right, over many of the planner's episodes?

# %% tags=["analysis"]
test_key = linmem.key_for(seed, "test")
played = linmem.play(game, planner, sizes.episodes, key=test_key)
for name, memory in filters.items():
    logits, _ = linmem.run(memory, played.observations, played.actions)
    right = linmem.Estimate.of((logits.argmax(1) == played.states).mean(0))
    page.report("ringworld", name, accuracy=right)
    print(f"{plots.label(name)} is right {right.value:.0%} of the time.")

# %% [markdown]
# The paper's game slips too often for either filter to be sure. To test Theorem 5.9 we make slips
# rarer, take $\delta = \sqrt\varepsilon$, and count ALF's mistakes under random actions once it has
# forgotten its start.

# %% tags=["analysis"]
errors, batch = {}, sizes.decoding_sequences // 2
for inverse in 100, 1_000, 10_000, 100_000:
    calm = linmem.ringworld(slip=0.5 / inverse, overshoot=0.5 / inverse).hmm
    truth, *seen = linmem.sample(calm, 4_000, batch, key=test_key)
    guess = linmem.run(linmem.ALF(calm, inverse**-0.5), *seen).features.argmax(1)
    errors[inverse] = linmem.Estimate.of((guess != truth)[2_000:].mean(0))
    page.report(f"ringworld.inv{inverse}", "alf_sqrt", error=errors[inverse])

# %% tags=["remove-input"]
rows = [(number(k), plus_minus(e, 4, spread=False)) for k, e in errors.items()]
page.table(
    pd.DataFrame(rows, columns=["1/ε", "ALF's decoding error"]),
    "Over steps 2,001 to 4,000, with standard errors in brackets.",
)

# %% [markdown]
# ## Training agents
#
# An agent is two small networks that read the memory: an actor, which picks the action, and a critic, which predicts
# the return. Both are trained by **PPO**, which alternates between playing and nudging the actor toward actions that
# turned out better than the critic expected. The paper feeds each filter to the networks both raw and after a softmax.
# So **raw LOF** is the last chapter's filter with its logits read as they are, and **softmax LOF** is the same filter read as a belief.
#
# The published protocol takes 30 million steps a run, and the `paper` profile follows it. The others **depart from it**
# for a much shorter schedule. Every memory gets the same one.


# %% tags=["record"]
def agent_on(make, softmax=False, **options):
    """A method: from a game and a key, it builds an agent that reads a filter."""

    def build(game, key):
        return linmem.Agent(make(game.hmm, **options), softmax=softmax, key=key)

    return build


methods = {
    "softmax_lof": agent_on(linmem.BayesFilter, softmax=True),
    "lof": agent_on(linmem.BayesFilter, normalized=False),
    "alf": agent_on(linmem.ALF, delta=delta, strict=False),
    "softmax_alf": agent_on(linmem.ALF, softmax=True, delta=delta, strict=False),
    "memoryless": agent_on(linmem.MemorylessFilter, softmax=True),
}
short = linmem.PPOConfig.short(sizes.updates, learning_rate=2e-3)
training = linmem.PPOConfig() if sizes.published_protocols else short

results = linmem.sweep(
    tasks, methods, training, seeds=seeds, test_size=sizes.episodes
)

# %% [markdown]
# Beside these *live* runs we show *recorded* ones of the same game and agents, from the paper's eight seeds. A first
# build trains only the first seed, so trust the records more.

# %% tags=["analysis"]
live, recorded = page.summarize(results), page.recorded("long", tasks, methods)

# %% tags=["hide-input"]
page.note_if_changed("methods", {"lof", "softmax_lof"} <= set(methods), True)
ours = pd.concat([live, recorded])
paper = pd.DataFrame([vars(linmem.PPOConfig()) | {"source": "published"}])
used = pd.concat(
    [tables.settings(ours.drop_duplicates("source")), paper]
).set_index("source")
table = {
    "Steps": (used["updates"] * used["environments"] * used["unroll"]).map(
        "{:,}".format
    ),
    "Unroll": used["unroll"].map("{:,}".format),
    "Epochs": used["epochs"],
    "Rate": used["learning_rate"].map("{:g}".format)
    + used["anneal"].map({True: ", falling", False: ""}),
    "γ": used["discount"],
    "λ": used["gae_lambda"],
    "Rewards": used["scale_rewards"].map({True: "scaled", False: "as paid"}),
}
page.table(
    pd.DataFrame(table).rename_axis("Source"),
    "The protocols. An unroll is the steps played in each game between updates. γ discounts later rewards, "
    "and λ says how far the critic is trusted (less as it nears 1). No agent is tuned.",
)

# %% tags=["hide-input"]
figure = plots.learning_curves(ours)
for name, value in yardsticks.items():
    plots.level(figure, value, plots.label(name))
page.figure(
    figure,
    "**Figure 3, the fixed filters.** The mean return while training, shaded from the worst seed to the best.",
    alt="Each agent's return against PPO's updates, with the yardsticks as level lines.",
    name="ringworld",
)

# %% tags=["hide-input"]
levels = pd.DataFrame(
    {"method": list(exact), "return": list(exact.values()), "source": "live"}
)
ranked = pd.concat([live, planned, levels]).sort_values("return", ascending=False)
paper = tables.published(tasks, methods)
table = tables.pivot(
    pd.concat([ranked, recorded, paper]), ["method"], "source", "return", 3
)
page.table(
    table.filter(["published", "recorded", "live"]),
    "Final returns on fresh episodes, ± the standard deviation over seeds, with the standard error in "
    "brackets. The published ones are for the paper's own game, and are read off its plots to about 0.01.",
)

# %% [markdown]
# A mean can hide different kinds of run, so raw LOF's seeds are worth a look one by one. An agent that repeats one action goes round
# and round the ring, and earns what a random one does.

# %% tags=["analysis"]
for row in results.query("method == 'lof'").itertuples():
    actions = linmem.play(game, row.run.trained, 64, key=test_key).actions
    share = np.bincount(np.ravel(actions)).max() / actions.size
    print(
        f"Live, seed {row.seed} takes its favorite action {share:.0%} of the time."
    )

# %% tags=["hide-input"]
pair = recorded.query("method in ['lof', 'softmax_lof']")
finals = pd.DataFrame(
    {row.method: row.summary.curves["final"] for row in pair.itertuples()}
)
page.table(
    finals.map(number, digits=2)
    .rename(columns=plots.label)
    .T.rename_axis("Seed"),
    "Final returns of the recorded runs.",
)

# %% [markdown] tags=["finding"]
# Why is raw LOF hard to learn from, when it holds exactly the same information as its softmax? Its logits share an offset, the
# log-likelihood of the whole episode so far, which falls by about 1 a step. The networks must learn to ignore
# a number that soon dwarfs the differences that matter. On inputs so large, a few early updates can make the policy certain of
# one action, and then it explores no more. ALF forgets, so its offset stays put. The next section puts this explanation to a first test.

# %% [markdown]
# ## How long is an episode?
#
# The parts of the paper that we have do not give $K$, but its figures hold two clues. If raw LOF's offset is the trouble, its lag
# should grow with $K$, and in the paper it stays at chance for some 15 updates. And an agent loses a few rewards while it finds
# itself, so the best return rises a little with $K$.
#
# This needs the published protocol. The paper keeps its learning rate constant, so our run of 45 updates is the same as the start of a whole run.
# We recorded such starts for several round values of $K$, from three seeds each, and one whole run at $K = 128$.
#
# The paper counts its updates from 0, and so do we. Our starts therefore end at update 44, one short of the point at update 45 that can be read
# off its figures. Wherever we use that point, we set our update 44 beside it. The difference is small, since the paper's raw LOF gains about 0.005 in an update there.
#
# The lag should also go when the logits' mean is subtracted, which changes no belief. We try that with the longest episodes.


# %% tags=["record"]
class CenteredLOF(linmem.BayesFilter):
    def read(self, state):
        logits = super().read(state)
        return logits - logits.mean()


lengths = {f"ringworld.k{k}": k for k in (128, 256, 300, 400, 512)}
by_length = {
    task: linmem.ringworld(slip=slip, overshoot=overshoot, episode_length=k)
    for task, k in lengths.items()
}
raws = {
    "lof": agent_on(linmem.BayesFilter, normalized=False),
    "centered_lof": agent_on(CenteredLOF, normalized=False),
}
start, whole = linmem.PPOConfig(updates=45), linmem.PPOConfig()
thrice = {(task, "lof"): start for task in [*lengths][1:]}
once = {
    ("ringworld.k128", "lof"): whole,
    ("ringworld.k512", "centered_lof"): start,
}


def on_protocol(agents, plan, count):
    """Only the `paper` profile makes these runs. The others show their records."""
    plan = plan if sizes.published_protocols else {}
    own = {"seeds": range(seed, seed + count), "test_size": sizes.episodes}
    return linmem.sweep(by_length, agents, plan, **own)


starts = [on_protocol(raws, thrice, 3), on_protocol(raws, once, 1)]

# %% tags=["analysis"]
early = [page.recorded("paper", by_length, raws), *map(page.summarize, starts)]
early = pd.concat(early).drop_duplicates(["task", "method"], keep="last")
early = tables.curves(early).query("step <= 44")
early["K"] = early["task"].map(lengths)

# Our update 44 is compared with the paper's update 45.
target = rules.published_curve("lof").loc[:45]
compared = np.minimum(target.index, 44)
raw = early.query("method == 'lof' and step in @compared")
means = raw.pivot_table("value", "K", "step").reindex(columns=compared)
# A run's early return is its mean over the compared updates.
by_seed = raw.groupby(["K", "seed"])["value"].mean()
early_returns = {k: noise.Result.over_seeds(v) for k, v in by_seed.groupby("K")}

exact_planner = {"planner": lambda game, key: linmem.Planner(game)}
ceilings = page.summarize(linmem.sweep(by_length, exact_planner, **testing))

# %% tags=["hide-input"]
if len(means):
    figure, grid = plots.panels(
        1, len(means), height=3.4, sharey=True, squeeze=False
    )
    for axes, (k, found) in zip(grid[0], early.groupby("K"), strict=True):
        for (method, _), one in found.groupby(["method", "seed"]):
            axes.plot(one["step"], one["value"], lw=1, **plots.style(method))
        look = {"ms": 4, "mfc": "none", "color": plots.RED}
        axes.plot(target, ":s", label="The paper's LOF", **look)
        axes.set(title=f"$K = {k}$", xlabel="Update")
    grid[0, 0].set(ylabel="Return")
    plots.legend(figure)
    page.figure(
        figure,
        "Raw LOF's start on the published protocol, with a line for each seed.",
        alt="For each episode length, the return of each seed over 45 updates, beside the paper's mean.",
    )
    table = pd.concat([target.to_frame("Published").T, means])
    table = table.sort_index(axis=1).add_prefix("At ")
    table = table.map("{:.3f}".format, na_action="ignore")
    table["Mean"] = [f"{target.mean():.3f}"] + [
        plus_minus(linmem.Estimate(*each[:2]), 3)
        for each in early_returns.values()
    ]
    best = dict(
        zip(
            ceilings["task"].map(lengths),
            tables.formatted(ceilings, "return", 3, spread=False),
            strict=True,
        )
    )
    best["Published"] = (
        f"{rules.published_curve('softmax_lof').iloc[-4:].mean():.3f}"
    )
    page.table(
        table.assign(Best=pd.Series(best)).rename_axis("K"),
        "Raw LOF's mean return at five updates, and the mean of the five with its standard error over seeds. The best return is "
        "the planner's, with its standard error in brackets, and for the paper the end of softmax LOF's curve.",
    )

# %% [markdown] tags=["finding"]
# The agent starts to learn later when episodes are longer. With episodes of 128 or 256 steps it learns sooner than the paper's does, and at 128 not even
# the planner reaches the paper's best return. From 300 steps on it lags about as the paper's does. But our seeds leave chance at very different times,
# and three of them cannot tell 300, 400 and 512 apart. So **these runs bound $K$ from below, and do not identify it**. The book takes 300, the shortest length tried that fits.
# Since we chose by raw LOF's start, its agreement there is no test of the paper. The bound also assumes our beacons, which the next section doubts.
#
# In the one run that subtracts the logits' mean, the delay disappears. That fits our explanation, but one seed does not settle it.

# %% [markdown]
# ## Where are the beacons?
#
# The parts of the paper that we have do not give the beacons' angles either. The planner's return is no help, because an agent that remembers finds its place
# about equally well wherever they stand. The paper's [S5 agents](09_learned_memories.ipynb), which must learn their own memory, give a better clue. Their curves rise quickly and then
# bend into a slow climb. We call that bend the **knee**. S5 is handed the last signal and the last action, so we expect the knee to be what a policy can earn from
# those two alone, before anything has been learned about the more distant past. That amount does depend on the angles.
#
# Such a policy is a table, with a row of action probabilities for each last action and signal. Under it, the place and the last action together form a Markov chain of 48 states, so its expected
# return can be computed exactly. We improve the table step by step, by raising the probability of each action that is worth more than its row's average. That search
# can end at a local optimum, so we keep the best of several random starts. Each return below can therefore be earned, and the true best may be slightly higher.


# %%
def best_on_last_step(game, starts=12, steps=150):
    """The exact return of the best policy found on the last action and signal."""
    T, E, K = game.hmm.transition, game.hmm.emission, game.episode_length
    n_actions, n, n_signals = E.shape
    reward = (T * game.rewards).sum(-1).T  # By place and action.
    generator, returns = np.random.default_rng(seed), []
    for _ in range(starts):
        logits = generator.normal(size=(n_actions, n_signals, n_actions))
        for _ in range(steps):
            # From the last action b and the place s, take action a and reach t.
            choice = E @ scipy.special.softmax(logits, axis=2)
            chain = np.einsum("bsa,ast->bsat", choice, T).reshape(
                -1, n_actions * n
            )
            pay = (choice * reward).sum(-1).ravel()
            # Expected visits, if play stops with probability 1/K at each step.
            visits = np.linalg.inv(np.eye(len(chain)) - (1 - 1 / K) * chain)
            values = (visits @ pay).reshape(n_actions, n)
            worth = K * (
                reward + (1 - 1 / K) * np.einsum("ast,at->sa", T, values)
            )
            seen = visits.sum(0).reshape(n_actions, n, 1) * E
            logits += np.einsum("bsy,sa->bya", seen / seen.sum(1)[:, None], worth)
        # The first move comes before any signal, so we take the best of the four.
        values = np.zeros(len(chain))
        for _ in range(K - 1):
            values = pay + chain @ values
        later = np.einsum("ast,at->sa", T, values.reshape(n_actions, n))
        returns.append((game.hmm.initial @ (reward + later)).max())
    return max(returns)


# %% tags=["analysis"]
knees = {}
for turn in 0, 15, 30, 45, 60, 75:
    turned = linmem.ringworld(
        slip=slip,
        overshoot=overshoot,
        episode_length=episode_length,
        beacons=turn + np.array([0, 90, 180, 270]),
    )
    knees[turn] = best_on_last_step(turned)
    page.report(f"ringworld.turn{turn}", "last_step", **{"return": knees[turn]})
papers_knees = {s5: rules.published_curve(s5)[45] for s5 in ("s5_12", "s5_256")}

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.4)
label = "Best policy on the last action and signal"
axes.plot(pd.Series(knees), "o-", color=plots.BLACK, label=label)
for turn, value in knees.items():
    above = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
    box = {"fc": "white", "ec": "none", "pad": 0.5}
    axes.annotate(f"{value:.3f}", (turn, value), size=9, bbox=box, **above)
for (name, value), line in zip(papers_knees.items(), (":", "--"), strict=True):
    label = f"The paper's {plots.label(name)}"
    axes.axhline(value, ls=line, color=plots.color(name), label=label)
axes.set(xlabel="Turn of the beacons (degrees)", ylabel="Return", xticks=[*knees])
axes.margins(0.08, 0.2)
plots.legend(figure, 2)
page.figure(
    figure,
    "What the last action and signal can earn when all four beacons are turned clockwise. A turn of 90° gives the same game as 0°. The level lines "
    f"are the paper's S5 agents at update 45, just past their knee: {papers_knees['s5_12']:.3f} and {papers_knees['s5_256']:.3f}.",
    alt="The best return without a longer memory against the turn of the beacons, beside the paper's two S5 agents.",
)

# %% [markdown] tags=["finding"]
# With our beacons, at 0°, the last action and signal earn clearly less than the paper's S5 agents do at their knee. Our own S5
# [levels off near that lower value](09_learned_memories.ipynb#on-the-published-protocol), as this reasoning predicts. With the beacons turned by 30° to 60°, the return lies between the paper's two agents.
#
# **So this evidence speaks against the angle at which all of our runs were recorded.** It does not prove another angle, since the paper's S5 may already use some of the more distant past by
# update 45, and we have recorded no agent in a turned game. Comparisons among our own agents stand as they are, for our game. Comparisons with the paper's numbers are between two games that probably differ, and that
# matters most for agents that have little memory.

# %% [markdown]
# ## On the published protocol
#
# The other fixed filters had no part in our choice of $K$, so they are a real test of our game. Here are their updates 0 to 44, from three seeds each.

# %% tags=["record"]
tested = methods.keys() & {"softmax_lof", "alf", "softmax_alf"}
tested = {name: methods[name] for name in sorted(tested)}
tests = on_protocol(
    tested, {("ringworld.k300", name): start for name in tested}, 3
)

# %% tags=["analysis"]
chosen_game = {"ringworld.k300": by_length["ringworld.k300"]}
tests = pd.concat(
    [page.recorded("paper", chosen_game, tested), page.summarize(tests)]
)

# %% tags=["hide-input"]
if len(tests):
    page.figure(
        plots.beside_published(tests),
        "The first updates with $K = 300$, shaded from the worst seed to the best. Squares are the points "
        "that can be read off the paper's curves. The last are at update 45, one past the end of our runs.",
        alt="The returns of softmax LOF, ALF and softmax ALF over 45 updates, beside the published points.",
    )

# %% [markdown]
# A whole run is ten times as long. The paper's raw LOF is still far behind its softmax at the end of one. On our short schedule most seeds
# close much of that gap, so only whole runs can test that. `linmem record ringworld.lof ringworld.softmax_lof --profile paper --seeds 1` makes them, and they then appear here.

# %% tags=["analysis"]
whole_runs = page.recorded("paper", tasks, methods)

# %% tags=["hide-input"]
if len(whole_runs):
    page.figure(
        plots.beside_published(whole_runs),
        "Whole runs on the published protocol. Squares are the paper's curves, which are means of eight seeds.",
        alt="The recorded learning curves on the published protocol, beside the published ones.",
    )
    both = [
        whole_runs.assign(source="Published protocol"),
        paper.assign(source="In the paper"),
    ]
    page.table(
        tables.pivot(pd.concat(both), ["method"], "source", "return", 3),
        "Final returns on fresh episodes, with the standard error over episodes in brackets. "
        "An agent with no figure of ours has not had a whole run.",
    )

# %% [markdown]
# ## Where does ALF stop being enough?
#
# The paper tries one $\delta$ and one rate of slips. We vary both (this is ours). The planner makes that cheap: we hand it
# ALF's logits, divided by $\delta$, in place of the exact ones, and nothing needs training. It takes those logits at face value, so it
# can understate what a trained agent would get from them.


# %%
def noisier(slips):
    length = game.episode_length
    return {
        f"ringworld.slip{s:g}": linmem.ringworld(
            slip=s, overshoot=s, episode_length=length
        )
        for s in slips
    }


def planner_on_alf(rate):
    def build(game, key):
        alf = linmem.ALF(game.hmm, rate, rescaled=rate > 0, strict=False)
        return linmem.Planner(game, alf)

    return build


# %% tags=["analysis"]
rates = {f"delta{d:.3g}.planner_alf": d for d in np.geomspace(0.01, 1, 13)}
planners = {name: planner_on_alf(rate) for name, rate in rates.items()}
by_delta = page.summarize(linmem.sweep(tasks, planners, **testing))

slips = [0.0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
games = noisier(slips)
fixed = {
    "planner_softmax_lof": lambda game, key: linmem.Planner(game),
    "planner_alf": planner_on_alf(delta),
}
# Each game's best δ is chosen on another seed's episodes than those that score it.
trials = linmem.sweep(
    games, planners, seeds=[seed + 1], test_size=sizes.episodes // 4
)
best = trials.loc[trials.groupby("task")["return"].idxmax()]
# A dictionary by task and method makes `sweep` run those pairs alone.
chosen = {(row.task, row.method): None for row in best.itertuples()}
tuned = linmem.sweep(games, planners, chosen, **testing).assign(
    method="planner_alf_best"
)
by_slip = page.summarize(
    pd.concat([linmem.sweep(games, fixed, **testing), tuned])
)

# %% [markdown]
# The `long` profile also trains PPO agents along both sweeps, and we show the records that are of this game and these agents.

# %% tags=["record"]
agent_rates = {f"delta{d:g}.alf": d for d in (0.01, 0.03, 0.1, 0.3, 1.0)}
alfs = {
    name: agent_on(linmem.ALF, delta=d, strict=False)
    for name, d in agent_rates.items()
}
agent_slips = [0.1, 0.0, 0.2, 0.3]
rivals = {
    name: methods[name] for name in ("softmax_lof", "alf") if name in methods
}

fewer = {
    "seeds": range(seed, seed + sizes.variant_seeds),
    "test_size": sizes.episodes,
}
swept = [
    linmem.sweep(
        tasks, dict(list(alfs.items())[: sizes.variants]), training, **fewer
    ),
    linmem.sweep(
        noisier(agent_slips[: sizes.variants]), rivals, training, **fewer
    ),
]

# %%
agents_by_delta = [page.summarize(swept[0]), page.recorded("long", tasks, alfs)]
agents_by_slip = [
    page.summarize(swept[1]),
    page.recorded("long", noisier(agent_slips), rivals),
]

# %% tags=["hide-input"]
slip_of = dict(
    zip(
        noisier(slips + agent_slips),
        dict.fromkeys(slips + agent_slips),
        strict=True,
    )
)
by_slip["slip"] = by_slip["task"].map(slip_of)
by_delta = by_delta.assign(
    delta=by_delta["method"].map(rates), method="planner_alf"
)

figure, (left, right) = plots.panels(1, 2, height=4)
plots.scores(left, by_delta, "delta", "return")
left.axhline(yardsticks["planner"], lw=1, **plots.style("planner_softmax_lof"))
plots.scores(right, by_slip, "slip", "return")
# A record is drawn where there is one, and otherwise this build's run.
one, other = (
    pd.concat(both[::-1]).drop_duplicates(["task", "method"])
    for both in (agents_by_delta, agents_by_slip)
)
dots = {"marker": "s", "ms": 7, "ls": "", "mfc": "none"}
left.plot(
    one["method"].map(agent_rates),
    one["return"],
    color=plots.color("alf"),
    **dots,
)
for method, found in other.groupby("method"):
    look = {"color": plots.color(method), "label": f"PPO, {plots.label(method)}"}
    right.plot(found["task"].map(slip_of), found["return"], **look, **dots)
left.set(xlabel="ALF's δ", ylabel="Return", xscale="log")
right.set(xlabel="P(slip), and P(overshoot)")
plots.legend(figure, 2)
page.figure(
    figure,
    "The planner's return, with bars of two standard errors. First: against δ, in this chapter's game; the level line is the "
    f"exact belief's. Second: against the noise of the moves, where the paper has 0.05, with δ = {delta:g} or the best δ. "
    "Squares are trained agents, as recorded.",
    alt="Return against delta, and against the probability of a slip, for planners and trained agents.",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(8)
if {256, 300, 400, 512} <= set(early_returns):
    theirs = noise.Result(target.mean(), 0.1 / 8**0.5)
    listed = ", ".join(
        f"{each.value:.3f} at $K = {k}$" for k, each in early_returns.items()
    ).replace("-", "−")
    page.verdict(
        "With episodes of 256 steps, raw LOF learns sooner than the paper's does.",
        lambda x: x[256] > x["paper"],
        f"Its mean return over the compared updates is {listed}. The paper's is {theirs.value:.3f}. "
        "We allow for the paper's noise too, since its eight seeds are spread by up to 0.10.",
        on={256: early_returns[256], "paper": theirs},
    )
    page.verdict(
        "Episodes of 300 steps fit the paper better than longer ones.",
        lambda x: (
            min((300, 400, 512), key=lambda k: abs(x[k] - x["paper"])) == 300
        ),
        "We ask that the mean return at $K = 300$, in the verdict above, be nearer to the paper's than those at 400 and 512.",
        on={k: early_returns[k] for k in (300, 400, 512)} | {"paper": theirs},
    )
last = early.query("step == 44 and K == 512").groupby("method")["value"]
last = {method: noise.Result.over_seeds(values) for method, values in last}
if len(last) == 2:
    page.verdict(
        "Raw LOF's lag comes from its logits' common offset.",
        lambda x: x["centered_lof"] > x["lof"] + 0.3,
        f"At $K = 512$ and update 44, it earns {number(last['lof'].value, 2)} with the offset and "
        f"{number(last['centered_lof'].value, 2)} without. We ask for a gain of 0.3.",
        on=last,
    )
page.verdict(
    "With our beacons, the last action and signal earn as much as the paper's S5 at its knee.",
    lambda x: knees[0] > x["paper"] - 0.01,
    f"They earn {knees[0]:.3f}, against {papers_knees['s5_12']:.3f} for the paper's smaller S5, which is read off a plot to "
    f"about 0.005. We allow 0.01 less. The best turn that we tried earns {max(knees.values()):.3f}.",
    on={"paper": noise.Result(papers_knees["s5_12"], 0.005)},
)
returns = by_slip.pivot(index="slip", columns="method", values="return")
cost = returns.rsub(returns["planner_softmax_lof"], axis=0)
too_costly = ", ".join(map(str, cost.index[cost["planner_alf"] > 0.02]))
where = (
    f"these probabilities of a slip: {too_costly}"
    if too_costly
    else "no probability tried"
)
page.verdict(
    "ALF stays enough as the moves get noisier, if δ follows them.",
    lambda x: all(
        x[task, "planner_alf_best"] > x[task, "planner_softmax_lof"] - 0.02
        for task in games
    ),
    f"With its best δ, ALF costs the planner at most {cost['planner_alf_best'].max():.3f}; we allow 0.02. With δ = {delta:g} it costs up to "
    f"{cost['planner_alf'].max():.3f}, and exceeds the allowance at {where}.",
    on=noise.results(by_slip, "return"),
)

# %% [markdown]
# These filters were built from the true model. The [next chapter](09_learned_memories.ipynb) takes that away.
#
# ## Exercises
#
# **1.** Work out the random policy's return by hand, from a uniform start.
#
# ```{dropdown} Solution
# Every action keeps a uniform distribution over places uniform. Two places of twelve pay and three cost, so the return is
# $-1/12$.
# ```

# %%
page.check(
    "It is −1/12", abs(linmem.random_return(linmem.ringworld()) + 1 / 12), 1e-12
)

# %% [markdown]
# **2.** With no slips at all, which linear filter of this book gives the planner the exact belief?
#
# ```{dropdown} Solution
# The [exact linear filter](06_exact_linear_filter.ipynb), since every action is then a permutation.
# ```

# %%
still = linmem.ringworld(slip=0, overshoot=0, episode_length=episode_length)
for memory in linmem.ExactLinearFilter(still.hmm), linmem.BayesFilter(still.hmm):
    played = linmem.play(
        still, linmem.Planner(still, memory), sizes.episodes, key=test_key
    )
    print(f"{type(memory).__name__} earns {played.rewards.sum(0).mean():.3f}.")

# %% [markdown]
# ## Sources and further reading
#
# RingWorld is Paper B's {cite}`zhao2026`, and PPO is from Schulman et al. {cite}`schulman2017`. Kaelbling et al. {cite}`kaelbling1998` is
# the place to start on acting from beliefs. Our planner is the QMDP of Littman et al. {cite}`littman1995`.
