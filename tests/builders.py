"""Small models for tests."""

import jax

import linmem


def network(hmm, key, kind=linmem.LinearRNN, units=4):
    counts, keys = (hmm.n_symbols, hmm.n_actions), jax.random.split(key)
    readout = linmem.LinearReadout(units, *counts, key=keys[1])
    return linmem.Predictor(kind(*counts, units=units, key=keys[0]), readout)


def _agent(make, softmax=False):
    return lambda hmm, key: linmem.Agent(make(hmm, key), softmax=softmax, key=key)


_RANDOM = "eigenvalues", "basis", "emission", "delta"
AGENTS = {
    "softmax_lof": _agent(lambda hmm, key: linmem.BayesFilter(hmm), softmax=True),
    "lof": _agent(lambda hmm, key: linmem.BayesFilter(hmm, normalized=False)),
    "alf": _agent(lambda hmm, key: linmem.ALF(hmm, 0.1)),
    "memoryless": _agent(lambda hmm, key: linmem.MemorylessFilter(hmm), softmax=True),
    "s5": _agent(lambda hmm, key: linmem.S5(hmm.n_symbols, hmm.n_actions, width=12, key=key)),
    "deep_alf_true": _agent(lambda hmm, key: linmem.DeepALF(hmm, key=key)),
    "deep_alf_random": _agent(lambda hmm, key: linmem.DeepALF(hmm, random=_RANDOM, key=key)),
}


class StudentT(linmem.Emission):
    """A family as a reader would write it."""

    centers: jax.Array
    freedom: float

    def __init__(self, centers, freedom=4.0):
        self.centers, self.freedom = jax.numpy.asarray(centers), freedom

    def log_likelihood(self, observation):
        return jax.scipy.stats.t.logpdf(observation, self.freedom, self.centers)

    def sample(self, state, key):
        return self.centers[state] + jax.random.t(key, self.freedom)
