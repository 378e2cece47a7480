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
# # 5. Inside the networks
#
# The linear RNN was trained on rolls alone. Nobody told it that there are dice. Paper A claims that it
# finds them anyway: its hidden state holds a low-dimensional copy of the Bayes filter's belief. We
# have that claim only from the abstract, so the tests in this chapter are our own.
#
# Then we turn to the puzzle that the [last chapter](04_tables.ipynb) left. If the network finds the
# belief, why does it predict worse than the hand-built filter?

# %% tags=["parameters"]
profile = "quick"
width = 64  # Units in the linear RNN.
seed = 0

# %%
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import linmem
from linmem.train.probes import principal_axes, probe, rows, strongest_modes
from linmem_book import plots, tables
from linmem_book.claims import noise
from linmem_book.page import Page
from linmem_book.prose import span

page = Page(profile, width=width, seed=seed)
sizes = page.sizes

# %% [markdown]
# ## The networks
#
# We train a linear RNN for each number $N$ of loaded dice, on our short schedule. In a first build some of these
# are the last chapter's networks, so the store has them already.

# %% tags=["record"]
dice = {f"casino.n{n}": n for n in sizes.casinos}
casinos = {task: linmem.casino(n, uniform_start=True) for task, n in dice.items()}
training = linmem.TrainingConfig.short(sizes.readout_steps)
testing = {"seeds": [seed], "test_size": sizes.test_sequences}


def linear_rnn(hmm, key, readout=linmem.LinearReadout, units=width):
    memory_key, readout_key = jax.random.split(key)
    memory = linmem.LinearRNN(hmm.n_symbols, units=units, key=memory_key)
    return linmem.Predictor(
        memory, readout(units, hmm.n_symbols, key=readout_key)
    )


plain = {"linear_rnn_plain": linear_rnn}
networks = linmem.sweep(casinos, plain, training, **testing)
runs = dict(zip(networks["task"].map(dice), networks["run"], strict=True))

# %% tags=["analysis"]
recorded_plain = page.recorded("long", casinos, plain)


# %% [markdown]
# ## The shape of the hidden state
#
# We run each network beside the Bayes filter on new rolls. Each step gives a point with a coordinate for
# each unit, and a belief to color it by.


# %%
def states_and_beliefs(predictor, hmm, purpose):
    key = linmem.key_for(seed, purpose)
    rolls = linmem.sample(hmm, 512, sizes.probe_sequences, key=key).observations
    hidden = linmem.run(predictor.memory, rolls).features
    log_beliefs = linmem.run(linmem.BayesFilter(hmm), rolls).features
    return rows(hidden), np.exp(rows(log_beliefs))  # A row for each step.


# %% tags=["hide-input"]
figure, grid = plots.panels(2, 2, height=6.2)
for row, (n, run) in zip(grid, runs.items(), strict=False):
    for axes, name in zip(row, ("trained", "untrained"), strict=True):
        hidden, beliefs = states_and_beliefs(getattr(run, name), run.task, "test")
        shares, directions = principal_axes(hidden)
        two = np.arange(2) % len(shares)
        shares = shares[two]
        points = (hidden - hidden.mean(0))[::7] @ directions[:, two]
        color = 1 - beliefs[::7, 0]
        dots = axes.scatter(
            *points.T, c=color, s=4, lw=0, cmap="viridis", vmin=0, vmax=1
        )
        axes.set(title=f"$N = {n}$, {name}", xticks=[], yticks=[])
        axes.set(
            xlabel=f"Component 1 ({shares[0]:.0%})",
            ylabel=f"Component 2 ({shares[1]:.0%})",
        )
figure.colorbar(
    dots, ax=grid, label="The Bayes filter's P(a loaded die)", aspect=40
)
page.figure(
    figure,
    "Hidden states on their first two principal components, with each one's share of the variance.",
    finding="Untrained, the state is mostly the last roll, so it forms a clump for each face. Trained, it "
    "spreads out, and its position tells the belief.",
    alt="Four scatter plots of hidden states colored by belief, for two casinos, after and before training.",
)


