// Shrinks a displayed formula that is wider than the page. One that would get too small scrolls.
function fitFormulas() {
  for (const box of document.querySelectorAll("div.math")) {
    box.style.fontSize = "";
    const width = box.querySelector("mjx-math")?.getBoundingClientRect().width;
    if (box.clientWidth && width > box.clientWidth) box.style.fontSize = `${Math.max(0.62, (0.97 * box.clientWidth) / width)}em`;
  }
}
addEventListener("load", () => window.MathJax?.startup?.promise.then(fitFormulas));
addEventListener("resize", fitFormulas);
addEventListener("toggle", fitFormulas, true);
