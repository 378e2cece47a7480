"""What an assessment calls each memory and each metric, and how it explains them."""

import math

TITLES = {
    "bayes": "the Bayes filter",
    "linearized": "the linearized filter",
    "exact": "the exact linear filter",
    "alf": "ALF",
    "kalman": "the Kalman filter",
    "memoryless": "no memory",
    "possible_states": "the record of possible states alone",
    "linearized_alone": "the linearized filter with no record of possible states",
    "random": "random play",
    "visible": "state visible",
    "fixed": "the fixed recurrence",
    "gated": "the gated recurrence",
    "signed": "the signed recurrence",
    "householder": "the Householder recurrence",
    "dense": "the dense recurrence",
    "gru": "the GRU",
}
AIMS = {"kl": "predicting", "decoding_error": "decoding", "return": "earning rewards"}
MEANINGS = {
    "linearized": (
        "The linearized filter is the Bayes filter with its one nonlinear step replaced by the "
        "tangent at a point α*, which is a list of log odds against the first state."
    ),
    "exact": (
        "The exact linear filter adds up each state's log-likelihoods, and moves the sums along "
        "the model's deterministic transitions."
    ),
    "alf": (
        "ALF, the adaptive logit filter, adds up each state's log-likelihoods, moves each sum to "
        "the likeliest next state, and forgets a share δ of it at every step."
    ),
    "kalman": (
        "The Kalman filter is the best linear estimate of the state's probabilities from the "
        "symbols. It needs no tuning."
    ),
    "possible_states": (
        "This model can rule states out. The linearized filter then keeps a record of which states "
        "are still possible, and that record is a nonlinear memory. So the record is also scored "
        "alone, and so is a linearized filter with no record, built from a copy of the model whose "
        "zeros are raised a little."
    ),
    "fixed": "The fixed recurrence multiplies its state by the same matrix at every step.",
    "gated": "The gated recurrence shrinks each number by a factor that the observation sets.",
    "signed": "The signed recurrence can also flip each number's sign.",
    "householder": "The Householder recurrence can also reflect groups of four numbers.",
    "dense": "The dense recurrence uses a whole matrix that the observation sets.",
    "gru": "The GRU (gated recurrent unit) is a nonlinear network, for comparison.",
}


def percent(share: float) -> str:
    """A share, rounded down, so that one which misses a threshold never reads as meeting it."""
    if share < -0.005:
        return "under 0%"
    return f"{math.floor(100 * max(share, 0) + 1e-6)}%"
