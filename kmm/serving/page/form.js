// Sends the form to /explain and shows the answer. Every text enters the page as a text node, never as markup.
"use strict";

const MOST_BARS = 12;
const WHOLE = "Each input as a whole";
const form = document.querySelector("form");
const result = document.querySelector("#result");
const titles = JSON.parse(result.dataset.titles);
const lists = [...form.querySelectorAll("[data-list]")];
let version = 0; // of the form's content, so that no answer is shown beside other values than its own

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function addRow(list) {
  const body = list.querySelector("tbody");
  body.append(list.querySelector("template").content.cloneNode(true));
  return body.lastElementChild;
}

function pasteRows(list, event) {
  const text = event.clipboardData.getData("text");
  if (!text.includes("\t") || event.target.matches("textarea")) return;
  event.preventDefault();
  const start = event.target.closest("td").cellIndex;
  let row = event.target.closest("tr");
  for (const line of text.split(/\r?\n/).filter((line) => line.trim())) {
    const controls = [...row.querySelectorAll("[name]")].slice(start);
    line.split("\t").slice(0, controls.length).forEach((cell, place) => fill(controls[place], cell));
    row = row.nextElementSibling ?? addRow(list);
  }
  forget();
}

function fill(control, cell) {
  if (control.matches("select")) control.append(new Option(cell, cell));
  if (control.type !== "file") control.value = cell;
}

// Values go as they were typed, so that the server reads them as it would a file's.
async function valueOf(control) {
  if (control.type !== "file") return control.value.trim() || null;
  if (!control.files.length) return null;
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: reject });
    reader.readAsDataURL(control.files[0]);
  });
}

async function valuesIn(part) {
  const controls = [...part.querySelectorAll("[name]")];
  return Object.fromEntries(await Promise.all(controls.map(async (control) => [control.name, await valueOf(control)])));
}

async function ask() {
  const sample = await valuesIn(document.querySelector("#sample"));
  for (const list of lists) {
    const rows = await Promise.all([...list.querySelectorAll("tbody tr")].map(valuesIn));
    sample[list.dataset.list] = rows.filter((row) => Object.values(row).some((value) => value !== null));
  }
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  // An address that was typed with a password in it cannot be fetched as it stands.
  const address = new URL("explain", location.origin + location.pathname);
  const response = await fetch(address, { ...request, body: JSON.stringify({ samples: [sample] }) });
  if (response.status === 413) return refusal("This is too much to send. Choose fewer or smaller files.");
  const answer = await response.json();
  return response.ok ? shown(answer, sample) : refusal(answer.detail);
}

function refusal(text) {
  return [element("p", { id: "refusal", className: "simulated", role: "alert" }, text)];
}

function isRisk(column) {
  return /^(risk$|risk_|p_)/.test(column);
}

function written(column, number) {
  if (!isRisk(column)) return String(Number(number.toPrecision(4)));
  if (number < 0.0005) return "<0.1%";
  return number >= 0.9995 ? ">99.9%" : `${(100 * number).toFixed(1)}%`;
}

function signed(column, effect) {
  const size = isRisk(column) ? (100 * Math.abs(effect)).toFixed(1) : Number(Math.abs(effect).toPrecision(3));
  return Number(size) ? `${effect < 0 ? "\u2212" : "+"}${size}` : String(size);
}

