"""The interface that every filter and network shares, and the function that runs it."""

import abc
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from linmem.errors import InputError, expect
from linmem.memory.fast_paths import guard
from linmem.memory.numerics import precision
from linmem.memory.zeros import with_slopes_at_zero
from linmem.model import checks
from linmem.model.hmm import HMM, checked

State = TypeVar("State")
Index = Int[Array, ""]
Action = Index | None


class Inputs(NamedTuple):
    """What a memory is fed, for a batch of whole sequences."""

    observations: Int[Array, "time batch"]
    actions: Int[Array, "time batch"] | None = None
    resets: Bool[Array, "time batch"] | None = None


class Output(NamedTuple):
    """A memory's features after each observation, and its last state."""

    features: Float[Array, "time features *batch"]
    state: Any


class Memory(eqx.Module, Generic[State]):
    """Takes one observation, and the action before it, and updates a state.

    A subclass sets `n_symbols` and `n_actions` (0 if it takes none), and writes `init`, `step` and
    `read` for one step of one sequence. `run` does the rest. Training changes all of its
    floating-point arrays, unless it sets `learns = False`, as the filters do. A filter also sets
    `is_filter = True`, which says that its features are logits over the hidden states.
    """

    learns: ClassVar[bool] = True
    is_filter: ClassVar[bool] = False
    n_symbols: eqx.AbstractVar[int]
    n_actions: eqx.AbstractVar[int]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A class lists in `_scan_allows` the methods that its own `scan` still goes by.
        guard(cls, "scan", Memory.scan, ["recurrent_weights", *vars(cls).get("_scan_allows", ())])

    @abc.abstractmethod
    def init(self) -> State:
        """The state before any observation."""

    @abc.abstractmethod
    def step(self, state: State, observation: Index, action: Action = None) -> State:
        """The state after one more observation, which may be `MISSING`."""

    @abc.abstractmethod
    def read(self, state: State) -> Float[Array, " features"]:
        """The features that a readout sees. A filter's are logits over the hidden states."""

    def recurrent_weights(self) -> Any:
        """The arrays, if any, that learn at a `TrainingConfig`'s lower `recurrence_rate`."""
        return ()

    def scan(self, state: State, inputs: Inputs) -> Output:
        """Run a batch of sequences from a batch of states; the batch is every array's last axis.

        `step` is the definition. Override this only with a faster way to the same result. A
        subclass that changes `step`, `read` or another method goes step by step again.
        """
        return _steps(self, state, inputs)


class Filter(Memory[State]):
    """A memory that is built from a model and is not trained. It reads logits over the states."""

    log_emission: Float[Array, "*actions states symbols"]
    # Whether it was built under `jit` or `grad`, so that a gradient may be asked of its model.
    model_is_traced: bool = eqx.field(static=True, default=False, kw_only=True)
    learns, is_filter = False, True
    n_symbols = cast(Any, property(lambda self: self.log_emission.shape[-1]))
    n_actions = cast(Any, property(lambda self: sum(self.log_emission.shape[:-2])))


def run(
    memory: Memory,
    observations: Any,
    actions: Any = None,
    *,
    resets: Any = None,
    lengths: Any = None,
    state: Any = None,
    check: bool = True,
) -> Output:
    """Run a memory over one sequence or a batch. Time is the first axis and the batch the last.

    Args:
        memory: Any filter or network.
        observations: Symbols from 0, or `MISSING`, shaped `(time,)` or `(time, batch)`.
        actions: The action before each observation, if the memory takes actions.
        resets: True where an observation is the first of a new episode.
        lengths: Each sequence's, in a padded batch. The padding is ignored, whatever it holds: a
            sequence keeps its last state, and its last features are repeated.
        state: The `state` of an earlier run, to go on from it.
        check: Whether to check the symbols and actions. Turn it off only for those that the
            model itself sampled, in an inner loop.

    Returns:
        Features shaped `(time, features)` or `(time, features, batch)`, and the last state.

    Raises:
        InputError: A symbol or an action is out of range, or the shapes disagree.
    """
    expect(memory, Memory, "Give a memory first, such as `BayesFilter(hmm)`.")
    within = None if lengths is None else _within(lengths, np.shape(observations))
    if within is not None:
        pick = jnp.where if checks.traced(within, observations, actions) else np.where
        observations = pick(within, checks.unmasked(observations), 0)
        if np.shape(actions) == within.shape:
            actions = pick(within, checks.unmasked(actions), 0)
    if check:
        observations = checks.indices("symbol", observations, memory.n_symbols, may_miss=True)
        if len(shape := observations.shape) not in (1, 2) or 0 in shape:
            raise InputError(f"observations is {shape}. Give (time,) or (time, batch), not empty.")
        actions = checks.action_indices(actions, memory.n_actions, shape)
        if resets is not None and np.shape(resets) != shape:
            raise InputError(f"resets is {np.shape(resets)}. Give it the shape {shape}.")
    resets = None if resets is None else jnp.asarray(resets, bool)
    arguments = memory, Inputs(observations, actions, resets), state, within
    with precision("highest"):
        if isinstance(memory, Filter) and memory.model_is_traced:
            return with_slopes_at_zero(_run, arguments)
        return _run(*arguments)


