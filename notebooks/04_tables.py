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
import scipy.special

import linmem
from linmem import plots
from linmem.claims.rules import published
from linmem.experiments import networks, tables
from linmem.experiments.cells import outcomes
from linmem.experiments.records import estimates
from linmem.experiments.seeds import stream
from linmem.experiments.tasks import TASKS
from linmem.page import Page
from linmem.prose import number, plus_minus, span
from linmem.train.next_token import cross_entropy
from linmem.train.probes import rows as rows_of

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

# %%
cells = tables.trained_networks(sizes, seed)
filters = tables.casino_filters(sizes, seed) | tables.random_filters(sizes, seed)
live = outcomes(cells | filters, "Training and testing")
page.report(estimates(live))

# %% [markdown]
# A first build trains only some of the tables' cells. So beside these *live* results we show
# *recorded* ones, for every cell, on a longer schedule.

# %%
recorded = page.recorded("long", "*.linear_filter", "*.linear_rnn", "*.lstm")


# %% tags=["hide-input"]
def in_words(settings):
    rule = "halved on a plateau" if settings["halve"] else "annealed"
    return {
        "Sequences: training": number(settings["train_sequences"]),
        "Sequences: validation": number(settings["validation_sequences"]),
        "Sequences: test": number(settings["test_sequences"]),
        "Learning rate": f"{settings['learning_rate']:g}, {rule}",
    }


kinds = {
    "linear RNN": "casino.n1.linear_rnn",
    "LSTM": "casino.n1.lstm",
    "random models": "random.h1.linear_rnn",
}
protocol = vars(linmem.TrainingConfig()) | {"test_sequences": 50_000}
page.table(
    [
        {"": f"{source}, {kind}"} | in_words(found[name].settings)
        for source, found in (("Live", live), ("Recorded", recorded))
        for kind, name in kinds.items()
        if name in found
    ]
    + [{"": "Published"} | in_words(protocol)],
    "The protocols. All use batches of 64 and keep the weights with the best validation loss. "
    "The annealed ones clip the gradient's norm at 1.",
    group=3,
)

# %% tags=["hide-input"]
ours = estimates(live)
sources = {"live": ours, "recorded": estimates(recorded), "published": paper}
trained = "linear_rnn", "lstm"
ends = sizes.casinos[0], sizes.casinos[-1]
figure, both = plots.panels(1, 2, height=3.7, sharey=True)
for axes, n in zip(both, ends, strict=True):
    for method in trained:
        name, look = f"casino.n{n}.{method}", plots.style(method)
        for found, line in (live, ".-"), (recorded, "--"):
            if name in found:
                curves = found[name].curves
                axes.semilogy(
                    curves["steps"], curves["kls"], line, color=look["color"]
                )
        axes.axhline(paper[f"{name}.kl"].value, ls=":", color=look["color"])
        axes.plot([], [], **look)
    by_hand = ours[f"casino.n{n}.linear_filter.kl"].value
    axes.axhline(by_hand, lw=1, **plots.style("linear_filter"))
    axes.set(title=f"$N = {n}$", xlabel="Training step")
for line, label in (".-", "Live"), ("--", "Recorded"), (":", "Published"):
    both[1].plot([], [], line, color=plots.GRAY, label=label)
both[0].set(ylabel="Validation KL (nats)")
plots.legend(figure)
page.figure(
    figure,
    "Learning curves on casinos with $N$ loaded dice, as the KL from the Bayes filter's prediction. "
    "Dotted lines are the paper's final test values. No gradient uses this KL: it only chooses the weight decay.",
    alt="Validation KL against training steps for two casinos. The LSTM ends lowest. The linear RNN "
    "ends near the hand-built filter with one loaded die, and well above it with more.",
)

# %% [markdown]
# The paper's Table 1 lists its weight decays, and is unreadable in our copy but for scraps such as
# $10^{-7}$. Nor do we know the form of the penalty; ours is the weight times the sum of the squared
# parameters. The `long` profile tries three weights in pilot runs a fifth as long as the real one, and
# keeps the one with the least validation KL. As in the paper, one choice serves all the random models.
# The `paper` profile takes $10^{-7}$ throughout, and the others use none.

