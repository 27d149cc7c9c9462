// The one holder of the current input and choices (see choice.py). Controls write to it, and all
// that is shown follows it. Every component runs this first, since Gradio mounts them in any order.
const facts = props.facts;
const page = (window.ponoms ??= {
  choice: facts.first,
  followers: [],

  choose(change) {
    const before = this.choice;
    const differs = (key) => key in change && change[key] !== before[key];
    if (differs("pair")) change = { reverse: false, ...change };
    if (differs("pair") || differs("reverse")) change = { example: 0, ...change };
    if (differs("image") || differs("files")) change = { plane: null, ...change };
    this.choice = { ...before, ...change };
    for (const { keys, react } of this.followers) {
      const part = (choice) => JSON.stringify(keys.map((key) => choice[key]));
      if (part(before) !== part(this.choice)) react();
    }
  },

  follow(keys, react) {
    this.followers.push({ keys, react });
  },

  openTab(name) {
    document.getElementById(`${name}-tab-button`)?.click();
  },

  // On a phone, the results lie below the inputs.
  revealResults() {
    const views = document.getElementById("views");
    const below = views.getBoundingClientRect().left < 100;
    if (below) views.scrollIntoView({ behavior: "smooth" });
  },

  async whyItFailed() {
    const answer = await fetch("config", { cache: "no-store" }).catch(() => null);
    if (answer?.status === 401) return "You are no longer logged in. Reload the page to log in.";
    if (!answer?.ok) return "The server cannot be reached.";
    return "The server could not do this. Its terminal may say why.";
  },
});
