// The slider's divider, and full screen.
element.addEventListener("input", ({ target }) => {
  element.style.setProperty("--divider", `${target.value}%`);
});

element.addEventListener("drawn", () => {
  const slider = content.querySelector("#slider input");
  if (slider) slider.value = parseFloat(element.style.getPropertyValue("--divider") || "50");
});

element.addEventListener("click", ({ target }) => {
  if (!target.matches(".full-screen")) return;
  if (document.fullscreenElement) document.exitFullscreen();
  else target.parentElement.requestFullscreen();
});
