import contextlib
import itertools
import warnings

import numpy as np
import pytest

from linmem import InputError, files, read_environment, read_model, read_sequences

HEADER = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: go\nobservations: x y\n"
BODY = "T: go identity\nO: go uniform\n"


class Writer:
    """Writes random statements in every spelling, and applies each to arrays entry by entry."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.sizes = {k: int(random.integers(1, 4)) for k in ("actions", "states", "observations")}
        self.named = {kind: random.random() < 0.5 for kind in self.sizes}
        a, s, o = self.sizes.values()
        self.arrays = {
            "T": np.zeros((a, s, s)),
            "O": np.zeros((a, s, o)),
            "R": np.zeros((a, s, s, o)),
        }
        self.sign = random.choice([1, -1])
        header = [["discount", ":", "0.5"], ["values", ":", "reward" if self.sign > 0 else "cost"]]
        for kind, size in self.sizes.items():
            header.append(
                [kind, ":", *(map(self.name, range(size)) if self.named[kind] else [size])]
            )
        self.tokens = [token for i in random.permutation(5) for token in header[i]]
        self.write_start()
        for letter in "TO":
            self.statement(letter, 1, everything=True)
        for _ in range(8):
            letter = random.choice(["T", "O", "R"])
            self.statement(
                letter, random.integers(2, 5) if letter == "R" else random.integers(1, 4)
            )

    def name(self, index):
        return f"n-{index}_x"  # The same in every list, since each has its own name space.

    def refer(self, kind, index):
        return self.name(index) if self.named[kind] and self.random.random() < 0.7 else index

    def numbers(self, values):
        return [self.random.choice(["{!r}", "{:.17e}"]).format(float(v)) for v in np.ravel(values)]

    def write_start(self):
        s, form = self.sizes["states"], self.random.integers(6)
        self.start, one = np.full(s, 1 / s), self.random.integers(s)
        if form == 1:
            self.tokens += ["start", ":", "uniform"]
        elif form == 2:
            self.start = self.random.dirichlet(np.ones(s))
            self.tokens += ["start", ":", *self.numbers(self.start)]
        elif form == 3 and self.named["states"]:
            self.start = np.eye(s)[one]
            self.tokens += ["start", ":", self.name(one)]
        elif form == 4:
            self.start = (np.arange(s) <= one) / (one + 1)
            self.tokens += [
                "start",
                "include",
                ":",
                *(self.refer("states", i) for i in range(one + 1)),
            ]
        elif form == 5 and s > 1:
            self.start = (np.arange(s) != one) / (s - 1)
            self.tokens += ["start", "exclude", ":", self.refer("states", one)]

    def statement(self, letter, depth, everything=False):
        array = self.arrays[letter]
        kinds = ["actions", "states", "observations" if letter == "O" else "states", "observations"]
        where = [
            None if everything or self.random.random() < 0.3 else self.random.integers(n)
            for n in array.shape[:depth]
        ]
        shape, words = array.shape[depth:], None
        if letter == "R":
            data = self.random.normal(size=shape)
        elif not shape:  # A whole row, an entry at a time, so that it still sums to 1.
            for index, value in enumerate(self.random.dirichlet(np.ones(array.shape[-1]))):
                self.emit(letter, kinds, [*where[:2], index], np.array(value), None)
            return
        else:
            options = {None: self.random.dirichlet(np.ones(shape[-1]), shape[:-1])}
            options["uniform"] = np.full(shape, 1 / shape[-1])
            if letter == "T":
                options |= {"identity": np.eye(shape[0])} if depth == 1 else {"reset": self.start}
            words, data = list(options.items())[self.random.integers(len(options))]
        self.emit(letter, kinds, where, np.asarray(data), words)

    def emit(self, letter, kinds, where, data, word):
        self.tokens.append(letter)
        for kind, index in zip(kinds, where, strict=False):
            self.tokens += [":", "*" if index is None else self.refer(kind, index)]
        self.tokens += [word] if word else self.numbers(data)
        for entry in itertools.product(*map(range, self.arrays[letter].shape)):
            if all(index in (None, at) for index, at in zip(where, entry, strict=False)):
                self.arrays[letter][entry] = data[entry[len(where) :]]

    def text(self):
        text, gaps = "", [" ", "\t", "\n", "\r\n", " # a comment: T * é\n"]
        for token, following in itertools.pairwise([*map(str, self.tokens), ""]):
            text += token + self.random.choice(gaps + [""] * 3 * (":" in (token, following)))
        return text


def test_random_models_in_every_spelling_read_back_equal(write):
    for seed in range(300):
        written = Writer(seed)
        game = read_environment(write(written.text(), "m.pomdp"))
        t, o, r = written.arrays.values()
        np.testing.assert_allclose(game.hmm.transition, t)
        np.testing.assert_allclose(game.hmm.emission, o)
        np.testing.assert_allclose(game.hmm.initial, written.start)
        np.testing.assert_allclose(
            game.rewards, written.sign * np.einsum("asto,ato->ast", r, o), atol=1e-14
        )
        assert (game.hmm.states is not None) == written.named["states"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (HEADER.replace("reward", "rewards") + BODY, "read as `reward`"),
        (HEADER.replace("discount: 0.9", "") + BODY, "no `discount:`"),
        (HEADER + "start: a b c\n" + BODY, "several states"),
        (HEADER + BODY + "T: go : a : a : 1.0", "colon"),
        (HEADER.replace("observations: x y", "") + "T: go identity R: go : a 1 2 - 3", "MDP"),
    ],
)
def test_a_plain_intent_is_accepted_with_a_note(write, text, note):
    with pytest.warns(UserWarning, match=note):
        game = read_environment(write(text))
    np.testing.assert_allclose(game.hmm.transition[0], np.eye(3))
    np.testing.assert_allclose(game.hmm.initial, 1 / 3)
    assert game.rewards[0, 0].tolist() == ([1, 2, -3] if note == "MDP" else [0, 0, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "costs: 1\n" + BODY, "line 6: .*found 'costs'"),
        (HEADER + "start: 1 2\n" + BODY, "start include"),
        (HEADER + "start: 0 0 0\n" + BODY, "line 6: the start sums to 0"),
        (HEADER + BODY + "O: go : b 0.5 0.6", "line 8: the row 'O: go : b' sums to 1.1"),
        (HEADER + BODY + "O: * : b : x 1.0", "line 8: .*sums to 1.5"),
        (HEADER + "O: go uniform", "'T: go : a' sums to 0"),
        (HEADER + BODY + "T: go : a 1 0", "3 probabilities for T, of which 2 came"),
        (HEADER + BODY + "T: go : a 1 0 0 0", "too many numbers"),
        (HEADER + BODY + "T: go : A uniform", "line 8: .*one of the states.*found 'A'"),
        (HEADER + BODY + "T: go : 3 uniform", "from 0 to 2"),
        (HEADER + BODY + "T: go : a 1.2 -0.2 0", "'1.2' is out of range"),
        (HEADER.replace("a b c", "a b a") + BODY, "'a' twice"),
    ],
)
def test_a_wrong_file_names_its_line(write, text, message):
    with pytest.raises(InputError, match=message):
        read_model(write(text, "m.POMDP"))


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("corridor.POMDP", None),
        ("islands.json", None),
        ("machine.yaml", None),
        ("funds_rate.yaml", None),
        ("islands.fasta", "islands.json"),
        ("machine.csv", "machine.yaml"),
        ("earthquakes.csv", "earthquakes.yaml"),
    ],
)
def test_damaged_files_give_our_own_error_and_nothing_else(write, name, model):
    path = files.sources() / "book/examples" / name
    random, clean, refused = np.random.default_rng(0), path.read_bytes(), 0
    hmm = model and read_model(path.with_name(model))
    junk = [*b'\0\xff\n\r:*,;"[]{}-#&!.e9 ', b"1e999", b"9" * 5_000, b"null", b"1/0", b"\\ud800"]
    for _ in range(250):
        damaged = clean
        for _ in range(random.integers(1, 4)):
            at, piece = random.integers(len(damaged) + 1), junk[random.integers(len(junk))]
            piece = bytes([piece]) if isinstance(piece, int) else piece
            damaged = (
                damaged[:at]
                + piece * random.integers(2)
                + damaged[at + random.choice([0, 1, 9, 999]) :]
            )
        refused += 1
        with (
            contextlib.suppress(InputError),
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            copy = write(damaged, path.name)
            read_sequences(copy, hmm) if hmm else (
                read_environment if "POMDP" in path.name else read_model
            )(copy)
            refused -= 1
    assert 60 < refused < 250
