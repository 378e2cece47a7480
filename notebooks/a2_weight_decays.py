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
# # Appendix B. The weight decays
#
# One of the two papers that this book reproduces, Paper A, trains its networks with a penalty on
# large weights, but the penalty's strengths are unreadable in our incomplete copy of the paper. So
# we chose our own, by short trial runs. In those runs, which are recorded (saved with the book),
# the weakest penalties were the best, and it mattered little which of them we took. The strongest
# made every network much worse, although it is close to one of the two values that we can read.

# %% [markdown]
# This appendix supports [chapter 4](04_tables.ipynb) and [Appendix A](a1_random_models.ipynb),
# which hold the code that trains the networks. It only reads their recorded runs, so its two
# settings, which every chapter has, change nothing.

# %% tags=["parameters"]
profile = "quick"
seed = 0

# %%
from linmem_book.figures import networks
from linmem_book.page import Page
from linmem_book.records.pilots import recorded_pilots

page = Page(profile, seed=seed)

# %% [markdown]
# ## What the paper leaves open
#
# Paper A {cite}`paper_a` trains two networks to predict the next **symbol** in a sequence. The
# **linear recurrent neural network** (linear RNN) summarizes the past in a vector, which it updates
# linearly. The **long short-term memory** network (LSTM) updates its vector in a nonlinear way.
# Training minimizes the **loss**, the mean negative log-probability of the next symbol.
#
# A **weight decay** $\lambda$ adds a penalty to that loss, which keeps the network's weights $w_i$
# small. The paper's Table 1 lists a $\lambda$ for each experiment, and in our copy we can read only
# two values, $10^{-7}$ and $10^{-2.1}$. We do not know the form of its penalty either. Ours is
#
# $$
# \lambda \sum_i w_i^2 .
# $$
#
# ## The search
#
# For each network and task, we tried values of $\lambda$ that span the two readable ones. Each
# value got a **pilot**: a training run a fifth as long as the real one, from the same first
# weights. The real run then used the value whose pilot had the lowest **Kullback–Leibler
# divergence** (KL). That is the log-probability that the network loses on an average symbol,
# against the best possible predictor. With natural logarithms, it is measured in **nats**.
#
# The pilots are scored on **validation** sequences, which are neither trained on nor used for the
# final scores. So the search cannot flatter the results of chapter 4.
#
# (weight-decays-on-the-casinos)=
# ## The casinos
#
# In chapter 4's tasks, the symbols are the rolls of a casino that secretly switches between
# one fair die and $N$ loaded ones. Each network has its own search on each casino.

# %%
dice = {f"casino.n{n}": n for n in range(1, 7)}
# The pilots were run under the profile "long", which computes for hours.
pilots = recorded_pilots("long", list(dice), ["linear_rnn", "lstm"])
pilots["N"] = pilots["task"].map(dice)

# %% tags=["hide-input"]
page.figure(
    networks.pilot_kls(pilots),
    "The KL of each recorded pilot, with a line for each casino. Lower is better.",
    alt="For the linear RNN and the LSTM, the pilots' KL against the weight decay on six casinos.",
)

# %%
page.table(
    networks.pilot_table(pilots, "N"),
    "Our stand-in for the paper's Table 1: the weight decay that we chose, and each pilot's KL.",
)

# %% [markdown]
# In the recorded pilots, the two weakest penalties give the linear RNN almost the same KL. Each
# pilot was run only once, so the choice between those two may be chance. The LSTM suffers from a
# penalty sooner than the linear RNN does.
#
# At $\lambda = 10^{-2}$, both networks are far worse than at the weakest penalty. So if the paper
# used $10^{-2.1}$ on a casino, its penalty probably has a milder form than ours, such as the mean
# of the squared weights in place of their sum.
#
# Some of chapter 4's recorded runs follow the paper's own, far longer training. Those had no
# pilots. They use $10^{-7}$, the readable value that does well here.
#
# ## The random models
#
# In Appendix A's tasks, the symbols come from hidden Markov models. Each moves at random between
# hidden states that emit the symbols, and its probabilities are themselves drawn at random. The
# paper trains only the linear RNN on these, with one weight decay for all five of its models. So we
# ran the pilots only on the first of our five.

# %%
on_the_first_model = recorded_pilots("long", ["random.h1"], ["linear_rnn"]).assign(Model=1)

# %%
page.table(
    networks.pilot_table(on_the_first_model, "Model"),
    "The weight decay that we chose for all the random models, and each recorded pilot's KL.",
)

# %% [markdown]
# Here too the weakest penalties are the best, and the recorded pilots barely tell them apart.
# Without the paper's values there is nothing to compare ours with, so [chapter 4's
# verdict](04_tables.ipynb#verdict) on the paper's Table 1 is that it cannot be judged.
