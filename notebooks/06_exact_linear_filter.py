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
# # 6. When the filter is exactly linear
#
# Paper A's linear filter is an approximation, and it works because the state changes often. Paper B
# starts from the opposite end. It claims that when the state moves *deterministically*, a linear
# recurrence is not an approximation at all. It equals the Bayes filter, logit for logit.
#
# The state is still hidden: we do not know where it started. But nothing new becomes uncertain.

# %% tags=["parameters"]
profile = "quick"
seed = 0

# %%
import jax
import numpy as np
import pandas as pd

import linmem
from linmem_book import plots
from linmem_book.page import Page
from linmem_book.prose import number

page = Page(profile, seed=seed)
generator = np.random.default_rng(seed)
_ = np.seterr(divide="ignore", invalid="ignore")  # We take log 0 on purpose.


def model(successors, initial=None, leak=0.0, zeros=False):
    """Each state goes to its successor, but for a leak to anywhere. Emissions are random."""
    n = np.shape(successors)[-1]
    transition = (1 - leak) * np.eye(n)[np.array(successors)] + leak / n
    emission = np.random.default_rng([seed, n]).dirichlet([3, 3, 3], n)
    if zeros:
        emission[0] = 0.5, 0.5, 0
    initial = np.ones(n) / n if initial is None else initial
    return linmem.HMM(transition, emission, initial, transition_first=True)


def logits(make, hmm, paths, **options):
    with jax.enable_x64():
        return np.array(linmem.run(make(hmm, **options), *paths[1:]).features)


def lof(hmm, paths):
    return logits(linmem.BayesFilter, hmm, paths, normalized=False)


def distance(a, b):
    """The largest difference. It is infinite if only one of the two rules a state out."""
    return np.where(a == b, 0, abs(a - b)).max()


key = linmem.key_for(seed, "test")

# %% [markdown]
# ## The Bayes filter as logits
#
# Paper B writes the [Bayes filter](01_bayes_filter.ipynb) with one **logit** for each state, a
# log-probability up to a common constant. With transition matrix $T$, emission matrix $E$, start
# $\pi_0$ and observations $y_k$, its *optimal logit filter* (**LOF**) is
#
# $$
# w_k = \log\big(e^{w_{k-1}}\, T\big) + \log E_{:,y_k}, \qquad w_0 = \log \pi_0,
# $$
#
# where $\log$ and $\exp$ act on each entry. The belief is $\operatorname{softmax}(w_k)$. One convention
# differs from Paper A's: here the state moves once before the first observation.
#
# ## A permutation commutes with the logarithm
#
# What is nonlinear is the sum inside the logarithm, over the states $i$ that can lead to state $j$:
#
# $$
# \log \sum_i e^{w(i)}\, T_{ij}.
# $$
#
# If $T$ is a permutation, exactly one state leads to $j$. The sum has one term, and the logarithm undoes
# the exponential. Each logit just moves to its state's successor, which we write $P \cdot w$.
#
# ```{admonition} Theorem 4.4 (Paper B)
# If $T$ is a permutation, then $\;w_k = P \cdot w_{k-1} + \log E_{:,y_k}\;$ is LOF.
# ```

# %%
ring = model(successors=[1, 2, 3, 4, 0])
paths = linmem.sample(ring, 200, key=key)

w, linear = np.log(ring.initial), []
for y in np.array(paths.observations):
    w = w @ ring.transition + np.log(ring.emission[:, y])  # No exp of w.
    linear.append(w)

page.check(
    "The linear filter equals LOF", distance(linear, lof(ring, paths)), 1e-9
)

# %% tags=["hide-input"]
figure, axes = plots.panels(height=2.4)
beliefs = np.array(jax.nn.softmax(np.array(linear)[:50]))
image = axes.imshow(
    beliefs.T,
    cmap="Blues",
    vmin=0,
    vmax=1,
    aspect="auto",
    origin="lower",
    extent=(0.5, 50.5, -0.5, 4.5),
)
axes.plot(
    np.arange(1, 51),
    paths.states[:50],
    ".",
    color=plots.ORANGE,
    label="The true state",
)
axes.set(xlabel="Step $k$", ylabel="State", yticks=range(5))
figure.colorbar(image, label="Belief")
plots.legend(figure)
page.figure(
    figure,
    "A state goes round a ring of five. Each diagonal stripe is one guess at where it began, and has its "
    "own logit. The filter only adds up each guess's evidence, until one of them wins.",
    alt="A heat map of the belief over five states and fifty steps. Diagonal stripes fade until the one "
    "through the true states is left.",
)

