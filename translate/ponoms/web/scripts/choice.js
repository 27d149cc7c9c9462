// The one holder of the current input and choices (see choice.py). Controls write to it, and all
// that is shown follows it. Every component runs this first, since Gradio mounts them in any order.
const facts = props.facts;
const STORE = `ponoms ${facts.first.pair}`; // a server with another first run starts afresh

function restored() {
  const { paintings = {}, ...way } = JSON.parse(sessionStorage.getItem(STORE) ?? "{}");
  return { ...facts.first, paintings, ...(facts.pairs.includes(way.pair) ? way : {}) };
}

const page = (window.ponoms ??= {
  choice: restored(),
  visitor: (sessionStorage.visitor ??= crypto.getRandomValues(new Uint32Array(4)).join("-")),
  followers: [],

  choose(change) {
    const before = this.choice;
    const differs = (key) => key in change && change[key] !== before[key];
    if (differs("pair")) change = { reverse: false, ...change };
    if (differs("pair") || differs("reverse")) {
      change = { example: 0, black: null, white: null, ...change };
    }
    if (differs("image") || differs("files")) change = { plane: null, ...change };
    const isVisitors = Object.keys(change).some((key) => key !== "renewals" && differs(key));
    if (isVisitors) change = { cancelled: false, ...change };
    this.choice = { ...before, ...change };
    for (const { keys, react } of this.followers) {
      const part = (choice) => JSON.stringify(keys.map((key) => choice[key]));
      if (part(before) !== part(this.choice)) react();
    }
    const { pair, reverse, source, paintings } = this.choice;
    sessionStorage.setItem(STORE, JSON.stringify({ pair, reverse, source, paintings }));
  },

  follow(keys, react) {
    this.followers.push({ keys, react });
  },

  renew() {
    this.choose({ renewals: this.choice.renewals + 1 });
  },

  openTab(name) {
    document.getElementById(`${name}-tab-button`)?.click();
  },

  // They may lie behind the Training tab, and on a phone below the inputs.
  revealResults() {
    this.openTab("results");
    const views = document.getElementById("views");
    const below = views.getBoundingClientRect().left < 100;
    if (below) views.scrollIntoView({ behavior: "smooth" });
  },

  // Nothing if the server is there, and knows the visitor.
  async whyItIsGone() {
    const answer = await fetch("config", { cache: "no-store" }).catch(() => null);
    if (answer?.status === 401) return "You are no longer logged in. Reload the page to log in.";
    return answer?.ok ? null : "The server cannot be reached.";
  },
});
