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
# # 13. What decides the cost of linearity?
#
# We measure what a linear memory loses on many models with two states, and find that one number
# accounts for it. From that we predict what it will lose on other models.

# %% tags=["parameters"]
profile = "quick"
seed = 0

# %%
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.optimize
import scipy.special

import linmem
from linmem_book.figures import evidence
from linmem_book.page import Page

page = Page(profile, seed=seed)
sizes = page.sizes

# %% [markdown]
# ## The evidence gathered during a stay
#
# In a hidden Markov model (HMM), a hidden state moves by a transition matrix $T$, and at each step
# it emits an observation $y$. Take two states that are each left with probability $\varepsilon$ at
# every step, so that a **stay** in one state lasts $1/\varepsilon$ steps on average.
#
# The Kullback–Leibler (KL) divergence from one state's distribution of $y$ to the other's is the
# mean log-likelihood ratio by which an observation favors the true state. It is measured in
# **nats**, which means that the logarithm is natural. We call the sum of the divergences in both
# directions $d$, the **evidence in a step**. The **evidence during a stay** is $\rho=d/\varepsilon$.
#
# We try four families of observations: a coin whose bias depends on the state, a Gaussian whose
# mean does, a Gaussian whose variance does, and a Poisson count whose rate does. The function
# `model` moves the states apart until $\rho$ has the value that we ask for.

# %%
families = {
    "coin": lambda x: scipy.special.softmax(np.outer(x - x.mean(), [0, 1]), axis=1),
    "mean": lambda x: linmem.Gaussian(x, 1),
    "variance": lambda x: linmem.Gaussian(0 * x, np.exp(x)),
    "count": lambda x: linmem.Poisson(5 * np.exp(x)),
}


def model(transition, family, rho):
    def with_gap(gap):
        return linmem.HMM(transition, family(gap * np.arange(len(transition))))

    gap = scipy.optimize.brentq(lambda gap: linmem.evidence_per_stay(with_gap(gap)) - rho, 0, 10)
    return with_gap(gap)


def two_states(leave_first, leave_second):
    return np.array([[1 - leave_first, leave_first], [leave_second, 1 - leave_second]])


rhos_by_stay = {256: [1, 4, 16, 64, 256, 1024], 1024: [256, 1024], 32: [4, 16, 64, 256]}
even = {
    f"even.stay{stay}.rho{rho}.{name}": model(two_states(1 / stay, 1 / stay), family, rho)
    for stay, rhos in rhos_by_stay.items()
    for rho in rhos
    for name, family in families.items()
}

# %% [markdown]
# ## Three linear memories, and their cost
#
# The **Bayes filter** computes the **belief**, which is each state's probability given the
# observations so far. Let $\alpha$ hold the log of each state's probability over that of state 0,
# and $\ell(y)$ the same log ratios of the likelihoods of $y$. The filter is then
# $\alpha \leftarrow f(\alpha) + \ell(y)$, where the nonlinear function $f$ moves the belief by $T$.
# A **linear memory** instead updates $\alpha \leftarrow A\alpha + g\,\ell(y) + c$, with a fixed
# matrix $A$, scale $g$ and bias $c$. We compare three ways to choose them.
#
# - The **linearized filter** of Paper A {cite}`paper_a` replaces $f$ by its tangent at one point.
#   We fit that point. A tangent is accurate if the belief moves little, as it does for small $\rho$.
# - The **adaptive logit filter (ALF)** of Paper B {cite}`zhao2026` multiplies $\alpha$ by a decay
#   below 1, with $g = 1$ and $c = 0$. We fit the decay. ALF was made for rare switches, which means
#   large $\rho$. (The paper's version differs by a constant factor, which we undo to get a belief.)
# - **Fitted ALF** has its scale and its bias fitted as well.


# %%
def log_ratios(logs):
    return logs[1:] - logs[:1]


def belief(alpha):
    return jax.nn.softmax(jnp.insert(alpha, 0, 0, axis=0), axis=0)


def f(alpha, transition):
    return log_ratios(jnp.log(transition.T @ belief(alpha)))


def linearized(point, transition):
    slope = jax.jacobian(f)(point, transition)
    return slope, 1, f(point, transition) - slope @ point


def fitted_alf(x, transition):
    decay = jax.nn.sigmoid(x[0])
    return decay * jnp.eye(len(transition) - 1), x[1], (1 - decay) * x[2:]


def alf(x, transition):
    return fitted_alf(jnp.r_[x, 1, jnp.zeros(len(transition) - 1)], transition)


