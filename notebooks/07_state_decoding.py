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
# # 7. Decoding a state that slips
#
# The [exact linear filter](06_exact_linear_filter.ipynb) fails as soon as the state can slip, because it
# never forgets. Paper B's remedy is to let old evidence fade. The result no longer equals the Bayes filter.
# The claim is a weaker one that is often enough: as slips get rare, the filter's best guess at the state is
# almost always right.
#
# We reproduce the paper's figures, follow its curves much further than sampling can, and then find that, with two
# states, its filter and Paper A's are the same machine, tuned for different jobs.

# %% tags=["parameters"]
profile = "quick"
epsilon = 0.005  # The probability of a slip in the sticky model, under 0.5.
delta = 0.2  # ALF's rate of forgetting there. A tenth of it is shown too.
seed = 0

# %%
import jax
import numpy as np
import pandas as pd

import linmem
from linmem_book import plots, tables
from linmem_book.claims import noise
from linmem_book.page import Page
from linmem_book.prose import number, plus_minus, span

page = Page(profile, epsilon=epsilon, delta=delta, seed=seed)
sizes = page.sizes


# %% [markdown]
# ## The adaptive logit filter
#
# Write the transition matrix as $T = D + \varepsilon Q$. The **backbone** $D$ is deterministic, and
# $\varepsilon$ is the probability of a slip; $Q$, whose rows sum to 0, says where a slip goes. As before, $w_k$ holds a logit for each state, $P \cdot w$
# moves each logit to its state's successor under $D$, and $E$ is the emission matrix. The *adaptive logit
# filter* (**ALF**) is a moving average of the evidence:
#
# $$
# w_k = (1 - \delta)\, P \cdot w_{k-1} + \delta \log E_{:,y_k}, \qquad w_0 = 0.
# $$
#
# Transient states, which $D$ never returns to, are held at $-\infty$. ALF **decodes** the state as the one with the largest logit. Its memory lasts about $1/\delta$ steps. We
# compare it with **LOF**, the paper's name for the Bayes filter, whose guess is the best possible.
#
# The simplest example has two states that stay put, but for a slip. Each shows its own symbol most of the time.

# %%
sticky = linmem.two_state(epsilon, accuracy=0.8, alternating=False)
rates = [delta / 10, delta]
path = linmem.sample(sticky, 1_000, key=linmem.key_for(seed, "illustration"))


def alf(hmm, delta, observations, start=0.0):  # For a D that is a permutation.
    D, w, logits = linmem.backbone(hmm).matrix, start + np.zeros(hmm.n_states), []
    for y in np.array(observations):
        w = (1 - delta) * w @ D + delta * np.log(hmm.emission[:, y])
        logits.append(w)
    return np.array(logits)


library = linmem.run(linmem.ALF(sticky, delta), path.observations).features
gap = abs(alf(sticky, delta, path.observations) - library).max()
page.check("The library's `ALF` equals these lines", gap, 1e-5)

# %% tags=["hide-input"]
usual = linmem.two_state(0.005, accuracy=0.8, alternating=False), [0.02, 0.2]
page.note_if_changed("sticky", (sticky, rates), usual)
shown = [("LOF", linmem.BayesFilter(sticky), "lof")]
shown += [(f"ALF, δ = {d:g}", linmem.ALF(sticky, d), "alf") for d in rates]
figure, rows = plots.panels(len(shown), height=4.6, sharex=True)
for axes, (title, memory, method) in zip(rows, shown, strict=True):
    w = np.array(linmem.run(memory, path.observations).features)
    plots.shade(axes, np.array(path.states) == 1, "The state is 1")
    axes.axhline(0, color=plots.GRAY, lw=0.8)
    axes.plot(
        np.arange(1, 1_001),
        w[:, 1] - w[:, 0],
        lw=1,
        color=plots.color(method),
    )
    axes.set_title(title, loc="left")
rows[1].set(ylabel="Logit difference, $w_k(1) - w_k(0)$")
rows[-1].set(xlabel="Step $k$")
plots.legend(figure)
page.figure(
    figure,
    "**Figure 5**, with our own path and values of δ. A filter is right when its line is above 0 in the "
    "shading and below it elsewhere.",
    finding="A small δ is smooth but late. A large δ is prompt but jumpy.",
    alt="The logit differences of LOF and of ALF at each δ, over 1,000 steps, with the true state shaded.",
)

