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
# # 3. A bound on the error
#
# The linearized filter makes a small mistake at every step, and then builds on it. Do the mistakes
# pile up? Paper A answers with a theorem: each step's error is bounded by the last one's, plus a
# term that is tiny near the linearization point.
#
# We check each step of the proof on numbers, and work out the constant that the paper leaves open.
# The theorem is true. But as printed it cannot show that the error stays bounded, so we end with a
# sharper form that can.

# %% tags=["parameters"]
profile = "quick"
n_loaded = 1  # Loaded dice in the casino that the figures show, from 1 to 6.
seed = 0

# %%
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from numpy.linalg import norm

import linmem
from linmem_book import plots
from linmem_book.page import Page
from linmem_book.prose import number

page = Page(profile, n_loaded=n_loaded, seed=seed)
sizes = page.sizes
SLACK = 1e-9  # For rounding. Everything that is compared with a bound is computed in float64.


def best_point(hmm):
    fit = linmem.stored(linmem.fit_linearization)
    key = linmem.key_for(seed, "fit")
    return fit(
        hmm, key=key, sequences=sizes.fit_sequences, starts=1, from_point=True
    ).point


def sample_from(hmm):
    key = linmem.key_for(seed, "test")
    return linmem.sample(hmm, sizes.bound_steps, key=key).observations


# %% [markdown]
# ## The theorem
#
# Recall the two filters, for a model with $n$ states. Both hold $n - 1$ log ratios, and both add
# the same evidence $\ell(x_t)$. The exact one applies a curved function $f$. The linearized one
# applies the tangent to $f$ at the point $\alpha^*$, whose slope is the matrix $J$:
#
# $$
# \begin{aligned}
# \alpha_t &= f(\alpha_{t-1}) + \ell(x_t), \\
# \tilde\alpha_t &= f(\alpha^*) + J\,(\tilde\alpha_{t-1} - \alpha^*) + \ell(x_t).
# \end{aligned}
# $$
#
# Two distances matter. The **error** is $e_t = \|\alpha_t - \tilde\alpha_t\|$. The exact filter's
# distance from the point is $d_t = \|\alpha_t - \alpha^*\|$. Vectors get the Euclidean norm, and
# $\|J\|$ is the most that $J$ can stretch one.
#
# ```{admonition} Theorem C.1 (Paper A)
# For some constant $C$, at every step, $\quad e_t^2 \le 2\|J\|^2 e_{t-1}^2 + C\, d_{t-1}^4$.
# ```
#
# The paper's main text calls this Theorem 2.2. We have only its appendix, and so use the appendix's number.
# We test it along {glue:text}`steps` rolls, at the $\alpha^*$ that
# [the last chapter](02_linearization_point.ipynb) fitted.

# %%
casino = linmem.casino(n_loaded, uniform_start=True)
n, point, rolls = casino.n_states, best_point(casino), sample_from(casino)


def f(alpha):
    prior = jnp.exp(jnp.append(0, alpha)) @ casino.transition
    return jnp.log(prior[1:] / prior[0])


with jax.enable_x64():
    exact = np.array(linmem.run(linmem.BayesFilter(casino), rolls).features)
    linear = np.array(
        linmem.run(linmem.LinearizedFilter(casino, point), rolls).features
    )
    alpha, alpha_linear = exact[:, 1:] - exact[:, :1], linear[:, 1:]
    J = np.array(jax.jacobian(f)(point))

miss = alpha - alpha_linear
e, d = norm(miss, axis=1), norm(alpha - point, axis=1)


# %% [markdown]
# ## The proof, step by step
#
# **Step 1. The error obeys a linear recurrence.** Write $R(\alpha)$ for what the tangent misses:
#
# $$
# R(\alpha) = f(\alpha) - f(\alpha^*) - J\,(\alpha - \alpha^*).
# $$
#
# Subtract one filter from the other. The evidence cancels, which leaves
#
# $$
# \alpha_t - \tilde\alpha_t = J\,(\alpha_{t-1} - \tilde\alpha_{t-1}) + R(\alpha_{t-1}).
# $$


