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
seed = 0

# %% tags=["hide-input"]
from dataclasses import replace
from functools import partial

import jax
import numpy as np

import linmem
from linmem import plots
from linmem.experiments import networks
from linmem.experiments.filters import FilterRun
from linmem.experiments.networks import TestRun, TrainingRun, best_decays
from linmem.experiments.seeds import stream
from linmem.experiments.store import estimates
from linmem.experiments.tasks import casino_task
from linmem.page import Page, number, plus_minus, span
from linmem.train.probes import principal_axes, probe, rows, strongest_modes

page = Page(profile, seed=seed)
sizes = page.sizes


def training(n, method, build, config=sizes.linear_training):
    return TrainingRun(casino_task(n), method, build, config, seed)


def by_hand(n):
    return FilterRun(
        casino_task(n), sizes.fit_sequences, sizes.test_sequences, seed
    )


runs = [training(n, "linear_rnn", networks.linear_rnn) for n in sizes.probed]
runs = dict(
    zip(sizes.probed, best_decays(runs, sizes.weight_decays), strict=True)
)


# %% [markdown]
# ## The shape of the hidden state
#
# We take the last chapter's networks, one for each number $N$ of loaded dice, and run them beside
# the Bayes filter on new rolls. Each step gives a point in 64 dimensions, and a belief to color it by.


# %%
def states_and_beliefs(predictor, hmm, purpose):
    key = stream(seed, purpose)
    rolls = linmem.sample(hmm, 512, sizes.probe_sequences, key=key).observations
    hidden = linmem.run(predictor.memory, rolls).features
    log_beliefs = linmem.run(linmem.BayesFilter(hmm), rolls).features
    return rows(hidden), np.exp(rows(log_beliefs))  # A row for each step.


# %% tags=["hide-input"]
figure, grid = plots.panels(2, 2, height=6.2)
for row, n in zip(grid, (1, 2), strict=True):
    run = runs[n]
    pair = {"trained": run.trained(), "untrained": run.untrained()}
    for axes, (name, predictor) in zip(row, pair.items(), strict=True):
        hidden, beliefs = states_and_beliefs(predictor, run.task.hmm, "test")
        shares, directions = principal_axes(hidden)
        points = (hidden - hidden.mean(0))[::7] @ directions[:, :2]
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
    "Hidden states on their first two principal components, with each one's share of the variance. "
    "Untrained, the state is mostly the last roll, so it forms a clump for each face. Trained, it "
    "spreads out, and its position tells the belief.",
    alt="Four scatter plots of hidden states colored by belief. The trained networks' states form "
    "clouds with a smooth change of color; the untrained ones form tight clumps of mixed color.",
)


# %% [markdown]
# ## Probes
#
# A picture can mislead, so we ask for a number. A **linear probe** is a least-squares fit from the
# hidden state to the belief, or to its log ratios. We fit it on some sequences and score it on others
# by $R^2$, the share of variance that it explains.
#
# A probe needs a control. Even an untrained linear RNN holds a faint, exact echo of its last few
# inputs, and a probe on all 64 units can amplify that echo and do the filtering itself. So we also
# give the probe only the first $N$ principal components, as many as the belief has degrees of freedom.
# That is what "a low-dimensional copy" should mean.


# %%
def probe_scores(predictor, hmm):
    splits = [states_and_beliefs(predictor, hmm, p) for p in ("fit", "test")]
    top = principal_axes(splits[0][0])[1][:, : hmm.n_states - 1]
    views = {"all_units": np.eye(64), "components": top}
    targets = {
        "belief": lambda b: b,
        "log_ratios": lambda b: np.log(b[:, 1:] / b[:, :1]),
    }
    return {
        (view, target): probe(*[(h @ matrix, of(b)) for h, b in splits])
        for view, matrix in views.items()
        for target, of in targets.items()
    }


