// Lists the entries that hold every word of a query, as MiniSearch ranks them. A definition of the
// query comes first, and then the entries that hold it as a phrase.
(() => {
  const [input, results] = [".whole-text input", "#search-results"].map((s) => document.querySelector(s));
  const GREEK = { alpha: "α", beta: "β", gamma: "γ", delta: "δ", epsilon: "ε", lambda: "λ", xi: "ξ", pi: "π" };
  // A word is a number such as 5.7, one Greek letter, or a run of other letters and digits.
  const WORD = /\d+(?:\.\d+)*|\p{Script=Greek}|(?:(?!\p{Script=Greek})[\p{L}\d])+/gu;
  const normalized = (word) => (Object.hasOwn(GREEK, word.toLowerCase()) ? GREEK[word.toLowerCase()] : word.toLowerCase());
  const words = (text) => (text.match(WORD) ?? []).map(normalized);

  const index = new MiniSearch({
    fields: ["term", "heading", "stressed", "text"],
    tokenize: words,
    searchOptions: { boost: { term: 4, heading: 3, stressed: 2 }, combineWith: "AND", prefix: (word) => word.length > 3 },
  });
  index.addAll(SECTIONS.map((section, id) => ({ id, ...section })));

  const element = (tag, ...children) => {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  };

  // Where a text holds these words in a row, as [start, end].
  function place(text, phrase) {
    const found = [...text.matchAll(WORD)];
    const first = found.findIndex((_, i) => phrase.every((word, j) => found[i + j] && normalized(found[i + j][0]) === word));
    const last = found[first + phrase.length - 1];
    return first < 0 ? null : [found[first].index, last.index + last[0].length];
  }

  function entry({ address, page, heading, text }, [start, end]) {
    const link = element("a", page === heading ? page : `${page} › ${heading}`);
    link.href = address;
    const before = (start > 80 ? "…" : "") + text.slice(Math.max(0, start - 80), start);
    const after = text.slice(end, end + 160) + (text.length > end + 160 ? "…" : "");
    return element("li", link, element("p", before, element("mark", text.slice(start, end)), after));
  }

  function search() {
    const phrase = words(input.value);
    const found = index.search(input.value).map(({ id, terms }) => {
      const section = SECTIONS[id], whole = place(section.text, phrase);
      const rank = 2 * !!place(section.term ?? "", phrase) + !!(whole ?? place(section.heading, phrase));
      return { section, rank, marked: whole ?? place(section.text, terms.slice(0, 1)) ?? [0, 0] };
    });
    found.sort((a, b) => b.rank - a.rank);
    const count = phrase.length ? `Places that hold every word: ${found.length}.` : "";
    results.replaceChildren(element("p", count), element("ul", ...found.slice(0, 50).map((x) => entry(x.section, x.marked))));
  }

  input.value = new URLSearchParams(location.search).get("q") ?? "";
  input.addEventListener("input", search);
  search();
})();
