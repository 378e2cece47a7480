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
# # 12. The geometry of beliefs
#
# A belief over three states is a point in a triangle. The points that a filter really visits can form a fractal {cite}`marzen2017`, and
# Shai et al. {cite}`shai2024` found that fractal inside a trained transformer. Is it inside [the ladder's](11_ladder.ipynb) linear memories too?
# And what does the linearized filter do to it? All of this chapter is ours.

# %% tags=["parameters"]
profile = "quick"
units = 16  # Real numbers in each rung's state: a multiple of 4.
stay = 0.9  # The probability that the state stays as it is.
accuracy = 0.85  # The probability that it shows its own symbol.
seed = 0

# %%
import numpy as np
import pandas as pd
from scipy.special import softmax

import linmem
from linmem.train.probes import probe, probed, rows
from linmem_book import plots
from linmem_book.page import Page

page = Page(profile, units=units, stay=stay, accuracy=accuracy, seed=seed)
sizes = page.sizes


def mostly_diagonal(p):
    return np.where(np.eye(3), p, (1 - p) / 2)


mess3 = linmem.HMM(mostly_diagonal(stay), mostly_diagonal(accuracy))
page.note_if_changed("mess3", (units, stay, accuracy), (16, 0.9, 0.85))

# %% [markdown]
# ## The fractal
#
# In **Mess3**, each of three states tends to stay, and tends to show its own symbol. Each symbol moves the belief by a map of its own, which
# pulls the triangle toward that symbol's corner. The beliefs after one more step are thus three shrunken copies of the beliefs before it. A
# set that is made of shrunken copies of itself is a fractal.
#
# We sample two sets of sequences. Probes will be fitted on the first, and every picture and score is from the second.

# %%
known, fresh = (
    linmem.sample(
        mess3, 256, sizes.probe_sequences, key=linmem.key_for(seed, use)
    ).observations
    for use in ("fit", "illustration")
)


def features(memory, symbols):
    return rows(linmem.run(memory, symbols).features)


known_beliefs, beliefs = (
    np.exp(features(linmem.BayesFilter(mess3), x)) for x in (known, fresh)
)

# %% tags=["hide-input"]
CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
INKS = np.array([[0, 0.45, 0.7], [0.9, 0.62, 0], [0.8, 0.2, 0.55]])


def triangle(axes, points, title, size=0.5):
    axes.fill(*CORNERS.T, fill=False, color=plots.GRAY, lw=0.6)
    axes.scatter(
        *(points @ CORNERS).T, c=(beliefs @ INKS).clip(0, 1), s=size, lw=0
    )
    axes.set(title=title, aspect="equal", xlim=(-0.12, 1.12), ylim=(-0.12, 0.99))
    axes.axis("off")


figure, axes = plots.panels(height=4.6)
triangle(axes, beliefs, "", size=1.5)
for state, (corner, shift) in enumerate(
    zip(CORNERS, (-0.06, -0.06, 0.03), strict=True)
):
    axes.text(corner[0], corner[1] + shift, f"State {state}", ha="center")
page.figure(
    figure,
    "The exact filter's beliefs. At a corner, it is sure of that state. Each dot keeps its color in the figures below, so a color out of place is an error.",
    alt="A triangle with a dot for each belief. The dots form clusters within clusters.",
)

# %% [markdown]
# ## Inside each rung
#
# We train each rung to predict the next symbol, and nothing tells it of states or beliefs. Then a **probe**, a linear regression with an
# intercept, maps its state to the exact belief. The dense rung is read as logarithms, so we undo those to get its state.
#
# A probe can flatter. Any fading memory of the last few symbols has clusters within clusters, and so looks like a fractal. The control is
# therefore the same rung **before training**, with a probe of its own.