# %% [markdown]
# A memory's **error** is the mean squared distance from its belief to the Bayes filter's. To have
# **no memory** is to apply Bayes' rule to the newest observation alone, with the states' long-run
# frequencies as the prior. The **cost** of a memory is its error divided by the error of no
# memory. So the Bayes filter costs 0, and forgetting everything costs 100%.


# %%
def beliefs(step, prior, ells):
    """Run α ← step(α, ℓ) on a batch of sequences. The first 256 steps only warm up."""
    start = prior[:, None] + jnp.zeros_like(ells[0])
    _, alphas = jax.lax.scan(lambda alpha, ell: (step(alpha, ell),) * 2, start, ells)
    return jax.vmap(belief)(alphas[256:])


@jax.jit
def yardsticks(transition, prior, ells):
    """The Bayes filter's beliefs, and the error of no memory on each sequence."""
    bayes = beliefs(lambda alpha, ell: f(alpha, transition) + ell, prior, ells)
    forgetful = beliefs(lambda alpha, ell: prior[:, None] + ell, prior, ells)
    return bayes, ((forgetful - bayes) ** 2).sum(1).mean(0)


def errors(x, memory, transition, prior, ells, bayes):
    """The error on each sequence of a memory with the parameters x."""
    A, g, c = memory(x, transition)
    found = beliefs(lambda alpha, ell: A @ alpha + g * ell + c[:, None], prior, ells)
    return ((found - bayes) ** 2).sum(1).mean(0)


# %% [markdown]
# We fit each memory by minimizing its error on a few sampled sequences, and measure its cost on
# four times as many others. The best point of a tangent can lie on either side of the prior, so
# we start that search twice.

# %%
score = jax.jit(errors, static_argnums=1)
loss = jax.jit(jax.value_and_grad(lambda *args: jnp.log(errors(*args).mean())), static_argnums=1)
ell_of = jax.jit(jax.vmap(lambda emission, y: log_ratios(emission.evidence(y)), (None, 0)))


def sample_ells(hmm, batch, rng):
    """ℓ(y) on new sequences, with the axes time, log ratio and sequence."""
    chain = linmem.HMM(hmm.transition, np.eye(hmm.n_states))
    states = np.asarray(
        linmem.sample(chain, 2304, batch, key=jax.random.key(rng.integers(2**31)))[0]
    )
    if hmm.has_symbols:
        y = (rng.random((*states.shape, 1)) > hmm.emission.cumsum(1)[states, :-1]).sum(-1)
    elif isinstance(hmm.emission, linmem.Poisson):
        y = rng.poisson(hmm.emission.rates[states])
    else:
        y = rng.normal(hmm.emission.means[states], hmm.emission.covariances[states] ** 0.5)
    return np.reshape(ell_of(hmm.family.prepared(), y.ravel()), (2304, batch, -1)).mT


def measure(task, hmm):
    """Fit the three memories to a model, and yield a row for each."""
    few, rng = sizes.evidence_sequences // 4, np.random.default_rng([seed, *task.encode()])
    ells, prior = sample_ells(hmm, 5 * few, rng), log_ratios(np.log(hmm.stationary()))
    bayes, forgetful = map(np.asarray, yardsticks(hmm.transition, prior, ells))
    train = jax.device_put((hmm.transition, prior, ells[..., :few], bayes[..., :few]))
    test = jax.device_put((hmm.transition, prior, ells[..., few:], bayes[..., few:]))
    aside, forgetful = 2 * (-1) ** np.arange(len(prior)), forgetful[few:]
    about = {"rho": linmem.evidence_per_stay(hmm), "d": linmem.evidence_per_step(hmm)}
    for method, memory, starts in [
        ("linear_filter", linearized, [prior + aside, prior - aside]),
        ("alf", alf, [[3]]),
        ("alf_fitted", fitted_alf, [[3, 1, *prior]]),
    ]:
        search = {"args": (memory, *train), "method": "L-BFGS-B", "jac": True, "tol": 1e-4}
        x = min((scipy.optimize.minimize(loss, x, **search) for x in starts), key=lambda r: r.fun).x
        own = np.asarray(score(x, memory, *test))
        cost = own.mean() / forgetful.mean()
        stderr = linmem.Estimate.of((own - cost * forgetful) / forgetful.mean()).stderr
        yield {"task": task, "method": method, "cost": cost, "stderr": stderr, "x": x, **about}


def costs_of(models):
    chosen = list(models.items())[: sizes.curve_points]  # All of them, except in a smoke test.
    rows = pd.DataFrame([row for task, hmm in chosen for row in measure(task, hmm)])
    return rows.assign(weak=rows["d"].round(2) <= 1)


