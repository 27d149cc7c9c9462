// Boxes and strokes, kept in the choice for each pair. The server draws the map from them.
const FIRST = { example: 0, shapes: [] }; // a model makes little of a nearly blank map
const histories = (page.paintingHistories ??= new Map());
let stroke = null;

const painting = () => page.choice.paintings[page.choice.pair] ?? FIRST;
const chosen = (name) => content.querySelector(`[name=${name}]:checked`).value;
const grounds = () => [...content.querySelectorAll("image")];

function past() {
  if (!histories.has(page.choice.pair)) histories.set(page.choice.pair, []);
  return histories.get(page.choice.pair);
}

function put(next) {
  page.choose({ paintings: { ...page.choice.paintings, [page.choice.pair]: next } });
}

function change(next) {
  past().push(painting());
  put(next);
}

function markup({ tool, colour, points }) {
  const [[left, top], [right, bottom]] = [points[0], points.at(-1)];
  if (tool === "box") {
    return `<path d="M${left} ${top}H${right}V${bottom}H${left}z" fill="rgb(${colour})"/>`;
  }
  return `<path d="M${points[0]}L${points.join(" ")}" stroke="rgb(${colour})"/>`;
}

function redraw() {
  const [layer, { example, shapes }] = [content.querySelector("g"), painting()];
  if (layer) layer.innerHTML = [...shapes, ...(stroke ? [stroke] : [])].map(markup).join("");
  grounds().forEach((x, n) => x.setAttribute("visibility", n === example ? "visible" : "hidden"));
}

function place({ clientX, clientY }) {
  const box = content.querySelector(".board").getBoundingClientRect();
  const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  return shares.map((share) => Number(Math.min(Math.max(share, 0), 1).toFixed(4)));
}

element.addEventListener("pointerdown", (event) => {
  const board = event.target.closest(".board");
  if (!board || event.button) return;
  board.setPointerCapture(event.pointerId);
  const isEraser = chosen("tool") === "eraser";
  const colour = JSON.parse(isEraser ? content.querySelector("[name=label]").value : chosen("label"));
  stroke = { tool: isEraser ? "brush" : chosen("tool"), colour, points: [place(event)] };
  redraw();
});

element.addEventListener("pointermove", (event) => {
  if (!stroke) return;
  stroke.points = [...stroke.points.slice(0, stroke.tool === "box" ? 1 : undefined), place(event)];
  redraw();
});

element.addEventListener("lostpointercapture", () => {
  const shape = stroke;
  stroke = null;
  const isDrawn = shape && (shape.tool === "brush" || shape.points.length > 1);
  if (isDrawn) change({ ...painting(), shapes: [...painting().shapes, shape] });
});

const actions = {
  undo: () => put(past().pop() ?? { ...painting(), shapes: painting().shapes.slice(0, -1) }),
  clear: () => change({ example: null, shapes: [] }),
  example: () => change({ shapes: [], example: ((painting().example ?? -1) + 1) % grounds().length }),
  reveal: () => page.revealResults(),
};
element.addEventListener("click", ({ target }) => actions[target.name]?.());
document.addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key.toLowerCase() === "z";
  if (isUndo && page.choice.source === "paint" && !event.target.matches("[type=number]")) actions.undo();
});
element.addEventListener("drawn", redraw);
page.follow(["paintings", "pair"], redraw);
