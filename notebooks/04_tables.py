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
seed = 0

# %% tags=["hide-input"]
import jax
import jax.numpy as jnp
import numpy as np

import linmem
from linmem import plots
from linmem.experiments import networks
from linmem.experiments.filters import FilterRun
from linmem.experiments.networks import TestRun, TrainingRun, best_decays
from linmem.experiments.seeds import stream
from linmem.experiments.store import estimates
from linmem.experiments.tasks import TASKS
from linmem.page import Page, number, plus_minus, published, span
from linmem.train.next_token import cross_entropy

page = Page(profile, seed=seed)
sizes, paper = page.sizes, published()


# %% [markdown]
# ## The networks
#
# The **linear RNN** has a hidden state $h_t$ of 64 numbers. It looks up an embedding of the roll $x_t$,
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

# %%
casino = linmem.casino(1)
with jax.enable_x64():
    rnn = networks.linear_rnn(casino, stream(seed, "weights"))
    rolls = linmem.sample(casino, 512, 1, key=stream(seed, "illustration"))[1]
    matrices = rnn.memory.embedding, rnn.memory.recurrence, rnn.readout.weights
    gap = abs(loss(*matrices, rolls[:, 0]) - cross_entropy(rnn, rolls))
page.check("The library's loss equals these lines", gap, 1e-12)

# %% [markdown]
# The **LSTM** has 64 cells between the same kind of embedding and readout. Its gates let the state
# decide how much of itself to keep, which is what the Bayes filter's curve does.
#
# ## Training
#
# The paper trains with Adam on 400,000 fixed sequences. It halves the learning rate after each epoch
# that brings no new best validation loss, and stops after three in a row. A run took it up to an
# hour on a GPU. The `paper` profile follows that protocol. The other profiles **depart from it** to
# fit a CPU: they make one pass over fewer sequences, with a higher rate that warms up and then falls
# to zero. ($W_\text{rec}$ gets 3% of that rate, or it can blow up.)

# %% tags=["remove-input"]
configs = {"linear_rnn": sizes.linear_training, "lstm": sizes.lstm_training}


def in_words(config):
    rule = "halved on a plateau" if config.halve else "annealed"
    return {
        "Training sequences": number(config.train_sequences),
        "Validation sequences": number(config.validation_sequences),
        "Learning rate": f"{config.learning_rate:g}, {rule}",
        "Gradient clip": config.clip or "none",
    }


page.table(
    [{"": "Published"} | in_words(linmem.TrainingConfig())]
    + [
        {"": f"Our {plots.METHODS[m][0]}"} | in_words(c)
        for m, c in configs.items()
    ]
    + [{"": "Ours on random models"} | in_words(sizes.random_training)],
    "The protocols. All use batches of 64 and keep the weights with the best validation loss.",
)

# %%
runs = []
for method, config in configs.items():
    for task in sizes.trained_on[method]:
        own = config if task.startswith("casino") else sizes.random_training
        runs += [
            TrainingRun(TASKS[task], method, getattr(networks, method), own, seed)
        ]

runs = best_decays(runs, sizes.weight_decays)  # Chosen on validation data.
ours = estimates([TestRun(run, sizes.test_sequences) for run in runs], "Testing")

# %% tags=["hide-input"]
draws = [f"h{k}" for k in range(1, sizes.random_draws + 1)]
readings = {
    "random": "10 states, 15 symbols",
    "random_swapped": "15 states, 10 symbols",
}
tasks = [f"casino.n{n}" for n in sizes.casinos]
tasks += [f"{reading}.{draw}" for reading in readings for draw in draws]
sizing = sizes.fit_sequences, sizes.test_sequences, seed
ours |= estimates(
    [FilterRun(TASKS[task], *sizing) for task in tasks], "Fitting α*"
)
page.report(ours)

ends = sizes.casinos[0], sizes.casinos[-1]
figure, both = plots.panels(1, 2, height=3.5, sharey=True)
for axes, n in zip(both, ends, strict=True):
    for run in runs:
        if run.task.name == f"casino.n{n}":
            curves, look = run.result().arrays, plots.style(run.method)
            axes.semilogy(curves["steps"], curves["kls"], ".-", **look)
            theirs = paper[f"casino.n{n}.{run.method}.kl"].value
            axes.axhline(theirs, ls=":", color=look["color"])
    by_hand = ours[f"casino.n{n}.linear_filter.kl"].value
    axes.axhline(by_hand, lw=1, **plots.style("linear_filter"))
    axes.set(title=f"$N = {n}$", xlabel="Training step")
both[0].plot([], [], ":", color=plots.GRAY, label="Published")
both[0].set(ylabel="Validation KL (nats)")
plots.legend(figure, 4)
page.figure(
    figure,
    "Learning curves on casinos with $N$ loaded dice, as the KL from the Bayes filter's prediction. "
    "Dotted lines are the paper's final test values. No gradient uses this KL: it only chooses the weight decay.",
    alt="Validation KL against training steps for two casinos. The LSTM ends lowest. The linear RNN "
    "ends near the hand-built filter with one loaded die, and well above it with more.",
)

