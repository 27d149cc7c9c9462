// The chooser for one key of the choice, and the list of its files.
const [input, list, template, removeAll] = ["input", "ul", "template", ".remove-all"].map((x) =>
  element.querySelector(x),
);

function showNames() {
  const entries = page.choice[facts.key];
  const rows = entries.map((entry) => {
    const row = template.content.firstElementChild.cloneNode(true);
    const [name, remove] = row.children;
    name.textContent = entry.name + (entry.path || entry.problem ? "" : " (sending…)");
    remove.ariaLabel = `Remove ${entry.name}`;
    remove.addEventListener("click", () => keep(entries.filter((x) => x !== entry)));
    return row;
  });
  list.replaceChildren(...rows);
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
page.follow([facts.key], showNames);
showNames();
