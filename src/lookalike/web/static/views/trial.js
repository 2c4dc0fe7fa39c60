// One photo being tried. Its answer, its evidence and what has been taught of it all follow the gallery.

import { jobs, teach } from "../actions.js";
import { get, upload } from "../server.js";
import { Stage } from "../stage.js";
import { Resource, hasLabel, offers, state } from "../state.js";

export const PLAUSIBLE = 0.1; // the least confidence at which an unknown photo's nearest label is put forward

export class Trial {
  photo = new Resource();
  answer = new Resource();
  looking = null; // {label, box} whose evidence the user asked for
  rows = []; // the tags or boxes in the order first shown, which a lesson does not upset
  #digest = new Resource();
  #examples = new Resource();
  #evidence = new Resource();
  #file;
  #question;
  #revision; // of the answer, which waits for a run of lessons to end: locating again would hold each one up

  constructor(file) {
    [this.#file, this.name] = [file, file.name];
  }

  read(verb) {
    const stage = (this.stage = this.photo.read(null, null, (options) => Stage.ofFile(this.#file, options)).value);
    if (!stage) return this;
    const { revision, labels } = state.gallery;
    const [photo, box] = [stage.file, verb === "locate" ? undefined : stage.box];
    if (this.#question !== `${verb} ${box}`) [this.#question, this.looking, this.rows] = [`${verb} ${box}`, null, []];
    const path = offers("evidence") && verb !== "locate" ? "explain" : verb;
    if (!jobs.length) this.#revision = revision;
    this.answer.read(this.#question, this.#revision, async (options) =>
      labels.length ? upload(path, { photo, box, verb }, options) : null,
    );

    const digest =
      offers("changes") &&
      this.#digest.read(null, null, (options) => upload("digest", { photo }, options)).value?.digest;
    if (digest) this.#examples.read(null, revision, (options) => get("examples", { digest, limit: 1000 }, options));
    this.isFresh =
      this.answer.isFresh &&
      this.#revision === revision &&
      (!offers("changes") || this.#examples.isFresh || Boolean(this.#digest.error));

    const { value } = this.answer;
    if (this.looking && !hasLabel(this.looking.label)) this.looking = null;
    const nearest = value?.confidence >= PLAUSIBLE ? value.candidates[0].label : null;
    this.shown = this.looking?.label ?? value?.label ?? nearest ?? value?.tags?.[0];
    this.evidence = value?.evidence?.find(({ label }) => label === this.shown);
    this.lack = null; // why there is no evidence, once that is known
    if (this.looking && value && !this.evidence) {
      // A box that was found is judged as a photo of its own, so its evidence needs no second search for boxes.
      const fields = { photo, verb: verb === "locate" ? "identify" : verb, box: this.looking.box ?? box };
      const fetch = (options) => upload("explain", { ...fields, label: this.looking.label }, options);
      const found = this.#evidence.read([this.#question, this.looking], this.#revision, fetch);
      this.evidence = found.value?.evidence[0];
      this.lack = found.isFresh && (found.error?.message ?? "there is no evidence to show");
    }
    return this;
  }

  /** The gallery's examples of this photo. */
  get examples() {
    return this.#examples.value?.examples ?? [];
  }

  /** What the gallery says of the region that is being asked about. */
  get example() {
    const box = this.stage.box ?? `0,0,${this.stage.size}`;
    return this.examples.find((each) => `${each.box}` === box);
  }

  teach(fields, options) {
    return teach([{ photo: this.stage.file, box: this.stage.box, ...fields }], options);
  }
}