function shown({ predictions, counts, effects }, sample) {
  // With several horizons, `risk` repeats the first of them.
  const repeats = (name) => name !== "risk" && titles[name] === titles.risk;
  const columns = [...new Set(effects.map((row) => row.column))].filter((name) => !repeats(name));
  const last = predictions.at(-1);
  const parts = [element("h2", {}, "Prediction")];
  for (const prediction of predictions) {
    if ("time" in prediction) parts.push(element("h3", {}, `At ${prediction.time}`));
    const boxes = columns.map((name) => element("div", {}, titles[name], element("b", {}, written(name, prediction[name]))));
    parts.push(element("div", { className: "headline" }, ...boxes));
    const flags = `Unlike the training data in: ${prediction.flags}. The prediction may not be reliable.`;
    if (prediction.flags) parts.push(element("p", { className: "simulated flags" }, flags));
    else parts.push(element("p", { className: "flags" }, "No value is flagged as unlike the training data."));
  }
  if (last.missing.length) parts.push(element("p", {}, `Not known: ${last.missing.join(", ")}.`));
  const likeliest = columns.reduce((best, name) => (last[name] > last[best] ? name : best));
  const leading = columns[0].startsWith("p_") ? likeliest : columns[0];
  for (const column of columns) {
    const title = element("summary", {}, element("b", {}, `What moved it: ${titles[column]}`));
    const own = effects.filter((row) => row.column === column);
    parts.push(element("details", { className: "effects", open: column === leading }, title, ...bars(own, sample)));
  }
  const caution = `An effect is the prediction less what it would be with a typical value of that variable, or without
    that record or word. Effects need not add up. They describe the model, not causes.`;
  parts.push(element("p", { className: "note" }, caution));
  const items = Object.entries(counts).map(([what, count]) => element("li", {}, `${what}: ${count}`));
  if (items.length) parts.push(element("h3", {}, "Converted, filled or left out"), element("ul", { id: "counts" }, ...items));
  return parts;
}

// One table for the whole inputs, and one for each input's variables, words, days and so on.
function bars(effects, sample) {
  const largest = effects.reduce((most, row) => Math.max(most, Math.abs(row.effect)), 1e-5);
  const groups = new Map([[WHOLE, []]]);
  for (const row of effects.toSorted((one, other) => Math.abs(other.effect) - Math.abs(one.effect))) {
    const title = row.level === "input" ? WHOLE : `${row.input}, by ${row.level}`;
    if (!groups.has(title)) groups.set(title, []);
    groups.get(title).push(row);
  }
  const telling = [...groups].filter(([, rows]) => rows.length > 1 || ["variable", "word"].includes(rows[0]?.level));
  return (telling.length ? telling : [...groups]).map(([title, rows]) => {
    const lines = rows.slice(0, MOST_BARS).map(({ column, level, part, effect }) => {
      const bar = element("i", {});
      bar.style.width = `${(100 * Math.abs(effect)) / largest}%`;
      const value = level === "variable" && Object.hasOwn(sample, part) ? (sample[part] ?? "not known") : "";
      return element("tr", {},
        element("td", {}, part), element("td", {}, value), element("td", { className: "number" }, signed(column, effect)),
        element("td", { className: "lowers" }, effect < 0 ? bar : ""),
        element("td", { className: "raises" }, effect > 0 ? bar : ""));
    });
    const head = element("tr", {},
      element("th", { colSpan: 2 }, rows.length > MOST_BARS ? `${title}: the largest ${MOST_BARS} of ${rows.length}` : title),
      element("th", { className: "number" }, isRisk(rows[0].column) ? "Percentage points" : "Effect"),
      element("th", { className: "number" }, "lowers it"), element("th", {}, "raises it"));
    return element("table", { className: "bars" }, element("thead", {}, head), element("tbody", {}, ...lines));
  });
}

function forget() {
  version += 1;
  result.replaceChildren();
}

for (const list of lists) {
  addRow(list);
  list.querySelector("button").addEventListener("click", () => addRow(list));
  list.addEventListener("paste", (event) => pasteRows(list, event));
}
form.addEventListener("input", forget);
form.addEventListener("reset", forget);
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const asked = ++version;
  result.replaceChildren(element("p", {}, "Working\u2026"));
  const parts = await ask().catch(() => refusal("The server did not answer. Check that it is still running."));
  if (asked !== version) return;
  result.replaceChildren(...parts);
  result.scrollIntoView();
});
