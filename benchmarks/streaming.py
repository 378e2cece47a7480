"""Time and peak memory of `linmem filter` on long inputs: `python benchmarks/streaming.py`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from linmem import files

if __name__ == "__main__":
    model = files.sources() / "book" / "examples" / "islands.json"
    print("| Input | Symbols | Seconds | Peak GB |\n|---|--:|--:|--:|")
    for layout, count in ("One line", 10**6), ("One line", 10**7), ("CSV", 10**7):
        bases = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), count).tobytes()
        text = bases.decode() if layout == "One line" else "symbol\n" + "\n".join(bases.decode())
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "bases")).write_text(text)
            start, command = time.perf_counter(), [sys.executable, "-m", "linmem", "filter"]
            child = subprocess.Popen([*command, model, path], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        print(f"| {layout} | {count:,} | {time.perf_counter() - start:.0f} | {peak:.2f} |")