# %% [markdown]
# One path can mislead, so we count each ALF's mistakes and changes of guess over many.

# %%
test_key = linmem.key_for(seed, "test")
many = linmem.sample(sticky, 1_000, sizes.decoding_sequences, key=test_key)
for rate in rates:
    logits, _ = linmem.run(linmem.ALF(sticky, rate), many.observations)
    guess = np.argmax(logits, axis=1)
    changes = linmem.Estimate.of((guess[1:] != guess[:-1]).sum(0))
    error = linmem.Estimate.of((guess != many.states).mean(0))
    page.report("sticky", f"delta{rate:g}.alf", changes=changes, error=error)
    print(
        f"δ = {rate:g}: {changes.value:.0f} changes, wrong {error.value:.1%} of the time"
    )

# %% [markdown]
# Try it. The sliders change the rate of slips and ALF's $\delta$, on the same random draws. Look for the
# $\delta$ with the fewest mistakes, and see how it moves as $\varepsilon$ falls.

# %% tags=["hide-input"]
colors = {"state": plots.ORANGE, "wrong": plots.RED}
colors["filters"] = [plots.color(method) for method in ("lof", "alf")]
page.interactive(
    "sliders",
    {"accuracy": 0.8, "colors": colors},
    "Each panel is a logit difference over 1,000 steps around a slip, scaled to fit. Shading marks state 1, and red marks "
    "on the zero line are mistakes.",
)

# %% [markdown]
# ## The theorem
#
# ALF errs in two ways. After a slip, it takes about $1/\delta$ steps to notice, which costs
# $\varepsilon/\delta$. Between slips, noise can fool it, which gets exponentially rarer as $1/\delta$ grows.
# So $\delta$ should shrink with $\varepsilon$, but slowly. The theorem takes $\delta = \lambda / \log(1/\varepsilon)$ for a constant
# $\lambda$. That constant must stay under a limit $\xi$, which is larger the more the states' emissions differ.
#
# ```{admonition} Theorem 5.7 (Paper B)
# Suppose that the recurrent states of $D$ have positive emissions, and that any two of them differ in their
# emissions somewhere along their orbits, the states that $D$ takes them
# through (Assumption 5.6). If $\delta \to 0$ and $\varepsilon/\delta \to 0$,
# the long-run decoding error tends to 0. With $\delta = \lambda / \log(1/\varepsilon)$ and
# $0 < \lambda < \xi$, it is $O(\varepsilon \log(1/\varepsilon))$.
# ```
#
# More exactly, $\xi$ says how easily the two most similar states are told apart. Let $M$ be the number of steps
# after which $D$ repeats, and $p$ and $q$ a pair of states' emissions after $m$ steps. Then
#
# $$
# \begin{aligned}
# \xi &= \min_{\text{pairs}}\; \frac12 \sum_{m < M} \int_{-1/M}^0 \frac{\Lambda_m(\tau)}{\tau}\, d\tau, \\
# \Lambda_m(\tau) &= \log \sum_y p(y) \Big(\frac{p(y)}{q(y)}\Big)^{\tau}.
# \end{aligned}
# $$
#
# The paper's experiment has two states that *swap* at each step, but for a slip, and show their own symbol 90%
# of the time. Its $\xi$ is {glue:text}`xi`, which is why the paper takes $\lambda = 0.7$.

# %%
xi = linmem.xi(linmem.two_state(epsilon=0.01))
page.report("two_state", xi=xi)

# %% [markdown]
# ## Figures 1 and 7
#
# For each of {glue:text}`values` values of $1/\varepsilon$ we sample {glue:text}`runs` runs, and count the
# mistakes at step 1,000. Each run starts in state 0, and each filter from equal logits.
# Two choices of $\delta$ meet the theorem's conditions, and three break them.

