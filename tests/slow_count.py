"""Work for tests to interrupt. It logs each step, and waits at the fourth until it is let go."""

import dataclasses
import os
import time
from pathlib import Path

from linmem.runs import checkpoints, store


@dataclasses.dataclass(frozen=True)
class SlowCount:
    folder: str

    def result(self):
        return store.fetch("count", self.folder, self.compute).value

    def compute(self, saved):
        checkpoints.SECONDS_BETWEEN_SAVES = 0
        for step in range(int(saved.restore(0)), 6):
            with Path(self.folder, "steps").open("a") as log:
                log.write(f"{step} {os.getpid()}\n")
            while step == 3 and not Path(self.folder, "go").exists():
                saved.save(step)
                time.sleep(0.1)
            saved.save(step + 1)
        return 6

    def log(self):
        path = Path(self.folder, "steps")
        lines = path.read_text().splitlines() if path.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    def waiting_process(self):
        wait_for(lambda: len(self.log()) >= 4)
        return self.log()[-1][1]

    def let_go(self):
        Path(self.folder, "go").touch()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
