// The library's answers, least sure first, to confirm or correct many at a time.
// A sheet of cards is dealt once. Each then keeps its place, and shows the newest answer for its photo.

import { teach } from "../actions.js";
import { askLabel } from "../dialogs.js";
import { h, whenDrawn } from "../dom.js";
import { go, kept, place } from "../place.js";
import { Selection } from "../selection.js";
import { get } from "../server.js";
import { Resource, hasLabel, state } from "../state.js";
import { alphabetical, counted, number } from "../text.js";
import { alert, button, failures, heading, notice, switcher, trouble } from "../widgets.js";
import { fileName, learnedAs, progress, revisions, scoredCaption } from "./library.js";

const PAGE = 48;
const [SOON, LATER] = [150, 1000]; // ms between looks, while a card's answer is to come, and while only others' are

class Sheet {
  answers = new Resource();
  selection = new Selection("review");
  offset = 0;
  #ids = [];
  #deals = 0;

  /** `tag` is null for what each photo is. `filter` is the one answer shown: "" for unknown, or without the tag. */
  constructor(tag, filter) {
    Object.assign(this, { tag, filter });
  }

  read() {
    const fetch = async (options) => {
      const found = await get(
        "review",
        {
          tag: this.tag,
          answer: this.filter,
          offset: this.offset,
          limit: PAGE,
          id: this.#ids,
          first: this.selection.inSight,
        },
        options,
      );
      if (this.offset && this.offset >= found.total && !this.#ids.length) this.deal(0);
      const fresh = found.answers.filter(({ id }) => !this.#ids.includes(id));
      const cards = [...found.watched, ...fresh].slice(0, PAGE).map((each) => ({ ...each, isDone: each.settled }));
      if (!options.signal.aborted) this.#ids = cards.map(({ id }) => id);
      return { ...found, cards };
    };
    return this.answers.read(this.#deals, revisions(), fetch, (found) => found.waiting > 0 && this.#delay(found));
  }

  #delay({ cards }) {
    const seen = this.selection.inSight;
    const isAwaited = ({ id, stale, settled }) => stale && !settled && (seen.includes(id) || !seen.length);
    return cards.some(isAwaited) ? SOON : cards.length < PAGE || cards.some(({ stale }) => stale) || LATER;
  }

  deal(offset = this.offset) {
    [this.offset, this.#ids] = [offset, []];
    this.#deals++;
    this.selection.ticked.clear();
    if (place.memory.sheet !== this) return;
    whenDrawn(() => (scrollTo(0, 0), document.querySelector("main").focus({ preventScroll: true })));
  }

  /** The next sheet follows, unless the user has gone on ticking this one. */
  async settle(verdictOf, options) {
    const { selection } = this;
    const lesson = (answer) => ({ id: answer.id, image: answer.image, ...verdictOf(answer) });
    const reply = await selection.spend((ticked) =>
      teach(ticked.map(lesson), { exclusive: this.tag === null, ...options }),
    );
    if (reply && !selection.ticked.size && !selection.saving.size) this.deal();
  }
}

export function draw() {
  const [tag, filter] = ["tag", "answer"].map((name) => place.parameters.get(name));
  const gone = [tag, filter].find((label) => label && !hasLabel(label));
  if (gone) {
    const all = button(".primary", null, "Show all photos", () => go("review"));
    return [heading("Review"), notice(`There is no label “${gone}”`, "It may have been renamed or forgotten.", all)];
  }
  const sheet = kept("sheet", () => new Sheet(tag, filter));
  const { value } = sheet.read();
  sheet.last = value ?? sheet.last; // so that the heading does not blink between sheets
  for (const [id, { label }] of sheet.selection.ticked)
    if (label && !hasLabel(label)) sheet.selection.ticked.delete(id);
  return [
    heading("Review", sheet.last && about(sheet.last), state.gallery.labels.length > 0 && controls(sheet)),
    sheet.last ? standing(sheet) : progress("Loading…", 0),
    trouble(sheet.answers),
    value && [
      alert(value.error),
      sheet.selection.grid(value.cards, (answer) => card(sheet, answer)),
      !value.cards.length && nothing(sheet, value),
      pages(sheet, value),
      failures(value.failed, value.failures, "could not be read"),
      value.left_out > 0 &&
        h("p.quiet", {}, `Left out: ${counted(value.left_out, "link")} to photos in other folders.`),
      bar(sheet),
    ],
  ];
}

const about = ({ photos, folder, settled }) =>
  `${counted(photos, "photo")} in “${folder}”${settled ? `, of which you have taught ${number(settled)}` : ""}`;

function standing(sheet) {
  const { waiting, photos, settled, answers, cards } = sheet.last;
  if (!state.gallery.labels.length) return progress("Select a few photos of one thing, and name them.");
  const isBehind = answers.map(({ id }) => id).join() !== cards.map(({ id }) => id).join();
  const sort = isBehind && button(".plain", null, "Sort again", () => sheet.deal(0));
  if (waiting)
    return progress(`Answering ${number(waiting)}…`, 1 - waiting / Math.max(photos - settled, waiting), sort);
  return progress(isBehind ? "Answers have changed." : "The least sure come first.", undefined, sort);
}

function controls({ tag, filter, last }) {
  async function chooseTag() {
    const chosen = await askLabel("Which tag?", { known: true });
    if (chosen) go("review", { tag: chosen.label });
  }
  const ask = (verb) => go("review", { tag: verb === "tag" ? (tag ?? state.gallery.labels[0].label) : null });
  const counts = new Map([...(filter === null ? [] : [[filter, 0]]), ...Object.entries(last?.counts ?? {})]);
  const option = (value, text) => h("option", { key: JSON.stringify(value), value: JSON.stringify(value) }, text);
  const options = [...counts]
    .sort(([a], [b]) => alphabetical(a, b))
    .map(([label, count]) => option(label, `${label || (tag === null ? "Unknown" : `Not ${tag}`)} (${number(count)})`));
  const onchange = ({ target }) => go("review", { tag, answer: JSON.parse(target.value) });
  return [
    switcher("Question", { identify: "Identify", tag: "Tag" }, tag === null ? "identify" : "tag", ask),
    tag !== null && button("", "edit", tag, chooseTag, { "aria-label": `Tag: ${tag}` }),
    h("select", { "aria-label": "Show", value: JSON.stringify(filter), onchange }, option(null, "All"), options),
  ];
}

function card({ tag }, answer) {
  const { image, label, chosen, score, stale, settled, taught } = answer;
  let says = chosen ? label : tag === null ? "Unknown" : `Not ${tag}`;
  if (settled) says = tag === null ? learnedAs(taught) : `Learned as ${taught.includes(tag) ? "" : "not "}${tag}`;
  else if (!label) says = stale ? "Looking…" : "Not named";
  const isScored = label && !settled;
  const isUnknown = isScored && !chosen && tag === null;
  const nearest = isUnknown && score >= 0.005 && h("span.quiet", {}, `like ${label}`);
  const caption = scoredCaption(says, nearest || fileName(answer), isScored && (nearest || !isUnknown) ? score : null);
  return {
    name: image,
    says,
    caption,
    classes: `${isScored && !chosen ? ".unknown" : ""}${stale && !settled ? ".stale" : ""}`,
  };
}

function nothing({ filter, tag }, { photos, settled, failed, waiting }) {
  const left = photos - settled;
  if (waiting) return notice("Looking at the photos…", "They appear here as they come.");
  if (filter !== null && left > 0) {
    const all = button(".primary", null, "Show all answers", () => go("review", { tag }));
    return notice("No photo has this answer now", `${counted(left, "other photo")} can still be reviewed.`, all);
  }
  if (!photos)
    return notice("There are no photos", failed ? "None of the files could be read." : "The library is empty.");
  return notice(
    "All done",
    "Nothing is left to review here.",
    h("a.button.primary", { href: "#export" }, "Write keywords"),
  );
}

function pages(sheet, { total, cards }) {
  const { offset } = sheet;
  const turn = (text, to, disabled) => button("", null, text, () => sheet.deal(to), { disabled });
  const range = `${number(offset + 1)} to ${number(Math.min(offset + PAGE, total))} of ${number(total)}`;
  const open = cards.filter(({ settled }) => !settled).length; // those that are done have left the list
  return (
    total > PAGE &&
    h(
      ".row.more",
      {},
      turn("Previous", Math.max(offset - PAGE, 0), !offset),
      h("span.quiet", {}, range),
      turn("Next", offset + open, offset + open >= total),
    )
  );
}

function bar(sheet) {
  const { tag, selection } = sheet;
  const ticked = [...selection.ticked.values()];
  const has = (shows) => ({ [shows ? "label" : "absent"]: tag });
  const agreed = ({ chosen, label }) => (tag !== null ? has(chosen) : chosen ? { label } : { none: true });
  async function name() {
    const likely = ticked.filter(({ chosen, score }) => !chosen && score >= 0.005).map(({ label }) => label);
    const picked = await askLabel(ticked.length > 1 ? `What are these ${ticked.length}?` : "What is it?", { likely });
    if (!picked) return;
    const verdict = ({ chosen, label }) => ({
      label: picked.label,
      absent: chosen && label !== picked.label ? label : [],
    });
    await sheet.settle(verdict, picked);
  }
  const hasLabels = state.gallery.labels.length > 0;
  const confirm = [".primary", "yes", "Confirm", () => sheet.settle(agreed), ticked.every(({ label }) => label)];
  const corrections =
    tag === null
      ? [
          [hasLabels ? "" : ".primary", "edit", "Name…", name],
          hasLabels && ["", "none", "None of these", () => sheet.settle(() => ({ none: true }))],
        ]
      : [
          ["", "add", "Has it", () => sheet.settle(() => has(true))],
          ["", "none", "Has not", () => sheet.settle(() => has(false))],
        ];
  return selection.bar([hasLabels && confirm, ...corrections]);
}
