// A chart or a figure, as large as the window and scrolled if need be.
document.addEventListener("click", ({ target }) => {
  const image = target.closest(".enlarges")?.querySelector("img");
  if (!image) return;
  const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged", ariaLabel: image.alt });
  const close = Object.assign(document.createElement("button"), { type: "button", textContent: "Close" });
  dialog.append(close, Object.assign(new Image(), { src: image.src, alt: image.alt }));
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  element.append(dialog);
  dialog.showModal();
});
