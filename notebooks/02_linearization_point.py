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
# # 2. The linearization point
#
# Paper A claims that a *linear* recurrence, built by hand from the model, predicts the casino's
# rolls almost as well as the Bayes filter. The recipe is to replace the filter's one nonlinear
# function with a tangent. That leaves a single choice, where to take the tangent, and the choice
# matters more than one might expect.

# %% tags=["parameters"]
profile = "quick"
seed = 0

# %%
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

import linmem
from linmem_book import plots, tables
from linmem_book.claims import noise, rules
from linmem_book.page import Page
from linmem_book.prose import number

page = Page(profile, seed=seed)
sizes = page.sizes


# %% [markdown]
# ## A filter without the curve
#
# The [last chapter](01_bayes_filter.ipynb) wrote the Bayes filter as
# $\alpha_t = f(\alpha_{t-1}) + \ell(x_t)$. The vector $\alpha_t$ holds the log odds of each loaded die
# against the fair one, $\ell(x_t)$ is the evidence of roll $x_t$, and $f$ allows for a switch of dice.
# Pick a point $\alpha^*$, and let $J$ be the Jacobian of $f$ there. The **linearized filter** is
#
# $$
# \tilde\alpha_t = f(\alpha^*) + J\,(\tilde\alpha_{t-1} - \alpha^*) + \ell(x_t).
# $$
#
# This is a linear recurrent network with one unit for each loaded die. Its recurrent weights are
# $J$, its input embedding is $\ell$, and the rest is a bias. To predict the next roll, we treat
# $\tilde\alpha_t$ as a belief and take $\operatorname{softmax}([0, \tilde\alpha_t])\, T E$, with $T$
# and $E$ the transition and emission matrices. The filter starts at its point, $\tilde\alpha_0 = \alpha^*$.
# (That readout and that start are our reconstruction.)


# %%
def logratio(b):
    return jnp.log(b[1:] / b[0])


def linearized_filter(hmm, point, rolls):
    def f(alpha):
        return logratio(jax.nn.softmax(jnp.append(0, alpha)) @ hmm.transition)

    def step(alpha, evidence):
        alpha = f(point) + J @ (alpha - point) + evidence
        return alpha, alpha

    J, evidence = jax.jacobian(f)(point), logratio(hmm.emission).T[rolls]
    return jax.lax.scan(step, point, evidence)[1]


# %%
one, two = (linmem.casino(n, uniform_start=True) for n in (1, 2))
with jax.enable_x64():
    point = jnp.array([-1.0, -2.0])
    _, rolls, _ = linmem.sample(
        two, 1_000, key=linmem.key_for(seed, "illustration")
    )
    library, _ = linmem.run(
        linmem.LinearizedFilter(two, point, from_point=True), rolls
    )
    gap = abs(linearized_filter(two, point, rolls) - library[:, 1:]).max()
page.check("The library's `LinearizedFilter` equals these lines", gap, 1e-10)

# %% [markdown]
# ## The loss over $\alpha^*$
#
# We score a filter by how far its prediction $q_t$ of the next roll is from the Bayes filter's
# $p_t$. The measure is the **KL divergence**, averaged over steps:
#
# $$
# \mathrm{KL} = \operatorname{mean}_t \sum_x p_t(x) \log \frac{p_t(x)}{q_t(x)}.
# $$
#
# It is the log-likelihood that each roll loses, in **nats** (natural logarithms; a nat is 1.44 bits), and it is 0 only for a perfect match.
# Paper A chooses $\alpha^*$ to minimize the cross-entropy, which is this plus a constant.
#
# Two guesses come to mind. One is $\alpha^* = 0$, where all dice are equally likely. The other is
# the **stationary point**, the log ratios of the dice's long-run frequencies. It is where the belief
# settles without evidence, so $f$ leaves it fixed. With one loaded die we can simply try every point.


# %%
def fitted(hmm, starts):
    """L-BFGS, first from the stationary point. The store keeps the result for later chapters."""
    fit, key = (
        linmem.stored(linmem.fit_linearization),
        linmem.key_for(seed, "fit"),
    )
    return fit(
        hmm,
        key=key,
        sequences=sizes.fit_sequences,
        starts=starts,
        from_point=True,
    )


