"""Time and peak memory of scoring a full test set: `python benchmarks/evaluation.py`."""

import resource
import sys
import time

import jax
from timing import machine

import linmem

if __name__ == "__main__":
    hmm = linmem.random_hmm(10, 15, seed=0)
    linear = linmem.Predictor(linmem.LinearizedFilter(hmm, 0.0), linmem.BeliefReadout(hmm))
    start = time.perf_counter()
    linmem.evaluate(hmm, {"linear": linear}, sequences=50_000, length=1_024, key=jax.random.key(0))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{machine()}. Two filters on 50,000 × 1,024 symbols of a 10-state model:")
    print(f"{seconds:.0f} s, {gigabytes:.2f} GB at the peak (the aim is under 2 GB).")
