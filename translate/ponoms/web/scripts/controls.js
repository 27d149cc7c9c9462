// Fields that each write one key of the choice. A half-typed value waits, and a bad one gets the
// hint beside its field; the choice keeps the last good one.
for (const field of element.querySelectorAll("[data-key]")) {
  const key = field.dataset.key;
  const property = { checkbox: "checked", number: "valueAsNumber", range: "valueAsNumber" }[field.type] ?? "value";
  const hint = document.getElementById(field.getAttribute("aria-describedby"));
  const showHint = (isShown) => hint && (hint.hidden = !(field.ariaInvalid = isShown));

  if (field.type === "select-one") field.append(...facts.pairs.map((name) => new Option(name, name)));
  field[property] = page.choice[key];
  field.addEventListener("input", () => {
    const { valid, badInput, valueMissing } = field.validity;
    showHint(!(valid || badInput || valueMissing));
    if (field.type === "range") field.previousElementSibling.value = field.value;
    if (valid) page.choose({ [key]: field[property] });
  });
  field.addEventListener("blur", () => showHint(!field.validity.valid));
}

// A style example takes the place of the count and the seed.
function followExample() {
  for (const field of element.querySelectorAll("[data-key=styles], [data-key=seed]")) {
    field.disabled = page.choice.style_image.length > 0;
  }
}
page.follow(["style_image"], followExample);
followExample();