def _within(lengths: Any, shape: tuple[int, ...]) -> Any:
    """Which steps of a padded batch belong to their sequences."""
    if not shape or np.shape(lengths) != shape[1:]:
        raise InputError(
            f"lengths is {np.shape(lengths)}. Give one for each sequence: {shape[1:]}."
        )
    if checks.traced(lengths):
        lengths = checks.indices("length", lengths, shape[0] + 1)
    elif not np.isin(lengths := np.asarray(lengths), np.arange(shape[0] + 1)).all():
        raise InputError(f"Give lengths that are whole numbers from 0 to {shape[0]}.")
    return np.indices(shape)[0] < lengths[None]


@eqx.filter_jit
def _run(memory: Memory, inputs: Inputs, state: Any, within: Array | None) -> Output:
    if inputs.observations.ndim == 1:
        batched = jax.tree.map(lambda leaf: leaf[..., None], (inputs, state, within))
        return jax.tree.map(lambda leaf: leaf[..., 0], _run(memory, *batched))
    if state is None:
        state = fresh(memory, inputs.observations.shape[1])
    return memory.scan(state, inputs) if within is None else _steps(memory, state, inputs, within)


def _steps(memory: Memory, state: Any, inputs: Inputs, within: Array | None = None) -> Output:
    def one(before: Any, given: tuple[Inputs, Array | None]) -> tuple[Any, Array]:
        now, counts = given
        state = before if now.resets is None else select(now.resets, memory.init(), before)
        state = memory.step(state, now.observations, now.actions)
        state = state if counts is None else select(counts, state, before)
        return state, memory.read(state)

    state, features = jax.lax.scan(jax.vmap(one, in_axes=-1, out_axes=-1), state, (inputs, within))
    return Output(features, state)


def check_takes(memory: Memory, hmm: HMM, name: str) -> None:
    """Raise `InputError` unless a memory has a model's numbers of symbols and actions."""
    expect(memory, Memory, f"{name} must be a memory, such as `BayesFilter(hmm)`.")
    hmm = checked(hmm)
    if (memory.n_symbols, memory.n_actions) != (hmm.n_symbols, hmm.n_actions):
        raise InputError(
            f"{name} takes {memory.n_symbols} symbols and {memory.n_actions} actions, but the "
            f"model has {hmm.n_symbols} and {hmm.n_actions}. Build it for this model."
        )


def encode(memory: Memory, observation: Index, action: Action, dtype: Any = float) -> Array:
    """One step's symbol and action as one-hot vectors, end to end; NaNs if either is invalid."""
    valid = checks.in_range("symbol", observation, memory.n_symbols)
    valid &= action is None or checks.in_range("action", action, memory.n_actions)
    acted = checks.MISSING if action is None else action
    parts = (observation, memory.n_symbols), (acted, memory.n_actions)
    hot = jnp.concatenate([index == jnp.arange(count) for index, count in parts]).astype(dtype)
    return jnp.where(valid, hot, jnp.nan)


def n_features(memory: Memory) -> int:
    """How many features a memory reads."""
    return jax.eval_shape(lambda: memory.read(memory.init())).shape[0]


def fresh(memory: Memory[State], batch: int) -> State:
    """A batch of initial states."""
    return jax.vmap(memory.init, axis_size=batch, out_axes=-1)()


def select(condition: Bool[Array, "..."], if_true: State, if_false: State) -> State:
    """`jnp.where` on every array of two states."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
