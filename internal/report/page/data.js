// The run's data, and the one way that any of it enters the page: as text.

const byId = (id) => document.getElementById(id);
const index = JSON.parse(byId("index").textContent);
const statusOf = { p: "passed", f: "failed", e: "error", s: "skipped" };
const symbolOf = { passed: "✓", failed: "✕", error: "!", skipped: "–" };

const providerGroups = index.groups.filter((group) => !group.job);
const jobs = [...new Set(index.groups.map((group) => group.job).filter(Boolean))];

let trialCount = 0;
for (const row of index.cases) {
  row.first = trialCount;
  for (const cell of row.cells) {
    cell.first = trialCount;
    trialCount += cell.statuses.length;
  }
  row.end = trialCount;
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach(([property, setting]) => node.style.setProperty(property, setting));
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(typeof child === "string" ? visible(child) : child);
  }
  return node;
}
const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function put(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

// Spells out the characters that would be invisible, or would reorder the text around them.
function visible(text) {
  return text.replace(/[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}

const mark = (status) => el("span", { class: "mark " + status, role: "img", "aria-label": status }, symbolOf[status]);
const badge = (status, text = status) => el("span", { class: "badge " + status }, text);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function seriesOf(provider) {
  const hue = 260 + 137.5 * providerGroups.findIndex((group) => group.provider === provider);
  return { "--series": `light-dark(oklch(0.55 0.16 ${hue}), oklch(0.75 0.14 ${hue}))` };
}

const parsed = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

// Returns a chunk's trials, each as JSON.
async function readChunk(number) {
  if (!byId("chunk-" + (number + 1))) await parsed; // it may still be on its way
  const text = atob(byId("chunk-" + number).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const lines = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  return lines.trimEnd().split("\n");
}

let lastChunk = {};

async function trialAt(position) {
  const number = Math.floor(position / index.chunk_size);
  if (lastChunk.number !== number) lastChunk = { number, lines: readChunk(number) };
  return JSON.parse((await lastChunk.lines)[position % index.chunk_size]);
}