def loss_on_other_rolls(hmm, sequences):
    key = linmem.key_for(seed, "illustration")
    paths = linmem.sample(hmm, 512, sequences, key=key)
    return linmem.kl_objective(hmm, paths, from_point=True)


# %% tags=["analysis"]
fit, loss = fitted(one, 4), loss_on_other_rolls(one, sizes.fit_sequences)
grid = np.linspace(-3.5, 3, 5 * sizes.grid_points)
losses = [loss(np.array([a])) for a in grid]

# %% tags=["hide-input"]
stationary = float(logratio(one.stationary())[0])
ends = sorted(
    {round(float(descent.points[-1, 0]), 2) for descent in fit.descents}
)

figure, axes = plots.panels()
axes.semilogy(grid, losses, color=plots.BLACK)
for points, method, label in [
    (ends, "linear_filter", "Where the optimizer ends"),
    ([stationary], "linear_filter_stationary", "The stationary point"),
    ([0.0], "linear_filter_zero", "0"),
]:
    heights = np.interp(points, grid, losses)
    axes.plot(points, heights, "o", ms=8, color=plots.color(method), label=label)
axes.set(xlabel=r"Linearization point $\alpha^*$", ylabel="KL (nats)")
plots.legend(figure)
page.figure(
    figure,
    "One loaded die. The loss has two valleys, and both natural guesses sit on the ridge between "
    "them. The curve is drawn on other sequences than the optimizer saw.",
    alt="The KL against the linearization point: a W-shaped curve with two minima of nearly equal "
    "depth. The stationary point and zero lie near the local maximum between them.",
)
page.glue(
    valleys=" and ".join(number(end) for end in ends),
    steepest=grid[
        np.argmax([linmem.LinearizedFilter(one, a).jacobian[0, 0] for a in grid])
    ],
)

# %% [markdown]
# Why two valleys? The function $f$ is S-shaped, and steepest near {glue:text}`steepest`. Both
# guesses are close to there. A tangent at the steepest point overshoots the curve on both sides, so
# that filter forgets too slowly and grows overconfident. The line that serves best over the whole
# range is flatter, and an S has a tangent of that slope on *each* side of its middle. The
# optimizer's starts end at {glue:text}`valleys`. It pays to have more than one.
#
# Try it: drag $\alpha^*$ along the curve, and look for the two valleys.

# %% tags=["hide-input"]
rolls = linmem.sample(
    one, 5_000, key=linmem.key_for(seed, "illustration")
).observations
data = {
    "T": one.transition.tolist(),
    "E": one.emission.tolist(),
    "rolls": rolls.tolist(),
}
page.interactive(
    "tangent",
    data | {"color": plots.color("linear_filter")},
    "The tangent, the beliefs that it gives, and its KL over 5,000 rolls. A steep tangent overshoots, and a flat one forgets too soon.",
)

# %% [markdown]
# Here is the optimizer's best point at work.

# %% tags=["hide-input"]
dice, rolls, _ = linmem.sample(one, 300, key=linmem.key_for(seed, "illustration"))
figure, axes = plots.panels(height=3)
plots.shade(axes, np.asarray(dice) > 0, "Loaded die on the table")
for method, memory, width in [
    ("bayes", linmem.BayesFilter(one), 2.6),
    (
        "linear_filter",
        linmem.LinearizedFilter(one, fit.point, from_point=True),
        1.2,
    ),
]:
    belief = jax.nn.softmax(linmem.run(memory, rolls).features)[:, 1]
    faded = {"alpha": 0.35} if method == "bayes" else {}
    axes.plot(np.arange(1, 301), belief, lw=width, **plots.style(method), **faded)
axes.set(xlabel="Roll", ylabel="P(loaded | rolls so far)", ylim=(0, 1))
plots.legend(figure)
page.figure(
    figure,
    "A single linear unit and a softmax follow the exact belief closely.",
    alt="The belief that the loaded die is in use over 300 rolls. The linearized filter's line "
    "lies almost on top of the Bayes filter's.",
    name="answer",
)

