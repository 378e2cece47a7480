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
# # 10. Your own model
#
# Is a linear memory enough for *your* problem? If you can write the problem as a hidden Markov model, or as a POMDP (a
# partially observable Markov decision process, which is an HMM with actions and rewards), one
# command answers that:
#
# ```sh
# linmem assess MODEL [SEQUENCES]
# ```
#
# This chapter is the same report, with figures. Build it for your own files like this, with paths from where you stand:
#
# ```sh
# linmem build your_own_model -p model MODEL -p sequences SEQUENCES
# ```
#
# A model is a JSON, YAML, `.npz`, `.mat` or `.POMDP` file, and sequences are text, FASTA, CSV or arrays; the
# [manual](../book/manual/your_files.md) shows each layout. If you have only sequences, [fit a model first](#no-model-yet).
# Without a model, the chapter shows an example: a machine that
# wears out and is repaired, heard through a noisy sensor.

# %% tags=["parameters"]
profile = "quick"
model = ""  # A path. Without one, the example is used.
sequences = ""  # A path, if you have observed sequences.
join = False  # Whether to read them as one sequence.
symbol_column = ""  # For a table whose columns cannot be told apart: as the command's flags.
sequence_column = ""
action_column = ""
wide = False
header = ""  # True or False, if it cannot be told.
order = ""  # "file" or "time", if the order of the steps cannot be told.
blank_lines = ""  # "split", "skip" or "missing", for those in one column.
# Symbols in each sampled sequence. None takes your data's length, or else 512.
length = None
train_rnn = False  # Whether to train a linear RNN on the model.
train_agents = False  # Whether to train PPO agents on a .POMDP file's rewards.
seed = 0

# %%
import contextlib
import io
import warnings
from pathlib import Path

import jax
import numpy as np
import optax
import pandas as pd

import linmem
from linmem.analysis import reporting
from linmem.files import sources
from linmem_book import plots, tables
from linmem_book.page import Page
from linmem_book.prose import number

page = Page(
    profile,
    model=Path(model).absolute().name if model else "the example",
    sequences=Path(sequences).name or "none",
    length=length,
    seed=seed,
)
sizes = page.sizes
# Bare papermill hands over `false` as text, which Python would take for true.
join, wide, header, train_rnn, train_agents = (
    None if flag == "" else str(flag).lower() in ("true", "1")
    for flag in (join, wide, header, train_rnn, train_agents)
)
path = model or sources() / "book" / "examples" / "machine.yaml"

# %% [markdown]
# ## The answer
#
# We tune each linear filter on sequences sampled from the model, and score it on others. Two filters frame the scores. The
# **Bayes filter** is the best possible, and a filter with **no memory** uses the last observation alone. We call a linear
# filter *enough* if it closes 90% of the gap between them. Sampling goes on until that is settled by three standard errors;
# if it cannot be, the answer is "undecided". For a model with rewards, the gap is the one in a planner's return.

# %%
layout = {"join": join, "wide": wide, "header": header}
layout |= {
    "symbol_column": symbol_column or None,
    "action_column": action_column or None,
}
layout |= {"sequence_column": sequence_column or None}
layout |= {"order": order or None, "blank_lines": blank_lines or None}
with (  # What the readers say is kept for the page.
    warnings.catch_warnings(record=True) as notes,
    contextlib.redirect_stderr(io.StringIO()) as said,
):
    # A game if the file has rewards, and else an HMM.
    task = linmem.read_task(path)
    hmm = getattr(task, "hmm", task)
    observed = linmem.read_sequences(sequences, hmm, **layout) if sequences else []
game = linmem.read_environment(path) if train_agents else None
found = linmem.assess(task, observed, length=length, seed=seed)
ran = {name: entry for name, entry in found.filters.items() if entry.filter}
for name, memory in ran.items():
    page.report("own", name, decoding_error=memory.decoding_error, kl=memory.kl)

# %% tags=["remove-input"]
page.text([found.recommendation], "verdict")
remarks = [f"Note: {note.message}" for note in notes]
page.text([*said.getvalue().splitlines(), *remarks], "run-note")

# %% [markdown]
# ## The model
#
# What decides the answer is mostly how the state moves. If it is [deterministic](06_exact_linear_filter.ipynb), a linear filter
# is exact. If it [nearly is](07_state_decoding.ipynb), the adaptive logit filter (ALF) finds the state. If it
# [mixes freely](02_linearization_point.ipynb), the belief stays moderate and the linearized filter follows it.
# That Theorem 5.7 applies says only that ALF's error would vanish as slips got rare. At your own $\varepsilon$, go by the scores below. The
# example slips too often for ALF, and too seldom for the belief to stay moderate.

