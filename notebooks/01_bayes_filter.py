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
# # 1. The Bayes filter
#
# To predict a sequence that comes from a hidden Markov model, it is enough to remember one thing:
# how probable each hidden state is now. The **Bayes filter** keeps that belief up to date, exactly.
# It is the standard against which this book measures every linear memory.
#
# This chapter builds the filter, and then rewrites it so that all of its nonlinearity sits in a
# single function. That function turns out to be nearly straight where it is used most.

# %% tags=["parameters"]
profile = "quick"
n_loaded = 1  # Loaded dice in the casino, from 1 to 6.
seed = 0

# %%
import itertools

import jax
import numpy as np
import pandas as pd

import linmem
from linmem_book import plots
from linmem_book.claims import noise
from linmem_book.page import Page

page = Page(profile, n_loaded=n_loaded, seed=seed)

# %% [markdown]
# Every chapter begins so. Its `profile` says how much to compute, and `page` is what it shows figures, tables and checks through.
# You can skip the code and still follow the text.
#
# ## The dishonest casino
#
# A casino rolls a fair die most of the time. Now and then it switches, unseen, to a loaded die that
# shows one face half of the time. You see only the rolls. Which die is on the table?
#
# A **hidden Markov model** (HMM) says this with two matrices. The transition matrix $T$ holds the
# probability $T_{ij}$ that state $i$ is followed by state $j$. The emission matrix $E$ holds the
# probability $E_{ix}$ that state $i$ shows symbol $x$. Each row sums to 1. States count from 0, and
# state 0 is the fair die.
#
# Later chapters use $N$ loaded dice, up to six. The first favors sixes, the second fives, and so on, and each shows its other faces with probability
# 0.1. The fair die stays with probability 0.95, and otherwise gives way to any loaded one alike. A loaded die stays with 0.9, and otherwise
# gives way to the fair one.

# %%
casino = linmem.casino(n_loaded, uniform_start=True)
T, E = casino.transition, casino.emission

# %% tags=["remove-input"]
matrices = {
    "Next die (T)": pd.DataFrame(T, columns=casino.states).map("{:.3g}".format),
    "Face (E)": pd.DataFrame(E, columns=casino.symbols).map("{:.2f}".format),
}
page.table(
    pd.concat(matrices, axis=1).set_axis(pd.Index(casino.states, name="Die")),
    "The casino. Paper A prints the one with two loaded dice. The other sizes are our "
    "reconstruction, and so is the start: each die is as likely as any other to be the first.",
)


# %% [markdown]
# ## Predict, then update
#
# The **belief** $b_t$ is the row vector of the states' probabilities given the rolls
# $x_1, \dots, x_t$. Each roll changes it in two moves. First the die may have been switched, which
# turns $b_{t-1}$ into $b_{t-1} T$. Then Bayes' rule weighs each die by how well it explains the roll:
#
# $$
# b_t \;\propto\; (b_{t-1} T) \odot E_{:,x_t}.
# $$
#
# Here $\odot$ multiplies entry by entry, $E_{:,x}$ is column $x$ of $E$, and $\propto$ means
# "divided by its sum". For the first roll, the starting distribution takes the place of $b_0 T$.


# %%
def bayes_filter(rolls):
    prior, beliefs = casino.initial, []
    for x in rolls:
        belief = prior * E[:, x]  # Weigh each die by the roll.
        belief /= belief.sum()
        beliefs.append(belief)
        prior = belief @ T  # The die may be switched.
    return np.array(beliefs)


dice, rolls, _ = linmem.sample(
    casino, 20_000, key=linmem.key_for(seed, "illustration")
)
dice, rolls = np.asarray(dice), np.asarray(rolls)
beliefs = bayes_filter(rolls)

# %% tags=["hide-input"]
shown = 300
steps = np.arange(1, shown + 1)
figure, (top, bottom) = plots.panels(
    2, height=3.6, sharex=True, height_ratios=[1, 2]
)
top.scatter(steps, rolls[:shown] + 1, s=5, color=plots.GRAY)
top.set(ylabel="Face", yticks=[1, 6], ylim=(0.4, 6.6))
for axes in top, bottom:
    plots.shade(axes, dice[:shown] > 0, "A loaded die is on the table")
