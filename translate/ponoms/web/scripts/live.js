// A section that the server draws. It is pending from the moment its choices change, and only the
// answer to the newest of them is ever shown.
const frame = element.querySelector(".live");
const content = frame.querySelector(".content");
const RETRY_SECONDS = 5;
let [asking, version, shown, timer] = [false, 0, null, null];

function setPending(pending) {
  frame.ariaBusy = content.inert = pending;
}

function show(html) {
  if (html !== shown) {
    content.innerHTML = shown = html;
    element.dispatchEvent(new Event("drawn"));
  }
  setPending(false);
}

function awaitsUpload() {
  const lists = facts.follows.map((key) => page.choice[key]).filter(Array.isArray);
  return lists.flat().some(({ path, problem }) => !path && !problem);
}

async function refresh() {
  clearTimeout(timer);
  if (asking || awaitsUpload()) return;
  const asked = version;
  asking = true;
  const html = await server.draw(page.choice).catch(() => null);
  const cause = typeof html === "string" ? null : await page.whyItFailed();
  asking = false;
  if (asked !== version) return refresh();
  show(cause ? `<p class="problem" role="alert">${cause}</p>` : html);
  if (cause || facts.seconds) wait(cause ? RETRY_SECONDS : facts.seconds);
}

function wait(seconds) {
  const isSeen = () => element.checkVisibility() && !document.hidden;
  timer = setTimeout(() => (isSeen() ? refresh() : wait(1)), seconds * 1000);
}

page.follow(facts.follows, () => {
  version += 1;
  setPending(true);
  refresh();
});

element.addEventListener("click", (event) => {
  const change = JSON.parse(event.target.closest("[data-choose]")?.dataset.choose ?? "{}");
  page.choose(change);
  if ("example" in change) page.revealResults();
});

refresh();