# %%
schedules = {
    "alf_log": lambda eps: 0.7 / np.log(1 / eps),
    "alf_sqrt": lambda eps: eps**0.5,
    "alf_square": lambda eps: eps**2,
    "alf_zero": lambda eps: 0.0,
    "alf_one": lambda eps: 1.0,
}


def sampled_errors(inverse):
    hmm = linmem.two_state(1 / inverse)
    chain = linmem.HMM(
        hmm.transition, hmm.emission, [1, 0], transition_first=True
    )
    filters = {"lof": linmem.BayesFilter(hmm)}
    filters |= {
        m: linmem.ALF(hmm, rate(1 / inverse)) for m, rate in schedules.items()
    }
    key, runs = jax.random.fold_in(test_key, inverse), sizes.decoding_runs
    count = linmem.stored(linmem.errors_by_step)
    return pd.DataFrame(
        count(chain, filters, sequences=runs, length=1_000, key=key)
    )


inverses = sorted({30, 200, *range(30, 251, 10)[: sizes.curve_points]})
by_step = {inverse: sampled_errors(inverse) for inverse in inverses}
sampled = pd.DataFrame({k: errors.iloc[-1] for k, errors in by_step.items()}).T
stderrs = np.sqrt(sampled * (1 - sampled) / sizes.decoding_runs)
for (k, method), error in sampled.stack().items():
    estimate = linmem.Estimate(error, stderrs.loc[k, method])
    page.report(f"two_state.inv{k}", method, error=estimate)

# How far each error still moves between the middle of a run and its end.
drifts = abs(by_step[200][900:].mean() / by_step[200][400:500].mean() - 1)
for method, drift in drifts.items():
    page.report("two_state.inv200", method, drift=drift)

# %% tags=["hide-input"]
page.glue(xi=number(xi, 7), values=len(inverses), runs=sizes.decoding_runs)


def draw(axes, errors):
    for method, rate in errors.items():
        margin = 1.96 * np.sqrt(rate * (1 - rate) / sizes.decoding_runs)
        plots.band(axes, rate.index, rate, margin, lw=1.3, **plots.style(method))


figure, axes = plots.panels(height=4)
draw(axes, sampled)
axes.set(xlabel="1/ε", ylabel="Error rate at step 1,000", yscale="log")
plots.legend(figure)
page.figure(
    figure,
    "**Figure 1**, with 95% confidence bands. The valid choices of δ (solid) improve with LOF as slips get "
    "rare. With δ = 1 the filter has no memory, and stays at the 10% of a single symbol. With δ = 0 or ε² it "
    "never catches up with a slip.",
    alt="Error against one over epsilon. LOF and two valid ALFs fall steadily; three invalid ALFs stay high.",
    name="decoding",
)

# %% tags=["hide-input"]
figure, axes = plots.panels(height=3.8)
draw(axes, by_step[200].set_axis(range(1, 1_001)))
axes.set(xlabel="Step $k$", ylabel="Error rate", yscale="log", xscale="log")
plots.legend(figure)
page.figure(
    figure,
    "**Figure 7**: the error at each step, for ε = 0.005, with 95% bands. The valid filters have settled long "
    "before step 1,000. The one with δ = ε² starts as well as any, and is undone by the slips. The one with "
    "δ = 0 always guesses state 0, which is right at every other step until the slips blur that.",
    alt="Error against the step. Valid filters level off at a low error; invalid ones go to 10% or 50%.",
)

# %% [markdown]
# ## Further, without sampling
#
# The theorem promises a rate, $\varepsilon \log(1/\varepsilon)$. Figure 1 cannot show it: over its range the
# logarithm changes by less than a factor of 2. And to sample an error of $10^{-5}$ would take millions of runs.
#
# With two states there is a better way (ours). A filter's whole state is one number, the logit difference. That
# number and the true state form a Markov chain, so we can iterate its *distribution* on a grid until it settles,
# and read off the error. This is smooth enough to search for the best $\delta$ too.

