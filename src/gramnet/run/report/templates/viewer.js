// Panzoom moves an automaton's picture. This gives it keys, buttons and a view to open with.
function makeViewer(figure) {
  const LEGIBLE = 0.7;  // At scale 1 the text is 11 points.
  const STEP = 60;  // pixels a key
  const MARGIN = 45;  // of the picture's units, around a path
  const descriptions = JSON.parse(figure.dataset.states);
  const viewport = figure.querySelector(".viewport"), sheet = viewport.firstChild, svg = sheet.firstChild;
  const box = svg.viewBox.baseVal, pixels = svg.width.baseVal.value / box.width;
  const middle = {x: box.x + box.width / 2, y: box.y + box.height / 2};
  const clamp = (least, value, most) => Math.max(least, Math.min(value, most));
  const fitting = ({width, height}) =>
    Math.min(1, viewport.clientWidth / width / pixels, viewport.clientHeight / height / pixels);

  const scale = clamp(LEGIBLE, viewport.clientWidth / box.width / pixels, 1);
  viewport.style.setProperty("--height", `${scale * box.height * pixels + 16}px`);
  const panzoom = Panzoom(sheet, {canvas: true, minScale: fitting(box) / 5, maxScale: 4, cursor: "grab"});

  // The pan that puts a point of the picture in the viewport's middle.
  const panFor = (point, scale) => ({
    x: viewport.clientWidth / 2 / scale - (point.x - box.x) * pixels,
    y: viewport.clientHeight / 2 / scale - (point.y - box.y) * pixels,
  });
  function centre() {
    const pan = panzoom.getPan(), neutral = panFor(middle, panzoom.getScale());
    return {x: middle.x + (neutral.x - pan.x) / pixels, y: middle.y + (neutral.y - pan.y) / pixels};
  }
  function show(point, scale) {
    panzoom.zoom(scale);
    const {x, y} = panFor(point, panzoom.getScale());
    panzoom.pan(x, y);
  }
  const showAll = () => show(middle, fitting(box));
  const zoom = factor => show(centre(), factor * panzoom.getScale());
  const move = (x, y) =>
    panzoom.pan(x * STEP / panzoom.getScale(), y * STEP / panzoom.getScale(), {relative: true});

  // All that is lit, however small that makes it. With nothing lit, the start, at a legible size.
  function showPath() {
    if (fitting(box) >= LEGIBLE) return showAll();
    const lit = [...svg.querySelectorAll(".state.lit, .label.lit")];
    const places = (lit.length ? lit : [svg.querySelector(".state")]).map(g => g.transform.baseVal[0].matrix);
    const [xs, ys] = ["e", "f"].map(axis => places.map(at => at[axis]));
    const extent = values => Math.max(...values) - Math.min(...values) + 2 * MARGIN;
    const scale = Math.min(LEGIBLE, fitting({width: extent(xs), height: extent(ys)}));
    const along = (values, size, start, room) => {
      const half = room / pixels / scale / 2, wanted = (Math.min(...values) + Math.max(...values)) / 2;
      return size < 2 * half ? start + size / 2 : clamp(start + half, wanted, start + size - half);
    };
    show({
      x: along(xs, box.width, box.x, viewport.clientWidth),
      y: along(ys, box.height, box.y, viewport.clientHeight),
    }, scale);
  }

  // Mark the edge under the pointer, with its label, and return the label.
  function point({target}) {
    for (const element of svg.querySelectorAll(".pointed")) element.classList.remove("pointed");
    const id = target.closest(".label, .edge[id]")?.id.replace(/edge(?=-\d+-\d+$)/, "label");
    if (!id) return null;
    for (const each of [id, id.replace("label", "edge")]) svg.getElementById(each).classList.add("pointed");
    return svg.getElementById(id);
  }

  // A line is too thin to hit, so a wide and unseen copy lies over it.
  function widen(edge) {
    const line = edge.querySelector("path");
    line.parentNode.appendChild(line.cloneNode()).classList.add("target");
  }
  svg.querySelectorAll(".edge[id]").forEach(widen);

  const actions = {in: () => zoom(1.5), out: () => zoom(1 / 1.5), all: showAll, path: showPath};
  for (const button of figure.querySelectorAll(".zoom button")) button.onclick = actions[button.name];
  const keys = {
    ArrowLeft: () => move(1, 0), ArrowRight: () => move(-1, 0),
    ArrowUp: () => move(0, 1), ArrowDown: () => move(0, -1),
    "+": actions.in, "=": actions.in, "-": actions.out, "0": showAll,
  };
  viewport.onkeydown = event => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  viewport.addEventListener("wheel", event => {
    if (event.ctrlKey || event.metaKey) panzoom.zoomWithWheel(event, {step: 0.3});  // Else the page scrolls.
  }, {passive: false});
  viewport.ondblclick = event => panzoom.zoomToPoint(2 * panzoom.getScale(), event);
  viewport.onclick = event => {
    viewport.focus({preventScroll: true});
    const state = event.target.closest(".state")?.id.split("-").at(-1);
    const details = figure.querySelector(".details");
    details.textContent = descriptions[state] ?? point(event)?.querySelector("title").textContent ?? "";
    if (details.textContent) details.scrollIntoView({block: "nearest"});
  };
  viewport.onpointerover = point;
  // Panzoom's pinch adds to the scale, so its step has to grow with the scale.
  sheet.addEventListener("panzoomstart", () => panzoom.setOptions({step: 0.6 * panzoom.getScale()}));

  addEventListener("beforeprint", () => cutForPaper(svg, figure.querySelector(".paper"), centre()));
  addEventListener("afterprint", () => figure.querySelector(".paper").replaceChildren());

  let width = viewport.clientWidth;
  addEventListener("resize", () => {
    if (viewport.clientWidth === width || matchMedia("print").matches) return;
    width = viewport.clientWidth;
    showPath();
  });
  setTimeout(showPath);  // after Panzoom's own first move
  return {svg, viewport, showPath, widen};
}
