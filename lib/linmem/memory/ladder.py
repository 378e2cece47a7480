"""The learned rungs of the ladder, from a fixed diagonal matrix to Householder's, and a GRU."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from linmem.errors import InputError
from linmem.memory.layers import Network, Vector
from linmem.memory.recurrence import Blocks, Offsets, Recurrence

_HEAD, _REFLECTIONS = 4, 2


def _time_scales(count: int) -> Array:
    """Logits of decays from 0.27 to 0.98."""
    return jnp.linspace(-1, 4, count) if count > 1 else jnp.full(1, 2.0)


def _diagonal(decays: Array, values: Array) -> tuple[Blocks, Offsets]:
    """The offset shrinks as the decay nears ±1, so that slow units are no larger than fast ones."""
    return decays[..., None, None], (values * jnp.sqrt(1.0001 - decays**2))[..., None]


class FixedRecurrence(Recurrence):
    """A ignores the input. It is a complex diagonal, as in an LRU: pairs of units fade and turn."""

    decays: Float[Array, " pairs"]
    angles: Float[Array, " pairs"]
    values: Float[Array, "inputs pairs 2"]

    def draw(self, inputs: int, key: PRNGKeyArray) -> dict[str, Array]:
        if self.units % 2:
            raise InputError(f"The units come in pairs. Give an even number, not {self.units}.")
        pairs = self.units // 2
        # Half of the pairs start still, and the others at up to half a turn a step.
        angles = (jnp.arange(pairs) + 1) * (jnp.arange(pairs) % 2) * jnp.pi / pairs
        values = jax.random.normal(key, (inputs, pairs, 2))
        return {"decays": _time_scales(pairs), "angles": angles, "values": values}

    def tables(self) -> tuple[Blocks, Offsets]:
        radii, cos, sin = jax.nn.sigmoid(self.decays), jnp.cos(self.angles), jnp.sin(self.angles)
        turns = radii[:, None, None] * jnp.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2)
        offsets = self.values * jnp.sqrt(1.0001 - radii**2)[None, :, None]
        return jnp.broadcast_to(turns, (*offsets.shape, 2)), offsets


class GatedRecurrence(Recurrence):
    """A is diagonal, and the input sets each entry in [0, 1], as in Mamba and minGRU."""

    gates: Float[Array, "inputs units"]
    values: Float[Array, "inputs units"]

    def draw(self, inputs: int, key: PRNGKeyArray) -> dict[str, Array]:
        noise, values = jax.random.normal(key, (2, inputs, self.units))
        return {"gates": _time_scales(self.units)[None] + noise, "values": values}

    def tables(self) -> tuple[Blocks, Offsets]:
        return _diagonal(jax.nn.sigmoid(self.gates), self.values)


class SignedRecurrence(Recurrence):
    """A is diagonal, and the input sets each entry in [−1, 1] (Grazzi et al.)."""

    gates: Float[Array, "inputs units"]
    values: Float[Array, "inputs units"]

    def draw(self, inputs: int, key: PRNGKeyArray) -> dict[str, Array]:
        gates, values = jax.random.normal(key, (2, inputs, self.units))
        return {"gates": jnp.linspace(-1, 1.5, self.units)[None] + 0.5 * gates, "values": values}

    def tables(self) -> tuple[Blocks, Offsets]:
        return _diagonal(jnp.tanh(self.gates), self.values)


class HouseholderRecurrence(Recurrence):
    """In each head of four units, two steps of the delta rule, as in DeltaProduct.

    A step is `h ← h − β k (k·h − v)`, for a unit vector k and a β in [0, 2] that the input sets.
    """

    directions: Float[Array, "steps inputs heads size"]
    strengths: Float[Array, "steps inputs heads 1"]
    values: Float[Array, "steps inputs heads 1"]

    def draw(self, inputs: int, key: PRNGKeyArray) -> dict[str, Array]:
        heads, rest = divmod(self.units, size := min(self.units, _HEAD))
        if rest:
            raise InputError(f"Give up to {_HEAD} units or a multiple of that, not {self.units}.")
        noise = jax.random.normal(key, (_REFLECTIONS, inputs, heads, size + 2))
        parts = jnp.split(noise, [size, size + 1], axis=-1)
        return dict(zip(("directions", "strengths", "values"), parts, strict=True))

    def tables(self) -> tuple[Blocks, Offsets]:
        keys = self.directions / jnp.linalg.norm(self.directions, axis=-1, keepdims=True)
        writes, offsets = 2 * jax.nn.sigmoid(self.strengths) * keys, jnp.zeros_like(keys[0])
        matrices = jnp.eye(keys.shape[-1])[None, None]
        for key, write, value in zip(keys, writes, self.values, strict=True):
            matrices -= write[..., None] * (key[..., None] * matrices).sum(-2, keepdims=True)
            offsets -= write * ((key * offsets).sum(-1, keepdims=True) - value)
        return matrices, offsets


class GRU(Network[Array]):
    """Equinox's gated recurrent unit: the ladder's nonlinear reference."""

    cell: eqx.nn.GRUCell

    def __init__(
        self, n_symbols: int, n_actions: int = 0, *, units: int = 16, key: PRNGKeyArray
    ) -> None:
        if n_symbols < 1 or units < 1 or n_actions < 0:
            raise InputError(f"Give a symbol and a unit at least, not {n_symbols} and {units}.")
        self.cell = eqx.nn.GRUCell(n_symbols + n_actions, units, key=key)
        self.n_symbols, self.n_actions = n_symbols, n_actions

    def init(self) -> Float[Array, " units"]:
        return jnp.zeros(self.cell.hidden_size)

    def update(self, state: Array, x: Vector) -> Array:
        return self.cell(x, state)

    def read(self, state: Array) -> Float[Array, " units"]:
        return state
