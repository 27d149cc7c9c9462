// Files that are chosen, pasted or dropped anywhere. Each is sent on its own, so one that fails
// stops no other.
const RESEND_SECONDS = 5;
const paths = new WeakMap(); // of the files in a dropped folder
let [sending, taken] = [Promise.resolve(), 0];

async function send(key, entry, file) {
  if (!page.choice[key].includes(entry)) return;
  const next = { name: entry.name, id: entry.id };
  if (file.size > facts.megabytes * 2 ** 20) {
    next.problem = `it is larger than the limit of ${facts.megabytes} MB`;
  } else if (!(next.path = (await upload(file).catch(() => null))?.path)) {
    const cause = await page.whyItIsGone();
    next.problem = `it did not arrive. ${cause ?? "Add it again."}`;
    if (cause) setTimeout(() => send(key, next, file), RESEND_SECONDS * 1000);
  }
  const { cancelled } = page.choice; // an arrival is no new wish
  page.choose({ [key]: page.choice[key].map((x) => (x === entry ? next : x)), cancelled });
}

page.take = (key, list) => {
  const files = [...list];
  if (!files.length) return;
  if (key !== "style_image") {
    key = files.length > 1 || page.choice.source === "files" ? "files" : "image";
    page.choose({ source: key });
  }
  const count = page.choice.files.length + files.length;
  const isTooMany = key === "files" && count > facts.mostFiles;
  const refusal = `That would be ${count} files, and the page takes ${facts.mostFiles} at once. None was added.`;
  page.tell({ refusal: isTooMany ? refusal : "" });
  if (isTooMany) return;
  const entryOf = (file) => ({ name: paths.get(file) ?? file.name, id: String(++taken) });
  const entries = files.slice(0, key === "files" ? undefined : 1).map(entryOf);
  page.choose({ [key]: [...(key === "files" ? page.choice.files : []), ...entries] });
  page.revealResults();
  entries.forEach((entry, n) => (sending = sending.then(() => send(key, entry, files[n]))));
};

async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((got, failed) => entry.file(got, failed));
    paths.set(file, entry.fullPath.slice(1));
    return [file];
  }
  const [reader, inner] = [entry.createReader(), []];
  const more = () => new Promise((got, failed) => reader.readEntries(got, failed));
  for (let some = await more(); some.length; some = await more()) inner.push(...some);
  const shown = inner.filter(({ name }) => !/^(\.|__MACOSX$|Thumbs\.db$|desktop\.ini$)/.test(name));
  shown.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  return (await Promise.all(shown.map(filesIn))).flat();
}

document.addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});

document.addEventListener("drop", async (event) => {
  const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
  if (!items.length) return;
  event.preventDefault();
  const key = event.target.closest?.("[data-takes]")?.dataset.takes;
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesIn(entry) : [item.getAsFile()];
  });
  const files = (await Promise.all(found)).flat();
  if (files.length) return page.take(key, files);
  page.choose({ source: "image", image: [{ name: "The folder", problem: "it holds no files" }] });
  page.revealResults();
});

document.addEventListener("paste", ({ clipboardData }) => page.take(null, clipboardData.files));
