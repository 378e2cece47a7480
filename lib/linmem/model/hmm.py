"""The hidden Markov model, with or without actions, and sampling from it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float64, Int, PRNGKeyArray, Shaped
from scipy.sparse.csgraph import connected_components

from linmem.errors import InputError, NotApplicableError, expect
from linmem.model import checks
from linmem.model.draws import draw, thresholds, uniforms
from linmem.model.emissions import (
    Emission,
    Symbols,
    count_states,
    draw_observations,
)

FIT_ONE = (
    "If you have only sequences, use `linmem assess --data SEQUENCES` (in Python, `assess_data`), "
    'or fit a model first: see "No model yet?" in chapter 10.'
)
_GIVE_A_MODEL = (
    "Give a linmem.HMM: from `read_model(path)`, from `convert_model(other)` for hmmlearn's or "
    f"dynamax's, or a game's `.hmm`. {FIT_ONE}"
)


class HMM(eqx.Module):
    """A hidden Markov model: a state moves by the matrix T, and emits an observation at each step.

    The matrices are kept as float64 NumPy arrays, so one model serves every JAX precision. A model
    can also be built or passed under `jit`, `vmap` and `grad`, where only its shapes are checked.

    Args:
        transition: `transition[i, j]` is the probability of moving from state i to state j.
            With a leading axis, there is one matrix for each action.
        emission: For symbols, the matrix E, in which `emission[i, y]` is the probability that
            state i emits symbol y. It too may have a leading axis of actions. If either matrix has
            that axis, both are given it. For measurements or counts, an `Emission` such as
            `Gaussian` or `Poisson`, which is the same under every action.
        initial: The distribution of the first state. The default is the stationary one.
        transition_first: Whether a transition precedes the first observation, as in Paper B and
            in `.POMDP` files. Otherwise the first state emits it, as in Paper A and hmmlearn.
        states: Names of the states.
        symbols: Names of the symbols.
        actions: Names of the actions.

    Raises:
        InputError: A matrix is misshapen, or one of its rows is not a distribution.
    """

    transition: Float64[np.ndarray, "*actions states states"]
    emission: Any  # A matrix, shaped `(*actions, states, symbols)`, or an `Emission`.
    initial: Float64[np.ndarray, " states"]
    transition_first: bool = eqx.field(static=True)
    states: tuple[str, ...] | None = eqx.field(static=True)
    symbols: tuple[str, ...] | None = eqx.field(static=True)
    actions: tuple[str, ...] | None = eqx.field(static=True)

    def __init__(
        self,
        transition: Any,
        emission: Any,
        initial: Any = None,
        *,
        transition_first: bool = False,
        states: Sequence[str] | None = None,
        symbols: Sequence[str] | None = None,
        actions: Sequence[str] | None = None,
    ) -> None:
        transition = checks.numbers("transition", transition)
        if isinstance(emission, Emission):
            self.emission = _checked_family(emission, transition.shape)
            self.transition = _fixed(checks.distributions("transition", transition), None)
        else:
            emission = checks.numbers("emission", emission)
            _check_shapes(transition.shape, emission.shape)
            per_action = transition.shape[:-2] or emission.shape[:-2]
            self.transition = _fixed(checks.distributions("transition", transition), per_action)
            self.emission = _fixed(checks.distributions("emission", emission), per_action)

        initial = self.stationary() if initial is None else checks.numbers("initial", initial)
        if initial.shape != (self.n_states,):
            raise InputError(f"initial has shape {initial.shape}. Give {self.n_states} numbers.")
        self.initial = _fixed(checks.distributions("initial", initial), None)
        self.transition_first = transition_first
        self.states = checks.names("states", states, self.n_states)
        self.symbols = None if symbols is None else checks.names("symbols", symbols, self.n_symbols)
        self.actions = checks.names("actions", actions, self.n_actions)

    @property
    def n_states(self) -> int:
        """The number of hidden states."""
        return self.transition.shape[-1]

    @property
    def n_symbols(self) -> int:
        """The number of symbols.

        Raises:
            NotApplicableError: The model emits measurements or counts.
        """
        require_symbols(self, "This")
        return self.emission.shape[-1]

    @property
    def has_symbols(self) -> bool:
        """Whether the observations are symbols, and not measurements or counts."""
        return not isinstance(self.emission, Emission)

    @property
    def family(self) -> Emission:
        """`emission` as an `Emission`, even if it was given as a matrix."""
        return Symbols(self.emission) if self.has_symbols else self.emission

    @property
    def n_actions(self) -> int:
        """The number of actions, or 0 for a plain HMM."""
        return len(self.transition) if self.transition.ndim == 3 else 0

    def stationary(self) -> Float64[np.ndarray, " states"]:
        """The stationary distribution, under uniformly random actions if there are any.

        Raises:
            InputError: There is more than one.
        """
        chain = self.transition.mean(0) if self.n_actions else self.transition
        if checks.traced(chain):
            # π (I − T) = 0 and Σπ = 1, added together into one system with a unique solution.
            solved = jnp.linalg.solve(jnp.eye(len(chain)) - chain.T + 1, jnp.ones(len(chain)))
            # Rounding can put a transient state's zero below 0. Its slope is still wanted.
            return cast(Any, solved - jax.lax.stop_gradient(jnp.minimum(solved, 0)))
        count, labels = connected_components(chain > 0, connection="strong")
        closed = [c for c in range(count) if not chain[labels == c][:, labels != c].any()]
        if len(closed) > 1:
            raise InputError(
                f"transition has {len(closed)} sets of states that are never left, so its "
                "stationary distribution is not unique. Give `initial`."
            )
        recurrent = labels == closed[0]
        result = np.zeros(self.n_states)
        result[recurrent] = _irreducible_stationary(chain[recurrent][:, recurrent])
        return result


def checked(hmm: HMM) -> HMM:
    """An argument that should be a model. One that JAX or an optimizer rebuilt is checked again."""
    expect(hmm, HMM, _GIVE_A_MODEL)
    if checks.traced(hmm):
        return hmm
    # The constructor leaves read-only NumPy arrays. Any others have not been checked.
    emission = hmm.emission
    is_valid = checks.frozen(emission) if hmm.has_symbols else emission.validated() is emission
    return hmm if is_valid and checks.frozen(hmm.transition, hmm.initial) else HMM(**vars(hmm))


def require_symbols(hmm: HMM, what: str) -> None:
    """Raise `NotApplicableError`, naming `what` needs them, unless a model emits symbols."""
    if not hmm.has_symbols:
        raise NotApplicableError(
            f"{what} needs a model that emits symbols, and this model's emission is "
            f"{type(hmm.emission).__name__}. The Bayes, linearized, exact and memoryless filters "
            "and ALF take any emission, and `rung` or `Stack` builds a network that does."
        )


def _fixed(rows: Any, actions: tuple[int, ...] | None) -> Any:
    """A read-only view, with a copy for each action if their axis is given."""
    shape = rows.shape if actions is None else actions + rows.shape[-2:]
    return (jnp if checks.traced(rows) else np).broadcast_to(rows, shape)


def _checked_family(emission: Emission, transition: tuple[int, ...]) -> Emission:
    """An emission that fits a transition of this shape."""
    if isinstance(emission, Symbols):
        raise InputError("For symbols, give the matrix itself as `emission`.")
    emission = emission.validated()
    _check_shapes(transition, (count_states(emission), 1))
    return emission


def _check_shapes(transition: tuple[int, ...], emission: tuple[int, ...]) -> None:
    for name, shape in ("transition", transition), ("emission", emission):
        if len(shape) not in (2, 3) or 0 in shape:
            raise InputError(f"{name} has shape {shape}. Give a matrix, or one for each action.")
    if transition[-2] != transition[-1]:
        raise InputError(f"transition has shape {transition}. Make it square.")
    if emission[-2] != transition[-1]:
        hint = " It looks transposed." if emission[-1] == transition[-1] else ""
        raise InputError(
            f"transition has {transition[-1]} states, but emission has {emission[-2]} rows.{hint} "
            "Give one row per state."
        )
    if len(transition) == len(emission) == 3 and transition[0] != emission[0]:
        raise InputError(
            f"transition has {transition[0]} actions, but emission has {emission[0]}. "
            "Give one matrix per action, or one for all."
        )


def _irreducible_stationary(chain: Float64[np.ndarray, "n n"]) -> Float64[np.ndarray, " n"]:
    """Grassmann, Taksar and Heyman's elimination. It never subtracts, so rare states stay exact."""
    chain = chain.copy()
    for k in range(len(chain) - 1, 0, -1):
        chain[:k, k] /= chain[k, :k].sum()
        chain[:k, :k] += np.outer(chain[:k, k], chain[k, :k])
    weights = np.ones(len(chain))
    for k in range(1, len(chain)):
        weights[k] = weights[:k] @ chain[:k, k]
    return weights / weights.sum()


