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
# # 4. Trained networks
#
# So far we built the linear filter by hand, from the model's matrices. Paper A's second claim is that
# the matrices are not needed: a linear recurrent network that sees only rolls, and is trained to
# predict the next one, does nearly as well as the Bayes filter. An LSTM, whose memory is not linear,
# shows what linearity costs.
#
# This chapter trains both, and sets the paper's three tables of results beside ours.

# %% tags=["parameters"]
profile = "quick"
n_loaded = None  # The casinos to train on, such as 3 or [1, 6]. None takes the profile's.
width = 64  # Units in each network.
seeds = None  # How many seeds to train from. None takes one.
seed = 0

# %%
import itertools
from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import scipy.optimize
import scipy.special
import seaborn as sns

import linmem
from linmem.train.probes import rows
from linmem_book import plots, tables
from linmem_book.claims import noise, random_hmms, rules
from linmem_book.page import Page
from linmem_book.prose import number, span

page = Page(profile, n_loaded=n_loaded, width=width, seeds=seeds, seed=seed)
sizes = page.sizes
n_loaded = np.atleast_1d(
    sizes.trained_casinos if n_loaded is None else n_loaded
).tolist()


# %% [markdown]
# ## The networks
#
# The **linear RNN** has a hidden state $h_t$ of `width` numbers, which in the paper is 64. It looks up an embedding of the roll $x_t$,
# adds it to a matrix times the old state, and predicts the next roll through a softmax:
#
# $$
# \begin{aligned}
# h_t &= W_\text{rec}\, h_{t-1} + W_\text{in}[x_t], \\
# q_t &= \operatorname{softmax}(W_\text{out}\, h_t).
# \end{aligned}
# $$
#
# Compare the [linearized filter](02_linearization_point.ipynb). The recurrence has the same form, with
# $W_\text{rec}$ for the Jacobian and $W_\text{in}$ for the evidence. But here all three matrices start
# at random and are learned. The loss is the mean of $-\log q_t(x_{t+1})$.


# %%
def loss(W_in, W_rec, W_out, rolls):
    def step(h, x):
        h = W_rec @ h + W_in[x]
        return h, jax.nn.log_softmax(W_out @ h)

    _, log_q = jax.lax.scan(step, jnp.zeros(len(W_rec)), rolls[:-1])
    return -log_q[jnp.arange(len(log_q)), rolls[1:]].mean()


# %% [markdown]
# That scan is slow, because each step waits for the last. Linearity offers a way out. Unrolled, the
# state is a convolution, $h_t = \sum_k W_\text{rec}^k W_\text{in}[x_{t-k}]$. The library computes 16
# steps of it in one matrix product, and scans only from chunk to chunk. It is the same function:

# %% tags=["analysis"]
casino = linmem.casino(1, uniform_start=True)
keys = jax.random.split(linmem.key_for(seed, "illustration"), 4)
rnn = linmem.Predictor(
    linmem.LinearRNN(6, units=width, key=keys[0]),
    linmem.LinearReadout(width, 6, key=keys[1]),
)
rolls = linmem.sample(casino, 512, 1, key=keys[2]).observations
matrices = rnn.memory.embedding, rnn.memory.recurrence, rnn.readout.weights
with jax.default_matmul_precision("highest"):
    gap = abs(loss(*matrices, rolls[:, 0]) - linmem.cross_entropy(rnn, rolls))
page.check("The library's loss equals these lines", gap, 1e-5)

# %% [markdown]
# ## A training loop
#
# Training is the usual loop: sample some rolls, take the gradient of the loss, and let Adam move the
# weights. This one is yours to edit. Nothing in the tables below depends on it.

# %% tags=["analysis"]
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-3))


@eqx.filter_jit
def train_step(model, state, key):
    batch = linmem.sample(casino, 128, 32, key=key).observations
    gradient = eqx.filter_grad(linmem.cross_entropy)(model, batch)
    updates, state = optimizer.update(gradient, state)
    return eqx.apply_updates(model, updates), state


model, state = rnn, optimizer.init(eqx.filter(rnn, eqx.is_array))
for key in jax.random.split(keys[3], min(sizes.linear_steps, 500)):
    model, state = train_step(model, state, key)