# %%
def remainder(alphas):
    with jax.enable_x64():
        return (
            np.array(jax.vmap(f)(alphas))
            - np.array(f(point))
            - (alphas - point) @ J.T
        )


carried, R = miss[:-1] @ J.T, remainder(alpha[:-1])
page.check("The recurrence is exact", abs(miss[1:] - carried - R).max(), SLACK)

# %% [markdown]
# **Step 2. Split the square.** Any two vectors have $\|u + v\|^2 \le 2\|u\|^2 + 2\|v\|^2$, so
#
# $$
# e_t^2 \le 2\|J\|^2 e_{t-1}^2 + 2\|R(\alpha_{t-1})\|^2.
# $$

# %%
split = 2 * norm(J, 2) ** 2 * e[:-1] ** 2 + 2 * norm(R, axis=1) ** 2
page.check("The split holds", (e[1:] ** 2 - split).max(), SLACK)

# %% [markdown]
# **Step 3. Bound the curvature.** The paper says that the Hessian of each coordinate $f_i$ is
# bounded, and does not say by what. We can (this step is ours). With $w = [0, \alpha]$ and $T$ the
# transition matrix, $f_i$ is a difference of two log-sum-exps:
#
# $$
# f_i(\alpha) = \log \sum_k T_{ki}\, e^{w_k} - \log \sum_k T_{k0}\, e^{w_k}.
# $$
#
# The Hessian of a log-sum-exp is $\operatorname{diag}(p) - p p^\top$ for some distribution $p$. For
# a unit vector $v$, its quadratic form is the variance of $v_k$ when $k$ is drawn from $p$. No two
# entries of $v$ differ by more than $\sqrt 2$, so that variance lies between 0 and $1/2$. A
# difference of two such numbers lies between $-1/2$ and $1/2$. So **each Hessian has norm at most
# $1/2$**, whatever the model.

# %%
with jax.enable_x64():
    anywhere = 5 * jax.random.normal(
        linmem.key_for(seed, "illustration"), (5_000, n - 1)
    )
    hessians = np.array(jax.jit(jax.vmap(jax.hessian(f)))(anywhere))

curvature = norm(hessians, 2, axis=(-2, -1)).max()
page.check(
    f"The largest norm, {curvature:.2f}, is within 1/2", curvature - 0.5, SLACK
)

# %% [markdown]
# **Step 4. Bound the remainder.** Taylor's theorem now gives
# $|R_i| \le \frac12 \cdot \frac12 \cdot d^2$ for each of the $n - 1$ coordinates. So
# $\|R\|^2 \le (n - 1)\, d^4 / 16$, and Step 2 becomes the theorem with
#
# $$
# C = \frac{n - 1}{8}.
# $$
#
# (The paper's version of this step has the curvature where its square belongs, and $(n - 1)^2$
# where $n - 1$ is enough. Since it claims only that *some* $C$ exists, the theorem is unharmed.)

# %%
C = (n - 1) / 8
printed = np.sqrt(2 * norm(J, 2) ** 2 * e[:-1] ** 2 + C * d[:-1] ** 4)
page.check(
    "Each remainder is within d²/4",
    (abs(R).max(axis=1) - d[:-1] ** 2 / 4).max(),
    SLACK,
)
page.check("Theorem C.1 holds at every step", (e[1:] - printed).max(), SLACK)

# %% [markdown]
# ## The fourth power
#
# The $d^4$ is the reason that linearizing works: halve the distance from $\alpha^*$, and the new
# squared error falls sixteenfold. On log axes that is a line of slope 4.