def under(action: Int[Array, "..."] | None, table: ArrayLike) -> Array:
    """`table[action]`, or the whole table if there is no action."""
    table = jnp.asarray(table)
    if action is not None:
        checks.in_range("action", action, len(table))
    return table if action is None else table[action]


class Trajectories(NamedTuple):
    """Sampled paths. At each step, the action leads to the state, which emits the observation."""

    states: Int[Array, "time *batch"]
    observations: Shaped[Array, "time ..."]
    actions: Int[Array, "time *batch"] | None


def sample(
    hmm: HMM, length: int, batch: int | None = None, *, key: PRNGKeyArray, actions: Any = None
) -> Trajectories:
    """Draw paths from a model, with time on the first axis and the batch on the last.

    If an observation is a vector, its entries are on an axis between those two.

    Args:
        hmm: The model.
        length: Observations in each path.
        batch: The number of paths. Without it there is one, and no batch axis.
        key: The source of randomness.
        actions: One action for each observation. The default is uniformly random actions.
    """
    hmm = checked(hmm)
    shape = (length,) if batch is None else (length, batch)
    if not all(isinstance(size, int | np.integer) and size > 0 for size in shape):
        raise InputError(f"The length and the batch must be positive whole numbers, not {shape}.")
    if actions is not None:
        actions = checks.action_indices(actions, hmm.n_actions, shape)
    # The random numbers are drawn first, by programs that models of every size can share.
    start_key, move_key, emit_key, action_key = jax.random.split(key, 4)
    if hmm.n_actions and actions is None:
        actions = jax.random.randint(action_key, shape, 0, hmm.n_actions, jnp.int32)
    noise = uniforms(start_key, shape[1:], hmm.initial), uniforms(move_key, shape, hmm.transition)
    states = _states(hmm.initial, hmm.transition, hmm.transition_first, actions, *noise)
    if hmm.has_symbols:
        noise = uniforms(emit_key, shape, hmm.emission)
        return Trajectories(states, _symbols(hmm.emission, states, actions, noise), actions)
    observations = draw_observations(hmm.emission.prepared(), states.ravel(), emit_key)
    observations = observations.reshape(shape + observations.shape[1:])
    if batch is not None:
        observations = jnp.moveaxis(observations, 1, -1)
    return Trajectories(states, observations, actions)


@jax.jit
def _states(
    initial: Any, transition: Any, moves_first: Any, actions: Any, first_noise: Array, noise: Array
) -> Int[Array, "time *batch"]:
    """Paths of hidden states, from a uniform number for each start and for each move."""
    moves = thresholds(transition)

    def step(state: Array, inputs: tuple) -> tuple[Array, Array]:
        uniform, action, moving = inputs
        state = jnp.where(moving, draw(moves, uniform, state, action), state)
        return state, state

    moving = moves_first | (jnp.arange(len(noise)) > 0)
    return jax.lax.scan(step, draw(thresholds(initial), first_noise), (noise, actions, moving))[1]


@jax.jit
def _symbols(emission: Any, states: Array, actions: Any, noise: Array) -> Int[Array, "time *batch"]:
    return draw(thresholds(emission), noise, states, actions)
