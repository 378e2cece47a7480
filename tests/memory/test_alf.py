import jax
import numpy as np
import pytest

import linmem
from linmem import ALF, run


@pytest.mark.parametrize("successors", [[1, 2, 3, 1], [[1, 2, 3, 0], [2, 0, 1, 3]]])
@pytest.mark.parametrize("delta", [0, 0.3, 1])
def test_is_a_discounted_sum_along_each_path(x64, make_model, successors, delta):
    successors = np.array(successors)
    hmm = linmem.HMM(0.9 * np.eye(4)[successors] + 0.025, make_model(0, 4).emission)
    _, symbols, actions = linmem.sample(hmm, 9, 2, key=jax.random.key(0))
    expected = np.full(4, -np.inf)
    for state in range(0 if hmm.n_actions else 1, 4):
        total = 0.0
        for k, y in enumerate(symbols[:, 0].tolist()):
            state = successors[actions[k, 0], state] if hmm.n_actions else successors[state]
            total += delta * (1 - delta) ** (8 - k) * np.log(hmm.emission.reshape(-1, 4)[state, y])
        expected[state] = total
    for resets in None, np.zeros((9, 2), bool):  # The fast path, and the steps.
        found = run(ALF(hmm, delta), symbols, actions, resets=resets).features
        np.testing.assert_allclose(found[-1, :, 0], expected)


@pytest.mark.parametrize("delta", [-0.1, 1.5, np.nan])
def test_a_wrong_delta_is_refused(delta):
    with pytest.raises(linmem.InputError, match="from 0 to 1"):
        ALF(linmem.casino(), delta)