# %%
methods = {
    "fixed": linmem.rung(linmem.FixedRecurrence, units),
    "gated": linmem.rung(linmem.GatedRecurrence, units),
    "signed": linmem.rung(linmem.SignedRecurrence, units),
    "householder": linmem.rung(linmem.HouseholderRecurrence, units),
    "dense": linmem.rung(linmem.DenseRecurrence, units),
    "gru": linmem.rung(linmem.GRU, units),
}
results = linmem.sweep(
    {"mess3": mess3},
    methods,
    linmem.rung_training(sizes.ladder_steps),
    seeds=[seed],
    length=256,
    test_size=sizes.ladder_sequences,
)
kls = page.summarize(results).set_index("method")["kl"]


# %%
def state(memory, symbols):
    found = features(memory, symbols)
    return np.exp(found) if isinstance(memory, linmem.DenseRecurrence) else found


pictures, r2 = {}, {}
for name, run in zip(results["method"], results["run"], strict=True):
    for when, model in ("untrained", run.untrained), ("trained", run.trained):
        fit, new = (
            (state(model.memory, known), known_beliefs),
            state(model.memory, fresh),
        )
        pictures[name, when], r2[name, when] = (
            probed(fit, new),
            probe(fit, (new, beliefs)),
        )
        page.report(
            "mess3", name, trained_seeds=1, **{f"{when}_probe_r2": r2[name, when]}
        )

