// The one source of what the page knows. Views keep no copy of it, and all else that they fetch follows its revisions.

import { redraw } from "./dom.js";
import { RETRY, Refused, get } from "./server.js";
import { alphabetical, fold } from "./text.js";

const [BEAT, PUBLIC_BEAT, AGAIN, STILL] = [1000, 15_000, 400, 150]; // ms

export const state = {
  gallery: null, // GET /api/gallery, with its labels in alphabetical order
  status: null, // GET /api/status
  error: null, // why the last look failed
  coming: [], // the new labels of the lessons that are still being saved
};
export const offers = (what) => Boolean(state.gallery?.offers.includes(what));
export const hasLabel = (name) => state.gallery.labels.some(({ label }) => label === name);

async function look() {
  const before = JSON.stringify([state.status, state.error?.message]);
  try {
    const [status, first] = await Promise.all([
      get("status", {}, { patience: 10_000 }),
      !state.gallery && get("gallery"),
    ]);
    if (status.revision !== state.gallery?.revision || state.error) {
      const gallery = first || (await get("gallery"));
      if (state.gallery && state.gallery.id !== gallery.id) return location.reload(); // the page's ids are another's
      gallery.labels.sort((a, b) => alphabetical(a.label, b.label)).forEach((each) => (each.folded = fold(each.label)));
      state.gallery = gallery;
    }
    Object.assign(state, { status, error: null });
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    state.error = error;
  }
  if (before !== JSON.stringify([state.status, state.error?.message])) redraw();
}

let [looking, waiting] = [Promise.resolve(), null];

/** Resolves after a look that began after this call. They go one at a time, so an old reply never replaces a newer. */
export function refresh() {
  const start = () => ((waiting = null), look());
  return (waiting ??= looking = looking.then(start, start));
}

export async function follow() {
  try {
    if (!state.gallery || !document.hidden) await refresh();
  } finally {
    if (state.error?.status !== 401) setTimeout(follow, state.gallery && !offers("changes") ? PUBLIC_BEAT : BEAT);
    else addEventListener("token", follow, { once: true });
  }
}

let scrolled = -Infinity;
addEventListener("scroll", () => (scrolled = performance.now()), { passive: true });

/** Something fetched for a view, which reads it each time that it is drawn. */
export class Resource {
  value = null;
  error = null;
  isFresh = false;
  #question;
  #asked; // the version
  #answered;
  #underway = null;
  #timer;

  /**
   * Another `question` drops the value, and any reply that is still to come. With another `version` the old value
   * stands until the new one is there. It is fetched again for as long as `isUnfinished` says so of it, which may
   * give the ms to wait.
   */
  read(question, version, fetch, isUnfinished = () => false) {
    [question, version] = [JSON.stringify(question), JSON.stringify(version)];
    if (question !== this.#question) {
      this.#underway?.abort();
      [this.#question, this.#asked, this.#answered, this.#underway] = [question, null, null, null];
      [this.value, this.error] = [null, null];
    }
    if (version !== this.#asked && !this.#underway) this.#fetch(version, fetch, isUnfinished);
    this.isFresh = version === this.#answered;
    return this;
  }

  renew() {
    this.#asked = null;
    redraw();
  }

  async #fetch(version, fetch, isUnfinished) {
    const mine = (this.#underway = new AbortController());
    this.#asked = version;
    let outcome;
    try {
      outcome = { value: await fetch({ signal: mine.signal }), error: null };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      outcome = { error };
    }
    if (mine.signal.aborted) return;
    Object.assign(this, outcome);
    [this.#underway, this.#answered] = [null, version];
    const delay = outcome.error ? outcome.error.mayPass && RETRY : isUnfinished(this.value);
    clearTimeout(this.#timer);
    if (delay) this.#renewAfter(delay === true ? AGAIN : delay);
    redraw();
  }

  /** Not while the page is scrolling, which that would make jerky, and change cards under the finger. */
  #renewAfter(delay) {
    this.#timer = setTimeout(
      () => (performance.now() - scrolled < STILL ? this.#renewAfter(STILL) : this.renew()),
      delay,
    );
  }
}
