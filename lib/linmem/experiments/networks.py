"""Trained predictors on a prediction task."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from linmem.experiments.results import Result
from linmem.experiments.seeds import stream
from linmem.experiments.store import Experiment
from linmem.experiments.tasks import Task
from linmem.hmm import HMM
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.networks import LSTM, LinearRNN
from linmem.memory.readout import BeliefReadout, LinearReadout, MixtureReadout, Predictor
from linmem.train.loops import Resumable
from linmem.train.next_token import TrainingConfig, train_predictor
from linmem.weights import named_arrays, with_arrays

Builder = Callable[[HMM, PRNGKeyArray], Predictor]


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
class TrainingRun(Experiment):
    """Train a predictor. Its arrays are the weights, and `steps`, `losses` and `kls` by epoch."""

    task: Task
    build: Builder
    config: TrainingConfig
    seed: int = 0

    def untrained(self) -> Predictor:
        """The predictor that training starts from."""
        return self.build(self.task.hmm, stream(self.seed, "weights"))

    def trained(self) -> Predictor:
        """The predictor with the best validation loss."""
        return with_arrays(self.untrained(), self.result().arrays)

    def validation_kl(self) -> float:
        """That predictor's KL on the validation set."""
        curves = self.result().arrays
        return float(curves["kls"][curves["losses"].argmin()])

    def compute(self, checkpoints: Resumable | None) -> Result:
        curves = train_predictor(
            self.untrained(),
            self.task.hmm,
            self.config,
            length=self.task.length,
            key=stream(self.seed, "training"),
            checkpoints=checkpoints,
        )._asdict()
        return Result({}, named_arrays(curves.pop("predictor")) | curves)


@dataclasses.dataclass(frozen=True)
class TestRun(Experiment):
    """Score a trained predictor on the test sequences that every method shares."""

    task: Task
    method: str
    predictor: Predictor
    sequences: int
    seed: int = 0

    def compute(self, checkpoints: Resumable | None) -> Result:
        return Result(self.task.score({self.method: self.predictor}, self.sequences, self.seed))