# %% [markdown]
# ## Probes
#
# A picture can mislead, so we ask for a number. A **linear probe** is a least-squares fit from the
# hidden state to the belief, or to its log ratios. We fit it on some sequences and score it on others
# by $R^2$, the share of variance that it explains.
#
# A probe needs a control. Even an untrained linear RNN holds a faint, exact echo of its last few
# inputs, and a probe on all of its units can amplify that echo and do the filtering itself. So we also
# give the probe only the first $N$ principal components (or all that a narrower network has), as many as the belief has degrees of freedom.
# That is what "a low-dimensional copy" should mean.


# %% tags=["analysis"]
def probe_scores(predictor, hmm):
    splits = [states_and_beliefs(predictor, hmm, p) for p in ("fit", "test")]
    top = principal_axes(splits[0][0])[1][:, : hmm.n_states - 1]
    views = {"all_units": np.eye(len(top)), "components": top}
    targets = {
        "belief": lambda b: b,
        "log_ratios": lambda b: np.log(b[:, 1:] / b[:, :1]),
    }
    return {
        f"{view}_{target}_r2": probe(*[(h @ matrix, of(b)) for h, b in splits])
        for view, matrix in views.items()
        for target, of in targets.items()
    }


probes = {}
for n, run in runs.items():
    for name in "trained", "untrained":
        probes[n, name] = probe_scores(getattr(run, name), run.task)
        page.report(
            f"casino.n{n}",
            f"linear_rnn_{name}",
            trained_seeds=1,
            **probes[n, name],
        )

# %% tags=["hide-input"]
table = pd.DataFrame(probes).T.rename_axis(["N", "Network"]).map("{:.3f}".format)
views = ["From all units", "From N components"]
page.table(
    table.set_axis(
        pd.MultiIndex.from_product([views, ["belief", "log ratios"]]), axis=1
    ),
    "$R^2$ of linear probes on held-out sequences. A perfect copy scores 1.",
)

# %% [markdown]
# ## The learned modes
#
# Did training find the *same* recurrence as the hand-built filter? That filter's memory fades at the
# eigenvalues of its Jacobian $J$. The network's matrix has one for each unit, but most belong to
# directions that the input barely reaches or the readout barely reads. So we take the network's
# response to one roll, $W_\text{out} W_\text{rec}^k W_\text{in}$ after $k$ steps, and fit the smallest
# linear system to it (the Ho–Kalman method). Its *Hankel singular values* say how much each further
# state of that system would add.


# %%
def linear_filter(hmm, key=None):
    fit = linmem.stored(linmem.fit_linearization)
    key = linmem.key_for(seed, "fit")
    point = fit(
        hmm, key=key, sequences=sizes.fit_sequences, starts=1, from_point=True
    ).point
    return linmem.LinearizedFilter(hmm, point, from_point=True)


# %% tags=["analysis"]
modes, built, mismatches = {}, {}, {}
centered = np.eye(6) - 1 / 6  # A softmax ignores a common shift.
for n, run in runs.items():
    memory, readout = run.trained.memory, run.trained.readout
    # W_in and W_out, without the part that is the same for every face.
    into, out_of = memory.embedding.T @ centered, centered @ readout.weights
    # One state for each loaded die, unless the faces or the units are too few.
    order = min(n, 5, len(into))
    modes[n] = strongest_modes(memory.recurrence, into, out_of, order)
    built[n] = np.sort(np.linalg.eigvals(linear_filter(run.task).jacobian).real)
    gaps = np.sort(modes[n].eigenvalues) - built[n][-order:]
    mismatches[n] = abs(gaps).max()

# %% tags=["hide-input"]
figure, (left, right) = plots.panels(1, 2, height=3.5)
for n, (strengths, learned) in modes.items():
    relative, last = strengths[:9] / strengths[0], len(learned)
    left.semilogy(range(1, 10), relative, ".-", color=str(0.7 - 0.11 * n))
    left.annotate(f" $N = {n}$", (last, relative[last - 1]), va="bottom", size=9)
    right.plot(
        [n - 0.12] * n,
        built[n],
        "_",
        ms=14,
        mew=2,
        **plots.style("linear_filter"),
    )
    right.plot(
        [n + 0.12] * last, learned.real, "o", ms=5, **plots.style("linear_rnn")
    )
