"""Tuning the linear filters for a user's model, with less data the larger the model is."""

import equinox as eqx
import jax
import numpy as np

from linmem.analysis.sampling import LENGTH, affordable, longest, weighted_sample
from linmem.memory.alf import ALF
from linmem.memory.linearized import LinearizedFilter
from linmem.memory.losses import bayes_predictor, forecasts
from linmem.memory.readout import BeliefReadout
from linmem.model.backbone import zero_emission_fault
from linmem.model.hmm import HMM
from linmem.seeds import seed_key
from linmem.theory.delta import search_delta
from linmem.train.linearization import Linearization, descend, mean_kl, with_gradient

_SMOOTHINGS = 1e-2, 1e-3, 1e-4, 1e-6


def tuning_length(hmm: HMM, length: int) -> int:
    """The length to tune at, for data of this one. Past many mixing times, all are alike."""
    enough = longest(hmm) // 4
    if length > LENGTH and hmm.n_states <= 256:
        chain = hmm.transition.mean(0) if hmm.n_actions else hmm.transition
        slowest = np.sort([0, *abs(np.linalg.eigvals(chain))])[-2]
        enough = min(enough, int(50 / max(1 - slowest, 1e-9)))
    return max(2, min(length, max(enough, LENGTH)))


def tuned_linearization(
    hmm: HMM, length: int, seed: int, *, smoothed: bool = False
) -> tuple[LinearizedFilter, Linearization]:
    """The filter at the best α*, found by descents from the best few of some trial points.

    A `smoothed` filter is built from the model with a little of the uniform distribution mixed into
    each row. It rules no state out, so it is linear and no more. How little is tuned too.
    """
    key, size = jax.random.fold_in(seed_key(seed), 1), hmm.transition.size
    length = tuning_length(hmm, length)
    paths, weights = weighted_sample(hmm, length, affordable(hmm, length, 64), key)
    if np.ptp(weights):  # The loss rests on rare events, so it takes more paths to see it.
        paths, weights = weighted_sample(hmm, length, affordable(hmm, length, 384), key)
    truth = forecasts(bayes_predictor(hmm), paths)
    counts = np.bincount(np.ravel(paths.states), np.tile(weights, length), hmm.n_states) + 0.01
    typical, shape = np.log(counts[1:] / counts[0]), (*hmm.transition.shape[:-2], hmm.n_states - 1)
    given = BeliefReadout(hmm), paths, truth, jax.device_put(weights / weights.mean())

    def value(loss: eqx.Partial, point: np.ndarray) -> float:
        return np.nan_to_num(round(float(with_gradient(loss, point)[0]), 13), nan=np.inf)

    models = [_smoothed(hmm, share) for share in _SMOOTHINGS] if smoothed else [hmm]
    losses = [eqx.Partial(mean_kl, LinearizedFilter(model, 0.0), *given) for model in models]
    direction = np.random.default_rng(seed).choice([-1, 1], typical.shape)
    trials = [typical, 0 * typical]
    if is_small := size <= 256:
        trials += [start + step * direction for start in trials for step in (-2, 2)]
        trials += [step * direction for step in (-8, -5, 5, 8)]
    trials = [np.broadcast_to(point, shape).astype(float) for point in trials]
    best = int(np.argmin([value(loss, trials[0]) for loss in losses])) if smoothed else 0
    trials.sort(key=lambda point: value(losses[best], point))
    steps = max(3, min(40, 6_250_000 // size))
    found = descend(losses[best], trials[: 2 if is_small else 1], steps)
    return LinearizedFilter(models[best], found.point), found


def _smoothed(hmm: HMM, share: float) -> HMM:
    arrays = hmm.transition, hmm.emission, hmm.initial
    mixed = (x if x.all() else (1 - share) * x + share / x.shape[-1] for x in arrays)
    return HMM(*mixed, transition_first=hmm.transition_first)


def tuned_delta(hmm: HMM, length: int, seed: int) -> float | None:
    """ALF's δ, whether or not the theorems cover the model; None if it cannot be run at all."""
    if zero_emission_fault(hmm):
        return None
    key, length = jax.random.fold_in(seed_key(seed), 2), tuning_length(hmm, length)
    paths, weights = weighted_sample(hmm, length, affordable(hmm, length, 256), key)
    return search_delta(ALF(hmm, 1.0, strict=False), paths, weights)
