// The one holder of the current input and choices (see choice.py). Controls write to it, and all
// that is shown follows it. Every component runs this first, since Gradio mounts them in any order.
const facts = props.facts;
const STORE = `ponoms ${facts.first.pair}`; // a server with another first run starts afresh

function restored() {
  const { paintings = {}, ...way } = JSON.parse(sessionStorage.getItem(STORE) ?? "{}");
  return { ...facts.first, paintings, ...(facts.pairs.includes(way.pair) ? way : {}) };
}

// A reload goes on as the same visitor, which stops the old work. A duplicated tab must not.
function visitorOfTab() {
  const visitor = sessionStorage.getItem("left") ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.removeItem("left");
  addEventListener("pagehide", () => sessionStorage.setItem("left", visitor));
  addEventListener("pageshow", () => sessionStorage.removeItem("left"));
  return visitor;
}

const page = (window.ponoms ??= {
  choice: restored(),
  visitor: visitorOfTab(),
  followers: [],
  news: { failed: [], refusal: "" }, // about the list of files, which is no choice

  choose(change) {
    const before = this.choice;
    const differs = (key) => key in change && change[key] !== before[key];
    if (differs("pair")) change = { reverse: false, ...change };
    if (differs("pair") || differs("reverse")) {
      change = { example: 0, black: null, white: null, ...change };
    }
    const shownFile = ({ files, previewed }) => (files.find(({ id }) => id === previewed) ?? files[0])?.id;
    const showsOther = shownFile(before) !== shownFile({ ...before, ...change });
    if (showsOther || ["image", "example", "source"].some(differs)) {
      change = { plane: null, black: null, white: null, line: null, whole: false, ...change };
    }
    // What was cancelled stays so while its list of files changes.
    const asksAnew = (key) => differs(key) && !["renewals", "files", "previewed"].includes(key);
    if (Object.keys(change).some(asksAnew) || change.files?.length === 0) {
      change = { cancelled: false, ...change };
    }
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

  tell(news) {
    Object.assign(this.news, news);
    document.dispatchEvent(new Event("ponoms-news"));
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
