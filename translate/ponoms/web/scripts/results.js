// The slider's divider, the slider through a stack, and full screen.
element.addEventListener("input", ({ target }) => {
  if (target.matches("#planes input")) target.previousElementSibling.value = target.value;
  else element.style.setProperty("--divider", `${target.value}%`);
});

let wasSliding = false;
element.addEventListener("change", ({ target }) => {
  wasSliding = target.matches("#planes input");
  if (wasSliding) page.choose({ plane: target.value - 1 });
});

element.addEventListener("drawn", () => {
  const slider = content.querySelector("#slider input");
  if (slider) slider.value = parseFloat(element.style.getPropertyValue("--divider") || "50");
  if (wasSliding) content.querySelector("#planes input")?.focus({ preventScroll: true });
  wasSliding = false;
});

element.addEventListener("click", ({ target }) => {
  if (!target.matches(".full-screen")) return;
  if (document.fullscreenElement) document.exitFullscreen();
  else target.parentElement.requestFullscreen();
});