# %% [markdown]
# The paper's Table 1 lists its weight decays, and is unreadable in our copy but for two entries,
# $10^{-7}$ and $10^{-2.111}$; our choices do not reach the second. Nor do we know the form
# of the penalty; ours is the weight times the sum of the squared parameters. The `long` and `paper`
# profiles try three weights and keep the one with the least validation KL. The others use none.

# %% tags=["hide-input"]
decays = {}
for run in runs:
    row = decays.setdefault(run.task.name, dict.fromkeys(configs, "not run"))
    decay = run.config.weight_decay
    row[run.method] = (
        f"{np.log10(decay):.0f}".replace("-", "−") if decay else "none"
    )
    page.report({f"{run.task.name}.{run.method}.weight_decay": decay})
page.table(
    [
        {"Task": task} | {plots.METHODS[m][0]: cell for m, cell in row.items()}
        for task, row in decays.items()
    ],
    "**Our own Table 1.** The weight decay that each network got, as a power of 10.",
)


# %% [markdown]
# ## The casinos: Tables 2 and 3
#
# All methods are scored on the same {glue:text}`test_sequences` test sequences of 512 rolls.
# **Perplexity** is the exponential of the loss, so 6 is a blind guess. Each of our rows has the
# published one under it.


# %% tags=["hide-input"]
def casino_table(methods, metric, *formatting):
    return [
        {"N": f"{n}, {source}"}
        | {
            plots.METHODS[m][0]: plus_minus(
                scores.get(f"casino.n{n}.{m}.{metric}"), *formatting
            )
            for m in methods
        }
        for n in range(1, 7)
        for source, scores in (("ours", ours), ("paper", paper))
    ]


methods = "linear_rnn", "linear_filter", "lstm"
page.glue(test_sequences=sizes.test_sequences)
page.table(
    casino_table(("bayes", *methods), "perplexity", 3),
    "**Table 2.** Mean perplexity ± its standard deviation over sequences, with our standard error "
    "in brackets.",
)

# %% [markdown]
# Perplexity barely separates the methods, because most of a roll is unpredictable for anyone. The
# **KL divergence** from the Bayes filter's prediction removes that common part and leaves what each
# method loses.

# %% tags=["hide-input"]
page.table(
    casino_table(methods, "kl", 2, 1e-4),
    "**Table 3.** Mean KL in units of 10⁻⁴ nats ± its standard deviation over rolls, with our standard "
    "error in brackets. That error is the test set's: each network was trained from one seed.",
)

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.8)
for method in methods:
    look = plots.style(method)
    theirs = [paper[f"casino.n{n}.{method}.kl"].value for n in range(1, 7)]
    axes.plot(range(1, 7), theirs, "s:", mfc="none", ms=8, color=look["color"])
    ran = [n for n in range(1, 7) if f"casino.n{n}.{method}.kl" in ours]
    kl, stderr, _ = np.transpose([ours[f"casino.n{n}.{method}.kl"] for n in ran])
    axes.errorbar(ran, kl, 2 * stderr, fmt="o", **look)
axes.plot([], [], "s:", mfc="none", color=plots.GRAY, label="Published")
axes.set(xlabel="Loaded dice, $N$", ylabel="KL (nats)", yscale="log")
plots.legend(figure, 4)
page.figure(
    figure,
    "Table 3, drawn. Dots are ours, with bars of two standard errors that they mostly hide. The "
    "trained linear RNN matches the hand-built filter with one loaded die, and then falls behind it.",
    alt="KL against the number of loaded dice, ours and published. The LSTM is lowest, the "
    "hand-built filter is next, and the linear RNN rises fastest.",
    name="kl_against_n",
)

# %% [markdown]
# ## Random models: Table 4
#
# The paper also draws five HMMs whose rows are uniform over all distributions, and runs sequences of
# 1,024 symbols. The draws are not published, so only ranges can be compared, never rows.
#
# There is a puzzle too. The text says 10 states and 15 symbols, but a perplexity under 10 is far too
# low for 15 nearly uniform symbols. We run the sizes both ways round.

# %% tags=["hide-input"]
columns = {
    "Perplexity: Bayes": "bayes.perplexity",
    "Perplexity: Linear RNN": "linear_rnn.perplexity",
    "Perplexity: Linearized": "linear_filter.perplexity",
    "KL × 10⁴: Linear RNN": "linear_rnn.kl",
    "KL × 10⁴: Linearized": "linear_filter.kl",
}


def random_row(label, scores, task):
    row = {"Model": label}
    for column, suffix in columns.items():
        found = scores.get(f"{task}.{suffix}")
        unit = 1e-4 if suffix.endswith("kl") else 1
        row[column] = plus_minus(found and found._replace(spread=None), 3, unit)
    return row


page.table(
    [random_row(f"Paper, {k}", paper, f"random.h{k}") for k in range(1, 6)]
    + [
        random_row(f"{label}, {k}", ours, f"{reading}.h{k}")
        for reading, label in (
            ("random", "As stated"),
            ("random_swapped", "Swapped"),
        )
        for k in range(1, sizes.random_draws + 1)
    ],
    "**Table 4**, and our draws under each reading of its sizes, with standard errors in brackets. "
    "In our copy of the paper, the Bayes perplexity of model 3 repeats a KL from the same row; its "
    "neighbors give its true size.",
)


