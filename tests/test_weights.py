import jax
import pytest

import linmem


def predictor(seed, network=linmem.LSTM, units=4):
    key = jax.random.key(seed)
    return linmem.Predictor(network(3, units=units, key=key), linmem.LinearReadout(4, 3, key=key))


@pytest.mark.parametrize("network", [linmem.LSTM, linmem.LinearRNN])
def test_a_loaded_predictor_predicts_as_the_saved_one(tmp_path, network):
    saved, other = predictor(0, network), predictor(1, network)
    linmem.save(tmp_path / "model.npz", saved)
    assert (linmem.load(tmp_path / "model.npz", other)([0, 1, 2]) == saved([0, 1, 2])).all()
    assert (other([0, 1, 2]) != saved([0, 1, 2])).any()


def test_another_model_or_file_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    linmem.save(path, predictor(0))
    with pytest.raises(linmem.InputError, match=r"memory.cell.bias is \(16,\).*\(20,\)"):
        linmem.load(path, predictor(0, units=5))
    with pytest.raises(linmem.InputError, match="absent"):
        linmem.load(path, predictor(0, linmem.LinearRNN))
    for content in path.read_bytes()[:500], b"", b"text":
        path.write_bytes(content)
        with pytest.raises(linmem.InputError, match="cannot be read"):
            linmem.load(path, predictor(0))
