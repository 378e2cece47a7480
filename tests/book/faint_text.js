// The kinds of element whose text has a contrast under WCAG's 4.5 with what lies behind it.
() => {
  const pixel = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const known = {}, found = {};

  function lightness(layers) {
    for (const color of ["white", ...layers]) {
      pixel.fillStyle = color;
      pixel.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  }
  const light = (layers) => (known[layers] ??= lightness(layers));
  const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);

  for (const e of document.querySelectorAll("main *:not(svg *)")) {
    const hasText = [...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (hasText && e.checkVisibility({ opacityProperty: true, visibilityProperty: true })) {
      const layers = behind(e), ratio = light([...layers, getComputedStyle(e).color]) / light(layers);
      if (Math.max(ratio, 1 / ratio) < 4.5) found[`${e.tagName}.${e.className}`] = Math.max(ratio, 1 / ratio);
    }
  }
  return found;
}