# %% tags=["hide-input"]
chosen = {
    name: cell
    for found in (recorded, live)
    for name, cell in found.items()
    if "pilot_kls" in cell.curves
}
page.table(
    [
        {
            "Network": plots.METHODS[name.split(".")[2]][0],
            "Task": f"N = {name[8]}" if "casino" in name else "random",
            "Chosen": number(cell.settings["weight_decay"], 1),
        }
        | {
            f"Pilot's KL × 10⁴ at: {number(decay, 1)}": f"{1e4 * kl:.2f}"
            for decay, kl in zip(
                cell.curves["pilot_decays"], cell.curves["pilot_kls"], strict=True
            )
        }
        for name, cell in chosen.items()
        if name.startswith(("casino", "random.h1"))
    ],
    "**Our own Table 1**, from the `long` profile.",
)


# %% [markdown]
# ## The casinos: Tables 2 and 3
#
# The methods in a row are scored on the same test sequences of 512 rolls. **Perplexity** is the
# exponential of the loss, so 6 is a blind guess.


# %% tags=["hide-input"]
def casino_table(methods, metric, *formatting, **parts):
    return [
        {"N": f"{n}, {source}"}
        | {
            plots.METHODS[m][0]: plus_minus(
                scores.get(f"casino.n{n}.{m}.{metric}"), *formatting, **parts
            )
            for m in methods
        }
        for n in range(1, 7)
        for source, scores in sources.items()
    ]


methods = "linear_rnn", "linear_filter", "lstm"
stderr = {s: sources[s]["casino.n1.bayes.perplexity"].stderr for s in sources}
page.table(
    casino_table(("bayes", *methods), "perplexity", 3, stderr=False),
    "**Table 2.** Mean perplexity ± its standard deviation over sequences. Our standard errors are "
    f"about {stderr['live']:.3f} live and {stderr['recorded']:.4f} recorded.",
    group=3,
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
    group=3,
)

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.8)
for method in methods:
    look = plots.style(method)
    theirs = [paper[f"casino.n{n}.{method}.kl"].value for n in range(1, 7)]
    axes.plot(range(1, 7), theirs, "s:", mfc="none", ms=8, color=look["color"])
    for source, dots in (
        ("recorded", {"marker": "o", **look}),
        ("live", {"marker": "x"}),
    ):
        found = {
            n: sources[source].get(f"casino.n{n}.{method}.kl")
            for n in range(1, 7)
        }
        found = {n: kl for n, kl in found.items() if kl}
        dots = {"ls": "", "color": plots.BLACK} | dots
        plots.estimates(axes, list(found), list(found.values()), **dots)
for dots, label in ("o", "Recorded"), ("x", "Live"), ("s:", "Published"):
    face = "none" if label == "Published" else plots.GRAY
    axes.plot([], [], dots, mfc=face, color=plots.GRAY, label=label)
axes.set(xlabel="Loaded dice, $N$", ylabel="KL (nats)", yscale="log")
plots.legend(figure)
page.figure(
    figure,
    "Table 3, drawn. Ours have bars of two standard errors, which the markers mostly hide. The "
    "trained linear RNN matches the hand-built filter with one loaded die, and then falls behind it.",
    alt="KL against the number of loaded dice, ours and published. The LSTM is lowest, the "
    "hand-built filter is next, and the linear RNN rises fastest.",
    name="kl_against_n",
)

# %% [markdown]
# Is the linear RNN's gap an effect of our short schedule? To find out, we also recorded it on the
# published protocol, from the same initial weights, and scored it on the same test sequences.

# %%
to_the_letter = page.recorded("paper", "casino.*.linear_rnn")

# %% tags=["hide-input"]
by_protocol = {
    "Our schedule": sources["recorded"],
    "Published protocol": estimates(to_the_letter),
    "In the paper": paper,
}
page.table(
    [
        {"N": name[8]}
        | {
            f"KL × 10⁴: {label}": plus_minus(
                kls[f"{name}.kl"], 2, 1e-4, spread=False
            )
            for label, kls in by_protocol.items()
        }
        | {
            f"Training steps: {label}": number(int(run.curves["steps"][-1]))
            for label, run in (
                ("Our schedule", recorded[name]),
                ("Published protocol", cell),
            )
        }
        for name, cell in to_the_letter.items()
    ],
    "The linear RNN's recorded runs on each schedule, with the test set's standard errors in brackets. "
    "The published protocol stops by itself. Its weight decay of 10⁻⁷ is our guess.",
)

# %% [markdown]
# Far longer training ends in almost the same place. The gap belongs to the network, not to the schedule.
#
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
        formatting = (2, 1e-4) if suffix.endswith("kl") else (3,)
        found = scores.get(f"{task}.{suffix}")
        row[column] = plus_minus(
            found and linmem.Estimate(found.value), *formatting
        )
    return row


