// The answers on their way out: into the photos' keywords, once the user has seen what would change, or as a table.

import { act } from "../actions.js";
import { h } from "../dom.js";
import { picture } from "../pictures.js";
import { go, kept, place } from "../place.js";
import { get, post, remove, request } from "../server.js";
import { Resource, state } from "../state.js";
import { alphabetical, counted, number } from "../text.js";
import { alert, button, failures, heading, notice, switcher, trouble } from "../widgets.js";
import { progress, revisions } from "./library.js";

const MODES = { identify: "One name", tag: "Every tag", undo: "Take off" };
const MEANINGS = {
  identify: "Each photo gets the one label that it shows, if any. Your own keywords are never touched.",
  tag: "Each photo gets every label that it shows. Your own keywords are never touched.",
  undo: "Takes off every keyword that lookalike has written to these photos, and none of your own.",
};

export function draw() {
  const verb = Object.keys(MODES).find((each) => each === place.parameters.get("verb")) ?? "identify";
  const embed = place.parameters.has("embed") && verb !== "undo";
  const choose = (verb, embed) => go("export", { verb, embed: embed ? 1 : null }, { replace: true });
  const top = heading(
    "Export",
    MEANINGS[verb],
    switcher("Keywords", MODES, verb, (chosen) => choose(chosen, embed)),
  );
  if (!state.gallery.labels.length && verb !== "undo") {
    const start = h("a.button.primary", { href: "#" }, "Name some photos");
    return [top, notice("There is nothing to write yet", null, start)];
  }
  const fetch = (options) => get("keywords", { verb, embed }, options);
  const isUnfinished = ({ plan, written }) => !plan || plan.running || written?.running;
  const resource = kept("plan", () => new Resource()).read(null, revisions(), fetch, isUnfinished);
  const value = resource.error ? null : resource.value;
  const check = h("input", { type: "checkbox", role: "switch", checked: embed, onchange: () => choose(verb, !embed) });
  const where = embed
    ? "They go into the photo files, as Lightroom needs for JPEG. The pixels stay as they are."
    : "They go into a small .xmp file beside each photo, which digiKam, darktable and Immich read.";
  return [
    top,
    standing(value),
    h(
      ".panel",
      {},
      h("h2", {}, "Keywords"),
      verb !== "undo" && h("", {}, h("label.toggle", {}, check, "Write into the photo files"), h("p.quiet", {}, where)),
      trouble(resource),
      value?.written && outcome(value.written, resource),
      value?.plan && !value.plan.running && planned(value.plan, verb, resource),
    ),
    verb !== "undo" &&
      h(
        ".panel",
        {},
        h("h2", {}, "Table"),
        h("p.quiet", {}, "A row for each photo, with its answer. It opens in any spreadsheet."),
        h(
          ".row",
          {},
          button("", "save", "Download CSV", () => download(verb), { disabled: !value || value.waiting > 0 }),
        ),
      ),
  ];
}

function standing(value) {
  if (!value) return progress("");
  const { photos, waiting, named, plan, written } = value;
  if (written?.running)
    return progress(
      `Writing: ${number(written.done)} of ${counted(written.total, "photo")}`,
      written.done / written.total,
    );
  if (waiting) return progress(`Answering ${counted(waiting, "photo")}…`, 1 - waiting / photos);
  if (!plan || plan.running)
    return progress("Reading the keywords that the photos have…", plan ? plan.done / plan.total : 0);
  return progress(
    named === null ? counted(photos, "photo") : `${number(named)} of ${counted(photos, "photo")} have a label`,
  );
}

const stop = (resource) => remove("keywords").then(() => resource.renew());

function outcome({ running, done, total, changed, failed, failures: list, error }, resource) {
  if (running)
    return h(
      ".row",
      {},
      button("", null, "Stop writing", () => stop(resource)),
    );
  const rest = done < total ? ` It stopped before the other ${number(total - done)}.` : "";
  return [
    h("p.outcome", { role: "status" }, `The last run changed the keywords of ${counted(changed, "photo")}.${rest}`),
    alert(error),
    failures(failed, list, "could not be changed"),
  ];
}

function planned({ id, changed, added, removed, changes, failed, failures: list, error }, verb, resource) {
  async function write() {
    const start = async (job) => (await job.send(post, "keywords", { plan: id }), { text: null });
    await act("Starting to write", start);
    resource.renew();
  }
  const keywords = Object.keys({ ...added, ...removed }).sort(alphabetical);
  const count = (counts, keyword) => h("td", {}, Object.hasOwn(counts, keyword) && number(counts[keyword]));
  const row = (keyword) =>
    h("tr", {}, h("th", { scope: "row" }, keyword), count(added, keyword), count(removed, keyword));
  const head = h(
    "tr",
    {},
    ["Keyword", "Added to", "Taken off"].map((text) => h("th", { scope: "col" }, text)),
  );
  const line = (photo) =>
    h(
      "li",
      {},
      picture("review", photo.id),
      h(
        "",
        {},
        h("p.quiet", {}, photo.image),
        photo.added.map((each) => h("ins", {}, `+ ${each}`)),
        photo.removed.map((each) => h("del", {}, `− ${each}`)),
      ),
    );
  const text = `${verb === "undo" ? "Take keywords off" : "Write keywords to"} ${counted(changed, "photo")}`;
  return [
    h(
      "p",
      {},
      changed
        ? `This would change ${counted(changed, "photo")}. Nothing is written until you say so.`
        : failed || error
          ? "Not every photo could be checked. In the others, nothing would change."
          : "The keywords are up to date: nothing would change.",
    ),
    alert(error),
    h(
      ".row",
      {},
      changed > 0 && !error && button(".primary", "label", text, write, { disabled: !resource.isFresh }),
      button(".plain", null, "Check again", () => stop(resource)),
    ),
    changed > 0 && [
      h("table", {}, h("thead", {}, head), h("tbody", {}, keywords.map(row))),
      h(
        "details",
        {},
        h("summary", {}, changed > changes.length ? `The first ${changes.length} photos` : "Photo by photo"),
        h("ul.changes", {}, changes.map(line)),
      ),
    ],
    failures(failed, list, "cannot be changed"),
  ];
}

async function download(verb) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL((await request(`api/answers.csv?verb=${verb}`)).body);
  link.download = `${state.status.library.name}-${verb === "tag" ? "tags" : "names"}.csv`;
  link.click();
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
}