# %% tags=["hide-input"]
probes, table = {}, []
headings = {"all_units": "From all 64 units", "components": "From N components"}
for n, run in runs.items():
    for name, predictor in (
        ("trained", run.trained()),
        ("untrained", run.untrained()),
    ):
        probes[n, name] = probe_scores(predictor, run.task.hmm)
        table.append({"N": f"{n}, {name}"})
        for (view, target), score in probes[n, name].items():
            table[-1][f"{headings[view]}: {target.replace('_', ' ')}"] = (
                f"{score:.3f}"
            )
            page.report(
                {f"casino.n{n}.linear_rnn_{name}.{view}_{target}_r2": score}
            )
page.table(
    table,
    "$R^2$ of linear probes on held-out sequences. A perfect copy scores 1.",
)

# %% [markdown]
# ## The learned modes
#
# Did training find the *same* recurrence as the hand-built filter? That filter's memory fades at the
# eigenvalues of its Jacobian $J$. The network's matrix has 64 eigenvalues, but most belong to
# directions that the input barely reaches or the readout barely reads. So we take the network's
# response to one roll, $W_\text{out} W_\text{rec}^k W_\text{in}$ after $k$ steps, and fit the smallest
# linear system to it (the Ho–Kalman method). Its *Hankel singular values* say how much each further
# state of that system would add.

# %% tags=["hide-input"]
figure, (left, right) = plots.panels(1, 2, height=3.5)
modes = {}
for n, run in runs.items():
    rnn, centered = (
        run.trained(),
        np.eye(6) - 1 / 6,
    )  # A softmax ignores a common shift.
    system = (
        rnn.memory.recurrence,
        rnn.memory.embedding.T @ centered,
        centered @ rnn.readout.weights,
    )
    strengths, learned = strongest_modes(*system, order=min(n, 5))
    memory = linmem.LinearizedFilter(
        run.task.hmm, by_hand(n).result().arrays["point"]
    )
    built = np.linalg.eigvals(np.array(memory.jacobian)).real
    modes[n] = abs(
        np.sort(learned)[::-1] - np.sort(built)[::-1][: len(learned)]
    ).max()
    shade = str(0.7 - 0.11 * n)
    left.semilogy(range(1, 10), strengths[:9] / strengths[0], ".-", color=shade)
    left.annotate(
        f" $N = {n}$",
        (min(n, 5), strengths[min(n, 5) - 1] / strengths[0]),
        va="bottom",
        size=9,
    )
    right.plot(
        [n - 0.12] * n, built, "_", ms=14, mew=2, **plots.style("linear_filter")
    )
    right.plot(
        [n + 0.12] * len(learned),
        learned.real,
        "o",
        ms=5,
        **plots.style("linear_rnn"),
    )
left.set(
    xlabel="State of the fitted system",
    ylabel="Relative Hankel singular value",
    ylim=(None, 2),
)
right.set(
    xlabel="Loaded dice, $N$",
    ylabel="Eigenvalue (real part)",
    xticks=sizes.probed,
)
plots.legend(figure)
page.figure(
    figure,
    "Left: of its 64 dimensions the network uses one for each loaded die, and then the values drop. "
    "Right: the eigenvalues of those few, beside those of $J$. With six dice there are only five, "
    "since every face then favors exactly one die, and no roll moves their common level.",
    alt="On the left, singular values that drop sharply after one, two and five. On the right, the "
    "network's eigenvalues lie close to the hand-built filter's.",
)

# %% [markdown]
# If only a few dimensions are in use, a much smaller network should do as well.

