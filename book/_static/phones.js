// What a narrow screen needs beyond the style sheet.

// Puts a line above each table that is wider than the page.
function markScrollingTables() {
  for (const box of document.querySelectorAll(".results, .pst-scrollable-table-container")) {
    if (!box.previousElementSibling?.matches(".scroll-hint")) {
      box.before(Object.assign(document.createElement("div"), { className: "scroll-hint", textContent: "This table scrolls sideways →" }));
    }
    box.previousElementSibling.hidden = box.scrollWidth <= box.clientWidth + 2;
  }
}

// Lets a very long name, such as a file's path, break after a dot, a slash or an underscore.
function markBreaksInNames() {
  for (const name of document.querySelectorAll("article .pre")) {
    if (name.childElementCount || name.textContent.length < 28) continue;
    const parts = name.textContent.split(/(?<=\w[._/(])(?=\D)/);
    name.replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]).slice(0, -1));
  }
}

addEventListener("DOMContentLoaded", markBreaksInNames);
addEventListener("load", markScrollingTables);
addEventListener("resize", markScrollingTables);
addEventListener("toggle", markScrollingTables, true);

// A tap on a link closes the drawer that holds it, so that its target can be seen.
addEventListener("click", (event) => event.target.closest("dialog a[href]")?.closest("dialog").close());
