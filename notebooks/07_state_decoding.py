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
seed = 0

# %% tags=["hide-input"]
import jax
import numpy as np

import linmem
from linmem import plots
from linmem.experiments.decoding import LongRunErrors, SampledErrors
from linmem.experiments.seeds import stream
from linmem.experiments.store import estimates
from linmem.page import Page
from linmem.prose import number, plus_minus, span
from linmem.theory.delta import SCHEDULES

page = Page(profile, seed=seed)
sizes = page.sizes


def scores_of(hmm, filters, length=2_000):
    readout = linmem.BeliefReadout(hmm)
    predictors = {
        name: linmem.Predictor(f, readout) for name, f in filters.items()
    }
    sizing = {"sequences": sizes.decoding_sequences, "length": length}
    return linmem.evaluate(hmm, predictors, key=stream(seed, "test"), **sizing)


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
# The simplest example has two states that stay put, but for a slip. Each shows its own symbol 80% of the time.

# %%
sticky = linmem.two_state(epsilon=0.005, accuracy=0.8, alternating=False)
path = linmem.sample(sticky, 1_000, key=stream(seed, "illustration"))


def alf(hmm, delta, observations):  # For a D that is a permutation.
    D, w, logits = linmem.backbone(hmm).matrix, np.zeros(hmm.n_states), []
    for y in np.array(observations):
        w = (1 - delta) * w @ D + delta * np.log(hmm.emission[:, y])
        logits.append(w)
    return np.array(logits)


library = linmem.run(linmem.ALF(sticky, 0.1), path.observations).features
gap = abs(alf(sticky, 0.1, path.observations) - library).max()
page.check("The library's `ALF` equals these lines", gap, 1e-5)

# %% tags=["hide-input"]
shown = [("LOF", linmem.BayesFilter(sticky), "lof")]
shown += [(f"ALF, δ = {d}", linmem.ALF(sticky, d), "alf") for d in (0.02, 0.2)]
figure, rows = plots.panels(3, height=4.6, sharex=True)
for axes, (title, memory, method) in zip(rows, shown, strict=True):
    w = np.array(linmem.run(memory, path.observations).features)
    plots.shade(axes, np.array(path.states) == 1, "The state is 1")
    axes.axhline(0, color=plots.GRAY, lw=0.8)
    axes.plot(
        np.arange(1, 1_001),
        w[:, 1] - w[:, 0],
        lw=1,
        color=plots.style(method)["color"],
    )
    axes.set_title(title, loc="left")
rows[1].set(ylabel="Logit difference, $w_k(1) - w_k(0)$")
rows[2].set(xlabel="Step $k$")
plots.legend(figure)
page.figure(
    figure,
    "**Figure 5**, with our own path and values of δ. A filter is right when its line is above 0 in the "
    "shading and below it elsewhere. A small δ is smooth but late. A large δ is prompt but jumpy.",
    alt="Three logit differences over 1,000 steps, for LOF and two ALFs, each following the shaded state.",
)
many = linmem.sample(
    sticky, 1_000, sizes.decoding_sequences, key=stream(seed, "test")
)
for delta in 0.02, 0.2:
    guess = np.argmax(
        linmem.run(linmem.ALF(sticky, delta), many.observations)[0], 1
    )
    counts = {
        "changes": (guess[1:] != guess[:-1]).sum(0),
        "error": (guess != many.states).mean(0),
    }
    page.report(
        {
            f"sticky.delta{delta}.alf.{k}": linmem.Estimate.of(v)
            for k, v in counts.items()
        }
    )

# %% [markdown]
# Try it. The sliders change the rate of slips and ALF's $\delta$, on the same random draws. Look for the
# $\delta$ with the fewest mistakes, and see how it moves as $\varepsilon$ falls.

# %% tags=["hide-input"]
colors = {"state": plots.ORANGE, "wrong": plots.RED}
colors["filters"] = [plots.style(method)["color"] for method in ("lof", "alf")]
draws = np.random.default_rng(seed).random((1_000, 2)).round(5).tolist()
page.interactive(
    "sliders",
    {"accuracy": 0.8, "colors": colors, "draws": draws},
    "Each panel is a logit difference over 1,000 steps, scaled to fit. Shading marks state 1, and red marks "
    "on the zero line are mistakes.",
)