# %%
far = [30, 100, 250, 10**3, 10**4, 10**5, 10**6][: sizes.curve_points]
points, rows = sizes.long_run_points, []
settled_error = linmem.stored(linmem.long_run_error)
for k in far:
    task, hmm = f"two_state.inv{k}", linmem.two_state(1 / k)
    best = linmem.stored(linmem.best_long_run_delta)(hmm, points=points // 2)
    page.report(task, "alf_best", delta=best)
    deltas = {m: schedules[m](1 / k) for m in ("alf_log", "alf_sqrt", "alf_one")}
    for method, rate in {"lof": None, **deltas, "alf_best": best}.items():
        error, off = settled_error(hmm, rate, points=points)
        page.report(task, method, long_run_error=error, discretization=off)
        rows.append(dict(k=k, method=method, delta=rate, error=error, off=off))

exact = pd.DataFrame(rows).pivot(index="k", columns="method")
valid = ["lof", "alf_log", "alf_sqrt", "alf_best"]
excess = exact["error"][valid].div(exact["error", "lof"], axis=0)
for method in valid:
    page.report("two_state", method, largest_excess=excess[method].max())

# %% tags=["hide-input"]
rate = np.log(far) / far
figure, (left, right) = plots.panels(1, 2, height=3.8)
for method in valid:
    error = exact["error", method]
    off = exact["off", method]
    color = plots.color(method)
    left.loglog(error, lw=1.2, **plots.style(method))
    left.plot(sampled.get(method, []), ".", ms=3, color=color)
    right.errorbar(far, error / rate, off / rate, lw=1.2, color=color)
left.set(xlabel="1/ε", ylabel="Long-run error")
right.set(xlabel="1/ε", ylabel="Error ÷ ε log(1/ε)", xscale="log", yscale="log")
plots.legend(figure, 4)
page.figure(
    figure,
    "First: sampling-free errors, with Figure 1's samples as dots. Second: the same, divided by the theorem's rate, "
    "with bars for the grid's estimated error. A level line has that rate. δ = √ε is valid but slower. ALF with "
    "the best δ nearly hides LOF.",
    alt="Errors fall as straight lines on log axes out to a million. Divided by the rate, three lines are level "
    "and the square-root schedule's rises.",
)

# %% tags=["hide-input"]
grid_error = (exact["off"] / exact["error"])[valid].max(axis=None)
names = {"alf_sqrt": "√ε", "alf_log": "0.7/log(1/ε)", "alf_best": "best"}
parts = {
    "Error": exact["error"][["lof"]].rename(columns=plots.label).map(number),
    "δ": exact["delta"][["alf_log", "alf_best"]].map(number, digits=2),
    "Error ÷ LOF's": excess[list(names)].map(number),
}
page.table(
    pd.concat(parts, axis=1)
    .rename(index=number, columns=names)
    .rename_axis("1/ε"),
    "The theorem's δ is cautious. The best one is larger than its condition allows, and closes most of the gap to "
    f"LOF. The grid's estimated error is at most {grid_error:.1%} of any value.",
)


# %% [markdown]
# ## Choosing δ
#
# 1. **With a model,** search: `linmem.best_delta(hmm, key=key)` tries values on sampled paths, and `linmem assess` prints the result.
# 2. **With only a rough idea of the slips,** start from $\delta = \xi / \log(1/\varepsilon)$, where $\xi$ is `linmem.xi(hmm)`. Then try values up to
#    twice that, since the table above shows that the best one is larger.
# 3. **Check that $1/\delta$ is far below $1/\varepsilon$.** If the memory is as long as the time between slips, ALF is the wrong filter:
#    try [the linearized one](#what-links-the-two-papers).
#
# ## Beyond two states
#
# The theorem covers more than the paper's experiment tries. In our first model, two **transient** states lead into
# a cycle of three; only a slip can put the state there, so ALF never guesses them. In the second, a ring of four
# has three states with the *same* emissions. No single symbol tells them apart, but their **orbits** do, since each
# is a different number of steps from the odd one.


# %%
def slipping(successors, emission, epsilon):
    n = np.shape(successors)[-1]
    D = np.eye(n)[np.array(successors)]
    return linmem.HMM((1 - epsilon) * D + epsilon * (1 - D) / (n - 1), emission)


own, flat = 0.1 + 0.7 * np.eye(3), np.full((2, 3), 1 / 3)
models = {
    "transient": ([1, 2, 3, 4, 2], np.vstack([flat, own])),
    "orbits": ([1, 2, 3, 0], [[0.1, 0.9]] + 3 * [[0.9, 0.1]]),
}

# %% [markdown]
# We make the slips rarer in each, and tune ALF anew each time.

# %%
cases = {
    f"beyond.{name}.inv{1 / eps:.0f}": (name, eps)
    for name in models
    for eps in (3e-2, 1e-2, 3e-3, 1e-3)
}
tasks = {
    task: slipping(*models[name], eps) for task, (name, eps) in cases.items()
}
tuning = {"key": linmem.key_for(seed, "fit"), "sequences": sizes.fit_sequences}
testing = {
    "seeds": [seed],
    "length": 2_000,
    "test_size": sizes.decoding_sequences,
}


def best_alf(hmm, key, rescaled=False):
    best = linmem.stored(linmem.best_delta)(hmm, **tuning)
    return linmem.ALF(hmm, best, rescaled=rescaled)


methods = {
    "lof": lambda hmm, key: linmem.BayesFilter(hmm),
    "alf_best": best_alf,
    "memoryless": lambda hmm, key: linmem.MemorylessFilter(hmm),
}
beyond = page.summarize(linmem.sweep(tasks, methods, **testing))
beyond[["model", "epsilon"]] = [cases[task] for task in beyond["task"]]
for (name, method), found in beyond.groupby(["model", "method"]):
    first, *_, last = found.itertuples()
    ratio = last.decoding_error / first.decoding_error
    # The relative standard errors of a ratio's two parts add in squares.
    parts = [x.decoding_error_stderr / x.decoding_error for x in (first, last)]
    ratio = linmem.Estimate(ratio, ratio * np.hypot(*parts))
    page.report(f"beyond.{name}", method, error_ratio=ratio)

# %% tags=["hide-input"]
beyond["inverse"] = 1 / beyond["epsilon"].astype(float)
figure, both = plots.panels(1, len(models), height=3.4, sharey=True)
for axes, (name, found) in zip(
    both, beyond.groupby("model", sort=False), strict=True
):
    plots.scores(axes, found, "inverse", "decoding_error")
    title = (
        f"{name.capitalize()} (ξ = {linmem.xi(tasks[found['task'].iloc[0]]):.2f})"
    )
    axes.set(title=title, xlabel="1/ε", xscale="log", yscale="log")
both[0].set(ylabel="Error rate")
plots.legend(figure)
page.figure(
    figure,
    "The error over sequences of 2,000 steps, start included, with two standard errors. δ was chosen on other "
    "sequences. In both models ALF follows LOF down, where a filter without memory cannot.",
    alt="For both models the errors of ALF and LOF fall together as epsilon falls; the memoryless error is level.",
)

# %% [markdown]
# ## Two lemmas from the proof
#
# The parts of the paper's appendix that we have include two steps of the proof, and both can be checked.
#
# The first explains why ALF may ignore the transient states. Let $L$ be the number of steps in which the backbone
# empties them. The paper's **equation 156** says that from step $L$ on, each of them has a probability of $O(\varepsilon)$.
# We can supply a constant. The state can be transient only if it slipped in one of the last $L$ steps, so the probability
# is at most $L\varepsilon$. We compute that probability exactly, from the worst start, on random models with three transient states
# and three recurrent ones. As a control we also look at step $L - 1$, where the bound should fail.

# %%
generator = np.random.default_rng(seed)
late, early = [], []
for _ in range(sizes.bound_models):
    # Each of states 0 to 2 leads to a later state, and states 3 to 5 are permuted.
    successors = [
        *generator.integers([1, 2, 3], 6),
        *3 + generator.permutation(3),
    ]
    L = linmem.backbone(slipping(successors, np.eye(6), 0.01)).depth
    slips_to = generator.dirichlet(np.ones(6), 6)
    for eps in 1e-2, 1e-4, 1e-6:
        T = (1 - eps) * np.eye(6)[successors] + eps * slips_to
        # For each start, the probability of a transient state at step k.
        transient, ratios = np.array([1.0, 1, 1, 0, 0, 0]), []
        for _ in range(100):
            ratios.append(transient.max() / (L * eps))
            transient = T @ transient
        late.append(max(ratios[L:]))
        early.append(ratios[L - 1])
page.report(
    "lemmas", "transient", largest_ratio=max(late), early_ratio=min(early)
)
print(f"From step L on, the probability is at most {max(late):.2f} times Lε.")

# %% [markdown]
# The second lemma says that ALF's logits cannot run away. Each new logit is a weighted average of an old logit and a
# log-likelihood, so it is no larger in size than the larger of the two. By induction (the paper's **equation 192**), no recurrent
# state's logit ever exceeds both the start and the largest log-likelihood in size:
#
# $$
# \max_i |w_k(i)| \le \max\Big( \max_i |w_0(i)|,\; \max_{i,y} |\log E_{iy}| \Big).
# $$
#
# We try random models, symbols, starts and values of $\delta$. The control is the exact linear filter of the last chapter, which
# adds up its evidence and so should exceed the bound.

# %%
fading, adding = [], []
for _ in range(sizes.bound_models):
    emission = generator.dirichlet(np.ones(3), 5)
    hmm = slipping(generator.permutation(5), emission, 0.01)
    symbols = generator.integers(3, size=300)
    start = generator.choice([0.1, 10]) * generator.normal(size=5)
    bound = max(abs(start).max(), abs(np.log(emission)).max())
    fading.append(
        abs(alf(hmm, generator.uniform(), symbols, start)).max() / bound
    )
    D, w = linmem.backbone(hmm).matrix, start
    for y in symbols:
        w = w @ D + np.log(emission[:, y])
    adding.append(abs(w).max() / bound)
page.report("lemmas", "alf", largest_ratio=max(fading))
page.report("lemmas", "exact", largest_ratio=max(adding))
print(f"ALF's logits reach at most {max(fading):.3f} times the bound.")

# %% [markdown]
# ## Transient states under actions
#
# With actions, each action has its own backbone, and ALF moves its logits by that of the action just taken. The paper proves that this works when every
# backbone is a permutation, which is the [next chapter's](08_ringworld.ipynb) case. Transient states are harder, because
# [one action can refill a state that another drains](06_exact_linear_filter.ipynb#the-hard-case).
#
# The paper's **equation 53** proposes a way out, and does not test it. All actions must permute the same recurrent states. And the transient states
# must have one order in which every action moves each of them forward, or else into a recurrent state. (In matrices, every backbone is block triangular,
# and its transient block is strictly triangular.) Then no choice of actions can keep a transient state occupied.
#
# We test the proposal on a model of our own. States 0 and 1 are transient. One action turns the other three states, and the other action swaps two of them. We make slips
# rarer, take $\delta = \sqrt\varepsilon$, and count ALF's mistakes under random actions, over steps 2,001 to 4,000.

# %%
turn, swap = [1, 2, 3, 4, 2], [4, 3, 3, 2, 4]
mistakes, batch = {}, sizes.decoding_sequences // 2
for inverse in 100, 1_000, 10_000, 100_000:
    hmm = slipping([turn, swap], np.vstack([flat, own]), 1 / inverse)
    truth, *seen = linmem.sample(hmm, 4_000, batch, key=test_key)
    # No theorem covers this model, so the library asks for `strict=False`.
    memory = linmem.ALF(hmm, inverse**-0.5, strict=False)
    guess = np.argmax(linmem.run(memory, *seen).features, axis=1)
    mistakes[inverse] = linmem.Estimate.of((guess != truth)[2_000:].mean(0))
    page.report(f"triangular.inv{inverse}", "alf_sqrt", error=mistakes[inverse])

# %% tags=["remove-input"]
rows = [(number(k), plus_minus(e, 4, spread=False)) for k, e in mistakes.items()]
page.table(
    pd.DataFrame(rows, columns=["1/ε", "ALF's decoding error"]),
    "The model of equation 53's form, with standard errors in brackets. One model is evidence for the proposal, and not a proof.",
)

# %% [markdown]
# ## ALF's softmax is not a posterior
#
# The theorem is about the *largest* logit. ALF averages its evidence where Bayes adds it up, so its logits never
# grow. Take two states that never change, with emissions 0.75 and 0.25. The posterior tends to 1 for the true state.
# As $\delta \to 0$, ALF's long-run logit difference tends to the *mean* evidence, $\frac12 \log 3$, and so its softmax to
# $\sqrt3 / (1 + \sqrt3)$.

# %%
fixed = linmem.HMM(np.eye(2), [[0.75, 0.25], [0.25, 0.75]], initial=[0.5, 0.5])
truth, symbols, _ = linmem.sample(fixed, 2_000, 64, key=test_key)


def confidence(memory):
    beliefs = jax.nn.softmax(linmem.run(memory, symbols).features[-1], axis=0)
    return beliefs[truth[-1], np.arange(64)].mean()


posterior = confidence(linmem.BayesFilter(fixed))
stuck = confidence(linmem.ALF(fixed, 0.005))
page.check(f"The posterior is {posterior:.3f}", abs(posterior - 1), 1e-6)
page.check(
    f"ALF's softmax is {stuck:.3f}", abs(stuck - 3**0.5 / (1 + 3**0.5)), 0.01
)

# %% [markdown]
# ## What links the two papers
#
# Return to the sticky model of Figure 5, and build [Paper A's filter](02_linearization_point.ipynb) for it (this
# section is ours). With two states it is one number, the logit difference $\alpha$, and with $\ell(y)$ for a symbol's
# log-likelihood ratio the two recurrences are
#
# $$
# \begin{aligned}
# \text{linearized:}\quad \alpha_k &= J\, \alpha_{k-1} + \ell(y_k) + \text{bias}, \\
# \text{ALF} \div \delta:\quad \alpha_k &= (1 - \delta)\, \alpha_{k-1} + \ell(y_k).
# \end{aligned}
# $$
#
# So the linearized filter *is* ALF with $\delta = 1 - J$, up to scale and a bias. Linearized at 0 it has no bias and
# $J = 1 - 2\varepsilon$. That is $\delta = 2\varepsilon$, a choice that the theorem excludes, since
# $\varepsilon/\delta$ does not vanish. Away from 0 the curve is flatter, and so the memory is shorter.


# %%
def best_linearized(hmm, key=None):
    fit = linmem.stored(linmem.fit_linearization)(hmm, **tuning)
    return linmem.LinearizedFilter(hmm, fit.point)


def bias(point):
    """What the linearized filter adds at each step, beyond what ALF does."""
    with jax.enable_x64():
        linear = linmem.LinearizedFilter(sticky, point)
        J = float(linear.jacobian[0, 0])
        twin = linmem.ALF(sticky, 1 - J, rescaled=True)
        w, alpha = (
            linmem.run(m, path.observations).features for m in (twin, linear)
        )
        offset = np.array(alpha[:, 1] - (w[:, 1] - w[:, 0]))
    return offset[1:] - J * offset[:-1]


page.check("At 0, it is ALF", abs(bias(0.0)).max(), 1e-9)
added = bias(best_linearized(sticky).point)
page.check(
    f"At the optimum, it is ALF plus {number(added[0])} a step",
    np.ptp(added),
    1e-9,
)

# %% [markdown]
# Now we tune that one recurrence in each paper's way, on the sticky model and on a casino.

# %%
tasks = {"link.sticky": sticky, "link.casino": linmem.casino(1)}
methods = {
    "bayes": lambda hmm, key: linmem.BayesFilter(hmm),
    "linear_filter_zero": lambda hmm, key: linmem.LinearizedFilter(hmm, 0.0),
    "linear_filter": best_linearized,
    "alf_best": best_alf,
    "alf_rescaled": lambda hmm, key: best_alf(hmm, key, rescaled=True),
}
results = linmem.sweep(tasks, methods, **testing)
link = page.summarize(results)


# %% tags=["hide-input"]
def forgetting(memory):
    if hasattr(memory, "jacobian"):
        return number(1 - memory.jacobian[0, 0], 2)
    return number(memory.delta, 2) if hasattr(memory, "delta") else ""


table = {
    "Model": link["task"].replace(
        {"link.sticky": "Sticky", "link.casino": "Casino"}
    ),
    "Filter": link["method"].map(plots.label),
    "δ, or 1 − J": [forgetting(run.trained.memory) for run in results["run"]],
    "Decoding error": tables.formatted(link, "decoding_error", 4, spread=False),
    "KL": tables.formatted(link, "kl", 5, spread=False),
}
page.table(
    pd.DataFrame(table).set_index(["Model", "Filter"]),
    "One recurrence, tuned four ways, on the sticky model and on the casino with one loaded die. KL is of the "
    "next symbol, in nats. Standard errors are in brackets.",
)

# %% [markdown] tags=["finding"]
# **So which should one use?** ALF is free to choose its memory, and has no bias. The linearized filter gets both
# from one point, so a shorter memory comes with a bias whether it wants one or not. On the symmetric sticky model
# that bias only hurts. Use ALF when the dynamics are nearly deterministic: it needs only the backbone and the
# emissions. If you want probabilities from it, divide its logits by $\delta$ first. In the casino one die is likelier
# than the other, and the bias is how a linear filter knows that. Use the linearized filter when the state mixes
# freely or unevenly, and never without optimizing its point.

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(7)
apart = (
    (abs(sampled - exact["error"]) / stderrs.clip(lower=1e-9)).stack().dropna()
)
page.verdict(
    "The sampled and the sampling-free errors agree.",
    max(apart) < 4,
    f"At the {len(apart)} points that they share, they are at most {max(apart):.1f} standard errors apart. We allow 4.",
)
page.verdict(
    "With the best δ, ALF is close to optimal.",
    excess["alf_best"].max() < 1.25,
    f"Its error is {span(excess['alf_best'])} times LOF's, against {span(excess['alf_log'])} with the theorem's δ. We "
    "allow 1.25.",
)
both = link.set_index(["method", "task"])[["decoding_error", "kl"]]
ratios = (both.loc["alf_rescaled"] / both.loc["linear_filter"]).T
losses = {
    (*pair, metric): result
    for metric in both
    for pair, result in noise.results(link, metric).items()
    if pair[1] in ("alf_rescaled", "linear_filter")
}
page.verdict(
    "ALF is the better filter on the sticky model, and the linearized one in the casino.",
    lambda x: all(
        x["link.sticky", "alf_rescaled", m] < x["link.sticky", "linear_filter", m]
        and x["link.casino", "linear_filter", m]
        < x["link.casino", "alf_rescaled", m]
        for m in both
    ),
    "With its logits divided by δ, ALF has {:.2f} times the linearized filter's decoding error and {:.2f} times its KL on the "
    "sticky model. In the casino it has {:.2f} and {:.1f} times.".format(
        *ratios["link.sticky"], *ratios["link.casino"]
    ),
    on=losses,
)

# %% [markdown]
# ## Exercises
#
# **1.** Which of the theorem's two conditions does $\delta = 1$ break, and what is its error? (The paper's text, as
# reported to us, says that it breaks both.)
#
# ```{dropdown} Solution
# Only $\delta \to 0$, since $\varepsilon/\delta = \varepsilon$ does vanish. The filter keeps only the last symbol, which
# is wrong 10% of the time.
# ```

# %%
error = linmem.long_run_error(linmem.two_state(0.01), delta=1.0).value
page.check("Its long-run error is 0.1", abs(error - 0.1), 1e-9)

# %% [markdown]
# **2.** Give the ring of four the emissions A, B, A, B. Does Assumption 5.6 still hold?
#
# ```{dropdown} Solution
# No. Opposite states show the same emissions now and at every later step, so no filter can tell them apart.
# ```

# %% tags=["hide-cell"]
try:
    linmem.ALF(slipping([1, 2, 3, 0], 2 * [[0.1, 0.9], [0.9, 0.1]], 0.01), 0.1)
except linmem.NotApplicableError as refusal:
    page.note(str(refusal))

# %% [markdown]
# ## Sources and further reading
#
# ALF and its theorem are Paper B's {cite}`zhao2026`. Khasminskii and Zeitouni {cite}`khasminskii1996` studied how the optimal filter's
# error vanishes as switches get rare. Eberhard et al. {cite}`eberhard2025` study moving averages of observations as memories for reinforcement learning.
