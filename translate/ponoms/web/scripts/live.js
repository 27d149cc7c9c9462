// A section that the server draws. It is pending from the moment its choices change, and only the
// answer to the newest of them is ever shown.
const frame = element.querySelector(".live");
const content = frame.querySelector(".content");
const RETRY_SECONDS = 3;
let [number, shown, timer, focused] = [Date.now(), null, null, null];

// What tells a control from the others of its section, from one drawing to the next.
const identity = (x) => [x.tagName, x.name, x.ariaLabel, x.title, x.textContent, x.closest("[id]").id].join();

function rememberFocus() {
  if (content.contains(document.activeElement)) focused = identity(document.activeElement);
}

function restoreFocus() {
  const controls = [...content.querySelectorAll("a, button, input, summary")];
  const isLost = [document.body, null].includes(document.activeElement);
  if (isLost) controls.find((x) => identity(x) === focused)?.focus({ preventScroll: true });
  focused = null;
}

function setPending(pending) {
  frame.ariaBusy = content.inert = pending;
  element.dispatchEvent(new Event("pending"));
}

function show(html) {
  rememberFocus();
  if (html !== shown) {
    content.innerHTML = shown = html;
    element.dispatchEvent(new Event("drawn"));
  }
  setPending(false);
  restoreFocus();
}

function awaitsUpload() {
  const keys = ["image", "files", "style_image"].filter((key) => facts.follows.includes(key));
  const lists = keys.map((key) => page.choice[key]);
  return !page.choice.cancelled && lists.flat().some(({ path, problem }) => !path && !problem);
}

async function refresh() {
  clearTimeout(timer);
  const [asked, choice] = [++number, awaitsUpload() ? null : page.choice];
  if (!choice && !facts.isJob) return;
  const html = await server.draw({ visitor: page.visitor, number, choice }).catch(() => null);
  const gone = typeof html === "string" ? null : await page.whyItIsGone();
  if (asked !== number || !choice) return;
  const cause = gone ?? "The server could not do this. Its terminal may say why.";
  show(typeof html === "string" ? html : `<p class="problem" role="alert">${cause}</p>`);
  if (gone || facts.seconds) wait(gone ? RETRY_SECONDS : facts.seconds);
}

function wait(seconds) {
  const isSeen = () => element.checkVisibility() && !document.hidden;
  timer = setTimeout(() => (isSeen() ? refresh() : wait(0.3)), seconds * 1000);
}

page.follow(facts.follows, () => {
  number += 1;
  rememberFocus();
  setPending(true);
  clearTimeout(timer);
  timer = setTimeout(refresh); // one call for the changes of one event
});

element.addEventListener("click", (event) => {
  const change = JSON.parse(event.target.closest("[data-choose]")?.dataset.choose ?? "{}");
  page.choose(change);
  if ("example" in change) page.revealResults();
});

refresh();