# %% tags=["hide-input"]
def column(scores, reading, suffix):
    names = [f"{reading}.h{k}.{suffix}" for k in range(1, 6)]
    return [scores[name].value for name in names if name in scores]


sources = [("Published", paper, "random")] + [
    (v, ours, k) for k, v in readings.items()
]
page.table(
    [
        {
            "": label,
            "Linearized filter: perplexity": span(
                column(*source, "linear_filter.perplexity")
            ),
            "Linearized filter: KL × 10⁴": span(
                1e4 * np.array(column(*source, "linear_filter.kl")), 2
            ),
            "Linear RNN: KL × 10⁴": span(
                1e4 * np.array(column(*source, "linear_rnn.kl")), 2
            ),
        }
        for label, *source in sources
    ],
    "The same, as ranges.",
)


# %% [markdown]
# ## Verdict


# %% tags=["remove-input"]
def against_paper(suffix):
    names = [
        name
        for name in ours
        if name.startswith("casino") and name.endswith(suffix)
    ]
    return np.array([[ours[name].value, paper[name].value] for name in names]).T


def overlaps(reading, suffix):
    a, b = column(ours, reading, suffix), column(paper, "random", suffix)
    return min(a) <= max(b) and min(b) <= max(a)


gaps = np.abs(
    np.hstack([np.subtract(*against_paper(f".{m}.perplexity")) for m in configs])
)
page.verdict(
    "The trained networks reach the perplexities of Table 2.",
    gaps.max() <= 0.02,
    f"Over the {len(gaps)} cells that were run, the largest difference is {gaps.max():.3f}. We allow 0.02.",
)
for method in configs:
    ratios = np.divide(*against_paper(f".{method}.kl"))
    page.verdict(
        f"{plots.METHODS[method][0]}: it comes as close to Bayes as Table 3 says.",
        ratios.max() <= 1.25,
        f"On {len(ratios)} of the 6 casinos, our KLs are {span(ratios)} times the published ones. We allow 1.25.",
    )
stated, swapped = (
    overlaps(reading, "linear_filter.perplexity") for reading in readings
)
fits = [v for k, v in readings.items() if overlaps(k, "linear_filter.kl")]
page.verdict(
    "Table 4's perplexities come from the sizes that the paper states.",
    stated,
    f"Their range {'overlaps' if stated else 'misses'} ours for the stated sizes, and "
    f"{'overlaps' if swapped else 'misses'} ours for the swapped ones. The range of its filter KLs "
    f"overlaps ours for {' and for '.join(fits) or 'neither'}.",
)
for reading, label in readings.items():
    rnn, by_hand = (column(ours, reading, f"{m}.kl") for m in methods[:2])
    if rnn:
        ratios = np.divide(rnn, by_hand[: len(rnn)])
        page.verdict(
            f"With {label}, the trained linear RNN beats the hand-built filter (Table 4).",
            ratios.max() < 1,
            f"On {len(ratios)} of our draws its KL is {span(rnn, 2)}, or {span(ratios, 2)} times the filter's. "
            f"The published KLs are {span(column(paper, 'random', 'linear_rnn.kl'), 2)}. We trained on "
            f"{sizes.random_training.train_sequences:,} sequences, and the paper on 400,000.",
        )

# %% [markdown]
# One result should bother us. With six loaded dice, a trained linear network of 64 units does much
# worse than a hand-built one of six. The [next chapter](05_inside_the_networks.ipynb) finds out why.
#
# ## Exercises
#
# **1.** Perplexity and KL measure the same loss. Predict the linear RNN's perplexity with one loaded
# die from its KL and the Bayes filter's perplexity.
#
# ```{dropdown} Solution
# The expected loss is the Bayes filter's plus the KL, so the perplexity is the Bayes filter's times
# $e^{\mathrm{KL}}$, up to sampling noise.
# ```

# %% tags=["hide-cell"]
bayes, rnn, kl = (
    ours[f"casino.n1.{name}"].value
    for name in ("bayes.perplexity", "linear_rnn.perplexity", "linear_rnn.kl")
)
print(f"Predicted {bayes * np.exp(kl):.4f}; measured {rnn:.4f}.")

# %% [markdown]
# **2.** Training never used the hidden dice. Does it ever see the roll that it is asked to predict?
# Change one roll, and see which predictions move.
#
# ```{dropdown} Solution
# Only the predictions of later rolls may move. A leak here is the classic way to get a loss that is
# too good to be true.
# ```

# %% tags=["hide-cell"]
trained, rolls = runs[0].trained(), np.array(rolls[:, 0])
changed = rolls.copy()
changed[100] = (rolls[100] + 1) % 6
moved = abs(trained(changed) - trained(rolls)).max(
    axis=1
)  # Entry t is for roll t + 1.
page.check("No prediction up to that roll's own moves", moved[:100].max(), 1e-6)
print(f"The next one moves by {moved[100]:.2f}.")