bottom.plot(steps, 1 - beliefs[:shown, 0], lw=1.3, **plots.style("bayes"))
bottom.set(xlabel="Roll", ylabel="P(loaded | rolls so far)", ylim=(0, 1))
plots.legend(figure)
page.figure(
    figure,
    "The filter sees the dots and never the shading. Its belief jumps with each suspicious face and "
    "drains away without one. It trails each switch, and a lucky run of the fair die fools it: "
    "the best possible filter is still often unsure.",
    alt="Dice rolls above the filter's belief that a loaded die is in use. The belief tends to be "
    "high in the shaded stretches where one is.",
)

# %% [markdown]
# The belief is all that the past can tell us about the future. The next roll has the distribution
# $b_t T E$, and no predictor can do better on average.
#
# Is the loop right? By definition, the belief sums over every path that the dice could have taken.
# For a few rolls we can afford that sum. We also check the library's filter, which the rest of the
# book uses. Like every memory in the book it is run by `linmem.run`, and it returns logarithms.

# %%
by_paths = np.zeros(casino.n_states)
for path in itertools.product(range(casino.n_states), repeat=5):
    moves, shows = T[path[:-1], path[1:]], E[path, rolls[:5]]
    by_paths[path[-1]] += casino.initial[path[0]] * moves.prod() * shows.prod()
by_paths /= by_paths.sum()

with jax.enable_x64():
    library = np.exp(linmem.run(linmem.BayesFilter(casino), rolls).features)

page.check(
    "The loop equals the sum over paths", abs(beliefs[4] - by_paths).max(), 1e-12
)
page.check("The library equals the loop", abs(beliefs - library).max(), 1e-12)


# %% [markdown]
# ## The same filter, in log ratios
#
# The loop is not linear, because it multiplies by the evidence and divides by a sum. Both go away
# if we track how each state compares with state 0, on a log scale. For a positive vector $b$ over
# $n$ states, define its $n - 1$ **log ratios**
#
# $$
# \operatorname{logratio}(b)_i = \log \frac{b(i)}{b(0)}, \qquad i = 1, \dots, n - 1.
# $$
#
# The sum cancels in each ratio, and the product becomes an addition. Nothing is lost: from
# $\alpha = \operatorname{logratio}(b)$ we get back $b = \operatorname{softmax}([0, \alpha])$.
# The filter is now
#
# $$
# \alpha_t = f(\alpha_{t-1}) + \ell(x_t),
# $$
#
# $$
# \begin{aligned}
# \ell(x) &= \operatorname{logratio}(E_{:,x}), \\
# f(\alpha) &= \operatorname{logratio}\big(\operatorname{softmax}([0, \alpha])\, T\big).
# \end{aligned}
# $$
#
# It starts from $\alpha_1$, the starting distribution's log ratios plus $\ell(x_1)$.
# The evidence $\ell(x_t)$ is a table look-up that is simply added, just as a recurrent network adds
# an embedding of its input. **All that is nonlinear is $f$**, which accounts for a possible switch.
# (This is Paper A's Lemma 2.1. We have only that paper's appendix, so this statement of it is our
# reconstruction.)


# %%
def logratio(b):
    return np.log(b[1:] / b[0])


def f(alpha):
    return logratio(np.exp([0, *alpha]) @ T)  # The softmax's sum would cancel.


alphas = [logratio(casino.initial) + logratio(E[:, rolls[0]])]
for x in rolls[1:]:
    alphas.append(f(alphas[-1]) + logratio(E[:, x]))
alphas = np.array(alphas)

gap = abs(alphas - logratio(beliefs.T).T).max()
page.report(f"casino.n{n_loaded}", "log_ratios", largest_difference=gap)
print(f"The two forms differ by at most {gap:.0e}.")

# %% [markdown]
# ## How far from straight is $f$?
#
# We fit a line to $f$ along these rolls, and ask how much of its variance that explains.

# %%
inputs = np.c_[alphas, np.ones(len(alphas))]
outputs = np.array([f(alpha) for alpha in alphas])
misses = outputs - inputs @ np.linalg.lstsq(inputs, outputs)[0]
explained = 1 - misses.var(0).sum() / outputs.var(0).sum()
page.report(f"casino.n{n_loaded}", "f", variance_explained=explained)
# Its standard error comes from how much it varies between ten stretches of rolls.
unexplained = (misses**2).sum(1) / outputs.var(0).sum()
stderr = linmem.Estimate.of(
    [x.mean() for x in np.array_split(unexplained, 10)]
).stderr

# %% [markdown]
# With one loaded die, $\alpha$ is a single number: the log odds that the die is loaded. With more,
# we draw $f$ along the line on which all loaded dice are equally likely.

