// Which view is shown, and what holds for all of them: the token, dropped photos and the keys for Undo.

import { cancel, complain, jobs, reverse } from "./actions.js";
import { dialogs, isAsking } from "./dialogs.js";
import { h, handler, mount } from "./dom.js";
import { arrive, go, place } from "./place.js";
import { Refused, keepToken } from "./server.js";
import { follow, offers, refresh, state } from "./state.js";
import { strip } from "./strip.js";
import { counted } from "./text.js";
import * as discover from "./views/discover.js";
import * as exporting from "./views/export.js";
import * as gallery from "./views/gallery.js";
import * as reference from "./views/reference.js";
import * as review from "./views/review.js";
import * as search from "./views/search.js";
import * as trying from "./views/try.js";
import { alert, button, icon, notice } from "./widgets.js";

// With a library, this is the order in which people get from unsorted to named.
const VIEWS = [
  { name: "discover", title: "Discover", symbol: "groups", needs: "search", ...discover },
  { name: "review", title: "Review", symbol: "yes", needs: "review", ...review },
  { name: "search", title: "Search", symbol: "search", needs: "search", ...search },
  { name: "try", title: "Try", symbol: "photo", ...trying },
  { name: "gallery", title: "Gallery", symbol: "label", needs: "examples", ...gallery },
  { name: "export", title: "Export", symbol: "save", needs: "review", ...exporting },
  { name: "api", title: "API", ...reference },
];
const offered = () => VIEWS.filter(({ needs }) => !needs || offers(needs));
const isLocked = () => state.error?.status === 401;
let [hasTriedToken, isDropping] = [false, false];

function current() {
  if (!state.gallery || isLocked()) return null;
  const found = offered().find(({ name }) => name === place.view);
  const first = offers("search") && !state.gallery.labels.length ? "discover" : offers("review") ? "review" : "try";
  if (!found) go(first, {}, { replace: true });
  return found ?? current();
}

function page() {
  const view = current();
  const link = ({ name, title, symbol }) =>
    symbol && h("a", { href: `#${name}`, "aria-current": name === view.name && "page" }, icon(symbol), title);
  document.title = view ? `${view.title} · ${state.gallery.name} · lookalike` : "lookalike";
  const brand = h(
    "span.brand",
    {},
    h("img", { src: import.meta.resolve("./icon.svg"), alt: "", width: 28, height: 28 }),
    "lookalike",
  );
  const about = view && `${state.gallery.name} · ${counted(state.gallery.examples, "example")} · `;
  return [
    h(
      "header.top",
      {},
      h(".bar", {}, brand, view && h("nav", { "aria-label": "Views" }, offered().map(link))),
      view && strip(),
    ),
    h(
      isDropping ? "main.dropping" : "main",
      { tabindex: -1 },
      view ? h(`section.${view.name}`, { key: location.hash }, view.draw()) : closed(),
    ),
    view && h("footer.quiet", {}, about, h("a", { href: "#api" }, "API")),
    dialogs(),
  ];
}

function closed() {
  if (!state.error) return null;
  if (!isLocked())
    return notice(
      "The gallery cannot be opened",
      null,
      alert(state.error.message),
      button("", null, "Try again", refresh),
    );
  async function onsubmit(event) {
    event.preventDefault();
    await useToken(event.target.token.value.trim().replace(/.*#token=/, ""));
    hasTriedToken = isLocked();
  }
  const input = h("input", { name: "token", type: "password", required: true, autofocus: true, "aria-label": "Token" });
  return notice(
    "This gallery needs its token",
    "It is the one given as LOOKALIKE_TOKEN or --token. If none was, it is new at each start, and ends the link that lookalike serve printed.",
    h("form.row", { onsubmit }, input, h("button.primary", {}, "Open")),
    hasTriedToken && alert("That is not it."),
  );
}

function useToken(token) {
  if (token) keepToken(token);
  dispatchEvent(new Event("token"));
  return refresh();
}

function route() {
  if (location.hash.startsWith("#token=")) {
    useToken(location.hash.slice("#token=".length));
    history.replaceState(null, "", location.pathname);
  }
  arrive();
}

function take(files, event) {
  if (!files.length) return;
  event.preventDefault();
  if (isAsking()) return complain("Answer the open question first, and then drop the photos again.");
  const view = current();
  if (view) (view.take ?? (offers("search") && view.name !== "api" ? search.take : trying.take))([...files]);
}

function press(event) {
  const key = (event.ctrlKey || event.metaKey) && event.key.toLowerCase();
  if (!["z", "y"].includes(key) || event.repeat || !offers("changes")) return;
  if (event.target.closest("input:not([type=checkbox]), dialog")) return;
  event.preventDefault();
  if (key === "y" || event.shiftKey) reverse("redo");
  else if (jobs.length) cancel();
  else reverse("undo");
}

const LISTENERS = {
  hashchange: route,
  keydown: press,
  visibilitychange: () => document.hidden || refresh(),
  storage: (event) => event.key === "token" && useToken(),
  paste: (event) => take(event.clipboardData.files, event),
  dragover: (event) => (isDropping = event.dataTransfer.types.includes("Files")) && event.preventDefault(),
  dragleave: (event) => (isDropping &&= Boolean(event.relatedTarget)),
  drop: (event) => ((isDropping = false), take(event.dataTransfer.files, event)),
  unhandledrejection: (event) =>
    event.reason instanceof Refused && (event.preventDefault(), complain(event.reason.message)),
};
for (const [type, handle] of Object.entries(LISTENERS)) addEventListener(type, handler(handle));

mount(page);
route();
follow();
