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
import jax
import numpy as np

import linmem
from linmem import plots
from linmem.experiments import tables
from linmem.experiments.cells import outcomes
from linmem.experiments.cluster import each
from linmem.experiments.records import estimates
from linmem.experiments.seeds import stream
from linmem.page import Page
from linmem.prose import number, plus_minus, span
from linmem.train.probes import principal_axes, probe, rows, strongest_modes

page = Page(profile, seed=seed)
sizes = page.sizes
networks = tables.trained_networks(sizes, seed)
probed = {n: networks[f"casino.n{n}.linear_rnn"] for n in sizes.probed}
filters = outcomes(tables.casino_filters(sizes, seed), "Fitting α*")
runs = each(lambda cell: cell.training(), probed.values(), "Pilots")
runs = dict(zip(probed, runs, strict=True))
_ = each(lambda run: run.result(), runs.values(), "Training")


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
    point = filters[f"casino.n{n}.linear_filter"].curves["point"]
    memory = linmem.LinearizedFilter(run.task.hmm, point)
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
# If only a few dimensions are in use, can a much smaller network do as well?

# %%
cells = tables.widths(sizes, seed) | tables.readouts(sizes, seed)
ours = estimates(outcomes(cells, "Training and testing") | filters)
page.report(ours)
names = "*_units", "*_plain", "*_mixture", "casino.*.linear_filter"
recorded = estimates(page.recorded("long", *names))

# %% tags=["hide-input"]
figure, axes = plots.panels()
for source, found, line in ("recorded", recorded, "-"), ("live", ours, ""):
    by_units = {
        u: found.get(f"casino.n6.linear_rnn_{u}_units.kl") for u in range(64)
    }
    by_units[64] = found.get("casino.n6.linear_rnn_plain.kl")
    by_units = {units: kl for units, kl in by_units.items() if kl}
    look = (
        {"marker": "o", "color": plots.ORANGE}
        if line
        else {"marker": "x", "color": plots.BLACK}
    )
    label = f"Linear RNN, {source}"
    plots.estimates(
        axes,
        list(by_units),
        list(by_units.values()),
        ls=line,
        label=label,
        **look,
    )
if by_hand := (recorded | ours).get("casino.n6.linear_filter.kl"):
    axes.axhline(by_hand.value, **plots.style("linear_filter"))
if small := (recorded | ours).get("casino.n6.linear_filter_plain.kl"):
    label = "That filter with the RNN's readout"
    color = plots.style("linear_filter")["color"]
    axes.plot(6, small.value, "*", ms=12, color=color, label=label)
axes.set(xlabel="Units", ylabel="KL (nats)", yscale="log", xlim=(0.85, 75))
axes.set_xscale("log", base=2)
axes.xaxis.set_major_formatter("{x:g}")
plots.legend(figure, 2)
page.figure(
    figure,
    "KL against the number of units, with six loaded dice. Bars are two standard errors.",
    alt="The linear RNN's KL falls with its units and levels off past sixteen, well above the hand-built "
    "filter's. That filter, with six units and the RNN's readout, is at the same level.",
)

# %% [markdown]
# It can, but our training does not find it. The star is a linear RNN of six units, built by hand, and it
# is about as good as the widest. Trained from a random start, narrow ones fall well short. A likely reason is our
# schedule, whose low rate for $W_\text{rec}$ moves each entry only a little: a wide matrix can build a slow mode
# from many small changes, and a narrow one cannot. Past sixteen units, width buys little.
#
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

# %% tags=["hide-input"]
columns = {
    "Plain readout: trained RNN": "linear_rnn_plain",
    "Plain readout: frozen filter": "linear_filter_plain",
    "Mixture readout: trained RNN": "linear_rnn_mixture",
    "Mixture readout: frozen filter": "linear_filter_mixture",
    "Unfitted: filter": "linear_filter",
}
page.table(
    [
        {"N": f"{n}, {source}"}
        | {
            column: plus_minus(
                found.get(f"casino.n{n}.{method}.kl"), 2, 1e-4, spread=False
            )
            for column, method in columns.items()
        }
        for source, found, casinos in (
            ("recorded", recorded, range(1, 7)),
            ("live", ours, sizes.crossed),
        )
        for n in casinos
    ],
    "KL in units of 10⁻⁴ nats, with standard errors over test sequences.",
    group=6,
)

# %% tags=["hide-input"]
n = sizes.crossed[-1]
hmm = linmem.casino(n)
pair = {
    method: cells[f"casino.n{n}.{method}"].training().trained()
    for method in ("linear_rnn_plain", "linear_rnn_mixture")
}
rolls = linmem.sample(hmm, 512, 8, key=stream(seed, "illustration")).observations
bayes = linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))
truth = np.exp(bayes(rolls)[:, 5]).ravel()
figure, both = plots.panels(1, 2, height=3.6, sharex=True, sharey=True)
for axes, (method, predictor) in zip(both, pair.items(), strict=True):
    said = np.exp(predictor(rolls)[:, 5]).ravel()
    axes.scatter(
        truth, said, s=4, lw=0, alpha=0.5, color=plots.style(method)["color"]
    )
    axes.axline((0.1, 0.1), slope=1, color=plots.BLACK, lw=1)
    axes.set(
        title=plots.METHODS[method][0], xlabel="Bayes filter's P(next is a 6)"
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
page.judge(5)
page.verdict(
    "Training finds time scales close to the hand-built filter's.",
    max(modes.values()) < 0.05,
    f"Each of the network's main eigenvalues is within {number(max(modes.values()), 2)} of its match in $J$. We allow 0.05.",
)
kl = {
    method: ours[f"casino.n{n}.{method}.kl"].value for method in columns.values()
}
by_readout = [
    kl["linear_rnn_plain"] / kl["linear_rnn_mixture"],
    kl["linear_filter_plain"] / kl["linear_filter_mixture"],
]
by_memory = np.exp(
    abs(
        np.log(
            [
                kl["linear_rnn_plain"] / kl["linear_filter_plain"],
                kl["linear_rnn_mixture"] / kl["linear_filter_mixture"],
            ]
        )
    )
)
page.verdict(
    "The linear RNN's gap comes from its readout, not from its linear memory.",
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
for method, predictor in pair.items():
    said = np.exp(predictor([5] * 31)[-1, 5])
    print(f"{plots.METHODS[method][0]}: {said:.2f}")
