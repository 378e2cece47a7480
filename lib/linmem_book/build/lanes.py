"""Executing chapters side by side, and stopping them all after a failure or an interrupt."""

import collections
import os
import sys
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

from jupyter_client.manager import AsyncKernelManager

from linmem_book.build.chapters import Chapter


class Lane:
    """A place for one kernel at a time, with two rows of the terminal for progress bars."""

    def __init__(self, index: int, count: int) -> None:
        self.row, self.process, self.stopped = 2 * index, None, False
        # Threads spin while they wait, so kernels that share the cores get one thread each.
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self.threads = {"PJRT_NPROC": "1", "OPENBLAS_NUM_THREADS": "1"} if count >= cores else {}

    def papermill_options(self, chapter: Chapter) -> dict[str, Any]:
        """The arguments of `papermill.execute_notebook` that start its kernel in this lane."""
        lane, terminal = self, sys.stderr.isatty()
        bars = {"TQDM_POSITION": str(self.row + 1)} if terminal else {"TQDM_DISABLE": "1"}
        # A chapter can import the modules that lie beside it.
        searched = filter(None, [os.environ.get("PYTHONPATH"), str(chapter.path.parent)])
        variables = lane.threads | os.environ | bars | {"PYTHONPATH": os.pathsep.join(searched)}
        own = {"env": variables, "cwd": str(chapter.working_folder)}

        class Manager(AsyncKernelManager):
            async def start_kernel(self, **options: Any) -> None:  # pyright: ignore
                await super().start_kernel(**options | own)
                lane.process = getattr(self.provisioner, "process", None)

        bar = {"desc": chapter.name, "leave": False, "position": self.row, "disable": False}
        return {"kernel_manager_class": Manager, "progress_bar": terminal and bar}


def work_through(jobs: Sequence[Any], work: Callable[[Any, Lane], None], count: int) -> None:
    """Do the jobs in one lane or two. A lane that is free takes the first job that is left."""
    waiting, lanes = collections.deque(jobs), [Lane(index, count) for index in range(count)]

    def follow(lane: Lane) -> None:
        while not lane.stopped:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            work(job, lane)

    with futures.ThreadPoolExecutor(count) as pool:
        running = [pool.submit(follow, lane) for lane in lanes]
        try:
            for finished in futures.as_completed(running):
                finished.result()
        finally:
            while futures.wait(running, timeout=0.1).not_done:  # A kernel may still be starting.
                for lane in lanes:
                    lane.stopped = True
                    if lane.process:  # A run loses only the work since its last checkpoint.
                        lane.process.kill()