# %%
radii = np.geomspace(1e-3, 30, 120)
direction = np.ones(n - 1) / np.sqrt(n - 1)
along = norm(remainder(point + radii[:, None] * direction), axis=1) ** 2
near = radii < 0.03
power = np.polyfit(np.log(radii[near]), np.log(along[near]), 1)[0]
page.report(f"casino.n{n_loaded}", "remainder", power=power)

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.8)
axes.loglog(
    radii, C * radii**4 / 2, color=plots.RED, label="The bound, $(n-1)\\,d^4/16$"
)
axes.loglog(radii, along, color=plots.BLACK, lw=1, label="Along one ray")
visited = d[:-1][:2000], norm(R[:2000], axis=1) ** 2
axes.scatter(
    *visited, s=7, color=plots.BLUE, alpha=0.3, lw=0, label="Steps of the filter"
)
axes.set(
    xlabel=r"Distance $d$ from $\alpha^*$", ylabel=r"Squared remainder $\|R\|^2$"
)
axes.set(xlim=radii[[0, -1]], ylim=(along[0] / 10, None))
plots.legend(figure)
page.figure(
    figure,
    f"Near the point the fitted slope is {power:.2f}. Far from it the remainder grows more slowly, "
    "because $f$ flattens, and the bound gets loose. A dip is where the tangent crosses $f$.",
    alt="Squared remainder against distance on logarithmic axes. It runs parallel to the "
    "fourth-power bound at small distances, and falls further below it at large ones.",
)

# %% [markdown]
# ## A sharper form
#
# Step 2 gave away a factor of 2. If we apply the triangle inequality to Step 1 instead, and never
# square, we get (ours)
#
# $$
# e_t \le \|J\|\, e_{t-1} + \frac{\sqrt{n - 1}}{4}\, d_{t-1}^2.
# $$

# %%
sharper = norm(J, 2) * e[:-1] + np.sqrt(n - 1) / 4 * d[:-1] ** 2
page.check("The sharper form holds at every step", (e[1:] - sharper).max(), SLACK)

bounds = linmem.error_bounds(casino, point, rolls)
gap = max(
    abs(bounds.printed - printed).max(), abs(bounds.sharper - sharper).max()
)
page.check("The library's `error_bounds` equals these lines", gap, SLACK)

# %% tags=["hide-input"]
steps = np.arange(2, 152)
figure, axes = plots.panels()
axes.semilogy(steps, printed[:150], color=plots.RED, lw=1.2, label="Theorem C.1")
axes.semilogy(
    steps, sharper[:150], color=plots.GREEN, lw=1.2, label="The sharper form"
)
axes.semilogy(steps, bounds.error[:150], color=plots.BLUE, label="The error")
axes.set(xlabel="Step $t$", ylabel="$e_t$", ylim=(1e-3, None))
plots.legend(figure)
page.figure(
    figure,
    "Both bounds, each given the true error of the step before. They come closest to the error "
    "when the exact filter passes near $\\alpha^*$, where little new error is made.",
    alt="The error over 150 steps on a logarithmic axis, always below the sharper bound, which is "
    "always below the printed one.",
)
page.glue(steps=sizes.bound_steps, norm_J=norm(J, 2), factor=2 * norm(J, 2) ** 2)

# %% [markdown]
# ## Unrolling
#
# One step at a time, the factor of 2 hardly shows. But those curves use the true $e_{t-1}$, which is
# the very thing that we want to bound. To learn anything about step 1,000 we must feed each bound
# its own last value, and then the factor compounds.
#
# Here $\|J\|$ is {glue:text}`norm_J`, so the sharper form shrinks old errors at each step. The
# printed form multiplies them (squared) by $2\|J\|^2$, which is {glue:text}`factor`. It grows
# without limit whenever $\|J\| > 1/\sqrt 2$, that is, for any filter with a memory of more than a
# few steps.