both, key = {"before": rnn, "after": model}, linmem.key_for(seed, "test")
found = linmem.evaluate(casino, both, sequences=64, length=512, key=key)
before, after = (found[when].kl.value for when in both)
print(f"The KL from the Bayes filter goes from {before:.4f} to {after:.4f} nats.")


# %% [markdown]
# `linmem.sweep` runs the same loop for many tasks and methods. It adds a schedule for the rate,
# validation, checkpoints, and a store in which a finished run is found again.
#
# ## The methods
#
# A method is a function that builds a model for a task from a random key. Beside the linear RNN we train an
# **LSTM** of the same width, between the same kind of embedding and readout. Its gates let the state
# decide how much of itself to keep, which is what the Bayes filter's curve does.
#
# To try [a memory of your own](../book/manual/adding_a_memory.md), add it to `methods`. It then
# appears in the tables and figures below.


# %%
def with_readout(network, hmm, key):
    memory_key, readout_key = jax.random.split(key)
    memory = network(hmm.n_symbols, units=width, key=memory_key)
    readout = linmem.LinearReadout(width, hmm.n_symbols, key=readout_key)
    return linmem.Predictor(memory, readout)


methods = {
    "linear_rnn": lambda hmm, key: with_readout(linmem.LinearRNN, hmm, key),
    "lstm": lambda hmm, key: with_readout(linmem.LSTM, hmm, key),
}
costly = ["lstm"]  # These get fewer steps, and fewer tasks.


# %% [markdown]
# They are compared with the Bayes filter, and with the hand-built filter of chapter 2.


# %%
def fit(hmm, starts=1, **options):
    """As in chapter 2: one descent, from the stationary point."""
    search, key = (
        linmem.stored(linmem.fit_linearization),
        linmem.key_for(seed, "fit"),
    )
    options |= {
        "sequences": sizes.fit_sequences,
        "starts": starts,
        "from_point": True,
    }
    return search(hmm, key=key, **options)


def linearized_at(point_of):
    return lambda hmm, key: linmem.LinearizedFilter(
        hmm, point_of(hmm), from_point=True
    )


filters = {
    "bayes": lambda hmm, key: linmem.BayesFilter(hmm),
    "linear_filter": linearized_at(lambda hmm: fit(hmm).point),
}


# %% [markdown]
# ## Training
#
# The paper trains with Adam on 400,000 fixed sequences. It halves the learning rate after each epoch
# that brings no new best validation loss, and stops after three in a row. A run took it up to an
# hour on a GPU. The `paper` profile follows that protocol. The other profiles **depart from it** to
# fit a CPU: they make one pass over fewer sequences, with a higher rate that warms up and then falls
# to zero. ($W_\text{rec}$ gets 3% of that rate, or it can blow up.)
#
# The paper's Table 1 lists its weight decays, and is unreadable in our copy but for two values,
# $10^{-7}$ and $10^{-2.1}$. Nor do we know the form of the penalty; ours is the weight times the sum of the squared
# parameters. The `long` profile tries weights across that range, in pilot runs a fifth as long as the real one, and
# keeps the one with the least validation KL.


# %%
def protocol(steps, pilots_on=None, decays=(1e-7, 1e-5, 1e-3, 1e-2)):
    if sizes.published_protocols:
        return linmem.TrainingConfig(weight_decay=1e-7)
    short = linmem.TrainingConfig.short(steps, learning_rate=1e-2)
    decays = decays if sizes.searches else [0.0]
    return linmem.Search(
        [replace(short, weight_decay=d) for d in decays], pilots_on
    )


# %% tags=["record"]
dice = {f"casino.n{n}": n for n in sorted({*sizes.casinos, *n_loaded})}
casinos = {task: linmem.casino(n, uniform_start=True) for task, n in dice.items()}
testing = {
    "seeds": range(seed, seed + (seeds or 1)),
    "test_size": sizes.test_sequences,
}

plan = {(task, name): None for task in casinos for name in filters}
for name in methods:
    steps = sizes.costly_steps if name in costly else sizes.linear_steps
    for n in n_loaded[: sizes.costly_casinos] if name in costly else n_loaded:
        plan[f"casino.n{n}", name] = protocol(steps)

