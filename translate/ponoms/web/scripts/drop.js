// Files for one key of the choice. Each is sent on its own, so one that fails stops no other.
const [zone, input, dropped] = [".drop", "input", ".dropped"].map((x) => element.querySelector(x));

async function sent(file) {
  const name = file.name;
  if (file.size > facts.megabytes * 2 ** 20) {
    return { name, problem: `it is larger than the limit of ${facts.megabytes} MB` };
  }
  const answer = await upload(file).catch(() => null);
  if (answer?.path) return { name, path: answer.path };
  return { name, problem: `it did not arrive. ${await page.whyItFailed()}` };
}

async function take(list) {
  const files = [...list].slice(0, input.multiple ? undefined : 1);
  if (!files.length) return;
  const [awaited, uploads] = [files.map(({ name }) => ({ name })), []];
  const isWanted = () => page.choice[facts.key] === awaited;
  page.choose({ [facts.key]: awaited });
  page.revealResults();
  for (const file of files) if (isWanted()) uploads.push(await sent(file));
  if (isWanted()) page.choose({ [facts.key]: uploads });
}

function showNames() {
  const names = page.choice[facts.key].map(({ name }) => name);
  dropped.hidden = !names.length;
  dropped.firstChild.textContent = names.length > 1 ? `${names.length} files` : names[0];
}

input.addEventListener("change", () => {
  take(input.files);
  input.value = ""; // so that the same file can be chosen again
});
zone.addEventListener("dragover", (event) => event.preventDefault());
zone.addEventListener("drop", (event) => {
  event.preventDefault();
  take(event.dataTransfer.files);
});
dropped.lastChild.addEventListener("click", () => page.choose({ [facts.key]: [] }));
document.addEventListener("paste", ({ clipboardData: { files } }) => {
  const target = page.choice.source === "files" ? "files" : "image";
  if (facts.key !== target || !files.length) return;
  page.openTab(target);
  take(files);
});
page.follow([facts.key], showNames);
showNames();