# %% tags=["hide-input"]
grid = np.linspace(-8, 6, 281)
curve = np.array([f(np.full(n_loaded, a))[0] for a in grid])
# Where the same total odds fall on that line.
visited = np.log(np.exp(alphas).mean(axis=1))
images = np.array([f(np.full(n_loaded, a))[0] for a in visited])
low, high = np.quantile(visited, [0.05, 0.95])
slope, intercept = np.polyfit(visited, images, 1)

figure, (top, bottom) = plots.panels(
    2, height=4.4, sharex=True, height_ratios=[3, 1]
)
top.axvspan(
    low, high, color=plots.SKY, alpha=0.2, lw=0, label="90% of the filter's time"
)
top.plot(grid, curve, color=plots.BLACK, lw=2, label="$f$")
top.plot(
    grid,
    slope * grid + intercept,
    color=plots.BLUE,
    ls="--",
    label="Least-squares line",
)
top.set(
    ylabel=r"$f(\alpha)$",
    ylim=(curve.min() - 1, curve.max() + 1),
    xlim=grid[[0, -1]],
)
bottom.hist(visited, bins=60, density=True, color=plots.GRAY, lw=0)
bottom.set(
    xlabel=r"$\alpha$: log odds of a loaded die",
    ylabel="Density",
)
plots.legend(figure)
page.figure(
    figure,
    "$f$ flattens at both ends: however sure we were, the die may just have been switched. But the "
    "filter is seldom that sure. The histogram shows where it goes, and there $f$ is close to a line.",
    alt="An S-shaped curve f and a straight line that nearly coincide over the range of log odds "
    "that the filter visits, shown by a histogram below.",
)

# %% [markdown]
# The same forgetting that bends $f$ also keeps $\alpha$ away from the bends. Each roll adds a bounded
# amount of evidence and each possible switch takes some away, so $\alpha$ stays in the middle.
#
# ## Verdict

# %% tags=["remove-input"]
page.judge(1)
page.verdict(
    "Where the casino's filter goes, that function is nearly linear.",
    lambda x: x["explained"] > 0.95,
    f"A linear fit explains {explained:.1%} of its variance along those rolls. We ask for 95%.",
    on={"explained": noise.Result(explained, stderr)},
)

# %% [markdown]
# The [next chapter](02_linearization_point.ipynb) replaces $f$ with a line and measures the damage.
#
# ## Exercises
#
# **1.** With one loaded die, find the two levels at which $f$ flattens out, in terms of $T$.
#
# ```{dropdown} Solution
# $f(\alpha) = \log \dfrac{T_{01} + T_{11} e^\alpha}{T_{00} + T_{10} e^\alpha}$ tends to
# $\log (T_{01} / T_{00})$ on the left and to $\log (T_{11} / T_{10})$ on the right. These are the
# odds one step after being certain. The cell below checks the left one.
# ```

# %% tags=["hide-cell"]
certainly_fair = f(np.full(n_loaded, -40.0))
page.check(
    "The left level is log(T₀₁/T₀₀)",
    abs(certainly_fair - logratio(T[0])).max(),
    1e-12,
)

# %% [markdown]
# **2.** Two coins are never switched ($T = I$). One shows heads 90% of the time and the other 10%.
# You see 2,000 heads and then 2,000 tails. What should the belief be? Why would the loop above get
# it wrong, even in float64?
#
# ```{dropdown} Solution
# The evidence cancels, so the belief is (0.5, 0.5). But halfway through, one coin is $9^{2000}$ times
# less likely than the other. That rounds to 0, and a 0 never recovers. Log ratios have no such
# trouble. The library notices when a probability is about to underflow and changes to logarithms,
# so it is right even in float32.
# ```

# %% tags=["hide-cell"]
coins = linmem.HMM(np.eye(2), [[0.9, 0.1], [0.1, 0.9]], initial=[0.5, 0.5])
last = np.exp(
    linmem.run(linmem.BayesFilter(coins), [0] * 2000 + [1] * 2000).features[-1]
)
page.check("The last belief is (0.5, 0.5)", abs(last - 0.5).max(), 1e-3)

# %% [markdown]
# ## Sources and further reading
#
# The filter is the forward algorithm of hidden Markov models, for which Rabiner's tutorial {cite}`rabiner1989` is the usual
# introduction. The dishonest casino comes from the textbook of Durbin et al. {cite}`durbin1998`. Its form in log ratios is
# from Paper A {cite}`paper_a`.
