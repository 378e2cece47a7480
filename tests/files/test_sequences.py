import numpy as np
import pytest

import linmem
from linmem import MISSING, InputError


def model(symbols, actions=None):
    n = symbols if isinstance(symbols, int) else len(symbols)
    transition = np.ones((len(actions), 1, 1)) if actions else [[1]]
    names = None if isinstance(symbols, int) else list(symbols)
    return linmem.HMM(transition, np.full((1, n), 1 / n), symbols=names, actions=actions)


@pytest.fixture
def read(write):
    def run(content, symbols="ACGT", actions=None, **options):
        found = linmem.read_sequences(write(content), model(symbols, actions), **options)
        return {name: seen.tolist() for name, seen, _ in found}

    return run


@pytest.mark.parametrize(
    "text",
    [
        "A C G T T G",
        "A,C, G,T ,T,G,\n",
        "A;C;G;T;T;G",
        "A\tC\tG\tT\tT\tG",
        "\n\nacgttg\n\n",
        "ACGTT G",
        "\nA\nC\nG\nT\nT\nG\n\n",
        "A\n\nC\n\nG\n\nT\n\nT\n\nG\n",
        '"A","C","G","T","T","G"',
        "# a remark\nACGTTG",
        ">1 a description\nACG\n\nttg\n",
        "symbol\nA\nC\nG\nT\nT\nG",
        "Observations, 2020\n\nday;Observation\n" + "".join(f'1;"{x}"\n' for x in "ACGTTG") + ";\n",
        "note\t symbol \n" + "".join(f"a,b\t {x}\n" for x in "ACGTTG"),
    ],
)
@pytest.mark.parametrize(
    ("encoding", "end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-32", "\r")],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text, encoding, end):
    assert read(text.replace("\n", end).encode(encoding)) == {"1": [0, 1, 2, 3, 3, 2]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("names", [("+", "-"), ("été", "à"), ("…", "•")])
def test_short_files_of_signs_and_accents_are_decoded_rightly(read, names, encoding):
    text = "\n" + ",".join(names[i] for i in (0, 1, 0, 0))
    assert read(text.encode(encoding), names) == {"1": [0, 1, 0, 0]}


def test_several_sequences(read):
    assert read("ACG\nT\n") == {"1": [0, 1, 2], "2": [3]}
    assert read(">x\nAC\n>y z\nG\n") == {"x": [0, 1], "y": [2]}
    assert read("sequence,symbol\nx,A\ny,G\nx,C\n") == {"x": [0, 1], "y": [2]}
    assert read(">x\nAC\n>y z\nG\n", join=True) == {"x": [0, 1, 2]}


def test_a_slip_in_a_sequences_name_is_mended_or_refused(read):
    assert read("sequence,symbol\n\u00e9,A\ne\u0301,C") == {"\u00e9": [0, 1]}
    for other in "MONDAY", "Monday.":
        text = f"sequence,symbol\nMonday,A\n{other},C"
        with pytest.raises(InputError, match=r"line 3: .* a slip for 'Monday'.*--sequence-column"):
            read(text)
        assert read(text, sequence_column="sequence") == {"Monday": [0], other: [1]}


@pytest.mark.parametrize(
    ("text", "symbols", "expected"),
    [
        ("1 2 1", ["1", "2", "3"], [0, 1, 0]),
        ("1 2 1", 3, [1, 2, 1]),
        ("0102", 3, [0, 1, 0, 2]),
        ("11 0", 12, [11, 0]),
        ("2.0 1", 3, [2, 1]),
        ("2.0\n1.0", ["1", "2"], [1, 0]),
        ("a A B", ["a", "A", "b"], [0, 1, 2]),
        ("light rain, sun", ["sun", "light rain"], [1, 0]),
        ("N ? NA", ["N", "?", "NA"], [0, 1, 2]),
    ],
)
def test_the_model_alone_sets_the_alphabet(read, text, symbols, expected):
    assert read(text, symbols) == {"1": expected}


@pytest.mark.parametrize(
    "text", ["A NA C", "A?C", "A,,C", ">1\nAnC", "ARC", "k,symbol\n1,A\n2,\n3,C"]
)
def test_missing_observations_are_counted(read, text):
    with pytest.warns(UserWarning, match="Missing observations: 1"):
        assert read(text) == {"1": [0, MISSING, 1]}


@pytest.mark.parametrize(
    ("text", "symbols", "message"),
    [
        ("1 2\n3 6 5", 6, "line 2: at position 2, symbol '6' is out of range.*count from 1"),
        ("0 -1", 6, "position 2, symbol '-1' is out of range"),
        ("-1", 6, "symbol '-1'"),
        ("0\n2.5", 6, "line 2: .*'2.5'"),
        ("0 1 10", 6, "'10' is out of range"),
        ("0 1", ["1", "2"], "'0' is not a symbol of the model"),
        ("AB", ["Ab", "aB"], "'AB' is not a symbol"),
        ("ANA", "AB", "'N' is not a symbol"),
        ("k,symbol\n1,A\n2,X", "ACGT", "line 3: 'X'"),
        ("k,symbol\n1,A\nC", "ACGT", "line 3: the row has 1 cells"),
        ('symbol,k\nA,"x\nC,y\n', "ACGT", "never closed"),
        ("symbol,observation\nA,C", "ACGT", "more than one column"),
        ("sequence,symbol\nx,A\n,C", "ACGT", "line 3: the `sequence` cell is empty"),
        ("action,symbol\ngo,A", "ACGT", "the model has no actions"),
        (">x\n>y\nA", "ACGT", "line 1: the record 'x' has no symbols"),
        ("symbol\n", "ACGT", "empty"),
        ("\n \n", "ACGT", "empty"),
        ("A C".encode("utf-16-le"), "ACGT", "not plain text.*UTF-8"),
        (b"\x1f\x8b\x08", "ACGT", "gzip file is damaged"),
    ],
)
def test_a_wrong_file_names_the_line_and_the_cause(read, text, symbols, message):
    with pytest.raises(InputError, match=message):
        read(text, symbols)


def test_actions(read, write):
    hmm = model("AC", ["stay", "go"])
    (found,) = linmem.read_sequences(write("Action,symbol\nGO,A\nstay,C"), hmm)
    assert found.actions.tolist() == [1, 0]
    for text in "A C", ">x\nAC", "symbol\nA":
        with pytest.raises(InputError, match="has actions, and this file has none"):
            read(text, "AC", ["stay", "go"])
    with pytest.raises(InputError, match="line 2: '' is not an action"):
        read("action,symbol\n,A", "AC", ["stay", "go"])