left.set(
    xlabel="State of the fitted system",
    ylabel="Relative Hankel singular value",
    ylim=(None, 2),
)
right.set(
    xlabel="Loaded dice, $N$",
    ylabel="Eigenvalue (real part)",
    xticks=list(runs),
)
plots.legend(figure)
page.figure(
    figure,
    "First: how much each state of the fitted system adds. Second: the eigenvalues of the strongest, beside "
    "those of $J$. With six dice there are only five, since every face then favors exactly one die, and no "
    "roll moves their common level.",
    finding="The network uses one dimension for each loaded die, and then the values drop.",
    alt="Hankel singular values for each casino, and the network's eigenvalues beside the hand-built filter's.",
)

# %% [markdown]
# If only a few dimensions are in use, can a much smaller network do as well? We try on the largest casino.
# For comparison, we also give the hand-built filter, frozen, a readout like the network's to train.

# %% tags=["record"]
units = {f"linear_rnn_{u}_units": u for u in (1, 2, 3, 4, 5, 6, 8, 16, 32)}
narrow = {name: partial(linear_rnn, units=u) for name, u in units.items()}
largest = list(casinos)[-1]
plan = {(largest, name): training for name in list(narrow)[: sizes.variants]}
narrow_results = linmem.sweep(casinos, narrow, plan, **testing)


def filter_plain(hmm, key):  # It gets a bias, which an RNN can make for itself.
    readout = linmem.LinearReadout(
        hmm.n_states, hmm.n_symbols, bias=True, key=key
    )
    return linmem.Predictor(linear_filter(hmm), readout)


crossed = dict(list(casinos.items())[::-1][: sizes.costly_casinos])
frozen = {"linear_filter": linear_filter, "linear_filter_plain": filter_plain}
frozen_results = linmem.sweep(crossed, frozen, training, **testing)

# %% tags=["analysis"]
scores = pd.concat(
    [
        page.summarize(pd.concat([networks, narrow_results, frozen_results])),
        page.recorded("long", {largest: casinos[largest]}, narrow),
        page.recorded("long", casinos, frozen, fitted=frozen),
        recorded_plain,
    ]
)

# %% tags=["hide-input"]
here = scores[scores["task"] == largest]
here = here.assign(units=here["method"].map(units | {"linear_rnn_plain": width}))
by_hand = here.groupby("method")["kl"].last()
figure, axes = plots.panels()
plots.scores(
    axes, here.dropna(subset="units").assign(method="linear_rnn"), "units", "kl"
)
axes.axhline(by_hand["linear_filter"], **plots.style("linear_filter"))
star = {
    "color": plots.color("linear_filter"),
    "label": "That filter with the RNN's readout",
}
axes.plot(dice[largest], by_hand["linear_filter_plain"], "*", ms=12, **star)
axes.set(xlabel="Units", ylabel="KL (nats)", yscale="log")
axes.set_xscale("log", base=2)
axes.xaxis.set_major_formatter("{x:g}")
plots.legend(figure)
page.figure(
    figure,
    f"KL against the number of units, with {dice[largest]} loaded dice. Bars are two standard errors.",
    alt="The linear RNN's KL against its units, beside the hand-built filter's under each readout.",
)

# %% [markdown] tags=["finding"]
# It can, but our training does not find it. The star is a linear RNN of six units, built by hand, and it
# is about as good as the widest. Trained from a random start, narrow ones fall well short. A likely reason is our
# schedule, whose low rate for $W_\text{rec}$ moves each entry only a little: a wide matrix can build a slow mode
# from many small changes, and a narrow one cannot. Past sixteen units, width buys little.
#
# So the network has found a recurrence of the filter's size, and has room to spare. It forgets a little faster and, with four or five dice, its weakest
# mode far faster, which counts against our claim on time scales below. Yet with six loaded dice it
# predicts several times worse.