# %% [markdown]
# Two extensions are immediate. With **actions**, each with its own permutation, use the one of the action
# just taken (Corollary 4.5). And a network that starts from **any** finite $w_0$, such as 0, can be put
# right by adding $P \cdot (\log \pi_0 - w_0)$ to its first input.
#
# ## When paths merge
#
# A deterministic $T$ need not be a permutation. In the chain $0 \to 1 \to 2 \to 2$, two states lead to
# state 2, so the sum has two terms again. But not for long. States 0 and 1 are **transient**: after
# $L = 2$ steps they are empty for good. Every deterministic map is like this. It drains its transient
# states within some $L$ steps, and permutes the rest, the **recurrent** states (Lemma 4.2).
#
# So the paper runs a linear recurrence with a matrix $A$ that permutes the recurrent states and leaves
# the transient ones alone. For the first $L$ steps, which depend on only $L$ observations, the
# input carries a correction that makes up the difference from LOF. After that, $c_k = 0$.
#
# $$
# \begin{aligned}
# w_k &= A \cdot w_{k-1} + \log E_{:,y_k} + c_k, \\
# c_k &= \log\big(e^{w_{k-1}}\, T\big) - A \cdot w_{k-1} \quad \text{for } k \le L.
# \end{aligned}
# $$
#
# We know this passage only from reading notes, so the formula is our rendering of it. Taken literally it
# has a flaw. On our chain $A$ is the identity:

# %%
chain = model(successors=[1, 2, 2])
paths = linmem.sample(chain, 4, key=key)

w, printed = np.log(chain.initial), []
for k, y in enumerate(np.array(paths.observations), start=1):
    correction = np.log(np.exp(w) @ chain.transition) - w if k <= 2 else 0
    w = w + correction + np.log(chain.emission[:, y])
    printed.append(w)
page.report(
    "exact", "as_reported", undefined_steps=np.isnan(printed).any(1).sum()
)

# %% [markdown]
# After one step state 0 is empty, and its logit is $-\infty$. At the second, its correction is
# $(-\infty) - (-\infty)$, which is not a number. The repair (ours) is to keep every logit finite, and to
# track the **support**, the set of states that are still possible, beside them. A logit outside the
# support is read as $-\infty$ and never enters a subtraction. That handles zeros in $\pi_0$ and $E$ too.

# %%
repaired = logits(linmem.ExactLinearFilter, chain, paths)

# %% tags=["remove-input"]
versions = {
    "LOF": lof(chain, paths),
    "As reported": printed,
    "Repaired": repaired,
}
steps = pd.Index([1, 2, 3, 4], name="k")
table = pd.concat(
    {name: pd.DataFrame(w, steps, [0, 1, 2]) for name, w in versions.items()},
    axis=1,
)
page.table(
    table.map(number).replace("undefined", "NaN"),
    "The logits of states 0, 1 and 2. One NaN is enough to spoil the softmax over all of them.",
)

# %% [markdown]
# ## Every case, checked
#
# We compare the library's filter with LOF in float64, on 16 sequences of 500 steps for each kind of
# model. The two must also rule out the same states.

# %%
start = 10 * generator.normal(size=5)
cases = {
    "permutation": (model([1, 2, 0, 4, 3]), 0.0),
    "actions": (model([[1, 2, 3, 4, 0], [1, 0, 2, 4, 3]]), 0.0),
    "any_start": (model([1, 2, 0, 4, 3]), start),
    "transient": (model([1, 2, 3, 4, 3]), start),
    "zeros": (model([1, 2, 3, 4, 3], [0.5, 0, 0.25, 0.25, 0], zeros=True), start),
}
gaps = {}
for name, (hmm, start) in cases.items():
    paths = linmem.sample(hmm, 500, 16, key=key)
    exact = logits(linmem.ExactLinearFilter, hmm, paths, start=start)
    gaps[name] = distance(exact, lof(hmm, paths))
    page.report("exact", name, largest_difference=gaps[name])

# %% tags=["hide-input"]
titles = {
    "permutation": "A permutation with two cycles",
    "actions": "A permutation for each action",
    "any_start": "A random w₀",
    "transient": "Transient states",
    "zeros": "Those, and zeros in π₀ and E",
}
table = {
    "Model": [titles.get(name, name) for name in cases],
    "L": [linmem.backbone(hmm).depth for hmm, _ in cases.values()],
    "Largest difference from LOF": [number(gap, 2) for gap in gaps.values()],
}
page.table(
    pd.DataFrame(table),
    "What is left is rounding, in logits that reach several hundred.",
)

# %% [markdown]
# ## How fast exactness is lost
#
# Now let the ring slip: with a small probability $\varepsilon$ at each step, the state goes somewhere else.
# We run the linear filter anyway, as if it did not. It never forgets, so after a slip it trusts stale
# evidence for as long again as it took to collect.


# %%
def apart(hmm, paths):
    """The distance between the two beliefs at each step: its mean and standard error."""
    filters = linmem.ExactLinearFilter(hmm, strict=False), linmem.BayesFilter(hmm)
    linear, bayes = (
        jax.nn.softmax(linmem.run(memory, *paths[1:]).features, axis=1)
        for memory in filters
    )
    gap = np.array(abs(linear - bayes).sum(1) / 2)
    return gap.mean(1), gap.std(1) / gap.shape[1] ** 0.5


