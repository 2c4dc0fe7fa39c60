// Calls to the API. The token travels in a header: a cookie would reach the host's other ports.

const PATIENCE = 30_000; // ms for the reply to a request that has no photo
export const RETRY = 2000; // ms

/** `status` is 0 where there was no reply. */
export class Refused extends Error {
  constructor(message, status, image) {
    super(message);
    Object.assign(this, { status, image });
  }

  /** Whether asking again later may go better. */
  get mayPass() {
    return [0, 401, 503].includes(this.status);
  }
}

export const keepToken = (token) => localStorage.setItem("token", token);
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** Give the whole of the reply, as {body, headers}, so that one which is cut short counts as none. */
export async function request(path, { patience = PATIENCE, signal, as = "blob", ...options } = {}, tries = 5) {
  const token = localStorage.getItem("token");
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${encodeURI(token)}` }) };
  const signals = [signal, patience && AbortSignal.timeout(patience)].filter(Boolean);
  let response, body;
  try {
    response = await fetch(path, { ...options, headers, signal: AbortSignal.any(signals) });
    body = await response[as]();
  } catch {
    throw new Refused("the server does not answer", 0);
  }
  if (response.ok) return { body, headers: response.headers };
  if (response.headers.has("Retry-After") && tries > 1) {
    await pause(1000 * response.headers.get("Retry-After"));
    return request(path, { patience, signal, as, ...options }, tries - 1);
  }
  const { error, image } = await new Response(body).json().catch(() => ({}));
  const isProxys = !error && [502, 504].includes(response.status);
  throw new Refused(error ?? `the server answered ${response.status}`, isProxys ? 0 : response.status, image);
}

const given = (fields) =>
  Object.entries(fields).flatMap(([key, values]) => [values ?? []].flat().map((value) => [key, value]));
export const query = (fields) => new URLSearchParams(given(fields));

export function form(fields) {
  const body = new FormData();
  for (const [key, value] of given(fields)) body.append(key, value);
  return { method: "POST", body, patience: 0 }; // the server drops an upload that stalls
}

const call = async (path, options) =>
  JSON.parse((await request(`api/${path}`, { ...options, as: "text" })).body || "null");
export const get = (path, fields = {}, options = {}) => call(`${path}?${query(fields)}`, options);
export const remove = (path, fields = {}, options = {}) =>
  call(`${path}?${query(fields)}`, { method: "DELETE", ...options });
export const upload = (path, fields, options = {}) => call(path, { ...form(fields), ...options });

export function post(path, value = {}, options = {}) {
  const headers = { "Content-Type": "application/json", ...options.headers };
  return call(path, { method: "POST", body: JSON.stringify(value), ...options, headers });
}
