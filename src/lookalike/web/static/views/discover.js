// Groups of photos that show the same thing, to name, thin out or dismiss.

import { change, teach } from "../actions.js";
import { askLabel } from "../dialogs.js";
import { h, redraw } from "../dom.js";
import { picture } from "../pictures.js";
import { go, kept, linkTo, place } from "../place.js";
import { Selection } from "../selection.js";
import { get, post, remove } from "../server.js";
import { Resource } from "../state.js";
import { counted, number } from "../text.js";
import { alert, button, heading, more, notice, trouble } from "../widgets.js";
import { fileName, progress, revisions } from "./library.js";

const [GROUPS, PHOTOS] = [24, 96]; // shown at first, and with each "Show more"
const MOST = 960; // groups at a time
const ENOUGH = 200; // of a group's photos become examples, and the rest are recognised from those
// Groups go at once, and not under the user's finger some seconds later. By id, whether their action has ended.
const leaving = new Map();

export function draw() {
  const id = place.parameters.get("group");
  return id ? one(id) : all();
}

async function dispatch(group, action) {
  leaving.set(group.id, false);
  if (place.parameters.has("group")) go("discover", {}, { replace: true });
  redraw();
  await action().finally(() => leaving.set(group.id, true));
}

async function name(group) {
  const note = group.size > ENOUGH ? ` ${ENOUGH} of them will be its examples.` : "";
  const picked = await askLabel(`What do these ${number(group.size)} photos show?${note}`, {
    value: group.label ?? "",
  });
  if (!picked) return;
  await dispatch(group, async () => {
    const { photos } =
      group.photos.length < group.size ? ((await get("discover", { group: group.id })).groups[0] ?? group) : group;
    const step = Math.max(photos.length / ENOUGH, 1);
    const spread = Array.from({ length: Math.min(photos.length, ENOUGH) }, (_, n) => photos[Math.floor(n * step)]);
    await teach(
      spread.map(({ id, image }) => ({ id, image, label: picked.label })),
      picked,
    );
  });
}

function verdicts(group, text = "Name…") {
  const dismiss = () =>
    dispatch(group, () => change("Dismissing", post, "discover/dismiss", { ids: [group.id], whole: true }));
  return [button(".primary", "edit", text, () => name(group)), button("", null, "Dismiss", dismiss)];
}

const isUnfinished = ({ waiting, progress }) => waiting && (progress !== null || 1000); // only a badge is to come
const likeness = ({ label }) => label && `Looks like ${label}`;

function all() {
  const limit = kept("limit", () => GROUPS);
  const fetch = (options) => get("discover", { limit }, options);
  const groups = kept("groups", () => new Resource()).read(null, [revisions(), limit], fetch, isUnfinished);
  const { value, isFresh } = groups;
  for (const [id, hasEnded] of leaving) if (hasEnded && isFresh) leaving.delete(id); // an older list would still have it
  const card = (group) =>
    h(
      ".card.group",
      { key: group.id },
      h(
        "a",
        { href: linkTo("discover", { group: group.id }) },
        h(
          ".mosaic",
          {},
          group.photos.map(({ id }) => picture("review", id)),
        ),
        group.label && h("span.badge.known", {}, likeness(group)), // over the photos, so that its coming moves nothing
        h(".caption", {}, h("span.name", {}, counted(group.size, "photo"))),
      ),
      h(".row", {}, verdicts(group)),
    );
  const restore = () => change("Bringing them back", remove, "discover/dismiss");
  const shown = value?.groups.filter(({ id }) => !leaving.has(id));
  return [
    heading("Discover", "Photos that show the same thing. Name a group, or open it to check it first."),
    !value || value.progress !== null
      ? progress("Looking for groups…", value?.progress ?? 0)
      : progress(`${counted(value.total - value.groups.length + shown.length, "group")} to name`),
    trouble(groups),
    value && [
      alert(value.error),
      h(".grid.groups", { tabindex: -1 }, shown.map(card)),
      !value.total &&
        (value.waiting ? notice("Looking at the photos…", "Groups appear here as they are found.") : nothing()),
      value.total > limit &&
        limit < MOST &&
        more(`Show more of the ${number(value.total)}`, () => (place.memory.limit += GROUPS)),
      value.dismissed > 0 && more(`Bring back ${counted(value.dismissed, "dismissed photo")}`, restore),
    ],
  ];
}

const nothing = () =>
  notice(
    "No groups are left to name",
    "Review has the other photos, with what the gallery makes of each.",
    h("a.button.primary", { href: "#review" }, "Go to Review"),
  );

function one(id) {
  const found = kept("group", () => new Resource()).read(
    null,
    revisions(),
    (options) => get("discover", { group: id }, options),
    isUnfinished,
  );
  const [selection, limit] = [kept("selection", () => new Selection("review")), kept("limit", () => PHOTOS)];
  const [group] = found.value?.groups ?? [];
  const ids = (photos) => photos.map((each) => each.id);
  const takeOut = () =>
    selection.spend((photos) => change("Taking them out", post, "discover/dismiss", { ids: ids(photos) }));
  async function nameSome() {
    const picked = await askLabel(`What do the ${counted(selection.ticked.size, "selected photo")} show?`);
    if (picked)
      await selection.spend((photos) =>
        teach(
          photos.map(({ id, image }) => ({ id, image, label: picked.label })),
          picked,
        ),
      );
  }
  const isSteady = group && found.isFresh && !selection.saving.size; // or a photo just taken out would be named too
  return [
    heading(
      group ? `A group of ${number(group.size)}` : "A group",
      [group?.label && `${likeness(group)}. `, "Take out the photos that do not belong, and name the rest."],
      group && h(".row", { inert: !isSteady }, verdicts(group, "Name all…")),
      ["#discover", "All groups"],
    ),
    trouble(found),
    found.value && !group && !found.value.waiting && notice("Nothing is left of this group"),
    group && [
      selection.grid(group.photos.slice(0, limit), (photo) => ({ name: photo.image, caption: fileName(photo) })),
      group.size > limit && more(`Show more of the ${number(group.size)}`, () => (place.memory.limit += PHOTOS)),
      selection.bar([
        ["", "remove", "Take out", takeOut],
        ["", "edit", "Name only these…", nameSome],
      ]),
    ],
  ];
}
