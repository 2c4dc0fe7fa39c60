// The API's reference, drawn from its OpenAPI description.

import { h } from "../dom.js";
import { request } from "../server.js";
import { Resource } from "../state.js";
import { trouble } from "../widgets.js";

const description = new Resource();
const LIMITS = { minimum: "at least", maximum: "at most", maxLength: "longest", maxItems: "at most" };
const SAMPLES = { photo: "@a.jpg", label: "duomo" };

const resolved = (schema) =>
  schema.$ref ? description.value.components.schemas[schema.$ref.split("/").pop()] : schema;
const prose = (text = "") => text.split("`").map((part, number) => (number % 2 ? h("code", {}, part) : part));
const block = (text) => h("pre", { tabindex: 0 }, text);
const paragraph = (text) =>
  text.startsWith("- ")
    ? h(
        "ul",
        {},
        text.split("\n").map((line) => h("li", {}, prose(line.slice(2)))),
      )
    : h("p", {}, prose(text));

/** A type as TypeScript would write it. */
function shape(given, indent = "") {
  const schema = resolved(given);
  const inner = (each) => shape(each, indent);
  if (schema.anyOf) return schema.anyOf.map(inner).join(" | ");
  if (schema.enum || schema.const)
    return (schema.enum ?? [schema.const]).map((each) => JSON.stringify(each)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(inner).join(", ")}]`;
  if (schema.items)
    return schema.items.enum || schema.items.anyOf ? `(${inner(schema.items)})[]` : `${inner(schema.items)}[]`;
  if (schema.properties) {
    const field = ([name, each]) => `${indent}  ${name}: ${shape(each, `${indent}  `)}\n`;
    return `{\n${Object.entries(schema.properties).map(field).join("")}${indent}}`;
  }
  if (schema.additionalProperties) return `{[label]: ${inner(schema.additionalProperties)}}`;
  return schema.contentMediaType || schema.format === "binary" ? "file" : (schema.type ?? "any");
}

function field({ name, schema, required, description, in: where }) {
  const bounded = schema.anyOf?.[0] ?? schema;
  const limits = Object.keys(LIMITS).map((key) => key in bounded && `${LIMITS[key]} ${bounded[key]}`);
  const fallback =
    "default" in schema && schema.default !== "" ? `default ${JSON.stringify(schema.default)}` : "optional";
  const facts = [shape(schema), !required && fallback, ...limits].filter(Boolean).join(", ");
  return [
    h("dt", {}, h("code", {}, name), h("span.quiet", {}, ` ${facts}`)),
    h("dd", {}, prose(description), h("span.quiet", {}, ` (${where})`)),
  ];
}

function curl({ path, method, security }, type, fields) {
  const isJson = type === "application/json";
  const needed = fields.filter(
    (each) => each.required || each.name === "photo" || (each.name === "label" && /Teach/.test(each.tag)),
  );
  const sample = ({ name, schema }) => SAMPLES[name] ?? (schema.items ? [] : name.toUpperCase());
  const sent = needed.filter((each) => each.in === type);
  const search = new URLSearchParams(
    needed.filter((each) => each.in === "query").map((each) => [each.name, sample(each)]),
  );
  return [
    "curl",
    method !== "get" && !type && `-X ${method.toUpperCase()}`,
    security && '-H "Authorization: Bearer $LOOKALIKE_TOKEN"',
    isJson
      ? `--json '${JSON.stringify(Object.fromEntries(sent.map((each) => [each.name, sample(each)])))}'`
      : sent.map((each) => `-F ${each.name}=${sample(each)}`),
    `"${new URL(`.${path.replace(/{(\w+)}/g, (_, name) => name.toUpperCase())}`, location)}${search.size ? `?${search}` : ""}"`,
  ]
    .flat()
    .filter(Boolean)
    .join(" ");
}

function operation(entry) {
  const { path, method, description, parameters = [], requestBody, responses, tags } = entry;
  const [[type, content] = []] = Object.entries(requestBody?.content ?? {});
  const body = content ? resolved(content.schema) : {};
  const asField = ([name, schema]) => ({
    name,
    schema,
    description: schema.description,
    in: type,
    tag: tags[0],
    required: body.required?.includes(name),
  });
  const fields = [...parameters, ...Object.entries(body.properties ?? {}).map(asField)];
  const [[kind, reply] = []] = Object.entries(responses[200]?.content ?? {});
  const [first, ...rest] = description.split("\n\n");
  return h(
    "details",
    {},
    h(
      "summary",
      {},
      h("span.method", {}, method.toUpperCase()),
      h("code", {}, path),
      h("span.quiet", {}, prose(first)),
    ),
    rest.map(paragraph),
    !body.items && block(curl(entry, type, fields)),
    (fields.length > 0 || body.items) && h("h3", {}, "Takes"),
    fields.length > 0 && h("dl", {}, fields.map(field)),
    body.items && block(shape(body)),
    kind && [h("h3", {}, "Gives"), block(kind === "application/json" ? shape(reply.schema) : kind)],
  );
}

export function draw() {
  const api = description.read(null, null, async () =>
    JSON.parse((await request("openapi.json", { as: "text" })).body),
  ).value;
  const operations = Object.entries(api?.paths ?? {}).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })),
  );
  const photo = { name: "photo", schema: {}, in: "form" };
  return [
    h("h1", {}, "HTTP API"),
    h(
      "p.quiet",
      {},
      "This page uses nothing else. Tools can read it from ",
      h("a", { href: "openapi.json" }, "openapi.json"),
      ".",
    ),
    trouble(description),
    api && [block(curl(operations[0], "form", [photo])), api.info.description.split("\n\n").map(paragraph)],
    [...Map.groupBy(operations, ({ tags }) => tags[0])].map(([name, members]) => [
      h("h2", {}, name),
      members.map(operation),
    ]),
  ];
}