# %% tags=["hide-input"]
figure, axes = plots.panels()
axes.semilogy(
    steps,
    bounds.printed_unrolled[:150],
    color=plots.RED,
    label="Theorem C.1, unrolled",
)
axes.semilogy(
    steps,
    bounds.sharper_unrolled[:150],
    color=plots.GREEN,
    label="Sharper, unrolled",
)
axes.semilogy(steps, bounds.error[:150], color=plots.BLUE, label="The error")
axes.set(xlabel="Step $t$", ylabel="$e_t$", ylim=(1e-3, None))
plots.legend(figure)
page.figure(
    figure,
    "Unrolled, the printed bound grows exponentially and says nothing. The sharper one stays level, "
    "as the error does.",
    alt="On a logarithmic axis the unrolled printed bound climbs steadily, while the unrolled "
    "sharper bound and the error stay level.",
)

# %% [markdown]
# Try it on a casino whose two dice each stay with the same probability. The stickier they are, the longer the filter's memory, and the larger $\|J\|$.

# %%
by_stickiness, dice = {}, linmem.casino(1).emission
for stay in 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.84, 0.86, 0.88, 0.9, 0.95, 0.99:
    hmm = linmem.HMM([[stay, 1 - stay], [1 - stay, stay]], dice)
    path = linmem.sample(hmm, 151, key=linmem.key_for(seed, "illustration"))
    by_stickiness[stay] = linmem.error_bounds(hmm, 0.0, path.observations)

# %% tags=["hide-input"]
names = "error", "printed", "sharper", "printed_unrolled", "sharper_unrolled"
models = [
    {"stay": stay, "J": 2 * stay - 1}
    | {
        name: np.log10(values.clip(1e-5, 1e6)).round(2).tolist()
        for name, values in zip(names, found[:5], strict=True)
    }
    for stay, found in by_stickiness.items()
]
page.interactive(
    "bounds",
    {
        "models": models,
        "colors": {
            "printed": plots.RED,
            "sharper": plots.GREEN,
            "error": plots.BLUE,
        },
    },
    "The error (blue) under Theorem C.1's bound (red) and the sharper one (green), over 150 steps. The tangent is at "
    "$\\alpha^* = 0$, where its slope is twice the probability of staying, less 1.",
)

# %% [markdown]
# In other models $\|J\|$ can exceed 1 while the powers $J^k$ still die out, and then the sharper
# form explodes too. The remedy is to unroll Step 1 *before* taking norms. Both filters start from
# the same $\alpha_1$, so
#
# $$
# e_t \le \frac{\sqrt{n - 1}}{4} \sum_{k=0}^{t-2} \|J^k\|\; d_{t-1-k}^2.
# $$
#
# This **bound by powers** stays finite whenever every eigenvalue of $J$ is inside the unit circle and
# $d_t$ stays bounded.
#
# ## Many models
#
# We now check all of these on each casino at its fitted point, and on {glue:text}`models` random
# HMMs with 10 states and 15 symbols. The bounds claim to hold at any point, so for the random
# models we take the stationary one.


# %%
def survey(hmm, point):
    error, *limits = found = linmem.error_bounds(hmm, point, sample_from(hmm))
    return {
        "violations": sum((error > limit + SLACK).sum() for limit in limits),
        "norm_J": norm(linmem.LinearizedFilter(hmm, point).jacobian, 2),
        "printed_ratio": (error / found.printed).max(),
        "sharper_ratio": (error / found.sharper).max(),
        "error": error.max(),
        "printed": found.printed_unrolled.max(),
        "sharper": found.sharper_unrolled.max(),
        "powers": found.powers_unrolled.max(),
    }


casinos, randoms = {}, []
for k in sizes.casinos:
    hmm = linmem.casino(k, uniform_start=True)
    casinos[k] = row = survey(hmm, best_point(hmm))
    page.report(
        f"casino.n{k}", "printed_bound", largest_ratio=row["printed_ratio"]
    )
    page.report(
        f"casino.n{k}", "sharper_bound", largest_ratio=row["sharper_ratio"]
    )
for index in range(sizes.bound_models):
    hmm = linmem.random_hmm(10, 15, seed=1_000 * (seed + 1) + index)
    randoms.append(
        survey(hmm, np.log(hmm.stationary()[1:] / hmm.stationary()[0]))
    )

