"""The first release's trained predictors."""

import dataclasses
import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from linmem import (
    HMM,
    LSTM,
    BeliefReadout,
    LinearizedFilter,
    LinearReadout,
    LinearRNN,
    MixtureReadout,
    Predictor,
    Run,
    key_for,
    sweep,
)
from linmem.files.weights import named_arrays

from .results import Result
from .tasks import Task


def _network(memory: Any, readout: Any, hmm: HMM, key: PRNGKeyArray, units: int = 64) -> Predictor:
    memory_key, readout_key = jax.random.split(key)
    sizes = hmm.n_symbols, hmm.n_actions
    return Predictor(
        memory(*sizes, units=units, key=memory_key), readout(units, *sizes, key=readout_key)
    )


linear_rnn = functools.partial(_network, LinearRNN, LinearReadout)
linear_rnn_mixture = functools.partial(_network, LinearRNN, MixtureReadout)
lstm = functools.partial(_network, LSTM, LinearReadout)


def filter_plain(hmm: HMM, key: PRNGKeyArray, point: Any) -> Predictor:
    """The hand-built filter under the paper's readout. It gets a bias, which an RNN can make."""
    readout = LinearReadout(hmm.n_states, hmm.n_symbols, hmm.n_actions, bias=True, key=key)
    return Predictor(LinearizedFilter(hmm, point), readout)


def filter_mixture(hmm: HMM, key: PRNGKeyArray, point: Any) -> Predictor:
    """The hand-built filter under a mixture readout that starts as its own, T·E."""
    n = hmm.n_states
    readout = MixtureReadout(n, hmm.n_symbols, hmm.n_actions, components=n, key=key)
    start = jnp.eye(n), jnp.log(BeliefReadout(hmm).next_symbol)
    readout = eqx.tree_at(lambda r: (r.weights, r.emission_logits), readout, start)
    return Predictor(LinearizedFilter(hmm, point), readout)


@dataclasses.dataclass(frozen=True)
class TrainingRun:
    """Train a predictor."""

    task: Task
    build: Any
    config: Any
    seed: int = 0

    @functools.cached_property
    def _run(self) -> Run:
        sizes = {"seeds": [self.seed], "length": self.task.length, "test_size": 1}
        return sweep({"": self.task.hmm}, {"": self.build}, self.config, **sizes)["run"].item()

    def untrained(self) -> Predictor:
        """The predictor that training starts from."""
        return self.build(self.task.hmm, key_for(self.seed, "weights"))

    def trained(self) -> Predictor:
        """The predictor with the best validation loss."""
        return self._run.trained

    def result(self) -> Result:
        """Its weights, and `steps`, `losses` and `kls` by epoch."""
        run = self._run
        curves = {"steps": run.curve["step"], "losses": run.curve["loss"], "kls": run.curve["kl"]}
        return Result({}, named_arrays(run.trained) | curves, run.seconds, run.device)