# %% [markdown]
# ## Where the gap comes from
#
# The network and the hand-built filter differ in one more respect, which is easy to overlook: the
# **readout**.
#
# The network's is *plain*, $\operatorname{softmax}(W h)$. The log odds between any two faces are linear in the
# evidence. The truth is not. While a loaded die is unlikely, more evidence for it changes almost nothing.
# Past a threshold its face's probability climbs steeply, and then it levels off under 0.5. A plain readout must
# make do with one slope for all of that. The hand-built filter's readout has the right shape. It is a
# *mixture*, which first forms a belief and then averages the dice:
#
# $$
# q = \operatorname{softmax}(W h + b)\; M, \qquad \text{each row of } M \text{ a distribution over faces.}
# $$
#
# Is the gap due to the memory or to the readout? We cross them (this experiment is ours). Each memory
# gets each readout, trained in the same way on the same rolls. The network trains along with its
# readout, and its mixture has 8 rows that start at random. The hand-built filter stays frozen, and its
# mixture starts from the model's own $TE$. All four use our short schedule under every profile: on the paper's
# protocol, the mixture lets the network's recurrence blow up.


# %% tags=["record"]
def filter_mixture(hmm, key):
    n = hmm.n_states
    readout = linmem.MixtureReadout(n, hmm.n_symbols, components=n, key=key)
    start = jnp.eye(n), jnp.log(linmem.BeliefReadout(hmm).next_symbol)
    readout = eqx.tree_at(
        lambda r: (r.weights, r.emission_logits), readout, start
    )
    return linmem.Predictor(linear_filter(hmm), readout)


mixtures = {
    "linear_rnn_mixture": partial(linear_rnn, readout=linmem.MixtureReadout),
    "linear_filter_mixture": filter_mixture,
}
mixture_results = linmem.sweep(crossed, mixtures, training, **testing)

# %%
live = page.summarize(mixture_results)
recorded = page.recorded(
    "long", casinos, mixtures, fitted=["linear_filter_mixture"]
)

# %% tags=["hide-input"]
scores = pd.concat([scores[~scores["method"].isin(narrow)], live, recorded])
scores = scores.assign(N=scores["task"].map(dice)).sort_values(
    ["source", "N"], kind="stable"
)
table = tables.pivot(
    scores, ["source", "N"], "method", "kl", 2, 1e-4, spread=False
)
order = [*plain, "linear_filter_plain", *mixtures, "linear_filter"]
page.table(
    table[[plots.label(name) for name in order]],
    "KL in units of 10⁻⁴ nats, with standard errors over test sequences. The last column is the "
    "filter with its own readout, unfitted.",
)

# %% tags=["hide-input"]
n, hmm = dice[largest], casinos[largest]
mixture = mixture_results.set_index(["task", "method"])["run"][
    largest, "linear_rnn_mixture"
]
pair = {
    "linear_rnn_plain": runs[n].trained,
    "linear_rnn_mixture": mixture.trained,
}
rolls = linmem.sample(
    hmm, 512, 8, key=linmem.key_for(seed, "illustration")
).observations
bayes = linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))
truth = np.exp(bayes(rolls)[:, 5]).ravel()
figure, both = plots.panels(1, 2, height=3.6, sharex=True, sharey=True)
for axes, (method, predictor) in zip(both, pair.items(), strict=True):
    said = np.exp(predictor(rolls)[:, 5]).ravel()
    axes.scatter(truth, said, s=4, lw=0, alpha=0.5, color=plots.color(method))
    axes.axline((0.1, 0.1), slope=1, color=plots.BLACK, lw=1)
    axes.set(title=plots.label(method), xlabel="Bayes filter's P(next is a 6)")
