"""A fast path serves only the definition that it was written for.

A memory's `scan` repeats what its `step` says, in a faster way. If a subclass changes `step`, or a
notebook replaces it, the inherited `scan` would go on computing the old recurrence in silence.
"""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any


def methods(kind: type) -> dict[str, Any]:
    """A class's methods and properties by name, inherited ones too, but not its constructor."""
    found = {name: value for parent in kind.__mro__[::-1] for name, value in vars(parent).items()}
    return {
        name: value
        for name, value in found.items()
        if inspect.isfunction(value) or isinstance(value, property | staticmethod | classmethod)
        if name == "__call__" or not name.startswith("__")
    }


def guard(kind: type, name: str, plain: Callable, free: Collection[str] = ()) -> None:
    """Make a class's own fast path give way to the plain one wherever a method has been replaced.

    Args:
        kind: A class that has just been defined. Nothing happens unless it has its own `name`.
        name: The method that is the fast path.
        plain: A function with the same arguments, which goes by the definition.
        free: Methods that may be replaced, because the fast path calls them or does not need them.
    """
    if name not in vars(kind):
        return
    fast = vars(kind)[name]
    definition = {key: value for key, value in methods(kind).items() if key not in (name, *free)}

    @functools.wraps(fast)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        unchanged = definition.items() <= methods(type(self)).items()
        return (fast if unchanged else plain)(self, *args, **kwargs)

    setattr(kind, name, guarded)
