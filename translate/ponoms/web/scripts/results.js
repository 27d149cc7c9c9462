// The contrast, the divider, full screen, and downloads that have expired.
const lapsed = frame.querySelector(".lapsed");

element.addEventListener("input", ({ target }) => {
  if (target.closest(".slices")) return;
  if (target.name) target.previousElementSibling.value = Number(target.valueAsNumber.toPrecision(4));
  else element.style.setProperty("--divider", `${target.value}%`);
});

element.addEventListener("change", ({ target }) => {
  if (target.name) page.choose({ [target.name]: target.valueAsNumber });
});

element.addEventListener("drawn", () => {
  const slider = content.querySelector("#slider input");
  if (slider) slider.value = parseFloat(element.style.getPropertyValue("--divider") || "50");
  page.tell({ failed: JSON.parse(content.querySelector("[data-failed]")?.dataset.failed ?? "[]") });
});

async function download({ href, download }) {
  const answer = await fetch(href, { method: "HEAD", cache: "no-store" }).catch(() => null);
  lapsed.hidden = answer?.ok || Boolean(await page.whyItIsGone());
  if (answer?.ok) Object.assign(document.createElement("a"), { href, download }).click();
  else page.renew();
}

element.addEventListener("click", (event) => {
  const [target, link] = [event.target, event.target.closest("a[download]")];
  if (link) {
    event.preventDefault();
    download(link);
  } else if (target.matches(".full-screen")) {
    if (document.fullscreenElement) document.exitFullscreen();
    else target.parentElement.requestFullscreen();
  }
});

page.follow(facts.follows.filter((key) => key !== "renewals"), () => (lapsed.hidden = true));
