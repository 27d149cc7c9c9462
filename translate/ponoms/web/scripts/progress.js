// While a job takes long: how far it is, and Cancel.
const [bar, doing, slow] = ["progress", ".doing", ".slow"].map((x) => frame.querySelector(x));
const ASK_SECONDS = 0.7;
let watching = null;

async function watch() {
  const own = watching;
  const found = await server.progress(page.visitor).catch(() => null);
  if (own !== watching) return;
  slow.hidden = false;
  doing.textContent = awaitsUpload() ? "Sending files" : (found?.doing ?? "");
  if (found?.share == null) bar.removeAttribute("value");
  else bar.value = found.share;
  watching = setTimeout(watch, ASK_SECONDS * 1000);
}

function follow() {
  const isBusy = frame.ariaBusy === "true";
  if (isBusy === (watching !== null)) return;
  clearTimeout(watching);
  watching = isBusy ? setTimeout(watch, ASK_SECONDS * 1000) : null;
  slow.hidden = true;
}

element.addEventListener("pending", follow);
follow();