# %% tags=["hide-input"]
page.text([reporting.summary(found), *reporting.theorem_lines(found)])
figure, both = plots.panels(1, 2, height=3.2)
matrices = {
    "Next state": (hmm.transition, hmm.states),
    "Symbol": (hmm.emission, hmm.symbols),
}
for axes, (label, (matrix, names)) in zip(both, matrices.items(), strict=True):
    matrix = matrix.mean(0) if hmm.n_actions else matrix
    image = axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    plots.name_ticks(axes.xaxis, names, matrix.shape[1])
    plots.name_ticks(axes.yaxis, hmm.states, hmm.n_states)
    axes.set(xlabel=label)
both[0].set(ylabel="State")
figure.colorbar(image, ax=both, label="Probability")
averaged = ", averaged over the actions" if hmm.n_actions else ""
page.figure(
    figure,
    f"The transition and emission matrices{averaged}. One dark square in each row of the first means nearly deterministic.",
    alt="Heat maps of the model's transition and emission probabilities.",
)
for kind, names in ("States", hmm.states), ("Symbols", hmm.symbols):
    if names and len(names) <= 50 and not plots.can_draw(names):
        key = ", ".join(f"{index} is {name}" for index, name in enumerate(names))
        page.text([f"{kind} are numbered in the figures: {key}."], "figure-caption")

# %% [markdown]
# ## The scores
#
# The **decoding error** is how often a filter's likeliest state is wrong. The **KL** is the log-likelihood that it loses on each
# next symbol, against the Bayes filter. The linearized filter is tuned by its point $\alpha^*$, and ALF by its rate of forgetting
# $\delta$. The [Kalman filter](11_ladder.ipynb#the-rungs) is the best linear estimate of the state, and needs no tuning.
#
# Real models often rule states out, and a log ratio to an impossible state is infinite. The linearized filter then takes its tangent
# among the states that are still possible, and tracks that set exactly. With actions it takes one tangent for each. Both extensions
# are ours. That record of possible states is not a linear memory, and may do all the work. So for such a model we also score the
# record alone, and the filter without it.

# %% tags=["hide-input"]
page.text(reporting.tuning_lines(found))
page.table(pd.DataFrame(reporting.score_rows(found)), reporting.score_caption(found))
metrics = {"decoding_error": "Decoding error", "kl": "KL (nats)"}
figure, both = plots.panels(1, 2, height=2.6, sharey=True)
for axes, (metric, label) in zip(both, metrics.items(), strict=True):
    for name, memory in reversed(ran.items()):
        (value, stderr, _), look = getattr(memory, metric), plots.style(name)
        bar = axes.barh(
            look["label"],
            max(value, 0) if np.isfinite(value) else 0,
            xerr=2 * (stderr or 0),
            color=look["color"],
        )
        axes.bar_label(bar, [number(round(value, 12), 2)], padding=3, size=9)
    axes.set(xlabel=label, xticks=[])
    axes.margins(x=0.35)
page.figure(
    figure,
    "The same scores, with bars of two standard errors. Shorter is better.",
    alt="Bar charts of each filter's decoding error and KL.",
)

# %% [markdown]
# Those scores come from random actions, under which memory can look worthless: an agent that opens doors at random has little to remember.
# So if the model has rewards, each filter also feeds a planner. It is not [chapter 8's](08_ringworld.ipynb), which acts as if the state will
# soon be visible and so never pays to find it out. This one uses point-based value iteration, which values information.

# %% tags=["hide-input"]
if found.returns:
    rows = pd.DataFrame(reporting.return_rows(found))
    page.table(rows, reporting.return_caption(found))
else:
    page.note("This model has no rewards.")

# %% [markdown]
# ## The filters at work
#
# Here are the beliefs along the start of your first sequence or, if you gave none, along a sampled one.

