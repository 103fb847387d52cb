// Copy a diagram into `paper` at a size that can be read: whole, or in overlapping parts.
// Of too many parts, those nearest the point `inView` are kept.
function cutForPaper(svg, paper, inView) {
  const ROOM = {width: 525, height: 600};  // points, on A4 and on Letter
  const LEGIBLE = 0.55, LARGEST = 0.8;  // At scale 1 the text is 11 points.
  const OVERLAP = 100;  // of the picture's units, so that each label stands whole in one part
  const MOST_PARTS = 20;
  const box = svg.viewBox.baseVal;

  // How many parts go along a side, and the length of each.
  function cut(side) {
    const count = Math.max(1, Math.ceil((box[side] - OVERLAP) / (ROOM[side] / LEGIBLE - OVERLAP)));
    return [count, (box[side] + (count - 1) * OVERLAP) / count];
  }
  const [columns, width] = cut("width"), [rows, height] = cut("height");
  const scale = Math.min(LARGEST, ROOM.width / width, ROOM.height / height);
  const parts = Array.from({length: rows * columns}, (_, index) => {
    const row = Math.floor(index / columns), column = index % columns;
    const x = box.x + column * (width - OVERLAP), y = box.y + row * (height - OVERLAP);
    return {row, column, x, y, distance: Math.hypot(x + width / 2 - inView.x, y + height / 2 - inView.y)};
  });
  const nearest = [...parts].sort((a, b) => a.distance - b.distance).slice(0, MOST_PARTS);

  paper.replaceChildren(...parts.filter(part => nearest.includes(part)).map(({row, column, x, y}) => {
    const part = document.createElement("div"), copy = svg.cloneNode(true);
    copy.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
    copy.setAttribute("width", `${scale * width}pt`);
    copy.setAttribute("height", `${scale * height}pt`);
    if (parts.length > 1) {
      part.append(`The diagram is cut into ${parts.length} parts. This is row ${row + 1}, column ${column + 1}.`);
    }
    if (parts.length > MOST_PARTS) {
      part.append(` Only ${MOST_PARTS} are printed; figures/automaton.svg has it whole.`);
    }
    part.append(copy);
    return part;
  }));
}