results = linmem.sweep(casinos, filters | methods, plan, **testing)

# %% [markdown]
# A first build trains on only some casinos. So beside these *live* results we show *recorded* ones, for
# every casino, on a longer schedule. A record is shown only if it is of the same task and model.

# %% tags=["analysis"]
live = page.summarize(results)
recorded = page.recorded(
    "long", casinos, filters | methods, fitted=["linear_filter"]
)

# %% tags=["hide-input"]
page.note_if_changed("methods", "linear_rnn" in methods, True)
scores = pd.concat([live, recorded, tables.published(casinos, filters | methods)])
scores = scores.assign(N=scores["task"].map(dice)).sort_values("N", kind="stable")
networks = scores[
    scores["method"].isin(methods) & (scores["source"] != "published")
]

used = tables.settings(networks.drop_duplicates(["source", "method"])).dropna(
    subset="batch"
)
paper = vars(linmem.TrainingConfig()) | {"test_sequences": 50_000}
used = pd.concat(
    [used, pd.DataFrame([paper | {"source": "published", "method": "all"}])]
)
table = used[["train_sequences", "validation_sequences", "test_sequences"]].map(
    "{:,.0f}".format
)
table.columns = ["Training sequences", "Validation", "Test"]
schedules = used["halve"].map({True: "halved on a plateau", False: "annealed"})
table["Learning rate"] = [
    f"{r:g}, {rule}"
    for r, rule in zip(used["learning_rate"], schedules, strict=True)
]
index = [
    used["source"].rename("Source"),
    used["method"].map(plots.label).rename("Method"),
]
page.table(
    table.set_index(index),
    "The protocols on the casinos. Each keeps the weights with the best validation loss.",
)

# %% tags=["hide-input"]
ends = sorted({min(n_loaded), max(n_loaded)})
figure, grid = plots.panels(1, len(ends), height=3.7, sharey=True, squeeze=False)
lines = {"live": "-", "recorded": "--", "published": ":"}
for axes, n in zip(grid[0], ends, strict=True):
    here = scores[scores["N"] == n]
    palette = {name: plots.color(name) for name in methods}
    for source, curves in tables.curves(here).groupby("source"):
        look = {
            "hue": "method",
            "palette": palette,
            "ls": lines[source],
            "legend": False,
        }
        sns.lineplot(
            curves, x="step", y="value", errorbar=("pi", 100), ax=axes, **look
        )
    for row in here.query(
        "source == 'published' and method in @methods"
    ).itertuples():
        axes.axhline(row.kl, ls=":", color=plots.color(row.method))
    for kl in here.query("source == 'live' and method == 'linear_filter'")["kl"]:
        axes.axhline(kl, lw=1, **plots.style("linear_filter"))
    axes.set(
        title=f"$N = {n}$",
        xlabel="Training step",
        ylabel="Validation KL (nats)",
        yscale="log",
    )
for name in methods:
    axes.plot([], [], **plots.style(name))
for source, line in lines.items():
    axes.plot([], [], line, color=plots.GRAY, label=source.capitalize())
plots.legend(figure)
page.figure(
    figure,
    "Learning curves on casinos with $N$ loaded dice, as the KL from the Bayes filter's prediction. "
    "Dotted lines are the paper's final test values. No gradient uses this KL: it only chooses the weight decay.",
    alt="Each network's validation KL against its training steps, beside the hand-built filter's KL.",
)


# %% tags=["hide-input"]
def pilots(frame):
    """A row for each search: the latest, if it was both recorded and run."""
    found = {}
    for row in frame.sort_values(
        "source", ascending=False, kind="stable"
    ).itertuples():
        curves = row.summary.curves
        if "pilot_kls" in curves:
            kls = zip(
                curves["pilot_decays"], 1e4 * curves["pilot_kls"], strict=True
            )
            found[plots.label(row.method), row.task] = {
                ("", "Chosen"): number(row.summary.settings["weight_decay"], 1),
                **{
                    ("Pilot's KL × 10⁴ at", number(d, 1)): f"{kl:.2f}"
                    for d, kl in kls
                },
            }
    return (
        pd.DataFrame(found).T.rename_axis(["Network", "Task"])
        if found
        else pd.DataFrame()
    )


