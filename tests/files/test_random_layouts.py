"""Sequences and models are written in random layouts, and read back as the truth or refused.

A plain layout may not be refused. Any other must be refused with an option that then reads it.
"""

import csv
import datetime
import io
import json
import random
import re
import textwrap

import numpy as np
import pandas as pd
import pytest
import yaml

import linmem
from linmem import MISSING, InputError
from linmem.files import cells

ALPHABETS = [["dry", "wet"], ["0", "1"], list("123456"), list("ACGT"), ["light rain", "sun", "été"]]
FIRST_DAY = datetime.date(2023, 11, 20)
# The name of a column of times, and its value at each step.
CLOCKS = {
    "time": lambda t: t,
    "step": lambda t: t + 1,
    "Time (s)": lambda t: t / 4,
    "date": lambda t: FIRST_DAY + datetime.timedelta(t),
    "Date": lambda t: f"{FIRST_DAY + datetime.timedelta(t):%d.%m.%Y}",
}
STEPS = {
    "t": lambda t: f"t{t + 1}",
    "hours": lambda t: f"h{t / 2:g}",
    "baseline": lambda t: f"week{t}" if t else "baseline",
    "months": lambda t: f"{FIRST_DAY + datetime.timedelta(30.44 * t):%b %Y}",
    "years": lambda t: str(1990 + t),
    "weeks": lambda t: f"wk{(t + 50) % 52 + 1}",
    "words": lambda t: "at " + "".join("uvwxyzklmo"[int(digit)] for digit in str(t)),
}


def as_csv(rng, rows):
    """With any separator, quoting and line end, and at times a title or a second header."""
    rows, is_plain = list(rows), True
    if rng.random() < 0.05 and len(rows) > 2:
        rows.insert(rng.randrange(2, len(rows)), rows[0])
        is_plain = False
    if rng.random() < 0.2 and len(rows[0]) > 1:
        rows = [["Field notes"], [], *rows]
    quoting, end = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    out = io.StringIO()
    csv.writer(out, delimiter=rng.choice(",;\t"), quoting=quoting, lineterminator=end).writerows(
        rows
    )
    return out.getvalue(), is_plain


def long_table(rng, truth):
    who = rng.choice(["sequence", "user_id", "customerId", "ID", "animal"])
    what, when = rng.choice(["symbol", "Observation", "y", "reading"]), rng.choice([*CLOCKS, None])
    when = when or ("time" if who == "animal" else None)  # Or nothing would mark it as an id.
    label = rng.choice([lambda i: i + 1, lambda i: f"p{i}"])
    steps = [(i, t) for i, words in enumerate(truth) for t in range(len(words))]
    order = rng.choice(["by sequence", "by time", *(["newest first", "shuffled"] if when else [])])
    if order != "by sequence":
        steps.sort(key=lambda step: step[1], reverse=order == "newest first")
    if order == "shuffled":
        rng.shuffle(steps)
    columns = {what: [truth[i][t] for i, t in steps]}
    if len(truth) > 1 or rng.random() < 0.5:
        columns[who] = [label(i) for i, _ in steps]
    if when:
        columns[when] = [CLOCKS[when](t) for _, t in steps]
    if rng.random() < 0.3:
        columns["depth"] = [round(rng.uniform(10, 99), 6) for _ in steps]
    header = rng.sample(list(columns), len(columns))
    text, is_plain = as_csv(rng, [header, *zip(*(columns[name] for name in header), strict=True)])
    is_plain &= what in ("symbol", "Observation") and order != "shuffled"
    options = {
        "header": True,
        "symbol_column": what,
        "sequence_column": who if who in columns else None,
    }
    options |= {"order": "time" if when else None}
    return text, [truth[i] for i in dict.fromkeys(i for i, _ in steps)], is_plain, options


def wide_table(rng, truth):
    style, width = rng.choice(list(STEPS)), max(map(len, truth))
    style = "t" if style == "weeks" and width > 52 else style
    header = [STEPS[style](t) for t in range(width)]
    places = sorted(range(width), key=header.__getitem__)
    places = places if style == "t" and rng.random() < 0.3 else range(width)
    labels = rng.choice([["id"], ["subject", "age"], ["id", "group"]])
    rows = [[*labels, *(header[t] for t in places)]]
    for i, words in enumerate(truth):
        extra = {"age": rng.randrange(20, 90), "group": rng.choice([0, 1, "A"])}
        padded = words + [""] * (width - len(words))
        rows.append([i, *(extra[name] for name in labels[1:]), *(padded[t] for t in places)])
    text, is_plain = as_csv(rng, rows)
    is_plain &= style not in ("weeks", "words") and "group" not in labels and width > 2
    options = {"symbol_column": f"{len(labels) + 1}:{len(rows[0])}"}
    return text, truth, is_plain, options | {"order": "file" if style == "weeks" else None}


def lines(rng, truth):
    names = {word for words in truth for word in words}
    marks = [",", ";", "\t", ", "] + [" "] * all(" " not in name for name in names)
    mark = rng.choice(marks + [""] * all(len(name) == 1 for name in names))
    is_plain = len(truth) == 1 or max(map(len, truth)) < 6 > len(truth)
    return "\n".join(map(mark.join, truth)), truth, is_plain, {"wide": True, "header": False}