# %% [markdown]
# (evidence-curves)=
# ## One curve
#
# We call observations **weak** if $d$ is at most 1 nat. A memory's **curve** is the geometric mean
# of its costs on the models with weak observations at each $\rho$, joined by straight lines on
# logarithmic axes.

# %%
costs, curves = costs_of(even), {}
for method, rows in costs[costs["weak"]].groupby("method", sort=False):
    at = rows["rho"].round().astype(int)
    middle = np.exp(np.log(rows["cost"]).groupby(at).mean())
    noise = ((rows["stderr"] / rows["cost"]) ** 2).groupby(at).sum() ** 0.5 / at.value_counts()
    curves[method] = pd.DataFrame({"cost": middle, "stderr": middle * noise})
    for rho, point in curves[method].iterrows():
        page.report(f"even.rho{rho}", method, curve=linmem.Estimate(*point))


def curve_at(method, rho):
    logs = np.log(curves[method])
    return linmem.Estimate(
        *(np.exp(np.interp(np.log(rho), np.log(logs.index), logs[c])) for c in logs)
    )


def report_costs(costs):
    for row in costs.itertuples():
        cost = linmem.Estimate(row.cost, row.stderr)
        page.report(row.task, row.method, cost=cost, curve=curve_at(row.method, row.rho))


report_costs(costs)

# %% tags=["remove-input"]
page.figure(
    evidence.against_evidence(costs.assign(by=costs["task"].str.split(".").str[-1]), curves, "by"),
    "Each memory's cost on each model, with bars of two standard errors. The line is the curve, "
    "and the band reaches from half of it to twice it. Hollow points have $d$ above 1.",
    alt="Three panels of cost against the evidence during a stay, one for each linear memory.",
    name="cost_of_linearity",
)

# %% [markdown]
# ## A prediction for other models
#
# All of those models have two states that are left equally often. Does the curve reach further?
# We first need $\rho$ for any model. A switch from state $i$ to state $j$ has its own $d_{ij}$, and
# the two states have their probabilities of being left, $\varepsilon_i$ and $\varepsilon_j$. We
# define $\rho$ as the mean of $d_{ij} \big/ \tfrac12(\varepsilon_i + \varepsilon_j)$ over the
# switches of a long run. That is what `linmem.evidence_per_stay` computes.
#
# We predicted that on each of the models below, all with weak observations, the costs of the
# linearized filter and of fitted ALF would lie between half and twice their curves. (Plain ALF has
# no bias, so it cannot know that a state is rare.) We fixed the definition, the models and this
# rule before we measured any of these costs.
#
# - **Unequal rates.** One of two states is left 3 or 9 times as often as the other.
# - **Casinos.** Paper A's casino switches between a fair die and 1, 2 or 6 loaded ones.
# - **More states.** Three or seven states stand in a **row**, have rising Gaussian means, and move
#   only to a neighbor. Or **any** state can follow any other, and each favors its own face of a die.


# %%
def own_face(x):
    return scipy.special.softmax(x[1] * np.eye(len(x)), axis=1)


def staying(moves):
    return moves + np.diag(1 - moves.sum(1))


kinds = {}
for x in 3, 9:
    for name in "coin", "variance":
        kinds[f"unequal.x{x}.{name}"] = (
            two_states(0.02 / (1 + x), 0.02 * x / (1 + x)),
            families[name],
        )
for n in 3, 7:
    kinds[f"states.n{n}.row"] = (
        staying(0.005 * (np.eye(n, k=1) + np.eye(n, k=-1))),
        families["mean"],
    )
    kinds[f"states.n{n}.any"] = staying(0.01 * (1 - np.eye(n)) / (n - 1)), own_face
unseen = {f"{kind}.rho{rho}": model(*kinds[kind], rho) for kind in kinds for rho in (2, 8, 48)}
unseen |= {f"dice.n{n}": linmem.casino(n) for n in (1, 2, 6)}

# %%
predictions = {
    task: {"ρ": (rho := linmem.evidence_per_stay(hmm)), "d": linmem.evidence_per_step(hmm)}
    | {method: 100 * curve_at(method, rho).value for method in ("linear_filter", "alf_fitted")}
    for task, hmm in unseen.items()
}
page.table(
    pd.DataFrame(predictions).T.round(2).rename_axis("Model"), "Predicted costs, in percent."
)

# %% [markdown]
# (evidence-test)=
# ## Verdicts

# %%
page.judge(13)