page.table(
    pilots(networks).sort_index(),
    "**Our own Table 1**: the weight decays that the `long` profile chose.",
)

# %% [markdown]
# ## The casinos: Tables 2 and 3
#
# The methods in a row are scored on the same test sequences of 512 rolls. **Perplexity** is the
# exponential of the loss, so 6 is a blind guess.

# %% tags=["hide-input"]
stderrs = scores.groupby("source")["perplexity_stderr"].median().dropna()
about = " and ".join(f"{number(e, 1)} {source}" for source, e in stderrs.items())
page.table(
    tables.beside_published(scores, "N", "perplexity", 3, places=4),
    f"**Table 2.** Mean perplexity ± its standard deviation over sequences. Ours is the recorded one, where there is a record. Our standard errors are about {about}.",
)

# %% [markdown]
# Perplexity barely separates the methods, because most of a roll is unpredictable for anyone. The
# **KL divergence** from the Bayes filter's prediction removes that common part and leaves what each
# method loses.

# %% tags=["hide-input"]
compared = scores[scores["method"] != "bayes"]
page.table(
    tables.beside_published(compared, "N", "kl", 2, 1e-4),
    "**Table 3.** Mean KL in units of 10⁻⁴ nats ± its standard deviation over rolls. Ours is the recorded one; a first build "
    "trains for half as long. Each network is from one seed, and the test set's standard errors are in `results.csv`.",
)

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.8)
plots.scores(axes, compared, "N", "kl")
axes.set(
    xlabel="Loaded dice, $N$",
    ylabel="KL (nats)",
    yscale="log",
    xticks=list(dice.values()),
)
plots.legend(figure)
page.figure(
    figure,
    "Table 3, drawn. Ours have bars of two standard errors, which the markers mostly hide.",
    finding="The trained linear RNN matches the hand-built filter with one loaded die, and then falls behind it.",
    alt="Each method's KL against the number of loaded dice, ours and published.",
    name="kl_against_n",
)

# %% [markdown]
# Does our short schedule hold the networks back? A run on the published protocol, from the same initial weights and scored on the
# same test sequences, can tell. Such runs take hours on a CPU, so we only show those that have been recorded, which
# `linmem record 'casino.*.linear_rnn' --profile paper` does. Where a casino has one, the verdicts on Tables 2 and 3 use it in place of the short run.

# %% tags=["analysis"]
on_protocol = page.recorded("paper", casinos, methods)

# %% tags=["hide-input"]
schedules = {
    "Our schedule": recorded,
    "Published protocol": on_protocol,
    "In the paper": tables.published(casinos, methods),
}
side_by_side = pd.concat(
    frame.assign(source=label) for label, frame in schedules.items()
)
side_by_side = side_by_side.merge(on_protocol[["task", "method"]])
side_by_side["N"] = side_by_side["task"].map(dice)
side_by_side["steps"] = [
    f"{summary.curves['steps'][-1]:,.0f}" if summary.curves else None
    for summary in side_by_side["summary"]
]
if len(side_by_side):
    kls = tables.pivot(
        side_by_side, ["method", "N"], "source", "kl", 2, 1e-4, spread=False
    )
    steps = tables.pivot(side_by_side, ["method", "N"], "source", "steps")
    page.table(
        pd.concat({"KL × 10⁴": kls, "Training steps": steps}, axis=1),
        "The recorded runs on each schedule, with the test set's standard errors in brackets. "
        "The published protocol stops by itself. Its weight decay of 10⁻⁷ is our guess.",
    )

# %% [markdown] tags=["finding"]
# On our short schedule the linear RNNs already land within a few percent of the paper's, though they train far less. So their gap to the filter seems to belong to
# the network, and not to the schedule.
#
# The LSTMs are another matter. Each was trained once, for 1,500 steps, where the published protocol takes at least 25,000, and its validation KL was still falling
# at the end. They fall short of the paper's on five of the six casinos, and their KL varies far more from roll to roll. Runs this short cannot show whether the paper's figures
# are right, so that claim stays undecided.

