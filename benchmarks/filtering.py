"""The Bayes filter's speed beside dynamax and hmmlearn: `python benchmarks/filtering.py`.

Each library gets symbols in its native layout, and returns every belief and the log-likelihood.
linmem and dynamax compute in float32; hmmlearn is its compiled float64 forward pass.
"""

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.hidden_markov_model import hmm_filter
from hmmlearn import _hmmc
from timing import machine, medians

import linmem

CASES = [  # model, batch, length, the least ratio to dynamax that we aim for
    (linmem.casino(1), 2048, 512, 3.0),
    (linmem.casino(6), 2048, 512, 3.0),
    (linmem.random_hmm(10, 15, seed=0), 1024, 1024, 3.0),
    (linmem.random_hmm(64, 15, seed=0), 256, 512, 1.5),
    (linmem.casino(1), 1, 1_000_000, 1.0),
]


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
    contenders = {
        "linmem": lambda: linmem.run(bayes, symbols),
        "dynamax": lambda: dynamax(*matrices, batch_first),
    }

    def hmmlearn() -> list:
        return [_hmmc.forward_scaling(initial, transition, hmm.emission.T[y]) for y in on_host]

    ours = contenders["linmem"]()
    theirs = contenders["dynamax"]()[0].transpose(1, 2, 0)
    np.testing.assert_allclose(np.exp(ours.features), theirs, atol=1e-4)
    np.testing.assert_allclose(ours.state.log_likelihood, [r[0] for r in hmmlearn()], rtol=1e-6)
    del ours, theirs
    seconds = medians(contenders) | medians({"hmmlearn": hmmlearn}, rounds=1)
    return {name: batch * length / time / 1e6 for name, time in seconds.items()}


if __name__ == "__main__":
    print(f"{machine()}. Million symbols a second.\n")
    print("| States | Batch × length | linmem | dynamax | hmmlearn | Ratio to dynamax | Aim |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for hmm, batch, length, aim in CASES:
        speed = compare(hmm, batch, length)
        ratio = speed["linmem"] / speed["dynamax"]
        cells = [hmm.n_states, f"{batch:,} × {length:,}", *(f"{s:.1f}" for s in speed.values())]
        cells += [f"{ratio:.1f}×", f"{aim:g}×" + ("" if ratio >= aim else " (missed)")]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
