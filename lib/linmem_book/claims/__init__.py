"""The papers' claims and our own, and the rules that give each a verdict."""

from linmem_book.claims import ladder, paper_a, paper_b, rules

CLAIMS = {
    title: [each for each in vars(module).values() if isinstance(each, rules.Claim)]
    for title, module in {
        "Paper A": paper_a,
        "Paper B": paper_b,
        "Our own findings": ladder,
    }.items()
}