# %% [markdown]
# ## The theorem
#
# ALF errs in two ways. After a slip, it takes about $1/\delta$ steps to notice, which costs
# $\varepsilon/\delta$. Between slips, noise can fool it, which gets exponentially rarer as $1/\delta$ grows.
#
# ```{admonition} Theorem 5.7 (Paper B)
# Suppose that the recurrent states of $D$ have positive emissions, and that any two of them differ in their
# emissions somewhere along their orbits, the states that $D$ takes them
# through (Assumption 5.6). If $\delta \to 0$ and $\varepsilon/\delta \to 0$,
# the long-run decoding error tends to 0. With $\delta = \lambda / \log(1/\varepsilon)$ and
# $0 < \lambda < \xi$, it is $O(\varepsilon \log(1/\varepsilon))$.
# ```
#
# The constant $\xi$ says how easily the two most similar states are told apart. Let $M$ be the number of steps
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
page.report({"two_state.xi": xi})

# %% [markdown]
# ## Figures 1 and 7
#
# For each of {glue:text}`values` values of $1/\varepsilon$ we sample {glue:text}`runs` runs, and count the
# mistakes at step 1,000. Each run starts in state 0, and each filter from equal logits.
# Two choices of $\delta$ meet the theorem's conditions, and three break them.

# %%
runs = {
    k: SampledErrors(k, sizes.decoding_runs, 1_000, seed)
    for k in sizes.inverse_epsilons
}
sampled = estimates(runs.values(), "Sampling")
page.report(sampled)

# %% tags=["hide-input"]
page.glue(xi=number(xi, 7), values=len(runs), runs=sizes.decoding_runs)
methods = ["lof", *(f"alf_{name}" for name in SCHEDULES)]
valid = methods[:3]


def draw(axes, x, rate, method):
    look = plots.style(method)
    margin = 1.96 * np.sqrt(rate * (1 - rate) / sizes.decoding_runs)
    axes.plot(x, rate, lw=1.3, ls="-" if method in valid else "--", **look)
    axes.fill_between(
        x, rate - margin, rate + margin, color=look["color"], alpha=0.2, lw=0
    )


def curve(found, inverses, name):
    return np.array([found[f"two_state.inv{k}.{name}"].value for k in inverses])


figure, axes = plots.panels(height=4)
for method in methods:
    draw(axes, list(runs), curve(sampled, runs, f"{method}.error"), method)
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
for method in methods:
    rates = runs[200].result().arrays[method]
    draw(axes, np.arange(1, 1_001), rates, method)
    drift = abs(rates[900:].mean() / rates[400:500].mean() - 1)
    page.report({f"two_state.inv200.{method}.drift": drift})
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
far = sizes.long_run_inverse_epsilons
exact = estimates(
    [LongRunErrors(k, sizes.long_run_points) for k in far], "Iterating"
)
page.report(exact)

# %% tags=["hide-input"]
inverses = np.array(far, float)
rate = np.log(inverses) / inverses
errors = {
    m: curve(exact, far, f"{m}.long_run_error") for m in [*valid, "alf_best"]
}
figure, (left, right) = plots.panels(1, 2, height=3.8)
for method, error in errors.items():
    left.loglog(far, error, lw=1.2, **plots.style(method))
    off = curve(exact, far, f"{method}.discretization")
    right.errorbar(
        far, error / rate, off / rate, lw=1.2, color=plots.style(method)["color"]
    )
    if method in valid:
        dots = curve(sampled, runs, f"{method}.error")
        left.plot(list(runs), dots, ".", ms=3, color=plots.style(method)["color"])
left.set(xlabel="1/ε", ylabel="Long-run error")
right.set(xlabel="1/ε", ylabel="Error ÷ ε log(1/ε)", xscale="log", yscale="log")
plots.legend(figure, 4)
page.figure(
    figure,
    "Left: sampling-free errors, with Figure 1's samples as dots. Right: the same, divided by the theorem's rate, "
    "with bars for the grid's estimated error. A level line has that rate. δ = √ε is valid but slower. ALF with "
    "the best δ nearly hides LOF.",
    alt="Errors fall as straight lines on log axes out to a million. Divided by the rate, three lines are level "
    "and the square-root schedule's rises.",
)

