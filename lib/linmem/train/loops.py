"""What both training loops share: which arrays learn, and a way to survive an interruption."""

from typing import Any, Protocol

import equinox as eqx
import jax


class Resumable(Protocol):
    """Somewhere to keep a loop's state. It knows how often to write; the loop knows no files."""

    def save(self, state: Any) -> None:
        """Be offered a tree of arrays, as happens every few seconds."""

    def restore(self, start: Any) -> Any:
        """The last tree that was kept, or else `start`."""


def learnable(model: Any) -> Any:
    """A model's floating-point arrays, less those of any part that sets `learns = False`."""

    def frozen(part: Any) -> bool:
        return not getattr(part, "learns", True)

    def keep(part: Any) -> Any:
        return eqx.filter(part, not frozen(part) and eqx.is_inexact_array)

    return jax.tree.map(keep, model, is_leaf=frozen)
