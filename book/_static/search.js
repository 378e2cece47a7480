// Lists the sections that hold every word of a query. Those with the whole phrase come first.
(() => {
  const [input, results] = [".whole-text input", "#search-results"].map((s) => document.querySelector(s));
  const element = (tag, ...children) => {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
  };

  function entry({ address, page, heading, text }, wanted) {
    const link = element("a", page === heading ? page : `${page} › ${heading}`);
    link.href = address;
    const word = wanted.find((each) => text.toLowerCase().includes(each)) ?? "";
    const start = text.toLowerCase().indexOf(word), end = start + word.length;
    const before = (start > 80 ? "…" : "") + text.slice(Math.max(0, start - 80), start);
    const excerpt = element("p", before, element("mark", text.slice(start, end)), `${text.slice(end, end + 120)}…`);
    return element("li", link, excerpt);
  }

  function search() {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean), phrase = words.join(" ");
    const whole = (section) => `${section.heading} ${section.text}`.toLowerCase();
    const rank = (section) => section.heading.toLowerCase().includes(phrase) + whole(section).includes(phrase);
    const found = SECTIONS.filter((section) => words.length && words.every((word) => whole(section).includes(word)));
    found.sort((a, b) => rank(b) - rank(a));
    const count = words.length ? `Sections that hold every word: ${found.length}.` : "";
    results.replaceChildren(element("p", count), element("ul", ...found.slice(0, 50).map((s) => entry(s, [phrase, ...words]))));
  }

  input.value = new URLSearchParams(location.search).get("q") ?? "";
  input.addEventListener("input", search);
  search();
})();