# %% tags=["hide-input"]
count = -(-len(methods) // 2)
figure, grid = plots.panels(count, 4, height=2.0 * count, squeeze=False)
for axes in grid.flat:
    axes.axis("off")
for axes, (name, when) in zip(grid.flat, pictures, strict=False):
    triangle(axes, pictures[name, when], f"{plots.label(name)},\n{when}")
page.figure(
    figure,
    "The belief as a probe reads it from each rung's state, on sequences that the probe has not seen.",
    alt="A triangle for each rung before and after training, with the probe's guesses as dots.",
)

# %% tags=["hide-input"]
table = pd.Series(r2).unstack().loc[list(methods), ["untrained", "trained"]]
table = (
    table.map("{:.4f}".format)
    .add_prefix("R², ")
    .assign(KL=kls.map("{:.5f}".format))
)
page.table(
    table.rename(plots.label).rename_axis("Rung"),
    "The share of the belief's variance that the probe explains on new sequences, and the trained rung's KL in nats. One seed.",
)

# %% [markdown] tags=["finding"]
# The fixed rung draws the prettiest fractal, and it is the wrong one. Its state is a fading sum of symbols, so the probe can only
# place *undistorted* copies of the triangle, as in Sierpinski's gasket. It does so before training too, and its $R^2$ hardly moves. The true
# maps squeeze the copies into the corners. The dense rung and the GRU learn that squeeze, and they have the least KL. (Each rung here is trained from one seed, so the verdict below on the dense rung's probe stays undecided.)
#
# So a fractal in a probe shows little, and a high $R^2$ not much more. Nor does a lower one show a bad memory: the readout is a softmax, so a
# rung may hold the belief's *logarithms*, as [chapter 5's network](05_inside_the_networks.ipynb#probes) does, and a linear probe for the belief will miss that.

# %% [markdown]
# ## Where the linearized filter bends it
#
# The [linearized filter](02_linearization_point.ipynb) needs no probe, since its state is already a belief's log ratios. It replaces the
# filter's curved step $f$ with the tangent at a point $\alpha^*$. The true $f$ levels off: however sure we were, the state may just have
# moved. A tangent does not level off.
#
# [Theorem C.1](03_error_bound.ipynb) says where that can show. With $e_t$ for the distance between the two filters' log ratios, and $d_t$ for
# the exact ones' distance from $\alpha^*$, it has $e_t^2 \le 2\|J\|^2 e_{t-1}^2 + C\, d_{t-1}^4$. So fresh error can come in with the square of the distance
# from $\alpha^*$, and is then carried along by the tangent's slope $J$.

# %%
fit = linmem.stored(linmem.fit_linearization)
point = fit(
    mess3, key=linmem.key_for(seed, "fit"), sequences=sizes.fit_sequences
).point
points = {"Center": np.zeros(2), "Fitted": np.array(point)}
log_ratios = np.log(beliefs[:, 1:] / beliefs[:, :1])

bent, errors, distances = {}, {}, {}
for name, point in points.items():
    bent[name] = softmax(
        features(linmem.LinearizedFilter(mess3, point), fresh), axis=1
    )
    errors[name] = linmem.error_bounds(mess3, point, fresh)
    from_point = np.linalg.norm(log_ratios - point, axis=1)
    distances[name] = from_point.reshape(fresh.shape)[
        :-1
    ]  # The step before each error.

excess = max((found.error - found.printed).max() for found in errors.values())
page.check("The theorem holds at every step", excess, 1e-9)

distance, error = distances["Fitted"], errors["Fitted"].error
low, high = np.quantile(distance, [0.25, 0.75])
# Steps of one sequence are not independent, so standard errors are over sequences.
near, far = (
    linmem.Estimate.of(np.ma.array(error, mask=~where).mean(0).compressed())
    for where in (distance <= low, distance >= high)
)
page.report("mess3", "linear_filter", near_error=near, far_error=far)

# %% tags=["hide-input"]
figure, grid = plots.panels(2, 2, height=6.4)
for (left, right), (name, point) in zip(grid, points.items(), strict=True):
    left.scatter(*(beliefs @ CORNERS).T, color="0.8", s=2, lw=0)
    triangle(left, bent[name], f"{name} α*", size=1.2)
    left.plot(
        *softmax(np.append(0, point)) @ CORNERS,
        "*",
        color=plots.BLACK,
        ms=11,
        label="α*",
    )
    for values, color, label in (
        (errors[name].printed, plots.RED, "Theorem C.1's bound"),
        (errors[name].error, plots.BLUE, "Error"),
    ):
        right.scatter(
            distances[name], values, color=color, s=1.5, lw=0, alpha=0.5
        )
        right.plot([], [], "o", color=color, label=label)
    right.set(
        xlabel="Distance from α* a step before",
        ylabel="Error in the log ratios",
        yscale="log",
        ylim=(0.05, None),
    )
plots.legend(figure)
page.figure(
    figure,
    "For a tangent at the center, and one at the point with the least KL: the linearized filter's beliefs, over the exact ones in gray; "
    "and its error at each step, under the theorem's bound.",
    alt="For two linearization points, the distorted fractal, and the error against the distance from the point.",
)

# %% [markdown] tags=["finding"]
# With the tangent at the center, evidence piles up too far. The beliefs are flung out to the edges, and colors land in the wrong corners. Errors are large
# at every distance, since a steep tangent carries old ones along: that is the theorem's first term.
#
# The best point lies near a corner (by symmetry, any of the three), where $f$ is flatter. It keeps the colors in their places, and smears the clusters into streaks. We expected its
# error to grow with the distance from $\alpha^*$, and wrote the second rule below to say so. It does not. The fit has chosen a tangent that nearly meets $f$ again in the far
# corners, where the belief spends much of its time. The theorem holds throughout, but it describes the neighborhood of $\alpha^*$, and a good linear filter does not live there.

# %% [markdown]
# ## Verdict

# %% tags=["remove-input"]
page.judge(12)

# %% [markdown]
# ## Exercises
#
# **1.** How much of the belief's variance does the last symbol alone explain?
#
# ```{dropdown} Solution
# Most of it, as the cell below shows. That is why an $R^2$ means little without a control.
# ```

# %%
last, new = (np.eye(3)[np.ravel(x)] for x in (known, fresh))
print(f"R² is {probe((last, known_beliefs), (new, beliefs)):.3f}.")

# %% [markdown]
# **2.** What becomes of the fractal if `stay` is 1/3?
#
# ```{dropdown} Solution
# The next state is then independent of the last, so the belief depends on the last symbol alone. The fractal shrinks to three points, $f$ is
# constant, and the linearized filter is exact.
# ```

# %% [markdown]
# ## Sources and further reading
#
# Mess3 is from Marzen and Crutchfield {cite}`marzen2017`; our version emits from states, with probabilities of our own. Shai et al. {cite}`shai2024`
# probe transformers for its beliefs. On controls for probes, see Hewitt and Liang {cite}`hewitt2019`.