# %% tags=["hide-input"]
n = sizes.crossed[-1]
widths = {
    units: training(
        n, f"linear_rnn_{units}_units", partial(networks.linear_rnn, units=units)
    )
    for units in sizes.widths
} | {64: training(n, "linear_rnn", networks.linear_rnn)}
decay = runs[n].config.weight_decay  # The one chosen for 64 units serves all.
widths = {
    u: replace(r, config=replace(r.config, weight_decay=decay))
    for u, r in widths.items()
}
ours = estimates(
    [TestRun(run, sizes.test_sequences) for run in widths.values()], "Widths"
)
page.report(ours)
if sizes.widths:
    figure, axes = plots.panels()
    kl, stderr, _ = np.transpose(
        [ours[f"casino.n{n}.{r.method}.kl"] for r in widths.values()]
    )
    axes.errorbar(
        list(widths), kl, 2 * stderr, fmt="o-", **plots.style("linear_rnn")
    )
    reference = by_hand(n).result().estimates[f"casino.n{n}.linear_filter.kl"]
    axes.axhline(reference.value, **plots.style("linear_filter"))
    axes.set(xlabel="Units", ylabel="KL (nats)", xscale="log", yscale="log")
    axes.set_xticks(list(widths), labels=map(str, widths))
    plots.legend(figure)
    page.figure(
        figure,
        f"KL against the number of units, with {n} loaded dice. Bars are two standard errors.",
        alt="KL against the number of units of the linear RNN, and the hand-built filter's level.",
    )
else:
    page.note(
        "The sweep over the number of units was not run. It belongs to the `long` profile."
    )

# %% [markdown]
# ## Where the gap comes from
#
# So the network has found a recurrence of the filter's size, which forgets a little faster, and has room to spare. Yet with six loaded dice it
# predicts several times worse. The two differ in one more respect, which is easy to overlook: the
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

# %%
cells = []
for n in sizes.crossed:
    point = by_hand(n).result().arrays["point"]
    builders = {
        "linear_rnn": networks.linear_rnn,
        "linear_rnn_mixture": networks.linear_rnn_mixture,
        "linear_filter_plain": partial(networks.filter_plain, point=point),
        "linear_filter_mixture": partial(networks.filter_mixture, point=point),
    }
    for method, build in builders.items():
        cells.append(training(n, method, build, sizes.crossed_training))

cells = best_decays(cells, sizes.weight_decays)
tests = [TestRun(run, sizes.test_sequences) for run in cells]
ours = estimates(tests + [by_hand(n) for n in sizes.crossed], "Testing")

# %% tags=["hide-input"]
# The plain RNN's id belongs to the last chapter, whose schedule may be another.
page.report(
    {name: found for name, found in ours.items() if ".linear_rnn." not in name}
)
columns = {
    "Plain readout: trained RNN": "linear_rnn",
    "Plain readout: frozen filter": "linear_filter_plain",
    "Mixture readout: trained RNN": "linear_rnn_mixture",
    "Mixture readout: frozen filter": "linear_filter_mixture",
    "Unfitted: filter": "linear_filter",
}
page.table(
    [
        {"N": n}
        | {
            column: plus_minus(
                ours[f"casino.n{n}.{method}.kl"]._replace(spread=None), 2, 1e-4
            )
            for column, method in columns.items()
        }
        for n in sizes.crossed
    ],
    "KL in units of 10⁻⁴ nats, with standard errors over test sequences.",
)

# %% tags=["hide-input"]
hmm = casino_task(n).hmm
rolls = linmem.sample(hmm, 512, 8, key=stream(seed, "illustration")).observations
bayes = linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))
truth = np.exp(bayes(rolls)[:, 5]).ravel()
figure, both = plots.panels(1, 2, height=3.6, sharex=True, sharey=True)
for axes, run in zip(both, cells[-4:-2], strict=True):
    said = np.exp(run.trained()(rolls)[:, 5]).ravel()
    axes.scatter(
        truth, said, s=4, lw=0, alpha=0.5, color=plots.style(run.method)["color"]
    )
    axes.axline((0.1, 0.1), slope=1, color=plots.BLACK, lw=1)
    axes.set(
        title=plots.METHODS[run.method][0], xlabel="Bayes filter's P(next is a 6)"
    )
