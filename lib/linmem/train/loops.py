"""What both training loops share: which arrays learn, and a way to survive an interruption."""

from typing import Any, Protocol

import equinox as eqx
import jax


class Resumable(Protocol):
    """Keeps checkpoints for a training loop, and decides how often to write them."""

    def save(self, state: Any) -> None:
        """Take the loop's state, a tree of arrays. The loop calls this every few seconds."""

    def restore(self, start: Any) -> Any:
        """The last tree that was kept, or else `start`."""


def learnable(model: Any) -> Any:
    """A model's floating-point arrays, less those of any part that sets `learns = False`."""

    def frozen(part: Any) -> bool:
        return not getattr(part, "learns", True)

    def keep(part: Any) -> Any:
        return eqx.filter(part, not frozen(part) and eqx.is_inexact_array)

    return jax.tree.map(keep, model, is_leaf=frozen)