readings = {"random": "as stated", "random_swapped": "swapped"}
groups = {"Published": (paper, "random")} | {
    f"{source.capitalize()}, {words}": (sources[source], reading)
    for source in ("recorded", "live")
    for reading, words in readings.items()
}
page.table(
    [
        random_row(f"{label}, {k}", scores, f"{reading}.h{k}")
        for label, (scores, reading) in groups.items()
        for k in range(1, 6)
    ],
    "**Table 4**, and our five draws under each reading of its sizes. In our copy of the paper, the "
    "Bayes perplexity of model 3 repeats a KL from the same row; its neighbors give its true size.",
    group=5,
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
    symbols = np.array(
        linmem.sample(hmm, 512, sizes.probe_sequences, key=stream(seed, "fit"))[1]
    )
    bayes = linmem.Predictor(linmem.BayesFilter(hmm), linmem.BeliefReadout(hmm))
    log_p = rows_of(bayes(symbols)[lags - 1 :])
    p, hot = np.exp(log_p), np.eye(hmm.n_symbols)
    X = np.hstack(
        [hot[symbols[lags - 1 - k : -1 - k].ravel()] for k in range(lags)]
    )
    solve, terms, step = np.linalg.pinv(X.T @ X, 1e-9), 0, log_p
    for _ in range(4):  # Least squares, and then quasi-Newton steps on the KL.
        terms += solve @ (X.T @ step)
        log_q = scipy.special.log_softmax(X @ terms, axis=1)
        step = (p - np.exp(log_q)) / p.mean(0)
    return (p * (log_p - log_q)).sum(1).mean()


draws = range(1, sizes.random_draws + 1)
tasks = [f"{reading}.h{k}" for reading in readings for k in draws]
floors = {task: floor(TASKS[task].hmm) for task in tasks}
page.report({f"{task}.plain_readout_floor.kl": kl for task, kl in floors.items()})

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.6)
for method in "linear_rnn", "linear_filter":
    kls = [
        sources["recorded"].get(f"{task}.{method}.kl", [np.nan])[0]
        for task in tasks
    ]
    axes.plot(range(len(tasks)), kls, "o", **plots.style(method))
axes.plot(floors.values(), "_", ms=22, color=plots.BLACK, label="The floor")
theirs = [paper[f"random.h{k}.linear_rnn.kl"].value for k in range(1, 6)]
axes.axhspan(
    min(theirs),
    max(theirs),
    color=plots.ORANGE,
    alpha=0.2,
    lw=0,
    label="Published linear RNNs",
)
axes.set_xticks(range(len(tasks)), labels=2 * [str(k) for k in draws])
axes.axvline(len(draws) - 0.5, color=plots.GRAY, lw=0.8)
axes.set(
    xlabel="Our draws: at the stated sizes (left) and swapped (right)",
    ylabel="KL (nats)",
    yscale="log",
)
plots.legend(figure, 2)
page.figure(
    figure,
    "Each model's floor, beside the recorded networks and filters. The filter's readout "
    "is a mixture, so the floor does not bind it.",
    alt="For ten random models, the trained linear RNN's KL lies a little above the floor. At the "
    "stated sizes every floor is above the published range.",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(4)
short, full = (
    np.array([by_protocol[label][f"{name}.kl"].value for name in to_the_letter])
    for label in ("Our schedule", "Published protocol")
)
page.verdict(
    "The linear RNN's gap on the casinos is not an effect of our short schedule.",
    (short / full).max() < 1.15,
    f"In the records, our schedule's KLs are {span(short / full)} times those of the published "
    "protocol. We allow 1.15, as for Table 3.",
)
stated, swapped = (
    [floors[f"{reading}.h{k}"] for k in draws] for reading in readings
)
page.verdict(
    "At the stated sizes, no linear RNN with this readout reaches Table 4's KLs on our draws.",
    min(stated) > max(theirs),
    f"The floors are {span(stated, 2)}, against the published {span(theirs, 2)}. "
    f"With the sizes swapped they are {span(swapped, 2)}.",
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
rnn = cells["casino.n1.linear_rnn"].training().trained()
rolls = np.array(rolls[:, 0])
changed = rolls.copy()
changed[100] = (rolls[100] + 1) % 6
moved = abs(rnn(changed) - rnn(rolls)).max(axis=1)  # Entry t is for roll t + 1.
page.check("No prediction up to that roll's own moves", moved[:100].max(), 1e-6)
print(f"The next one moves by {moved[100]:.2f}.")