# %% [markdown]
# With two loaded dice, $\alpha^*$ has two coordinates and the loss is a surface.

# %% tags=["analysis"]
fit_two, loss = fitted(two, 4), loss_on_other_rolls(two, sizes.fit_sequences // 4)
grid = np.linspace(-4.5, 2, sizes.grid_points)
surface = np.array([[loss(np.array([a, b])) for a in grid] for b in grid])

# %% tags=["hide-input"]
figure, axes = plots.panels(height=4.8)
levels = np.geomspace(surface.min(), surface.max(), 16)
filled = axes.contourf(
    grid, grid, surface, levels, norm=LogNorm(), cmap="Greys", alpha=0.75
)
figure.colorbar(
    filled, label="KL (nats)", ticks=[1e-3, 3e-3, 1e-2, 3e-2], format="%g"
)
for descent in fit_two.descents:
    axes.plot(*descent.points.T, ".-", color=plots.RED, lw=1, label="A descent")
    axes.plot(
        *descent.points[0], "o", mfc="white", color=plots.RED, label="Its start"
    )
axes.plot(*fit_two.point, "*", ms=16, color=plots.BLUE, label="The best end")
axes.set(xlabel=r"$\alpha^*_1$", ylabel=r"$\alpha^*_2$", aspect="equal")
plots.legend(figure)
page.figure(
    figure,
    "Two loaded dice, and the optimizer's four paths. One starts near the stationary point and "
    "one at 0. The deepest valley treats the two dice alike; a start elsewhere can end in a "
    "shallower one that favors one die.",
    alt="A contour map of the KL over two coordinates, with four optimizer paths. The best ends on "
    "the diagonal, at negative values of both coordinates.",
)

# %% [markdown]
# ## The experiment
#
# Now every casino, from $N = 1$ loaded die to $N = 6$. For each we fit $\alpha^*$ on
# {glue:text}`fit_sequences` sequences of 512 rolls, and score it on {glue:text}`test_sequences`
# others. We descend from the stationary point alone, which gives the paper's figures; the
# [last section](#what-the-paper-leaves-unsaid) says how we chose that. For scale we add a filter with no memory, which applies Bayes' rule to the last roll alone.
#
# `linmem.sweep` scores every method on every task, and returns a pandas table. A method is a
# function that builds a memory for a task, from a random key if it needs one.

# %% tags=["record"]
tasks = {
    f"casino.n{n}": linmem.casino(n, uniform_start=True) for n in sizes.casinos
}


def linearized_at(point_of):
    return lambda hmm, key: linmem.LinearizedFilter(
        hmm, point_of(hmm), from_point=True
    )


def stationary_point(hmm):
    return np.log(hmm.stationary()[1:] / hmm.stationary()[0])


methods = {
    "bayes": lambda hmm, key: linmem.BayesFilter(hmm),
    "linear_filter": linearized_at(lambda hmm: fitted(hmm, 1).point),
    "linear_filter_stationary": linearized_at(stationary_point),
    "linear_filter_zero": linearized_at(lambda hmm: 0.0),
    "memoryless": lambda hmm, key: linmem.MemorylessFilter(hmm),
}
results = linmem.sweep(
    tasks, methods, seeds=[seed], test_size=sizes.test_sequences
)

# %%
live = page.summarize(results)
kl = live.pivot(index="task", columns="method", values="kl")
# The share that is kept of what the Bayes filter gains over no memory.
kept = 1 - kl["linear_filter"] / kl["memoryless"]
for task, share in kept.items():
    page.report(task, "linear_filter", percent_kept=100 * share)

# %% [markdown]
# The paper scores on 50,000 sequences. We have done that too, once, and kept a **record** of it. Here
# and in later chapters, *recorded* marks such a result, and *live* one that this build computed.

# %%
recorded = page.recorded("long", tasks, methods, fitted=["linear_filter"])

# %% tags=["hide-input"]
page.glue(fit_sequences=sizes.fit_sequences, test_sequences=sizes.test_sequences)
scores = pd.concat([live, recorded, tables.published(tasks, methods)])
scores["N"] = [tasks[task].n_states - 1 for task in scores["task"]]

figure, axes = plots.panels(height=3.8)
plots.scores(
    axes,
    scores.query("source == 'live' and method != 'bayes'"),
    "N",
    "kl",
    marker="o",
)
paper = scores.query("source == 'published' and method == 'linear_filter'")
axes.plot(
    "N", "kl", "s", data=paper, mfc="none", color=plots.BLUE, label="Published"
)
axes.set(
    xlabel="Loaded dice, $N$",
    ylabel="KL (nats)",
    yscale="log",
    xticks=scores["N"].unique(),
)
plots.legend(figure)
page.figure(
    figure,
    "The fitted point against the two guesses, on the live test sequences. Bars of two standard errors are "
    "drawn, but are mostly smaller than the markers.",
    alt="KL against the number of loaded dice, for each filter and as published.",
)

# %% [markdown]
# Paper A reports these filters in its Tables 2 and 3. Table 2 gives **perplexity**, the exponential
# of the mean of $-\log q_t(x_{t+1})$ over a sequence. Guessing at random scores 6, and lower is
# better. (The paper's formula omits the logarithm; its numbers do not.)

# %% tags=["hide-input"]
shown = scores.query("method in ['bayes', 'linear_filter']")
page.table(
    tables.beside_published(shown, "N", "perplexity", 3, places=4),
    "**Table 2, the filters' columns.** Perplexity, ± its standard deviation over sequences. Ours is the recorded one.",
)
page.table(
    tables.beside_published(shown.query("method != 'bayes'"), "N", "kl", 2, 1e-4),
    "**Table 3, the filter's column.** KL in units of 10⁻⁴ nats, ± its standard deviation over rolls. The paper does not say "
    "what its ± is over; these readings match its sizes. Standard errors are in `results.csv`.",
)

# %%
fits = {hmm.n_states - 1: fitted(hmm, 1) for hmm in tasks.values()}

# %% tags=["hide-input"]
points = {
    "N": list(fits),
    "Mean coordinate of α*": [
        number(each.point.mean()) for each in fits.values()
    ],
    "The optimizer converged": [
        "yes" if each.converged else "no" for each in fits.values()
    ],
}
page.table(pd.DataFrame(points), "The points behind the live rows.")

# %% [markdown]
# ## What the paper leaves unsaid
#
# The paper does not say how the casino starts, or how the filter does. The casino's first die could be
# uniform, or drawn from the stationary distribution. The filter could start at its point, or from the
# casino's own start, as the Bayes filter does. Only the first few rolls of 512 are affected, but a wrong start
# costs so much on those that it shows in the mean. We score all four combinations at the same $\alpha^*$.

# %% tags=["analysis"]
multiples = {}
for task, hmm in tasks.items():
    n, (paper,) = hmm.n_states - 1, rules.theirs(task, "linear_filter", "kl")
    for casino_start in "uniform", "stationary":
        casino = linmem.casino(n, uniform_start=casino_start == "uniform")
        both = {
            "its point": lambda hmm, key, n=n: linmem.LinearizedFilter(
                hmm, fits[n].point, from_point=True
            ),
            "the casino's": lambda hmm, key, n=n: linmem.LinearizedFilter(
                hmm, fits[n].point
            ),
        }
        found = linmem.sweep(
            {task: casino}, both, seeds=[seed], test_size=sizes.test_sequences
        )
        for row in found.itertuples():
            multiple = noise.Result(row.kl / paper, row.kl_stderr / paper)
            multiples[casino_start, row.method, n] = multiple
combinations = pd.Series({k: x.value for k, x in multiples.items()}).unstack()

deepest = {"linear_filter_deepest": linearized_at(lambda hmm: fit.point)}
deepest = linmem.sweep(
    {"casino.n1": one}, deepest, seeds=[seed], test_size=sizes.test_sequences
)
gain = page.summarize(deepest)["kl"].item() / kl["linear_filter"]["casino.n1"]

# %% tags=["hide-input"]
table = combinations.map("{:.2f}".format).add_prefix("N = ")
page.table(
    table.rename(lambda start: f"The casino starts {start}", level=0).rename_axis(
        ["Casino", "The filter's start"]
    ),
    "The live KL as a multiple of Table 3's, for each pair of starts.",
)
page.glue(
    first_valley=fits[1].point[0], deepest=fit.point[0], gain=number(gain, 2)
)

# %% [markdown]
# **We chose our starts by this comparison**, so the match with Table 3 is evidence for them, and not a blind test. One
# row fits all six casinos, and it also gives the spreads after the ± signs, which we did not choose by.
#
# We chose the optimizer's start in the same way. With one loaded die, a descent from the stationary point ends at
# {glue:text}`first_valley`, and gives the published KL. The best of four starts ends at {glue:text}`deepest`, with
# {glue:text}`gain` times that KL. So the paper's figure for $N = 1$ seems to be a local minimum, and not the best
# that the filter can do.

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(2)
guesses = (
    kl[["linear_filter_zero", "linear_filter_stationary"]].min(axis=1)
    / kl["linear_filter"]
)
page.verdict(
    "The point is worth optimizing.",
    lambda x: all(
        x[task, guess] > 1.25 * x[task, "linear_filter"]
        for task in tasks
        for guess in ("linear_filter_zero", "linear_filter_stationary")
    ),
    f"The better of the two guesses has {guesses.min():.1f} to {guesses.max():.1f} times the "
    "fitted point's KL. We ask for 1.25.",
    on=noise.results(live, "kl"),
)


def misses(values):
    """For each pair of starts, its largest miss of Table 3 over the casinos."""
    return {
        pair: max(abs(values[*pair, n] - 1) for n in combinations)
        for pair in combinations.index
    }


def ours_fit_best(values):
    found = misses(values)
    return found.pop(chosen) < min(0.02, *found.values())


chosen, worst = ("uniform", "its point"), abs(combinations - 1).max(axis=1)
page.verdict(
    "Table 3 comes from a uniform start of the casino, and a filter that starts at its point.",
    ours_fit_best,
    f"That pair misses by {worst[chosen]:.1%} at most, and the next best by "
    f"{worst.drop(chosen).min():.1%}. We ask that it be the best, and within 2%.",
    on=multiples,
)

# %% [markdown]
# The [next chapter](03_error_bound.ipynb) asks what can be *proved* about the error.
#
# ## Exercises
#
# **1.** Suppose that the casino picks a die afresh for each roll, so that all rows of $T$ are equal.
# What is $J$, and how good is the linearized filter?
#
# ```{dropdown} Solution
# $bT$ no longer depends on $b$, so $f$ is constant and $J = 0$. A constant is its own tangent, so
# the filter is exact for every $\alpha^*$.
# ```

# %% tags=["hide-cell"]
afresh = linmem.HMM([[0.7, 0.3], [0.7, 0.3]], one.emission)
linear = jax.nn.softmax(
    linmem.run(linmem.LinearizedFilter(afresh, 2.0), rolls).features
)
exact = jnp.exp(linmem.run(linmem.BayesFilter(afresh), rolls).features)
page.check("The linearized filter is exact", abs(linear - exact).max(), 1e-5)

# %% [markdown]
# **2.** With one loaded die, $J$ is a number, and a roll's evidence fades like $J^k$ after $k$ more
# rolls. Find its half-life at the optimum and at the stationary point.
#
# ```{dropdown} Solution
# Solve $J^k = 1/2$, as the cell below does. The optimum forgets sooner. A linear filter cannot
# saturate, so a shorter memory is its only guard against overconfidence.
# ```

# %% tags=["hide-cell"]
for name, point in (
    ("the optimum", fit.point),
    ("the stationary point", stationary),
):
    J = float(linmem.LinearizedFilter(one, point).jacobian[0, 0])
    print(
        f"At {name}, J = {J:.2f} and the half-life is {np.log(0.5) / np.log(J):.1f} rolls."
    )

# %% [markdown]
# ## Sources and further reading
#
# The filter and its tables are Paper A's {cite}`paper_a`. Kalman's filter {cite}`kalman1960` is the classic linear one, and is
# exact when the model is linear and Gaussian. Its extended form takes a new tangent at every step; taking just one is what keeps
# this filter linear. [Chapter 11](11_ladder.ipynb) tries Kalman's on the casinos.
