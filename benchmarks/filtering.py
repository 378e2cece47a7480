"""The Bayes filter's speed beside its peers: `python benchmarks/filtering.py`.

Each library gets its native layout, and returns every belief and the log-likelihood.
linmem, dynamax and a plain numba loop compute in float32; hmmlearn is its compiled float64 pass.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
from dynamax.hidden_markov_model import hmm_filter
from hmmlearn import _hmmc
from hmmlearn.hmm import GaussianHMM
from timing import machine, medians

import linmem

CASES = [  # model, batch, length
    (linmem.casino(1), 2048, 512),
    (linmem.casino(6), 2048, 512),
    (linmem.random_hmm(10, 15, seed=0), 1024, 1024),
    (linmem.random_hmm(64, 15, seed=0), 256, 512),
    (linmem.casino(1), 1, 1_000_000),
    (linmem.casino(3), 1, 1_000_000),
    (linmem.casino(6), 1, 1_000_000),
    (linmem.random_hmm(16, 15, seed=0), 1, 1_000_000),
]
GAUSSIAN_CASES = [(3, 2048, 512), (8, 2048, 512), (3, 1, 1_000_000), (8, 1, 1_000_000)]


@numba.njit(fastmath=True)
def plain_loop(initial: Any, transition: Any, likelihoods: Any, symbols: Any) -> tuple:
    """The rescaled forward algorithm, as one would write it first."""
    n, totals = len(initial), np.zeros(len(symbols))
    beliefs = np.empty((*symbols.shape, n), np.float32)
    for b in range(len(symbols)):
        prior = initial.copy()
        for t in range(symbols.shape[1]):
            total = np.float32(0)
            for i in range(n):
                beliefs[b, t, i] = prior[i] * likelihoods[symbols[b, t], i]
                total += beliefs[b, t, i]
                prior[i] = 0
            totals[b] += np.log(total)
            for i in range(n):
                beliefs[b, t, i] = belief = beliefs[b, t, i] / total
                for j in range(n):
                    prior[j] += belief * transition[i, j]
    return beliefs, totals


def compare(hmm: linmem.HMM, batch: int, length: int) -> dict[str, float]:
    """Million symbols a second for each library, once they are seen to agree."""
    symbols = linmem.sample(hmm, length, batch, key=jax.random.key(0)).observations
    batch_first, on_host = jnp.array(symbols.T), np.array(symbols.T)
    bayes = linmem.BayesFilter(hmm)
    matrices = [jnp.asarray(m) for m in (hmm.initial, hmm.transition, np.log(hmm.emission.T))]

    def one(initial: jax.Array, moves: jax.Array, table: jax.Array, row: jax.Array) -> tuple:
        posterior = hmm_filter(initial, moves, table[row])
        return posterior.filtered_probs, posterior.marginal_loglik

    dynamax = jax.jit(jax.vmap(one, in_axes=(None, None, None, 0)))
    transition, initial = np.array(hmm.transition), np.array(hmm.initial)
    single = [np.ascontiguousarray(m, np.float32) for m in (initial, transition, hmm.emission.T)]
    contenders = {
        "linmem": lambda: linmem.run(bayes, symbols),
        "dynamax": lambda: dynamax(*matrices, batch_first),
        "numba": lambda: plain_loop(*single, on_host),
    }

    def hmmlearn() -> list:
        return [_hmmc.forward_scaling(initial, transition, hmm.emission.T[y]) for y in on_host]

    ours = contenders["linmem"]()
    theirs = contenders["dynamax"]()[0].transpose(1, 2, 0)
    np.testing.assert_allclose(np.exp(ours.features), theirs, atol=1e-4)
    np.testing.assert_allclose(ours.state.log_likelihood, [r[0] for r in hmmlearn()], rtol=1e-6)
    np.testing.assert_allclose(contenders["numba"]()[0].transpose(1, 2, 0), theirs, atol=1e-4)
    del ours, theirs
    seconds = medians(contenders, rounds=2) | medians({"hmmlearn": hmmlearn}, rounds=1)
    return {name: batch * length / time / 1e6 for name, time in seconds.items()}


def compare_gaussian(states: int, batch: int, length: int) -> dict[str, float]:
    """The same for measurements. Each library's time includes computing their densities."""
    means, transition = np.arange(states, dtype=float), 0.9 * np.eye(states) + 0.1 / states
    hmm = linmem.HMM(transition, linmem.Gaussian(means, 1.0))
    measurements = linmem.sample(hmm, length, batch, key=jax.random.key(0)).observations
    batch_first, on_host = jnp.array(measurements.T), np.array(measurements.T, float)
    bayes, initial = linmem.BayesFilter(hmm), np.array(hmm.initial)
    peer = GaussianHMM(states)
    peer.means_, peer.covars_ = means[:, None], np.ones((states, 1))

    def one(row: jax.Array) -> tuple:
        densities = jax.scipy.stats.norm.logpdf(row[:, None], means[None])
        posterior = hmm_filter(jnp.asarray(initial), jnp.asarray(transition), densities)
        return posterior.filtered_probs, posterior.marginal_loglik

    def hmmlearn() -> list:
        densities = (peer._compute_likelihood(row[:, None]) for row in on_host)
        return [_hmmc.forward_scaling(initial, transition, each) for each in densities]

    dynamax = jax.jit(jax.vmap(one))
    contenders = {
        "linmem": lambda: linmem.run(bayes, measurements),
        "dynamax": lambda: dynamax(batch_first),
    }
    ours, theirs = contenders["linmem"](), contenders["dynamax"]()[0].transpose(1, 2, 0)
    np.testing.assert_allclose(np.exp(ours.features), theirs, atol=1e-4)
    np.testing.assert_allclose(ours.state.log_likelihood, [r[0] for r in hmmlearn()], rtol=1e-5)
    del ours, theirs
    seconds = medians(contenders, rounds=2) | medians({"hmmlearn": hmmlearn}, rounds=1)
    return {name: batch * length / time / 1e6 for name, time in seconds.items()}


def print_row(states: int, batch: int, length: int, speeds: dict[str, float]) -> None:
    """A row of a Markdown table."""
    ours, *peers = speeds.values()
    ratios = " | ".join(f"{peer:.1f} ({ours / peer:.1f}×)" for peer in peers)
    print(f"| {states} | {batch:,} × {length:,} | {ours:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    print(f"{machine()}. Million steps a second, and how many times faster linmem is.\n")
    print("| States | Batch × length | linmem | dynamax | numba | hmmlearn |")
    print("|--:|--:|--:|--:|--:|--:|")
    for hmm, batch, length in CASES:
        print_row(hmm.n_states, batch, length, compare(hmm, batch, length))
    print("\n| Gaussian states | Batch × length | linmem | dynamax | hmmlearn |")
    print("|--:|--:|--:|--:|--:|")
    for case in GAUSSIAN_CASES:
        print_row(*case, compare_gaussian(*case))
