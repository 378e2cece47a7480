import ast

import pytest

from linmem_book.build import dependencies

# The last line is the target. The lines that end in `#` are those that it needs.
PROGRAMS = [
    "a = 1\na = 2 #\nb = 3\nc = a",
    "a = 1 #\nb = a #\na = 2\nc = b",
    "a = 1 #\na = a + 1 #\na += 1 #\nc = a",
    "a = {} #\na['x'] = 1 #\na.update(y=2) #\na.setdefault('z', []).append(3) #\nb = len(a)\nc = a",
    "a = {1: 2} #\ndel a[1] #\nc = a",
    "import math #\nmath.sqrt(2)\nc = math.pi",
    "import os.path #\nimport os.path as other\nc = os.sep",
    "page = [] #\npage.append(1)\nc = len([page])",
    "n = 5\nc = [n for n in range(3)]",
    "n = [5] #\nc = [n for n in n]",
    "n = 5\nfor n in range(3): c = n",
    "x = 5\ndef f(x): return x #\nc = f(1)",
    "x = 5 #\nf = lambda x=x: x #\nc = f()",
    "def f(): return later #\nlater = [] #\nlater.append(1) #\nc = f()",
    "n = 5\nfs = [lambda: n for n in range(2)] #\nn = 6\nc = fs[0]()",
    "a = 1 #\nif False: a = 2 #\nc = a",
    "k = 2 #\nclass A: size = k #\nc = A.size",
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_only_what_the_target_depends_on_is_needed(program):
    lines = program.split("\n")
    last = len(lines) - 1
    marked = [index for index, line in enumerate(lines) if line.endswith("#")]
    assert dependencies.needed(ast.parse(program).body, [last]) == [*marked, last]
