// One zoom and pan for all panes: by wheel, pinch, drag, the buttons or the arrow keys. Each view has
// the picture's own shape, so a share of any of them is the same pixel. A drag can also draw a line.
const LARGEST_PIXEL = 48;
const pointers = new Map();
let [view, line] = [{ zoom: 1, x: 0, y: 0 }, null];

function look(zoom, [aroundX, aroundY] = [0.5, 0.5], [dx, dy] = [0, 0]) {
  const image = content.querySelector(".view img");
  const shownPixel = image ? image.width / image.naturalWidth : 1;
  zoom = Math.max(Math.min(zoom, LARGEST_PIXEL / shownPixel || 1), 1);
  const moved = (start, around, by) =>
    Math.min(Math.max(around - ((around - start) * zoom) / view.zoom + by, 1 - zoom), 0);
  view = { zoom, x: moved(view.x, aroundX, dx), y: moved(view.y, aroundY, dy) };
  element.style.setProperty("--view", `translate(${view.x * 100}%, ${view.y * 100}%) scale(${zoom})`);
  element.style.setProperty("--zoom", zoom);
  frame.classList.toggle("zoomed", zoom > 1);
}

function placeIn(pane, { clientX, clientY }) {
  const box = pane.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
}

function inPicture([x, y]) {
  const shares = [(x - view.x) / view.zoom, (y - view.y) / view.zoom];
  return shares.map((share) => Number(Math.min(Math.max(share, 0), 1).toFixed(5)));
}

function showLine(ends) {
  for (const path of content.querySelectorAll(".view path")) {
    path.setAttribute("d", ends ? `M${ends.join(" ")}` : "");
  }
}

function onPanes(type, react) {
  const listener = (event) => {
    const pane = event.target.closest(".view");
    if (pane) react(event, placeIn(pane, event));
  };
  element.addEventListener(type, listener, { passive: false });
}

onPanes("wheel", (event, place) => {
  if (view.zoom === 1 && event.deltaY > 0) return; // the page scrolls
  event.preventDefault();
  look(view.zoom * 2 ** (-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 200, 0.5)), place);
});
onPanes("dblclick", (event, place) => event.target.matches("img") && look(view.zoom * 2, place));
onPanes("dragstart", (event) => event.preventDefault());
onPanes("pointerdown", (event, place) => {
  if (!event.target.matches("img") || event.button) return;
  event.target.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, place);
  line = page.choice.line && pointers.size === 1 ? inPicture(place) : null;
});
onPanes("pointermove", ({ pointerId }, place) => {
  const last = pointers.get(pointerId);
  if (!last) return;
  if (line) return showLine((line = [...line.slice(0, 2), ...inPicture(place)]));
  const other = [...pointers.values()].find((x) => x !== last);
  const apart = ([x, y]) => (other ? Math.hypot(x - other[0], y - other[1]) : 1);
  const by = place.map((share, axis) => (share - last[axis]) / pointers.size);
  look((view.zoom * apart(place)) / apart(last), place, by);
  pointers.set(pointerId, place);
});
element.addEventListener("lostpointercapture", ({ pointerId }) => {
  pointers.delete(pointerId);
  if (line?.length === 4) page.choose({ line });
  line = null;
});

element.addEventListener("click", ({ target }) => {
  if (target.dataset.zoom) look(view.zoom * target.dataset.zoom);
  if (target.name !== "profile") return;
  page.choose({ line: page.choice.line ? null : [...inPicture([0.1, 0.5]), ...inPicture([0.9, 0.5])] });
});
element.addEventListener("keydown", (event) => {
  const way = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  if (!way || !event.target.dataset.zoom) return;
  event.preventDefault();
  look(view.zoom, undefined, way.map((step) => step / 4));
});
element.addEventListener("drawn", () => showLine(page.choice.line));
page.follow(["pair", "reverse", "source", "image", "example", "previewed"], () => look(1));