# %% [markdown]
# ## Random models: Table 4
#
# The paper also draws five HMMs whose rows are uniform over all distributions, and runs sequences of
# 1,024 symbols. The draws are not published, so we can compare our five models with the paper's five only as two samples, and never one by one. As in the
# paper, one weight decay serves them all.
#
# There is a puzzle too. The text says 10 states and 15 symbols, but a perplexity under 10 is far too
# low for 15 nearly uniform symbols. We run the sizes both ways round.

# %% tags=["record"]
draws = range(1, sizes.draws + 1)
stated = {f"random.h{k}": linmem.random_hmm(10, 15, seed=k) for k in draws}
swapped = {
    f"random_swapped.h{k}": linmem.random_hmm(15, 10, seed=k) for k in draws
}
randoms, length = stated | swapped, 1_024

cheap = filters | {name: methods[name] for name in methods if name not in costly}
decays = 1e-9, 1e-7, 1e-5, 1e-3, 1e-2
training = protocol(sizes.random_steps, randoms["random.h1"], decays)
trained_on = [*stated][: sizes.trained_draws] + [*swapped][: sizes.trained_draws]
plan = {(task, name): None for task in randoms for name in filters}
plan |= {(task, name): training for task in trained_on for name in cheap}

random_results = linmem.sweep(randoms, cheap, plan, length=length, **testing)

# %%
random_live = page.summarize(random_results)
random_recorded = page.recorded(
    "long", randoms, cheap, length=length, fitted=["linear_filter"]
)

# %% tags=["hide-input"]
papers_draws = [f"random.h{k}" for k in range(1, 6)]
random_paper = tables.published(papers_draws, cheap)
ours = pd.concat([random_recorded, random_live]).drop_duplicates(
    ["task", "method"]
)
wanted = [("Perplexity", "linear_filter", "perplexity", 1, 3)]
wanted += [("KL × 10⁴", name, "kl", 1e4, 2) for name in cheap if name != "bayes"]
table = {}
for title, method, metric, unit, digits in wanted:
    paper = unit * random_paper.loc[random_paper["method"] == method, metric]
    for reading, own in ("As stated", stated), ("Swapped", swapped):
        found = (
            unit
            * ours.loc[
                (ours["method"] == method) & ours["task"].isin(own), metric
            ]
        )
        row = table[f"{title}, {plots.label(method)}", reading] = {
            "Ours": span(found, digits)
        }
        if len(paper):
            row |= {
                "Published": span(paper, digits),
                "Ratio": f"{found.mean() / paper.mean():.2f}",
            }
page.table(
    pd.DataFrame(table).T.rename_axis(["Score", "Sizes"]),
    "**Table 4**: the range over the draws under each reading of its sizes, and the ratio of the means. Ours are recorded, where "
    "there are records. We compare the filter's perplexity, since one of the Bayes filter's is garbled in our copy of the paper.",
)
page.table(
    pilots(
        pd.concat([random_recorded, random_live]).query("task == 'random.h1'")
    ),
    "The weight decay of all the random models, from pilots on the first.",
)

# %% [markdown]
# In the paper, the trained network has about a quarter of the hand-built filter's KL on these models.
# Would more training get ours there? That can be settled without training. Unrolled, *every* linear RNN
# with this readout predicts a softmax of a sum with one term for each past symbol. So we can fit those
# terms directly, to the Bayes filter's own predictions, which is a convex problem. The result is a
# **floor** under the KL of a network of any width, however long it is trained (this check is ours).
# These models forget within a few steps, so we keep the last six symbols.


# %%
def floor(hmm, lags=6):
    key = linmem.key_for(seed, "fit")
    paths = linmem.sample(hmm, 512, sizes.probe_sequences, key=key)
    symbols = np.array(paths.observations)
    # A row for each step: the Bayes filter's prediction p, and the last symbols X.
    bayes = linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))
    log_p = rows(bayes(symbols)[lags - 1 :])
    p, hot = np.exp(log_p), np.eye(hmm.n_symbols)
    X = np.hstack(
        [hot[symbols[lags - 1 - k : -1 - k].ravel()] for k in range(lags)]
    )
    # Least squares on log p gives a start. Then each step follows the KL's gradient,
    # p − q, divided by a fixed estimate of its curvature.
    solve, terms, step = np.linalg.pinv(X.T @ X, 1e-9), 0, log_p
    for _ in range(4):
        terms += solve @ (X.T @ step)
        log_q = scipy.special.log_softmax(X @ terms, axis=1)
        step = (p - np.exp(log_q)) / p.mean(0)
    kls = (p * (log_p - log_q)).sum(1).reshape(-1, sizes.probe_sequences)
    return linmem.Estimate.of(kls.mean(0))  # The mean over sequences.


