// Boxes and strokes, kept in the choice for each pair. The server draws the map from them.
const FIRST = { example: 0, shapes: [] }; // a model makes little of a nearly blank map
const histories = (page.paintingHistories ??= new Map());
const LEAST_PAINTED = 0.12; // of a cleared board
const touching = new Set();
let [stroke, lastTool] = [null, "box"];

const painting = () => page.choice.paintings[page.choice.pair] ?? FIRST;
const chosen = (name) => content.querySelector(`[name=${name}]:checked`).value;
const grounds = () => [...content.querySelectorAll("image")];

function history() {
  if (!histories.has(page.choice.pair)) histories.set(page.choice.pair, { past: [], future: [] });
  return histories.get(page.choice.pair);
}

function put(next) {
  page.choose({ paintings: { ...page.choice.paintings, [page.choice.pair]: next } });
}

function change(next) {
  history().past.push(painting());
  history().future = [];
  put(next);
}

function travel(next, left) {
  if (!next) return;
  left.push(painting());
  put(next);
}

function area({ tool, points }) {
  const steps = points.slice(1).map(([x, y], n) => [x - points[n][0], y - points[n][1]]);
  const brush = content.querySelector("g").getAttribute("stroke-width");
  return steps.reduce((sum, [x, y]) => sum + (tool === "box" ? Math.abs(x * y) : brush * Math.hypot(x, y)), 0);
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
  if (!layer) return;
  layer.innerHTML = [...shapes, ...(stroke ? [stroke] : [])].map(markup).join("");
  const ground = content.querySelector("[name=label]").value;
  const painted = shapes.filter(({ colour }) => `${colour}` !== `${JSON.parse(ground)}`).map(area);
  const isBare = !grounds()[example] && painted.reduce((sum, x) => sum + x, 0) < LEAST_PAINTED;
  content.querySelector(".sparse").hidden = !isBare;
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
  if (touching.add(event.pointerId).size > 1) {
    stroke = null; // a pinch
    return redraw();
  }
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

element.addEventListener("lostpointercapture", ({ pointerId }) => {
  touching.delete(pointerId);
  const shape = stroke;
  stroke = null;
  const isDrawn = shape && (shape.tool === "brush" || shape.points.length > 1);
  if (isDrawn) change({ ...painting(), shapes: [...painting().shapes, shape] });
});

const actions = {
  undo() {
    const { shapes } = painting(); // after a reload there is no past but these
    const shorter = shapes.length && { ...painting(), shapes: shapes.slice(0, -1) };
    travel(history().past.pop() ?? shorter, history().future);
  },
  redo: () => travel(history().future.pop(), history().past),
  tool: () => chosen("tool") !== "eraser" && (lastTool = chosen("tool")),
  label: () => (content.querySelector(`[name=tool][value=${lastTool}]`).checked = true),
  clear: () => change({ example: null, shapes: [] }),
  example: () => change({ shapes: [], example: ((painting().example ?? -1) + 1) % grounds().length }),
  reveal: () => page.revealResults(),
};
element.addEventListener("click", ({ target }) => actions[target.name]?.());
document.addEventListener("keydown", (event) => {
  const isOurs = page.choice.source === "paint" && !event.target.matches("[type=number]");
  const action = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key?.toLowerCase()];
  if (isOurs && (event.ctrlKey || event.metaKey)) actions[action]?.();
});
element.addEventListener("drawn", redraw);
page.follow(["paintings", "pair"], redraw);