drifts = {}
for epsilon in 1e-4, 1e-3, 1e-2:
    hmm = model([1, 2, 3, 4, 0], leak=epsilon * 5 / 4)
    drifts[epsilon] = apart(
        hmm, linmem.sample(hmm, 2_000, page.sizes.exact_runs, key=key)
    )

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.6)
shades = np.linspace(0.35, 1, len(drifts))
for shade, (epsilon, (mean, stderr)) in zip(shades, drifts.items(), strict=True):
    steps = np.arange(1, len(mean) + 1)
    color = plots.blend(plots.color("exact"), shade)
    plots.band(
        axes, steps, mean, 2 * stderr, color=color, label=f"ε = {epsilon:g}"
    )
    axes.loglog(steps, epsilon * steps / 2, ":", color=plots.GRAY, label="εk/2")
axes.set(xlabel="Step $k$", ylabel="Distance between the beliefs", ylim=(1e-5, 1))
plots.legend(figure, 4)
page.figure(
    figure,
    "The mean total variation distance from the Bayes filter's belief, with two standard errors. It "
    "soon grows like $\\varepsilon k/2$, the chance of a slip in the latter half of the run, which the older "
    "evidence outvotes.",
    alt="On logarithmic axes, the distance between beliefs rises in proportion to the step, for three "
    "values of epsilon, each near its dotted line.",
)

# %% [markdown]
# So exactness lasts for about $1/\varepsilon$ steps, and no $\varepsilon > 0$ is small enough for the long
# run. The [next chapter](07_state_decoding.ipynb) adds the missing ingredient, which is forgetting.
#
# ## The hard case
#
# With actions that are not permutations, there is a catch, which the paper illustrates in its Figure 4.
# Actions may disagree about which states are transient. One then refills a state that the other drains,
# and no $L$ exists. We have not seen the figure's own example, so this one is ours. "Turn" rotates
# a ring of five. "Drain" rotates it too, but leaves state 0 out: that state's path merges with state 1's.

# %%
turn, drain = [1, 2, 3, 4, 0], [2, 2, 3, 4, 1]
hard = model([turn, drain])
try:
    linmem.ExactLinearFilter(hard)
except linmem.NotApplicableError as error:
    page.note(str(error))

# %%
when, merges = np.arange(1, 41), {}
for name, first in ("early_merge", 2), ("late_merge", 20):
    actions = np.tile((when == first)[:, None], 256).astype(int)
    paths = linmem.sample(hard, 40, 256, key=key, actions=actions)
    with jax.enable_x64():
        merges[first] = apart(hard, paths)
    page.report("exact", name, distance=merges[first][0].max())

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3)
for first, (mean, stderr) in merges.items():
    plots.band(axes, when, mean, 2 * stderr, label=f"“drain” at step {first}")
axes.set(xlabel="Step $k$", ylabel="Distance between the beliefs")
plots.legend(figure)
page.figure(
    figure,
    "The filter run anyway, with its first five steps corrected. A merge among those steps is handled "
    "exactly. A later one loses a path's probability, and the action that causes it can wait for longer "
    "than any correction lasts. Bands are two standard errors.",
    alt="The distance between beliefs stays at zero when the merging action comes at step 2, and jumps "
    "up at step 20 when it comes then.",
)

# %% [markdown]
# The paper proposes a condition on the actions that rules this case out. We
# [test that proposal](a4_more_on_alf.ipynb#transient-states-under-actions) in Appendix D.
#
# ## Verdict

# %% tags=["remove-input"]
page.judge(6)

# %% [markdown]
# ## Exercises
#
# **1.** Paper A's [linearized filter](02_linearization_point.ipynb) replaces a curve with its tangent.
# What does it do on the ring?
#
# ```{dropdown} Solution
# For a permutation the "curve" is already linear, so it is its own tangent. The linearized filter is
# exact, at any point.
# ```

# %% tags=["hide-cell"]
paths = linmem.sample(ring, 200, key=key)
tangent = logits(linmem.LinearizedFilter, ring, paths, point=3.0)
exact = lof(ring, paths)
page.check(
    "It equals LOF's log ratios", distance(tangent, exact - exact[:, :1]), 1e-9
)

# %% [markdown]
# **2.** LOF's logits are not normalized. What is $\log \sum_j e^{w_k(j)}$, and what does it do over time?
#
# ```{dropdown} Solution
# It is the log-likelihood of the observations so far, so it falls without limit. A softmax does not mind.
# A network that reads the raw logits does.
# ```

# %% tags=["hide-cell"]
state = linmem.run(linmem.BayesFilter(ring), paths.observations).state
total = np.logaddexp.reduce(exact[-1])
page.check(
    f"It is {total:.1f}, the log-likelihood",
    abs(total - state.log_likelihood),
    1e-3,
)

# %% [markdown]
# ## Sources and further reading
#
# The theorems are Paper B's {cite}`zhao2026`. Following a permutation is known elsewhere as *state tracking*. Grazzi et al.
# {cite}`grazzi2025` show which matrices a linear recurrence needs for it, and [chapter 11](11_ladder.ipynb) measures that under noise.