# %% tags=["hide-input"]
truth, *drawn = linmem.sample(hmm, 200, key=linmem.key_for(seed, "illustration"))
name, *columns = observed[0] if observed else ("sampled", *drawn)
start = linmem.Observed(name, *(None if c is None else np.array(c[:200]) for c in columns))
shown = [name for name in ran if name not in ("memoryless", *found.ablations)]
figure, rows = plots.panels(len(shown), height=0.9 + 1.2 * len(shown), sharex=True)
for axes, name in zip(rows, shown, strict=True):
    (filtered,) = linmem.filter_sequences(hmm, [start], ran[name].filter)
    extent = 0.5, len(filtered.beliefs) + 0.5, hmm.n_states - 0.5, -0.5
    image = axes.imshow(
        filtered.beliefs.T,
        cmap="Blues",
        vmin=0,
        vmax=1,
        aspect="auto",
        extent=extent,
        interpolation="nearest",
    )
    if not observed:
        axes.plot(np.arange(1, 201), truth, ".", ms=2.5, color=plots.ORANGE)
    plots.name_ticks(axes.yaxis, hmm.states, hmm.n_states, most=6)
    axes.set_title(plots.label(name), loc="left")
rows[-1].set(xlabel="Step")
figure.colorbar(image, ax=rows, label="Belief")
page.figure(
    figure,
    "Each filter's belief in each state." + ("" if observed else " Dots are the true states."),
    alt="Heat maps of the belief over states and steps, one for each filter.",
)
if observed:
    page.table(
        pd.DataFrame(reporting.sequence_rows(found)),
        "On all of your sequences. Their true states are unknown, so each filter's guesses are compared with the Bayes filter's.",
    )

# %% [markdown]
# ## Learning the memory instead
#
# The filters above are built from the model. `linmem assess --train` also trains every rung of [the next chapter's ladder](11_ladder.ipynb)
# on it, and names the cheapest that is enough. Here, with `-p train_rnn true`, we also train [the linear RNN](04_tables.ipynb) on sampled
# sequences alone, under the paper's plain readout and under [the mixture](05_inside_the_networks.ipynb).


# %%
def linear_rnn(hmm, key, readout=linmem.LinearReadout):
    counts, keys = (hmm.n_symbols, hmm.n_actions), jax.random.split(key)
    memory = linmem.LinearRNN(*counts, units=64, key=keys[0])
    return linmem.Predictor(memory, readout(64, *counts, key=keys[1]))


point = found.linearization.point
predictors = {
    "linear_rnn": linear_rnn,
    "linear_rnn_mixture": lambda hmm, key: linear_rnn(hmm, key, linmem.MixtureReadout),
    "linear_filter": lambda hmm, key: linmem.LinearizedFilter(hmm, point),
}
if train_rnn:
    short = linmem.TrainingConfig.short(sizes.linear_steps)
    training = linmem.TrainingConfig() if sizes.published_protocols else short
    testing = {
        "seeds": [seed],
        "length": found.sampled[1],
        "test_size": sizes.test_sequences,
    }
    scores = page.summarize(linmem.sweep({"own": hmm}, predictors, training, **testing))

# %% tags=["hide-input"]
if train_rnn:
    table = tables.pivot(scores, ["method"], "source", "kl", 2, 1e-4, spread=False)
    page.table(
        table.set_axis(["KL × 10⁴"], axis=1),
        f"On the same {sizes.test_sequences:,} test sequences, with standard errors.",
    )
else:
    page.note("No network was trained.")

# %% [markdown]
# A `.POMDP` file has rewards too. With `-p train_agents true`, we train [PPO agents](08_ringworld.ipynb) on each filter, and on a
# [learned memory](09_learned_memories.ipynb). Unlike the planner, an agent can learn to allow for a rough belief.


# %%
def on_beliefs(memory):
    return lambda game, key: linmem.Agent(memory, softmax=True, key=key)


def s5(game, key):
    memory_key, key = jax.random.split(key)
    memory = linmem.S5(hmm.n_symbols, hmm.n_actions, width=12, key=memory_key)
    return linmem.Agent(memory, key=key)


if game:
    agents = {
        "bayes": on_beliefs(linmem.BayesFilter(hmm)),
        "linear_filter": on_beliefs(linmem.LinearizedFilter(hmm, point)),
        "memoryless": on_beliefs(linmem.MemorylessFilter(hmm, game.episode_length)),
        "s5_12": s5,
    }
    if found.delta:
        alf = linmem.ALF(hmm, found.delta, strict=False)
        agents["alf"] = lambda game, key: linmem.Agent(alf, key=key)
    short = linmem.PPOConfig.short(sizes.updates)
    training = linmem.PPOConfig() if sizes.published_protocols else short
    testing = {
        "seeds": range(seed, seed + sizes.seeds),
        "test_size": sizes.episodes,
    }
    returns = page.summarize(linmem.sweep({"own": game}, agents, training, **testing))
    levels = {
        "random": linmem.random_return(game),
        "visible": linmem.visible_return(game),
    }
    for method, level in levels.items():
        page.report("own", method, **{"return": level})

