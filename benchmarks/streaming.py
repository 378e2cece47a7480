"""Time and peak memory of `linmem filter`: `python benchmarks/streaming.py [OTHER_CHECKOUT]`.

Given another checkout, such as one of an earlier release, that is timed too.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
LINMEM = Path(sys.executable).with_name("linmem")


def measure(checkout: Path, path: Path) -> tuple[float, float]:
    """Seconds and peak GB, with an empty store."""
    environment = {"PYTHONPATH": str(checkout / "lib"), "LINMEM_STORE": str(path.parent / "store")}
    command = [LINMEM, "filter", ROOT / "book/examples/islands.json", path]
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - start, peak


if __name__ == "__main__":
    print("| Input | Symbols | Seconds | Peak GB | The other checkout |\n|---|--:|--:|--:|--:|")
    for layout, count in ("One line", 10**6), ("One line", 10**7), ("CSV", 10**7):
        bases = np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), count).tobytes()
        text = bases.decode() if layout == "One line" else "symbol\n" + "\n".join(bases.decode())
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "bases")).write_text(text)
            seconds, peak = measure(ROOT, path)
            others = [measure(Path(other), path)[0] for other in sys.argv[1:2]]
        ratios = "".join(f"{other:.0f} s ({other / seconds:.1f}×)" for other in others)
        print(f"| {layout} | {count:,} | {seconds:.1f} | {peak:.2f} | {ratios} |", flush=True)
