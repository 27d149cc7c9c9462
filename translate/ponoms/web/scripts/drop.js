// The chooser for one key of the choice, and the list of its files.
const [input, list, template, removeAll, refusal] = ["input", "ul", "template", ".remove-all", ".refusal"].map(
  (x) => element.querySelector(x),
);
const isList = facts.key === "files";

function showNames() {
  const entries = page.choice[facts.key];
  const rows = entries.map((entry) => {
    const row = template.content.firstElementChild.cloneNode(true);
    const [name, remove] = row.children;
    const hasFailed = isList && page.news.failed.includes(entry.id);
    const state = hasFailed ? " (failed)" : entry.path || entry.problem ? "" : " (sending…)";
    name.textContent = entry.name + state;
    if (isList) {
      Object.assign(name, { disabled: hasFailed, title: "Preview", ariaPressed: entry.id === page.choice.previewed });
      name.addEventListener("click", () => page.choose({ previewed: entry.id }));
    }
    remove.ariaLabel = `Remove ${entry.name}`;
    remove.addEventListener("click", () => keep(entries.filter((x) => x !== entry)));
    return row;
  });
  const focused = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...rows);
  list.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  refusal.textContent = isList ? page.news.refusal : "";
  refusal.hidden = !refusal.textContent;
  removeAll.hidden = rows.length < 2;
}

function keep(entries) {
  page.choose({ [facts.key]: entries });
  input.focus({ preventScroll: true });
}

input.addEventListener("change", () => {
  page.take(facts.key, input.files);
  input.value = ""; // so that the same file can be chosen again
});
removeAll.addEventListener("click", () => keep([]));
page.follow([facts.key, "previewed"], showNames);
document.addEventListener("ponoms-news", showNames);
showNames();