both[0].set(ylabel="Network's P(next is a 6)")
page.figure(
    figure,
    f"The same kind of linear memory under each readout, with {n} loaded dice. The plain readout "
    "has one slope, so it makes too much of weak evidence and too little of strong. The mixture follows the diagonal.",
    alt="Predicted against true probability of a six. The plain readout's points bend away from the "
    "diagonal; the mixture readout's lie along it.",
    name="readouts",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
for target, words in (
    ("belief", "the belief's probabilities"),
    ("log_ratios", "the belief's log ratios"),
):
    trained, untrained = (
        np.array([probes[k, name]["components", target] for k in runs])
        for name in ("trained", "untrained")
    )
    page.verdict(
        f"A trained linear RNN holds a low-dimensional, linear copy of {words}.",
        (trained > 0.8).all() and (trained > untrained + 0.2).all(),
        f"From $N$ principal components a probe explains {trained[0]:.2f} of their variance with one loaded die and "
        f"{trained[-1]:.2f} with {max(runs)}, against {span(untrained, 2)} before training. We ask for 0.8 on every casino, "
        "and for a gain of 0.2.",
    )
page.verdict(
    "Training finds time scales close to the hand-built filter's (our finding).",
    max(modes.values()) < 0.05,
    f"Each of the network's main eigenvalues is within {number(max(modes.values()), 2)} of its match in $J$. We allow 0.05.",
)
kl = {
    method: ours[f"casino.n{n}.{method}.kl"].value for method in columns.values()
}
by_readout = [
    kl["linear_rnn"] / kl["linear_rnn_mixture"],
    kl["linear_filter_plain"] / kl["linear_filter_mixture"],
]
by_memory = np.exp(
    abs(
        np.log(
            [
                kl["linear_rnn"] / kl["linear_filter_plain"],
                kl["linear_rnn_mixture"] / kl["linear_filter_mixture"],
            ]
        )
    )
)
page.verdict(
    "The linear RNN's gap comes from its readout, not from its linear memory (our finding).",
    min(by_readout) > 2 * max(by_memory)
    and kl["linear_rnn_mixture"] < kl["linear_filter"],
    f"With {n} loaded dice, changing the readout changes the KL by a factor of {span(by_readout, 2)}, "
    f"and changing the memory by {span(by_memory, 2)}. We ask that the first be twice the second, and "
    f"that the network with a mixture beat the unfitted filter. It has {kl['linear_rnn_mixture'] / kl['linear_filter']:.2f} times that filter's KL.",
)

# %% [markdown]
# ## Exercises
#
# **1.** A linear probe for the probabilities does badly with many dice. Recover them from the probe for the log
# ratios instead. Does that do better?
#
# ```{dropdown} Solution
# Probe for the log ratios, and take their softmax. The belief is one softmax away from the hidden state, which is
# the lesson of the mixture readout again.
# ```

# %% tags=["hide-cell"]
run = runs[max(runs)]
(h, b), (new_h, new_b) = (
    states_and_beliefs(run.trained(), run.task.hmm, p) for p in ("fit", "test")
)
top = principal_axes(h)[1][:, : max(runs)]
h, new_h = h @ top, new_h @ top
weights = np.linalg.lstsq(np.c_[h, np.ones(len(h))], np.log(b / b[:, :1]))[0]
recovered = np.array(jax.nn.softmax(np.c_[new_h, np.ones(len(h))] @ weights))
r2 = 1 - ((recovered - new_b) ** 2).mean(0).sum() / new_b.var(0).sum()
print(
    f"R² is {r2:.2f}, against {probes[max(runs), 'trained']['components', 'belief']:.2f}."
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
for run in cells[-4:-2]:
    said = jax.numpy.exp(run.trained()([5] * 31)[-1, 5])
    print(f"{plots.METHODS[run.method][0]}: {said:.2f}")
