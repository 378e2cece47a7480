"""How much evidence a filter gathers about a hidden state: in one step, and during one stay."""

import numpy as np
from jaxtyping import Float64
from scipy.special import rel_entr

from linmem.errors import InputError, NotApplicableError
from linmem.model.emissions import Gaussian, Poisson
from linmem.model.hmm import HMM, checked

PerPair = Float64[np.ndarray, "states states"]


def evidence_per_step(hmm: HMM) -> float:
    """d: how well one observation tells apart the states before and after a switch, in nats.

    For two states i and j, d is KL(i ‖ j) + KL(j ‖ i), the sum of the two KL divergences between
    their emissions. With more states it is the mean of that sum over the switches of a long run.
    It is infinite if one state of such a pair can emit something that the other cannot.

    Raises:
        NotApplicableError: As for `evidence_per_stay`.
    """
    _, _, shares, divergences = _switches(checked(hmm))
    return float(shares @ divergences)


def evidence_per_stay(hmm: HMM) -> float:
    """ρ: the evidence that is gathered during one stay in a hidden state, in nats.

    For two states that are each left with probability ε at every step, ρ = d/ε, where d is
    `evidence_per_step`. If their probabilities of being left differ, ε is the mean of the two.
    With more states, each switch has such a ratio, from the states before and after it, and ρ is
    the mean of that ratio over the switches of a long run.

    Chapter 13 finds that ρ decides what a linear filter loses if two states are left equally often
    and d is at most 1. On other models the loss can be several times what ρ suggests.

    Raises:
        NotApplicableError: The model has actions, or in the long run it never switches, or its
            emission is not symbols, `Gaussian` or `Poisson`.
    """
    before, after, shares, divergences = _switches(hmm := checked(hmm))
    leaving = _moves(hmm).sum(1)
    return float(shares @ (divergences / ((leaving[before] + leaving[after]) / 2)))


def _moves(hmm: HMM) -> PerPair:
    """The transition matrix without its diagonal."""
    return np.where(np.eye(hmm.n_states, dtype=bool), 0, hmm.transition)


def _switches(hmm: HMM) -> tuple[np.ndarray, ...]:
    """For each switch that keeps happening: its two states, its share of all switches, and d."""
    if hmm.n_actions:
        raise NotApplicableError(
            "With actions, the length of a stay depends on what is done. "
            "Give a model without actions, such as the one that a fixed action makes."
        )
    try:
        flow = hmm.stationary()[:, None] * _moves(hmm)
    except InputError:
        raise NotApplicableError(
            "This model has several sets of states that are never left, so it has no one long "
            "run. Give a model of one of those sets."
        ) from None
    if not flow.any():
        raise NotApplicableError(
            "In the long run this model stays in one state, so there is no switch to measure. "
            "Give a model whose state keeps changing."
        )
    before, after = np.nonzero(flow)
    kl = _kl_divergences(hmm)
    return before, after, flow[before, after] / flow.sum(), kl[before, after] + kl[after, before]


def _kl_divergences(hmm: HMM) -> PerPair:
    """KL(i ‖ j) between the emissions of each pair of states."""
    emission = hmm.emission
    if hmm.has_symbols:
        return np.array([rel_entr(row, emission).sum(1) for row in emission])
    if type(emission) is Poisson:
        rates = np.reshape(emission.rates, (hmm.n_states, -1))
        return np.array([(rel_entr(row, rates) - row + rates).sum(1) for row in rates])
    if type(emission) is Gaussian:
        return _between_gaussians(emission)
    raise NotApplicableError(
        f"We have no formula for the KL divergence between states of {type(emission).__name__}. "
        "Give a model that emits symbols, or has a `Gaussian` or a `Poisson` emission."
    )


def _between_gaussians(emission: Gaussian) -> PerPair:
    means = np.reshape(emission.means, (len(emission.means), -1))
    covariances, size = np.asarray(emission.covariances), means.shape[1]
    if covariances.ndim < 3:
        covariances = covariances.reshape(-1, size, 1) * np.eye(size)
    precisions, log_volumes = np.linalg.inv(covariances), np.linalg.slogdet(covariances).logabsdet
    offsets = means[:, None] - means[None]
    spread = np.einsum("iab,jba->ij", covariances, precisions) - size
    distance = np.einsum("ija,jab,ijb->ij", offsets, precisions, offsets)
    return np.maximum(spread + distance + log_volumes[None] - log_volumes[:, None], 0) / 2
