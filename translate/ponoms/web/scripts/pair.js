// Notices a new save of the run on show, and leaves the tabs that the pair has no use for.
let seen = {};

element.addEventListener("drawn", () => {
  const about = content.querySelector("[data-stamp]");
  if (!about) return;
  const [before, { pair, source }] = [seen, page.choice];
  seen = { pair, stamp: about.dataset.stamp };
  if (before.pair === pair && before.stamp !== seen.stamp) page.renew();
  const isUseless = source === "paint" && !about.classList.contains("paintable");
  if (isUseless) page.choose({ source: "image" });
  else if (!before.pair) page.openTab(source); // as it was before a reload
  if (!about.classList.contains("has-run")) page.openTab("results");
});

// The tabs of the sources both write to the choice and follow it.
document.addEventListener("click", ({ target }) => {
  const tab = target.closest("#sources [role=tab]");
  if (tab) page.choose({ source: tab.id.replace("-tab-button", "") });
});
page.follow(["source"], () => page.openTab(page.choice.source));
