import numpy as np
import pytest

import linmem
from linmem import ALF, HMM, ExactLinearFilter, NotApplicableError, backbone

A, B, C = [0.1, 0.9], [0.9, 0.1], [0.5, 0.5]


def model(successors, emission, epsilon=0.0, **names):
    n = np.shape(successors)[-1]
    transition = (1 - epsilon) * np.eye(n)[np.array(successors)] + epsilon / n
    return HMM(transition, emission, np.ones(n) / n, **names)


def test_the_parts_add_up_to_the_model(make_model):
    hmm = make_model(0, 5, actions=2)
    found = backbone(hmm)
    np.testing.assert_allclose(found.matrix + found.epsilon * found.perturbation, hmm.transition)
    assert found.epsilon == pytest.approx(1 - hmm.transition.max(-1).min())
    assert backbone(linmem.two_state(1e-20)).epsilon == 1e-20


def test_cycles_and_transient_states():
    found = backbone(model([1, 2, 3, 2, 5, 6, 4], [A] * 7))
    assert found.cycles() == [(2, 3), (4, 5, 6)]
    assert np.flatnonzero(~found.recurrent).tolist() == [0, 1]
    assert (found.order(), found.depth, found.is_permutation) == (6, 2, False)


def test_ties_go_to_a_permutation():
    assert backbone(HMM([[0.5, 0.5], [1, 0]], [A, B])).successors.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("make", "hmm", "message"),
    [
        (ExactLinearFilter, linmem.casino(1), "not deterministic.*'fair' and 'loaded 6'"),
        (ExactLinearFilter, model([[1, 0], [1, 1]], [A, B]), "transient state 0 occupied forever"),
        (ALF, model([1, 0], [A, [0, 1]], 0.1), "probability 0 in state 1"),
        (ALF, model([1, 2, 3, 0], [A, B, A, B], 0.1), "states 0 and 2 have the same emissions all"),
        (ALF, model([[1, 2, 0], [0, 1, 2]], [A, B, B], 0.1), "states 1 and 2 have the same"),
        (ALF, model([[1, 0], [1, 1]], [A, B], actions="ab"), "action 'b' is not a permutation"),
        (ALF, model([[1, 0], [0, 1]], [[A, B], [A, C]]), "emissions depend on the action"),
    ],
)
def test_a_filter_outside_its_theorem_names_the_condition(make, hmm, message):
    with pytest.raises(NotApplicableError, match=message):
        make(hmm, 0.1)


def test_the_assumption_spares_transient_states_and_orbits():
    alf = ALF(model([1, 2, 3, 1], [[0, 1], A, A, B], 0.1), 0.1)
    logits = linmem.run(alf, [0, 1, 0]).features
    assert (logits[:, 0] == -np.inf).all()
    assert np.isfinite(logits[:, 1:]).all()
