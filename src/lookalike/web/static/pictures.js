// Pictures from the API, fetched when they come near the screen. An img cannot send the token itself.

import { h } from "./dom.js";
import { RETRY, Refused, get, request } from "./server.js";
import { state } from "./state.js";
import { sentence } from "./text.js";

const KEPT = 600;
const AT_ONCE = 60; // thumbnails in one request
const addresses = new Map(); // by path, the last used last
const wanted = new WeakMap(); // img to the {path, of, id, size} that it is to show
let queue = Promise.resolve();

function show(image, address) {
  const { path } = wanted.get(image);
  addresses.delete(path);
  addresses.set(path, (image.src = address));
  if (addresses.size <= KEPT) return;
  const [[oldest, unused]] = addresses;
  addresses.delete(oldest);
  URL.revokeObjectURL(unused);
}

/** `fetch` gives their addresses, by id. */
async function load(images, fetch) {
  try {
    const found = await fetch();
    for (const image of images) if (found[wanted.get(image).id]) show(image, found[wanted.get(image).id]);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    for (const image of images)
      if (error.mayPass) setTimeout(() => image.isConnected && watcher.observe(image), RETRY);
      else image.alt &&= `${sentence(error.message)}.`;
  }
}

function loadThumbnails(images, of) {
  const left = images.filter((each) => each.isConnected); // the view may have changed while they waited
  return left.length && load(left, () => get(`${of}/thumbnails`, { id: left.map((each) => wanted.get(each).id) }));
}

/** Thumbnails come many to a request, one request at a time, and first those that are on the screen. */
function see(sightings) {
  const near = sightings.filter((each) => each.isIntersecting);
  const batchOf = ({ target, boundingClientRect: { top, bottom } }) =>
    `${bottom > 0 && top < innerHeight ? 0 : 1} ${wanted.get(target).of} ${wanted.get(target).size}`;
  for (const [, batch] of [...Map.groupBy(near, batchOf)].sort(([a], [b]) => a.localeCompare(b))) {
    const images = batch.map(({ target }) => (watcher.unobserve(target), target));
    const { of, size } = wanted.get(images[0]);
    if (size) images.forEach(loadLarge);
    else
      while (images.length) {
        const next = loadThumbnails.bind(null, images.splice(0, AT_ONCE), of);
        queue = queue.then(next, next);
      }
  }
}

function loadLarge(image) {
  const { path, id } = wanted.get(image);
  load([image], async () => ({ [id]: URL.createObjectURL((await request(`api/${path}`)).body) }));
}

const watcher = new IntersectionObserver(see, { rootMargin: "600px" });

/** `of` is "examples" or "review". With no `size` it is a thumbnail. */
export function picture(of, id, size = null, alt = "") {
  const path = `${of}/${id}/photo?size=${size}`;
  function ref(image) {
    if (wanted.has(image)) return;
    wanted.set(image, { path, of, id, size });
    if (addresses.has(path)) show(image, addresses.get(path));
    else watcher.observe(image);
  }
  return h("img", { alt, draggable: "false", decoding: "async", key: path, ref });
}

/** The file's bytes as they are now. A file that is only chosen can still be moved, and then fails like the network. */
export async function readFile(file) {
  const most = state.gallery.max_upload;
  if (file.size > most) throw new Refused(`it is larger than the limit of ${most / 1e6} MB`, 413, file.name);
  try {
    return new File([await file.arrayBuffer()], file.name);
  } catch {
    throw new Refused("it cannot be read: it is a folder, or was moved or changed after you chose it", 422, file.name);
  }
}
