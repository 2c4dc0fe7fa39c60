// The library's photos that are like some words, a photo, or a box in one. Hits can be taught.

import { teach, tell } from "../actions.js";
import { askLabel } from "../dialogs.js";
import { h } from "../dom.js";
import { go, kept, place } from "../place.js";
import { Selection } from "../selection.js";
import { get, request, upload } from "../server.js";
import { Stage, over } from "../stage.js";
import { Resource, offers, state } from "../state.js";
import { counted, number } from "../text.js";
import { alert, button, chooser, heading, icon, more, notice, trouble } from "../widgets.js";
import { fileName, learnedAs, progress, revisions, scoredCaption } from "./library.js";

const [PAGE, MOST] = [48, 384];
const LIKELY = 0.5;
const PART = 0.7; // of a photo's area: a larger box is not worth drawing
let dropped = 0;

export function take([file, ...others], box) {
  go("search", { photo: `${Date.now()}-${dropped++}` });
  Object.assign(place.memory, { file, box });
  if (others.length) tell(`A search takes one photo. This one is for ${file.name}.`);
}

export function draw() {
  const { parameters, memory } = place;
  const [words, id, example] = ["words", "id", "example"].map((name) => parameters.get(name));
  async function open(options) {
    if (id) return Stage.at(`review/${encodeURIComponent(id)}/photo`, options);
    const copy = example && (await request(`api/examples/${encodeURIComponent(example)}/photo`, options)).body;
    return Object.assign(await Stage.ofFile(memory.file ?? new File([copy], "example"), options), { box: memory.box });
  }
  const photo = (id || example || memory.file) && kept("photo", () => new Resource()).read(null, null, open);
  const stage = photo?.value;
  const question = words ? { words } : (stage || id) && !photo.error && { id, photo: stage?.file, box: stage?.box };
  const advice = offers("search-words")
    ? "Type a few words, such as “a red kite”, or drop a photo on this page."
    : "Drop a photo on this page.";
  return [
    heading(
      "Search",
      `By ${offers("search-words") ? "words, by " : ""}a photo of your own, or by “More like this” on any photo.`,
      asking(words),
    ),
    alert(memory.complaint),
    photo && trouble(photo),
    h(
      photo ? ".asked" : "",
      {},
      photo && h(".query", {}, stage && [stage.view(), h(".tools", {}, stage.tool(), stage.hint())]),
      h("", {}, question ? hits(question) : !photo && notice("What are you looking for?", advice)),
    ),
  ];
}

function asking(words) {
  const { memory } = place;
  memory.typed ??= words ?? "";
  function onsubmit(event) {
    event.preventDefault();
    const typed = memory.typed.trim();
    memory.complaint = typed ? null : "Type some words first.";
    if (!typed) return;
    memory.typed = null;
    go("search", { words: typed });
    document.querySelector("main").focus();
  }
  const oninput = (event) => (memory.typed = event.target.value);
  const input = h("input", {
    type: "search",
    value: memory.typed,
    oninput,
    maxlength: 1000,
    "aria-label": "Words",
    placeholder: "A few words",
  });
  return [
    offers("search-words") &&
      h("form.row.words", { role: "search", onsubmit }, input, h("button.primary", {}, icon("search"), "Search")),
    chooser("", "photo", "By a photo", take),
  ];
}

function hits(question) {
  const [top, { scanning, revision }] = [kept("top", () => PAGE), state.status.library];
  const { words, box } = question;
  const fetch = (options) => upload("search", { ...question, top }, options);
  const found = kept("hits", () => new Resource()).read(box, [top, scanning || revision], fetch);
  const ids = found.value?.hits.map(({ id }) => id) ?? [];
  const known = kept("known", () => new Resource()).read(box, [ids, revisions()], async (options) =>
    ids.length ? get("photos", { id: ids }, options) : [],
  );
  const photos = new Map(known.value?.map((each) => [each.id, each]));
  const items = (found.value?.hits ?? [])
    .filter(({ id }) => photos.has(id))
    .map((hit) => ({ ...hit, ...photos.get(hit.id) }));
  const likely = items.filter(({ confidence }) => confidence >= LIKELY);
  const selection = kept(`selection ${box}`, () => new Selection("review"));

  async function name() {
    const picked = await askLabel(`What do the ${counted(selection.ticked.size, "selected photo")} show?`, {
      value: words ?? "",
    });
    const lesson = (hit) => ({ id: hit.id, image: hit.image, label: picked.label, box: box && hit.box?.join(",") });
    if (picked) await selection.spend((ticked) => teach(ticked.map(lesson), picked));
  }
  async function teachWords() {
    const picked = await askLabel(`Which label do the words “${words}” describe?`, { value: words });
    if (picked) await teach([{ words, label: picked.label }], picked);
  }
  const offer = words && offers("learn-words") && button(".plain", null, "Teach the words…", teachWords);
  const slow = words ? " The first search by words fetches a model, which can take minutes." : "";
  const summary =
    likely.length === top
      ? `At least ${number(top)} likely photos`
      : likely.length
        ? counted(likely.length, "likely photo")
        : `No photo is a likely match.${items.length ? " These are the nearest." : ""}`;
  return [
    items.length || (found.value && !ids.length)
      ? progress(summary, undefined, offer)
      : progress(!found.error && `Searching…${slow}`),
    trouble(found),
    selection.grid(items, card),
    ids.length === top && top < MOST && more("Show more", () => (place.memory.top += PAGE)),
    selection.bar(
      [[".primary", "edit", "Name…", name]],
      likely.length > 0 &&
        likely.length < items.length &&
        button(".plain", null, "Select likely", () => selection.tick(likely)),
    ),
  ];
}

function card(hit) {
  const { image, confidence, box, size, copy, taught } = hit;
  const says = taught
    ? learnedAs(taught)
    : copy
      ? copy === "exact"
        ? "The same picture"
        : "A near copy"
      : confidence >= LIKELY
        ? "Likely"
        : "Less likely";
  const isPart = box && (box[2] - box[0]) * (box[3] - box[1]) < PART * size[0] * size[1];
  const outline =
    isPart &&
    h("span.fitted", { style: { "--shape": size[0] / size[1] } }, h("span.found", { style: over(box, size) }));
  const caption = scoredCaption(says, fileName(hit), confidence);
  return {
    name: image,
    says,
    caption,
    over: outline,
    classes: taught ? ".taught" : confidence < LIKELY ? ".unknown" : "",
  };
}