surveys = pd.DataFrame([*casinos.values(), *randoms])
page.report("bounds", violations=surveys["violations"].sum(), models=len(surveys))

# %% tags=["hide-input"]
rows = {f"Casino, N = {k}": row for k, row in casinos.items()}
rows["Random, worst"] = pd.DataFrame(randoms).max().to_dict()
table = pd.DataFrame(rows).T.drop(columns="violations").map(number)
table.columns = pd.MultiIndex.from_tuples(
    [("", "‖J‖")]
    + [("Largest error ÷ bound", name) for name in ("C.1", "sharper")]
    + [("Largest", "error")]
    + [("Largest value, unrolled", name) for name in ("C.1", "sharper", "powers")]
)
page.table(
    table.rename_axis("Model"),
    f"Each model over {sizes.bound_steps:,} steps. A ratio above 1 would be a violation. ∞ means "
    "that the bound overflowed. The last row takes the worst random model in each column.",
)
page.glue(models=sizes.bound_models)

# %% [markdown]
# ## Can the check fail?
#
# A test that passes whatever we feed it shows nothing. So we shrink $C$ until the theorem breaks.

# %%
shrink = [1, 10, 100, 1_000, 10_000]
broken = []
for factor in shrink:
    trial = linmem.error_bounds(casino, point, rolls, constant=C / factor)
    broken.append(int((trial.error > trial.printed + SLACK).sum()))
page.report("bounds", "small_constant", violations=broken[-1])

# %% tags=["remove-input"]
constants = ["C" if factor == 1 else f"C / {factor:,}" for factor in shrink]
page.table(
    pd.DataFrame(
        {"Constant": constants, "Steps that violate it": map(number, broken)}
    ),
    f"Violations of Theorem C.1 in {sizes.bound_steps:,} steps. Our $C$ serves every model, so it "
    "has room to spare on this one; but a constant that is too small is caught.",
)

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
norms = np.array([row["norm_J"] for row in casinos.values()])
least_factor, by_powers = 2 * norms.min() ** 2, surveys["powers"].max()
page.judge(3)
page.verdict(
    "Unrolled, the printed bound explodes on every casino, and ours does not.",
    least_factor > 1 and norms.max() < 1 and np.isfinite(by_powers),
    f"The printed factor $2\\|J\\|^2$ is never below {least_factor:.2f}. The bound by powers never "
    f"exceeds {number(by_powers)} on any model. That is loose, but it does not grow with time.",
)

# %% [markdown]
# ## Exercises
#
# **1.** Show that the sharper form is never above the printed one.
#
# ```{dropdown} Solution
# With $u = \|J\| e_{t-1}$ and $v = \sqrt{n-1}\, d_{t-1}^2 / 4$, the two bounds on $e_t$ are $u + v$
# and $\sqrt{2u^2 + 2v^2}$. Their squares differ by $(u - v)^2$.
# ```

# %% tags=["hide-cell"]
page.check("The sharper form is the smaller", (sharper - printed).max(), SLACK)

# %% [markdown]
# **2.** What is the least $C$ for which Theorem C.1 holds along these particular rolls?
#
# ```{dropdown} Solution
# Solve the inequality for $C$ at each step, and take the largest. The result holds for this path,
# and promises nothing about the next one.
# ```

# %% tags=["hide-cell"]
least = ((e[1:] ** 2 - 2 * norm(J, 2) ** 2 * e[:-1] ** 2) / d[:-1] ** 4).max()
print(
    f"The least C is {least:.2g}, against {C:.3g} for every model of this size."
)

# %% [markdown]
# ## Sources and further reading
#
# The theorem is from the appendix of Paper A {cite}`paper_a`. It bounds a distance between two filters. For the error of the best filter
# itself when the state seldom changes, read Khasminskii and Zeitouni {cite}`khasminskii1996`, and then [chapter 7](07_state_decoding.ipynb).
