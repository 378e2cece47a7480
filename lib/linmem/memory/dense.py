"""The ladder's top rung: a full matrix for each input, which can be the Bayes filter."""

import functools
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from linmem.errors import NotApplicableError
from linmem.memory.base import Inputs, Memory, Output
from linmem.memory.numerics import Compensated, log, log_product, normalized
from linmem.memory.recurrence import Blocks, Offsets, Recurrence, in_parallel
from linmem.model.hmm import HMM, checked, require_symbols
from linmem.model.zeros import host_log


class DenseRecurrence(Recurrence):
    """A is full and not negative, and b is 0. It reads the logs of the state over the state's mean.

    That is the form of the Bayes filter before normalization, and `from_model` sets it to be one.
    The state is kept as logarithms, so a unit that falls far behind the others can come back.
    """

    log_start: Float[Array, " units"]
    log_matrices: Float[Array, "inputs units units"]
    _scan_allows = ("draw", "init", "read")

    def draw(self, inputs: int, key: PRNGKeyArray) -> dict[str, Array]:
        noise = jax.random.normal(key, (inputs, self.units, self.units))
        # Half of the units start out sticky. With all or none so, some tasks are seldom learned.
        staying = jnp.diag(jnp.linspace(-5, 5, self.units).clip(0))
        return {"log_start": jnp.zeros(self.units), "log_matrices": noise + staying[None]}

    @staticmethod
    def from_model(hmm: HMM) -> "DenseRecurrence":
        """The Bayes filter as a dense recurrence, with a unit for each state.

        Raises:
            NotApplicableError: The model's first symbol comes before any transition, from a start
                that a transition would change.
        """
        require_symbols(hmm := checked(hmm), "`from_model`")
        moved = hmm.initial @ hmm.transition
        if not (hmm.transition_first or np.allclose(moved, hmm.initial, rtol=1e-12, atol=0)):
            raise NotApplicableError(
                "A dense recurrence moves at every step. Give a model with `transition_first`, or "
                "one that starts from its stationary distribution."
            )
        seen = np.concatenate([hmm.emission, np.ones_like(hmm.emission[..., :1])], axis=-1)
        matrices = np.einsum("...ij,...jy->...yji", hmm.transition, seen)
        make: Any = DenseRecurrence  # Type checkers do not see that it inherits its arguments.
        blank = make(hmm.n_symbols, hmm.n_actions, units=hmm.n_states, key=jax.random.key(0))
        logs = hmm.initial, matrices.reshape(blank.log_matrices.shape)
        return eqx.tree_at(jax.tree.leaves, blank, [jnp.asarray(host_log(x)) for x in logs])

    def tables(self) -> tuple[Blocks, Offsets]:
        matrices = jnp.exp(self.log_matrices)[:, None]
        return matrices, jnp.zeros_like(matrices[..., 0])

    def init(self) -> Compensated:
        return Compensated.of(jax.nn.log_softmax(self.log_start))

    def _advance(self, state: Compensated, hot: Float[Array, " inputs"]) -> Compensated:
        logs = self.log_matrices
        if type(self).tables is not _TABLES:  # A subclass may give other matrices.
            logs = log(self.tables()[0][:, 0])
        invalid = jnp.log(hot.sum())  # This is NaN for an invalid input, and otherwise 0.
        return normalized(Compensated.sum(*log_product(state, logs[hot.argmax()].T + invalid)))[0]

    def read(self, state: Compensated) -> Float[Array, " units"]:
        return state.value + jnp.log(self.units)

    def scan(self, state: Compensated, inputs: Inputs) -> Output:
        """Products of probabilities, where the matrices' entries are too near 1 to lose a unit.

        Each step passes a share of the largest unit to every other, so none can then fall further
        behind than the smallest entry over the largest. Other matrices go step by step.
        """
        limits = jnp.finfo(self.log_matrices.dtype)
        safe = 2 * abs(self.log_matrices).max() < jnp.log(limits.eps / limits.tiny)
        # Without the checkpoint, a gradient would set memory aside for the branch not taken.
        return jax.lax.cond(safe, _fast, eqx.filter_checkpoint(Memory.scan), self, state, inputs)

    def _in_probabilities(self, before: Array, hot: Array, resets: Array | None) -> Array:
        tables, start = self.tables(), jnp.exp(self.init().value)

        @functools.partial(jax.vmap, in_axes=-1, out_axes=-1)
        def step(weights: Array, now: tuple) -> tuple[Array, Array]:
            hot, reset = now
            weights = weights if reset is None else jnp.where(reset, start, weights)
            weights = self._step(tables, weights, hot)
            return (weights := weights / weights.sum()), weights

        return jnp.log(jax.lax.scan(step, jnp.exp(before), (hot, resets))[1])

    def _in_pairs(
        self,
        before: Float[Array, " units"],
        hot: Float[Array, "time inputs"],
        resets: Bool[Array, " time"] | None,
    ) -> Float[Array, "time units"]:
        """One sequence's log-states. An episode's first step has its result in every column."""
        steps = jnp.tensordot(hot, self.log_matrices, 1)
        begins = jnp.zeros((len(hot), 1), bool) if resets is None else resets[:, None]
        starts = jnp.where(begins, self.init().value[None], before[None])
        firsts = jax.nn.logsumexp(steps + starts[:, None], axis=-1, keepdims=True)
        steps = jnp.where(begins.at[0].set(True)[..., None], firsts, steps)
        return jax.nn.log_softmax(jax.lax.associative_scan(_compose, steps)[..., 0])


_TABLES = DenseRecurrence.tables


def _fast(memory: DenseRecurrence, state: Compensated, inputs: Inputs) -> Output:
    way = jax.vmap(memory._in_pairs, -1, -1)
    way = way if in_parallel(memory.parallel) else memory._in_probabilities
    logits = way(state.value, memory._one_hots(inputs), inputs.resets)
    features = jax.vmap(jax.vmap(memory.read, -1, -1))(Compensated.of(logits))
    return Output(features, Compensated.of(logits[-1]))


def _compose(early: Float[Array, "pairs n n"], late: Float[Array, "pairs n n"]) -> Array:
    """The log of `exp(late) @ exp(early)`, up to a factor. Each column is scaled by its largest."""
    scales = jax.lax.stop_gradient(late.max(-2, keepdims=True))
    early = early + scales.mT
    tops = jax.lax.stop_gradient(early.max(-2, keepdims=True))
    product = jnp.exp(late - scales) @ jnp.exp(early - tops)
    return jnp.log(product) + tops - tops.max(-1, keepdims=True)