# %% tags=["hide-input"]
if game:
    figure = plots.learning_curves(returns)
    table = tables.pivot(returns, ["method"], "source", "return", 2)["live"].to_dict()
    for method, level in levels.items():
        plots.level(figure, level, plots.label(method))
        table[plots.label(method)] = number(level, 2)
    page.figure(
        figure,
        f"The undiscounted return of an episode of {game.episode_length} steps, shaded from the worst seed to the best.",
        alt="Learning curves of PPO agents on each memory, with the returns of the random policy and of the visible state.",
    )
    page.table(
        pd.DataFrame(table.items(), columns=["Policy", "Return"]),
        "On fresh episodes, ± the standard deviation over seeds, with the standard error in brackets.",
    )
else:
    page.note("No agent was trained.")

# %% [markdown]
# ## No model yet?
#
# With sequences and no model, fit one, and assess that. One way is hmmlearn, whose fitted `CategoricalHMM` goes into
# `linmem.convert_model`:
#
# ```py
# peer = hmmlearn.hmm.CategoricalHMM(n_components=3, n_iter=200).fit(symbols[:, None], lengths)
# print(linmem.report(linmem.assess(linmem.convert_model(peer))))
# ```
#
# The other is gradient ascent on the log-likelihood, since an `HMM` goes through `jax.grad`. Here we fit two states to rolls
# of a casino. Your own data would be an array of symbols with time down its columns; `linmem.run` takes their `lengths` if they differ.

# %%
keys = jax.random.split(linmem.key_for(seed, "fit"), 3)
rolls = linmem.sample(linmem.casino(1), 256, 64, key=keys[0]).observations
logits = [2 * np.eye(2), jax.random.normal(keys[1], (2, 6)), np.zeros(2)]
optimizer = optax.adam(0.05)


def loss(logits):
    bayes = linmem.BayesFilter(linmem.HMM(*map(jax.nn.softmax, logits)))
    return -linmem.run(bayes, rolls).state.log_likelihood.mean()


@jax.jit
def improve(logits, state):
    updates, state = optimizer.update(jax.grad(loss)(logits), state)
    return optax.apply_updates(logits, updates), state


state = optimizer.init(logits)
for _ in range(min(sizes.linear_steps, 300)):
    logits, state = improve(logits, state)
fitted = linmem.HMM(*map(jax.nn.softmax, logits))
print(fitted.transition.round(2), fitted.emission.round(2), sep="\n")

# %% [markdown]
# The casino's dice stay with probabilities 0.95 and 0.9, and its loaded one shows a six half of the time. A fit can stop at a poor
# optimum, so try several starts and numbers of states, and keep the best on sequences that you held out. Then call `linmem.assess(fitted)`.
# Its advice is about the fitted model, and is only as good as the fit.

# %% [markdown]
# ## Exercises
#
# **1.** Make a model for which no linear filter here is enough.
#
# ```{dropdown} Solution
# Let the state hold the *parity* of the symbols so far, and let that decide the next one's odds. A linear filter can
# only add evidence up, and a parity is not a sum. Below, a state is the parity and the last symbol.
# ```

# %%
even, odd = [0.9, 0, 0, 0.1], [0, 0.5, 0.5, 0]
parity = linmem.HMM(
    0.996 * np.array([even, even, odd, odd]) + 0.001,
    [[0.999, 0.001], [0.001, 0.999]] * 2,
)
page.text([linmem.assess(parity, length=128).recommendation])

# %% [markdown]
# **2.** The model above says how likely your data are. Compute the log-likelihood of its first symbol followed by a missing one.
#
# ```{dropdown} Solution
# A missing observation has probability 1, so it adds nothing. It only moves the belief by one transition.
# ```

# %% tags=["hide-cell"]
first = int(start.observations[0])
actions = None if start.actions is None else [start.actions[0]] * 2
both = [
    linmem.Observed("one", [first], actions and actions[:1]),
    linmem.Observed("two", [first, linmem.MISSING], actions),
]
one, two = linmem.filter_sequences(hmm, both)
page.check(
    f"Both are {number(one.log_likelihood)}",
    abs(one.log_likelihood - two.log_likelihood),
    1e-12,
)

# %% [markdown]
# ## Sources and further reading
#
# Rabiner {cite}`rabiner1989` explains how to fit a model to sequences. The planner is the point-based value iteration of Pineau et al.
# {cite}`pineau2003`; for POMDPs in general, see Kaelbling et al. {cite}`kaelbling1998`.