def floors_of(tasks):
    found = {task: floor(hmm) for task, hmm in tasks.items()}
    for task, kl in found.items():
        page.report(task, "plain_readout_floor", kl=kl)
    return found


floors = floors_of(randoms)

# %% tags=["hide-input"]
shown = pd.concat([random_recorded, random_live]).query("method != 'bayes'")
shown["place"] = shown["task"].map(list(randoms).index)
theirs = tables.published(papers_draws, ["linear_rnn"])["kl"]
figure, axes = plots.panels(height=3.9)
plots.scores(axes, shown, "place", "kl", ls="")
lowest = [kl.value for kl in floors.values()]
axes.plot(lowest, "_", ms=22, color=plots.BLACK, label="The floor")
band = {
    "color": plots.ORANGE,
    "alpha": 0.2,
    "lw": 0,
    "label": "Published linear RNNs",
}
axes.axhspan(theirs.min(), theirs.max(), **band)
axes.axvline(len(stated) - 0.5, color=plots.GRAY, lw=0.8)
axes.set_xticks(range(len(randoms)), labels=[*draws, *draws])
axes.set(
    xlabel="Draws as stated, then swapped",
    ylabel="KL (nats)",
    yscale="log",
)
plots.legend(figure)
page.figure(
    figure,
    "Each model's floor, beside the networks and filters. The filter's readout "
    "is a mixture, so the floor does not bind it.",
    alt="For each random model, the KL of each method, the floor, and the published range.",
)

# %% [markdown]
# ### Which reading gives Table 4?
#
# The published filter is also worse than ours, which has converged. Perhaps the paper's fit was rougher, or its
# models had a third size, 10 states and 10 symbols. We cross the three sizes with four ways to choose $\alpha^*$:
# our converged fit; a fit to the sampled next symbols, in place of the Bayes filter's predictions; our fit
# stopped after two steps from 0 (the first only measures the curvature); and 0 itself.

# %% tags=["record"]
square = {f"random_square.h{k}": linmem.random_hmm(10, 10, seed=k) for k in draws}
readings = {"10, 15": stated, "15, 10": swapped, "10, 10": square}


@eqx.filter_jit
@eqx.filter_value_and_grad
def loss_on_symbols(point, memory, readout, symbols):
    model = linmem.Predictor(memory.at(point), readout)
    return 1e3 * linmem.cross_entropy(model, symbols)


def fitted_to_symbols(hmm):
    key = linmem.key_for(seed, "fit")
    symbols = linmem.sample(hmm, 512, sizes.fit_sequences, key=key).observations
    memory = linmem.LinearizedFilter(hmm, 0.0, from_point=True)
    given = memory, linmem.BeliefReadout(hmm), symbols
    start, options = (
        np.zeros(hmm.n_states - 1),
        {"jac": True, "method": "L-BFGS-B"},
    )
    return scipy.optimize.minimize(loss_on_symbols, start, given, **options).x


