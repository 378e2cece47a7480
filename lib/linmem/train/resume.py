"""What a training loop needs in order to survive an interruption. It knows nothing of files."""

from typing import Any, Protocol

SECONDS_BETWEEN_SAVES = 20


class Resumable(Protocol):
    """Somewhere to keep a loop's state."""

    def save(self, state: Any) -> None:
        """Keep a tree of arrays."""

    def restore(self, start: Any) -> Any:
        """The last tree that was saved, or else `start`."""