def wrapped(rng, truth):
    words, width = [word for words in truth for word in words] * 40, rng.choice([40, 60, 72, 80])
    words = [word for word in words[:600] if " " not in word] or ["sun"]
    text = ("" if max(map(len, words)) == 1 else " ").join(words * 2)
    is_long = len(text) > 3 * width  # Two short lines could as well be two sequences.
    return textwrap.fill(text, width) if is_long else text, [words * 2], False, {"join": True}


def column(rng, truth):
    header = rng.choice([[], ["symbol"], ["weather"]])
    words = ["" if word == "?" and rng.random() < 0.5 else word for word in truth[0]]
    text = "\n".join(header + words) + "\n"
    return text, truth[:1], "" not in words, {"blank_lines": "missing"}


def fasta(rng, truth):
    mark = "" if all(len(word) == 1 for words in truth for word in words) else ","
    width, text = rng.choice([3, 60]), ""
    for i, words in enumerate(truth):
        text += f">r{i} a record\n"
        text += "".join(mark.join(words[t : t + width]) + "\n" for t in range(0, len(words), width))
    return text, truth, True, {}


def check_sequences(rng, path, monkeypatch):
    names = rng.choice(ALPHABETS)
    hmm = linmem.HMM([[1]], [[1 / len(names)] * len(names)], symbols=names)
    # Sizes lie on both sides of the lines that are searched for a header, and of a block.
    count, length = rng.choice([(1, 5), (1, 300), (2, 3), (3, 14), (2, 150), (9, 4), (120, 3)])
    monkeypatch.setattr(cells, "BLOCK", rng.choice([1, 2, 100]) * count * length * 3)
    truth = [
        rng.choices(names, k=rng.choice([length, rng.randint(2, length)])) for _ in range(count)
    ]
    if len(truth[0]) > 3 and rng.random() < 0.3:
        truth[0][rng.randrange(1, len(truth[0]) - 1)] = "?"
    layout = rng.choice([long_table] * 4 + [wide_table] * 3 + [lines, wrapped, column, fasta])
    text, truth, is_plain, options = layout(rng, truth)
    path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
    for attempt in {}, options:
        try:
            found = linmem.read_sequences(path, hmm, **attempt)
            break
        except InputError as error:
            assert not is_plain, error
            if line := re.search(r"line (\d+): this line repeats the header", str(error)):
                assert text.splitlines().count(text.splitlines()[int(line[1]) - 1]) == 2
                return
            names_an_option = any(f"--{key.replace('_', '-')}" in str(error) for key in options)
            assert names_an_option and not attempt, error
    words = [["?" if y == MISSING else names[y] for y in each.observations] for each in found]
    assert words == truth


def check_model(rng, folder):
    n = rng.choice([2, 3, 12])
    states = rng.choice(
        [
            rng.sample([f"{a}{b}" for a in "sktm" for b in "aeiou"], n),
            list(map(str, rng.sample(range(20, 200), n))),
            list(map(str, range(n, 0, -1))),
            [f"s{i + 1}" for i in range(n)],
        ]
    )
    generator = np.random.default_rng(rng.randrange(2**32))
    truth = {
        "transition": pd.DataFrame(generator.dirichlet(np.ones(n), n), states, states),
        "emission": pd.DataFrame(generator.dirichlet(np.ones(2), n), states, ["dry", "wet"]),
        "initial": pd.DataFrame(generator.dirichlet(np.ones(n)), states, ["p"]),
    }
    kind, model, is_plain = rng.choice(["json", "yaml", "folder"]), {}, True
    for key, frame in truth.items():
        by_row = key == "transition" or rng.random() < 0.5
        by_column = key != "initial" and rng.random() < 0.5
        if by_row and key != "transition" and rng.random() < 0.3:
            frame, is_plain = frame.loc[rng.sample(states, n)], False
        if kind == "folder":
            corner, mark = rng.choice(["", "state"]), rng.choice(",;")
            style = {"sep": mark, "decimal": "," if mark == ";" else "."}
            named = {"index": by_row, "header": by_column}
            frame.rename_axis(corner).to_csv(folder / f"{key}.csv", **named, **style)
        rows = frame.to_dict("records") if by_column else frame.to_numpy().squeeze().tolist()
        model[key] = dict(zip(frame.index, rows, strict=True)) if by_row else rows
    path = folder if kind == "folder" else folder / f"model.{kind}"
    if kind != "folder":
        path.write_text(json.dumps(model) if kind == "json" else yaml.dump(model, sort_keys=False))
    try:
        hmm = linmem.read_model(path)
    except InputError as error:
        assert not is_plain and "could be in the order" in str(error), error
        return
    assert hmm.states == tuple(states)
    for key, frame in truth.items():
        np.testing.assert_allclose(getattr(hmm, key), frame.to_numpy().squeeze())


@pytest.mark.filterwarnings("ignore:Missing observations")
@pytest.mark.parametrize(
    "seeds", [range(100), pytest.param(range(100, 5_000), marks=pytest.mark.slow)], ids=str
)
def test_a_read_gives_the_truth_or_a_refusal_that_can_be_acted_on(seeds, tmp_path, monkeypatch):
    for seed in seeds:
        try:
            if seed % 5:
                check_sequences(random.Random(seed), tmp_path / "sequences", monkeypatch)
            else:
                check_model(random.Random(seed), tmp_path)
        except Exception as error:
            error.add_note(f"The layout's seed is {seed}, and its file is in {tmp_path}.")
            raise
