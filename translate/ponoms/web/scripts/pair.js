// Notices a new save of the run on show, and leaves the tabs that the pair has no use for.
let seen = {};

element.addEventListener("drawn", () => {
  const about = content.querySelector("[data-stamp]");
  if (!about) return;
  const [before, { pair, saves, source }] = [seen, page.choice];
  seen = { pair, stamp: about.dataset.stamp };
  if (before.pair === pair && before.stamp !== seen.stamp) page.choose({ saves: saves + 1 });
  if (source === "paint" && !about.classList.contains("paintable")) page.openTab("image");
  if (!about.classList.contains("has-run")) page.openTab("results");
});
