const canvas = document.getElementById("canvas");
const svg = canvas.querySelector("svg");
const view = svg.viewBox.baseVal;
const boxOf = ({x, y, width, height}) => ({x, y, width, height});

// A small automaton gets a margin, so that it is not blown up to the page's width.
const whole = boxOf(view);
for (const [start, size, least] of [["x", "width", 720], ["y", "height", 170]]) {
  whole[start] -= Math.max(0, least - whole[size]) / 2;
  whole[size] = Math.max(least, whole[size]);
}
svg.style.aspectRatio = whole.width / whole.height;
const showAll = () => Object.assign(view, whole);
showAll();

function showAround(elements) {
  const places = elements.map(element => element.transform.baseVal[0].matrix);
  if (!places.length) return;
  for (const [start, size, axis] of [["x", "width", "e"], ["y", "height", "f"]]) {
    const values = places.map(place => place[axis]);
    const low = Math.min(...values), high = Math.max(...values);
    view[size] = Math.max(high - low + 200, size === "width" ? 720 : 0);
    view[start] = (low + high - view[size]) / 2;
  }
}

const isTooSmallToRead = () => svg.getScreenCTM().a < 0.55;
const pointAt = event =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());

function zoom(factor, about = {x: view.x + view.width / 2, y: view.y + view.height / 2}) {
  const width = view.width / factor;
  if (factor > 1 ? width < 100 : width > 3 * Math.max(whole.width, whole.height)) return;
  view.x = about.x - (about.x - view.x) / factor;
  view.y = about.y - (about.y - view.y) / factor;
  view.width = width;
  view.height /= factor;
}

let grabbed = null;
svg.onpointerdown = event => {
  grabbed = pointAt(event);
  svg.setPointerCapture(event.pointerId);
};
svg.onpointermove = event => {
  if (!grabbed) return;
  const point = pointAt(event);
  view.x += grabbed.x - point.x;
  view.y += grabbed.y - point.y;
};
svg.onpointerup = svg.onpointercancel = () => { grabbed = null; };
svg.ondblclick = event => zoom(2, pointAt(event));
svg.addEventListener("wheel", event => {
  if (!event.ctrlKey && !event.metaKey) return;  // A plain wheel scrolls the page.
  event.preventDefault();
  zoom(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 120), pointAt(event));
}, {passive: false});
document.getElementById("zoom-in").onclick = () => zoom(1.5);
document.getElementById("zoom-out").onclick = () => zoom(1 / 1.5);
document.getElementById("zoom-all").onclick = showAll;