both[0].set(ylabel="Network's P(next is a 6)")
page.figure(
    figure,
    f"The same kind of linear memory under each readout, with {n} loaded dice.",
    finding="The plain readout has one slope, so it makes too much of weak evidence and too little of strong. The mixture follows the diagonal.",
    alt="Predicted against true probability of a six, under each readout, with the diagonal.",
    name="readouts",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(5)
page.verdict(
    "Training finds time scales close to the hand-built filter's.",
    lambda x: all(gap < 0.05 for gap in x.values()),
    "The largest gap between one of a network's main eigenvalues and its match in $J$ is "
    + ", ".join(f"{gap:.3f} for $N = {n}$" for n, gap in mismatches.items())
    + ". We allow 0.05.",
    on={n: noise.Result(gap, seeds=1) for n, gap in mismatches.items()},
)
# A record is used where there is one. With one loaded die there is no gap to explain.
kl = scores.query("N > 1").pivot_table("kl", "N", "method", aggfunc="last")
kl = kl[order].dropna()
by_readout = pd.concat(
    kl[f"{memory}_plain"] / kl[f"{memory}_mixture"]
    for memory in ("linear_rnn", "linear_filter")
)
ratios = pd.concat(
    kl[f"linear_rnn_{r}"] / kl[f"linear_filter_{r}"] for r in ("plain", "mixture")
)
by_memory = np.maximum(ratios, 1 / ratios)
to_filter = kl["linear_rnn_mixture"] / kl["linear_filter"]
# On each casino, this is above 1 if both of our conditions are met.
margins = {
    n: min(by_readout[n].min() / (2 * by_memory[n].max()), 1 / to_filter[n])
    for n in kl.index
}
page.verdict(
    "The linear RNN's gap comes from its readout, not from its linear memory.",
    lambda x: all(margin > 1 for margin in x.values()) if x else None,
    f"With {span(kl.index.tolist())} loaded dice, changing the readout changes the KL by a factor of {span(by_readout, 2)}, "
    f"and changing the memory by {span(by_memory, 2)}. On each casino we ask that the first be twice the second, and "
    f"that the network with a mixture beat the unfitted filter. It has {span(to_filter, 2)} times that filter's KL.",
    on={n: noise.Result(margin, seeds=1) for n, margin in margins.items()},
)

# %% [markdown]
# ## Exercises
#
# **1.** Instead of probing for the probabilities, recover them from the probe for the log
# ratios. Does that do better?
#
# ```{dropdown} Solution
# Probe for the log ratios, and take their softmax. The belief is one softmax away from the hidden state, which is
# the lesson of the mixture readout again.
# ```

# %%
run = runs[max(runs)]
(h, b), (new_h, new_b) = (
    states_and_beliefs(run.trained, run.task, p) for p in ("fit", "test")
)
top = principal_axes(h)[1][:, : max(runs)]
h, new_h = h @ top, new_h @ top
weights = np.linalg.lstsq(np.c_[h, np.ones(len(h))], np.log(b / b[:, :1]))[0]
recovered = np.array(jax.nn.softmax(np.c_[new_h, np.ones(len(h))] @ weights))
r2 = 1 - ((recovered - new_b) ** 2).mean(0).sum() / new_b.var(0).sum()
print(
    f"R² is {r2:.2f}, against {probes[max(runs), 'trained']['components_belief_r2']:.2f}."
)

# %% [markdown]
# **2.** Feed the two networks thirty sixes in a row. What is the most that the probability of another six
# should be, and what does each say?
#
# ```{dropdown} Solution
# Even if the die that favors sixes is certain, it may be switched, so the limit is
# $0.9 \times 0.5 + 0.1/6 \approx 0.47$. Only the mixture has a ceiling built in, in its largest row.
# ```

# %% tags=["hide-cell"]
for method, predictor in pair.items():
    said = np.exp(predictor([5] * 31)[-1, 5])
    print(f"{plots.label(method)}: {said:.2f}")

# %% [markdown]
# ## Sources and further reading
#
# That probes need controls is argued by Hewitt and Liang {cite}`hewitt2019`. The reduction to a small system is Ho and Kalman's {cite}`ho1966`.
# Yang et al. {cite}`yang2018` find a related limit of a single softmax in language models, and also lift it with a mixture.