fits = {
    "fit_converged": filters["linear_filter"],
    "fit_symbols": linearized_at(fitted_to_symbols),
    "fit_two_steps": linearized_at(
        lambda hmm: fit(hmm, 2, max_steps=2).descents[1].points[-1]
    ),
    "fit_none": linearized_at(lambda hmm: 0.0),
}
every_size, tried = randoms | square, fits | cheap
first = [
    task for own in readings.values() for task in [*own][: sizes.trained_draws]
]
plan = {(task, name): None for task in first for name in fits}
plan |= {
    (task, "linear_rnn"): training
    for task in first
    if task in square and "linear_rnn" in cheap
}
fewer = testing | {"test_size": sizes.test_sequences // 8}
reading_results = linmem.sweep(every_size, tried, plan, length=length, **fewer)

# %% tags=["analysis"]
# A record is compared at its own point, so nothing needs to be fitted for that.
unfitted = dict.fromkeys(fits, fits["fit_none"])
by_reading = pd.concat(
    [
        random_live,
        page.summarize(reading_results),
        random_recorded,
        page.recorded("long", every_size, unfitted, length=length, fitted=fits),
        page.recorded("long", square, cheap, length=length),
    ]
).drop_duplicates(["task", "method"], keep="last")

# %% tags=["hide-input"]
columns = {"Perplexity": ("fit_converged", "perplexity", "linear_filter", 1)}
columns |= {name: (name, "kl", "linear_filter", 1e4) for name in fits}
columns |= {"linear_rnn": ("linear_rnn", "kl", "linear_rnn", 1e4)}
ranges = {}
for column, (method, metric, as_published, unit) in columns.items():
    paper = unit * rules.theirs(papers_draws, as_published, metric)
    ranges["Published", column] = span(paper, 3 if unit == 1 else 2)
    for size, own in readings.items():
        wanted = by_reading["task"].isin(own) & (by_reading["method"] == method)
        found = unit * by_reading.loc[wanted, metric]
        ranges[size, column] = span(found, 3 if unit == 1 else 2)
table = pd.Series(ranges).unstack(0).loc[[*columns], ["Published", *readings]]
page.table(
    table.rename(plots.label).rename_axis("States, symbols →"),
    "The range over the draws of the perplexity, and then of each KL × 10⁴. Records are used where there are any.",
)

# %% [markdown]
# Many of these ranges overlap the published ones, but that is a weak test. Five draws vary a great deal, and a reading must explain all the columns at once. So we take each
# model as one point with three coordinates: the logarithms of the filter's perplexity, of the filter's KL and of the linear RNN's KL. (All methods have nearly the same perplexity on a model, so one stands for all.)
# **Hotelling's test** then gives a **p-value**: the probability that two samples of five, from one distribution, would have means as far apart as ours and the paper's. Below 0.05, we reject the reading.
#
# Our linear RNNs train only briefly, which could be why a reading fails. So we repeat each test with the floor in place of the RNN's KL, since no amount of training does better than that.

# %% tags=["analysis"]
floors |= floors_of(square)
measured = {
    (*pair, metric): result
    for metric in ("perplexity", "kl")
    for pair, result in noise.results(by_reading, metric).items()
}
measured |= {
    (t, "floor", "kl"): noise.Result(*kl[:2]) for t, kl in floors.items()
}


def samples(values):
    """For each size and fit, our points with the trained RNN and with its floor."""
    found = {}
    for (size, tasks), way in itertools.product(readings.items(), fits):
        wanted = (
            (way, "perplexity"),
            (way, "kl"),
            ("linear_rnn", "kl"),
            ("floor", "kl"),
        )
        points = np.array(
            [[values.get((t, *w), np.nan) for w in wanted] for t in tasks]
        )
        if len(points := points[~np.isnan(points).any(1)]):
            found[size, way] = points[:, [0, 1, 2]], points[:, [0, 1, 3]]
    return found


paper_points = random_hmms.published_rows()
our_points = samples({name: result.value for name, result in measured.items()})
p_values = {
    reading: [random_hmms.p_value(points, paper_points) for points in both]
    for reading, both in our_points.items()
}

# %% tags=["hide-input"]
table = [
    (size, plots.label(way), number(trained, 1), number(at_floor, 1))
    for (size, way), (trained, at_floor) in p_values.items()
]
heads = ["States, symbols", "Choice of α*", "Trained RNN", "RNN at its floor"]
page.table(
    pd.DataFrame(table, columns=heads).set_index(heads[:2]),
    "The p-value of each reading of Table 4. The rows are grouped by the numbers of states and of symbols.",
)

# %% [markdown] tags=["finding"]
# The perplexities rule out the stated 15 symbols. With 10 symbols the perplexities fit, but the KLs do not: the paper's network beats its filter by far more than ours does.
# With our trained networks, the test rejects every reading. One reading escapes when the network is put at its floor. It has 15 states and 10 symbols, and a filter fitted to the sampled symbols,
# which is a noisier fit than ours. That is our best guess at what the paper did, but it is one of twelve that we tried, and it passes only narrowly.

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(4)
short, full = (noise.results(frame, "kl") for frame in (recorded, on_protocol))
if paired := [
    task for task in casinos if (task, "linear_rnn") in short.keys() & full
]:
    # Both runs start from the same seed, so each ratio counts as one run.
    ratios = {
        t: short[t, "linear_rnn"].value / full[t, "linear_rnn"].value
        for t in paired
    }
    page.verdict(
        "The linear RNN's gap on the casinos is not an effect of our short schedule.",
        lambda x: all(ratio < 1.15 for ratio in x.values()) if x else None,
        f"Runs on the published protocol are recorded for {len(paired)} of the casinos. There, our schedule's KL is "
        f"{span([*ratios.values()])} times that run's. We allow 1.15.",
        on={task: noise.Result(ratio, seeds=1) for task, ratio in ratios.items()},
    )


def some_reading_fits(values):
    found = {
        random_hmms.compare_whole_rows(*both) for both in samples(values).values()
    }
    if found == {"not reproduced"}:
        return False
    return True if "reproduced" in found else None


if p_values:
    trained, at_floor = np.max([*p_values.values()], axis=0)
    page.verdict(
        "Some size of the models, with some fit of the filter, gives Table 4.",
        some_reading_fits,
        f"The largest p-value is {number(trained, 1)} with our trained networks, and {number(at_floor, 1)} with their floors. "
        "We ask for 0.05 with the trained ones. The claim fails only if the floors fall short of that too.",
        on=measured,
    )
as_stated, as_swapped = (
    [floors[t].value for t in own] for own in (stated, swapped)
)
page.verdict(
    "At the stated sizes, no linear RNN with this readout reaches Table 4's KLs on our draws.",
    lambda x: min(x.values()) > theirs.max(),
    f"The floors are {span(as_stated, 2)}, against the published {span(theirs, 2)}. "
    f"With the sizes swapped they are {span(as_swapped, 2)}.",
    on={task: measured[task, "floor", "kl"] for task in stated},
)

# %% [markdown] tags=["finding"]
# One result should bother us. With six loaded dice, a trained linear network of 64 units does much
# worse than a hand-built one of six. The [next chapter](05_inside_the_networks.ipynb) finds out why.

# %% [markdown]
# ## Exercises
#
# **1.** Perplexity and KL measure the same loss. Predict a trained network's perplexity
# from its KL and the Bayes filter's perplexity.
#
# ```{dropdown} Solution
# The expected loss is the Bayes filter's plus the KL, so the perplexity is the Bayes filter's times
# $e^{\mathrm{KL}}$, up to sampling noise.
# ```

# %% tags=["hide-cell"]
network = next(row for row in results.itertuples() if row.run.training)
same = results.query("task == @network.task and seed == @network.seed")
bayes = same.query("method == 'bayes'")["perplexity"].item()
print(
    f"Predicted {bayes * np.exp(network.kl):.4f}; measured {network.perplexity:.4f}."
)

# %% [markdown]
# **2.** Training never used the hidden dice. Does it ever see the roll that it is asked to predict?
# Change one roll, and see which predictions move.
#
# ```{dropdown} Solution
# Only the predictions of later rolls may move. A leak here is the classic way to get a loss that is
# too good to be true.
# ```

# %% tags=["hide-cell"]
trained, seen = network.run.trained, np.array(rolls[:, 0])
changed = seen.copy()
changed[100] = (seen[100] + 1) % 6
# Entry t is for roll t + 1.
moved = abs(trained(changed) - trained(seen)).max(axis=1)
page.check("No prediction up to that roll's own moves", moved[:100].max(), 1e-6)
print(f"The next one moves by {moved[100]:.2f}.")

# %% [markdown]
# ## Sources and further reading
#
# The experiments are Paper A's {cite}`paper_a`. Orvieto et al. {cite}`orvieto2023` show how to initialize and stabilize linear recurrences
# so that deep stacks of them train well. Feng et al. {cite}`feng2024` strip the LSTM down until its recurrence is linear too.
