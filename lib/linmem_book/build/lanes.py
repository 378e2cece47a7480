"""Executing chapters side by side, and stopping them all after a failure or an interrupt."""

import collections
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any, TypeVar

from jupyter_client.manager import AsyncKernelManager

Job = TypeVar("Job")


class Lane:
    """A place for one kernel at a time, with two rows of the terminal for progress bars."""

    def __init__(self, index: int) -> None:
        self._row, self._process = 2 * index, None
        self.stopped = False

    def papermill_options(self, title: str) -> dict[str, Any]:
        """The arguments of `papermill.execute_notebook` that start its kernel in this lane."""
        lane, terminal = self, sys.stderr.isatty()
        bars = {"TQDM_POSITION": str(self._row + 1)} if terminal else {"TQDM_DISABLE": "1"}

        class Manager(AsyncKernelManager):
            async def start_kernel(self, **options: Any) -> None:  # pyright: ignore
                await super().start_kernel(**options | {"env": os.environ | bars})
                lane._process = getattr(self.provisioner, "process", None)

        bar = {"desc": title, "leave": False, "position": self._row, "disable": False}
        return {"kernel_manager_class": Manager, "progress_bar": terminal and bar}

    def stop(self) -> None:
        """Kill the kernel, which costs a run only the work since its last checkpoint."""
        self.stopped = True
        if self._process:
            self._process.kill()


def work_through(jobs: Sequence[Job], work: Callable[[Job, Lane], None], count: int) -> None:
    """Do the jobs in `count` lanes.

    Neighbors start in one lane, since they share runs. A lane that is done takes from another.
    """
    queues = [
        collections.deque(jobs[index * len(jobs) // count : (index + 1) * len(jobs) // count])
        for index in range(count)
    ]
    lanes, taking = [Lane(index) for index in range(count)], threading.Lock()

    def follow(index: int) -> None:
        while not lanes[index].stopped:
            with taking:
                if not any(queues):
                    return
                job = queues[index].popleft() if queues[index] else max(queues, key=len).pop()
            work(job, lanes[index])

    with futures.ThreadPoolExecutor(count) as pool:
        running = [pool.submit(follow, index) for index in range(count)]
        try:
            for finished in futures.as_completed(running):
                finished.result()
        finally:
            while futures.wait(running, timeout=0.1).not_done:  # A kernel may still be starting.
                for lane in lanes:
                    lane.stop()