# %% tags=["hide-input"]
best = curve(exact, far, "alf_best.delta")
excess = {method: error / errors["lof"] for method, error in errors.items()}
page.report({f"two_state.{m}.largest_excess": e.max() for m, e in excess.items()})
grid_error = max(
    (curve(exact, far, f"{m}.discretization") / error).max()
    for m, error in errors.items()
)
page.table(
    [
        {
            "1/ε": number(k),
            "LOF's error": number(errors["lof"][i]),
            "δ: 0.7/log(1/ε)": number(SCHEDULES["log"](1 / k), 2),
            "δ: best": number(best[i], 2),
            "Error ÷ LOF's: √ε": number(excess["alf_sqrt"][i]),
            "Error ÷ LOF's: 0.7/log(1/ε)": number(excess["alf_log"][i]),
            "Error ÷ LOF's: best": number(excess["alf_best"][i]),
        }
        for i, k in enumerate(far)
    ],
    "The theorem's δ is cautious. The best one is larger than its condition allows, and closes most of the gap to "
    f"LOF. The grid's estimated error is at most {grid_error:.1%} of any value.",
)


# %% [markdown]
# ## Beyond two states
#
# The theorem covers more than the paper's experiment tries. In our first model, two **transient** states lead into
# a cycle of three; only a slip can put the state there, so ALF never guesses them. In the second, a ring of four
# has three states with the *same* emissions. No single symbol tells them apart, but their **orbits** do, since each
# is a different number of steps from the odd one.


# %%
def slipping(successors, emission, epsilon):
    n = len(successors)
    D = np.eye(n)[successors]
    return linmem.HMM((1 - epsilon) * D + epsilon * (1 - D) / (n - 1), emission)


own, flat = 0.1 + 0.7 * np.eye(3), np.full((2, 3), 1 / 3)
models = {
    "transient": ([1, 2, 3, 4, 2], np.vstack([flat, own])),
    "orbits": ([1, 2, 3, 0], [[0.1, 0.9]] + 3 * [[0.9, 0.1]]),
}

# %% tags=["hide-input"]
epsilons = np.array([3e-2, 1e-2, 3e-3, 1e-3])
figure, both = plots.panels(1, 2, height=3.4, sharey=True)
for axes, (name, parts) in zip(both, models.items(), strict=True):
    found = []
    for epsilon in epsilons:
        hmm = slipping(*parts, epsilon)
        delta = linmem.best_delta(
            hmm, key=stream(seed, "fit"), sequences=sizes.fit_sequences
        )
        filters = {
            "alf_best": linmem.ALF(hmm, delta),
            "memoryless": linmem.MemorylessFilter(hmm),
        }
        found.append(scores_of(hmm, filters))
    for method, label in ("bayes", "lof"), ("alf_best",) * 2, ("memoryless",) * 2:
        error = [scores[method].decoding_error for scores in found]
        plots.estimates(axes, 1 / epsilons, error, **plots.style(label))
        ratio = error[-1].value / error[0].value
        page.report({f"beyond.{name}.{label}.error_ratio": ratio})
    axes.set(
        title=f"{name.capitalize()} (ξ = {linmem.xi(hmm):.2f})",
        xlabel="1/ε",
        xscale="log",
        yscale="log",
    )
