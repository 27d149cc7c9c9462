// The slider through a stack. It lies outside what is drawn again, so it takes every key meanwhile.
const slices = frame.querySelector(".slices");
const [sliceSlider, sliceTitle, sliceNumber] = ["input", "span", "output"].map((x) => slices.querySelector(x));

sliceSlider.addEventListener("input", () => {
  sliceNumber.value = sliceSlider.value;
  page.choose({ plane: sliceSlider.valueAsNumber - 1 });
});

element.addEventListener("drawn", () => {
  const { planes, plane, unit } = content.querySelector("[data-planes]")?.dataset ?? {};
  slices.hidden = !(planes > 1);
  sliceSlider.max = planes ?? 1;
  sliceSlider.value = sliceNumber.value = Number(plane) + 1;
  sliceSlider.ariaLabel = unit;
  sliceTitle.textContent = `${unit}, of ${planes}:`;
});