both[0].set(ylabel="Error rate")
plots.legend(figure)
page.figure(
    figure,
    "The error over sequences of 2,000 steps, start included, with two standard errors. δ was chosen on other "
    "sequences. In both models ALF follows LOF down, where a filter without memory cannot.",
    alt="For both models the errors of ALF and LOF fall together as epsilon falls; the memoryless error is level.",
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
truth, symbols, _ = linmem.sample(fixed, 2_000, 64, key=stream(seed, "test"))


def confidence(memory):
    beliefs = jax.nn.softmax(linmem.run(memory, symbols).features[-1], axis=0)
    return beliefs[truth[-1], np.arange(64)].mean()


posterior, stuck = (
    confidence(linmem.BayesFilter(fixed)),
    confidence(linmem.ALF(fixed, 0.005)),
)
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
# $\varepsilon/\delta$ does not vanish. The optimized point is far from 0, where the curve is flatter.

# %%
fit = linmem.fit_linearization(
    sticky, key=stream(seed, "fit"), sequences=sizes.fit_sequences
)
at_zero, at_best = (linmem.LinearizedFilter(sticky, p) for p in (0.0, fit.point))


def offset_from_alf(memory):
    twin = linmem.ALF(sticky, 1 - float(memory.jacobian[0, 0]), rescaled=True)
    w, alpha = (linmem.run(m, path.observations).features for m in (twin, memory))
    return np.array(alpha[:, 1] - (w[:, 1] - w[:, 0]))


page.check("At 0, it is ALF", abs(offset_from_alf(at_zero)).max(), 1e-2)
offset = offset_from_alf(at_best)[300:]  # Once the bias has built up.
page.check(
    f"At the optimum, it is ALF with a bias of {number(offset[0])}",
    np.ptp(offset),
    1e-3,
)

# %% tags=["hide-input"]
table, link = [], {}
for model, hmm in ("sticky", sticky), ("casino", linmem.casino(1)):
    tuning = {"key": stream(seed, "fit"), "sequences": sizes.fit_sequences}
    delta = linmem.best_delta(hmm, **tuning)
    point = linmem.fit_linearization(hmm, **tuning).point
    contenders = {
        "linear_filter_zero": (
            "linearized at 0",
            linmem.LinearizedFilter(hmm, 0.0),
        ),
        "linear_filter": (
            "linearized at α*",
            linmem.LinearizedFilter(hmm, point),
        ),
        "alf_best": ("ALF, best δ", linmem.ALF(hmm, delta)),
        "alf_rescaled": (
            "ALF, logits ÷ δ",
            linmem.ALF(hmm, delta, rescaled=True),
        ),
    }
    link[model] = scores_of(
        hmm, {name: memory for name, (_, memory) in contenders.items()}
    )
    for name, (title, memory) in {"bayes": ("Bayes", None), **contenders}.items():
        _, _, kl, error = link[model][name]
        own = memory and (delta if "alf" in name else 1 - memory.jacobian[0, 0])
        table.append(
            {
                "Model and filter": f"{model.capitalize()}: {title}",
                "δ, or 1 − J": number(own, 2) if memory else "",
                "Decoding error": plus_minus(error, 4, spread=False),
                "KL": plus_minus(kl, 5, spread=False),
            }
        )
        page.report(
            {
                f"link.{model}.{name}.kl": kl,
                f"link.{model}.{name}.decoding_error": error,
            }
        )
page.table(
    table,
    "One recurrence, tuned four ways, on the sticky model and on the casino with one loaded die. KL is of the "
    "next symbol, in nats. Standard errors are in brackets.",
)

# %% [markdown]
# **So which should one use?** ALF is free to choose its memory, and has no bias. The linearized filter gets both
# from one point, so a shorter memory comes with a bias whether it wants one or not. On the symmetric sticky model
# that bias only hurts. Use ALF when the dynamics are nearly deterministic: it needs only the backbone and the
# emissions. If you want probabilities from it, divide its logits by $\delta$ first. In the casino one die is likelier
# than the other, and the bias is how a linear filter knows that. Use the linearized filter when the state mixes
# freely or unevenly, and never without optimizing its point.
#
# ## Verdict

# %% tags=["remove-input"]
page.judge(7)
apart = []
for k in sorted(set(runs) & set(far)):
    for m in (*valid, "alf_one"):
        value, stderr, _ = sampled[f"two_state.inv{k}.{m}.error"]
        apart.append(
            abs(value - exact[f"two_state.inv{k}.{m}.long_run_error"].value)
            / max(stderr, 1e-9)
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
ratios = {
    model: [
        getattr(found["alf_rescaled"], m).value
        / getattr(found["linear_filter"], m).value
        for m in ("decoding_error", "kl")
    ]
    for model, found in link.items()
}
page.verdict(
    "ALF is the better filter near determinism, and the linearized one in the casino.",
    max(ratios["sticky"]) < 1 < min(ratios["casino"]),
    "With its logits divided by δ, ALF has {:.2f} times the linearized filter's decoding error and {:.2f} times its KL on the "
    "sticky model. In the casino it has {:.2f} and {:.1f} times.".format(
        *ratios["sticky"], *ratios["casino"]
    ),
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

# %% tags=["hide-cell"]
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
