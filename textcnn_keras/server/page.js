// Texts and labels reach the page only as text nodes, so markup in them stays text.
const PAUSE_MS = 120; // after a key, so that a screen reader is not told of every letter
const PATIENCE_MS = 600; // until an answer that no longer fits the text is taken down
const TIMEOUT_MS = 8000;
const LISTED_WORDS = 4;

const find = (selector, within = document) => within.querySelector(selector);
const box = find("#text");
let request = new AbortController();
let pause, patience;

function element(tag, children, className = "") {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function percent(share) {
  const rounded = Math.round(100 * share);
  return rounded < 1 ? "<1%" : rounded > 99 ? ">99%" : `${rounded}%`;
}

/** A long label may break after an underscore. */
function breakable(label) {
  return label.split(/(?<=[_/])/).flatMap((part) => [part, element("wbr", [])]);
}

/** The page shows one of these at a time: an answer, a note alone, or an error. */
function setState({ verdict = [], note = "", error = "" }) {
  clearTimeout(patience);
  patience = null;
  find("#verdict").replaceChildren(...verdict);
  find("#note").textContent = note;
  find("#cause").textContent = error;
  find("#failure").hidden = !error;
  find("#answer").hidden = !verdict.length;
  find("#answer").ariaBusy = false;
}

function summary({ model, labels, candidates, confidence, min_confidence }) {
  const names = labels.flatMap(({ label }) => [", ", element("bdi", breakable(label))]).slice(1);
  if (model.multi_label) {
    const verdict = labels.length ? names : ["No label applies"];
    return { verdict, note: "A label applies when its probability reaches its own threshold." };
  }
  const sureness = min_confidence
    ? `Its confidence is ${confidence.toFixed(3)}, and it answers from ${min_confidence.toFixed(3)}.`
    : "";
  if (!labels.length) return { verdict: ["No answer"], note: `The model abstains. ${sureness}` };
  const probability = percent(candidates[0].probability);
  return { verdict: names, note: `The model gives it a probability of ${probability}. ${sureness}` };
}

function candidateRow({ label, probability, applies, threshold }, explained) {
  const row = find("#candidate").content.firstElementChild.cloneNode(true);
  const bar = find(".bar", row);
  const choice = { value: label, checked: label === explained, disabled: explained === null };
  Object.assign(find("input", row), choice);
  row.classList.toggle("applies", applies);
  find(".name", row).append(...breakable(label));
  find(".number", row).textContent = percent(probability);
  bar.classList.toggle("muted", !applies);
  bar.style.setProperty("--share", probability);
  if (threshold !== undefined) {
    const decision = applies ? "applies" : "does not apply";
    find(".rule", row).textContent = `${decision} · threshold ${percent(threshold)}`;
    bar.style.setProperty("--threshold", threshold);
  }
  return row;
}

function shaded([stretch, strength]) {
  if (!strength) return stretch;
  const mark = element("mark", [stretch], strength > 0 ? "for" : "against");
  mark.style.setProperty("--strength", Math.abs(strength));
  return mark;
}

/** What the shading says, for those who cannot see it. */
function strongestWords(highlights, sign) {
  const onSide = highlights.filter(([, strength]) => sign * strength > 0);
  onSide.sort(([, a], [, b]) => sign * (b - a));
  return [...new Set(onSide.map(([word]) => word))].slice(0, LISTED_WORDS);
}

function showExplanation({ explained, highlights }) {
  const available = explained !== null;
  find("#hint").textContent = available ? "Choose one to see why." : "This model has no explanations.";
  find("#explanation").hidden = !available;
  find("#explained").replaceChildren(...breakable(explained ?? ""));
  find("#highlights").replaceChildren(...highlights.map(shaded));
  find("#unshaded").hidden = highlights.some(([, strength]) => strength);
  for (const [side, sign] of [["#for", 1], ["#against", -1]]) {
    const words = strongestWords(highlights, sign);
    find(`${side} dd`).replaceChildren(...words.map((word) => element("bdi", [word])));
    find(side).hidden = !words.length;
  }
}

function show(answer) {
  const { id, classes, multi_label } = answer.model;
  const task = multi_label ? "labels, any number for each text" : "classes";
  find("#model").textContent = `Model ${id} · ${classes.toLocaleString("en")} ${task}`;
  if (!box.value.trim()) return setState({});
  const hadFocus = find("#candidates").contains(document.activeElement);
  const rows = answer.candidates.map((candidate) => candidateRow(candidate, answer.explained));
  find("#candidates").replaceChildren(...rows);
  showExplanation(answer);
  setState(summary(answer));
  if (hadFocus) find("#candidates :checked")?.focus();
}

async function ask(label) {
  const mine = request;
  patience ??= setTimeout(() => setState({ note: "Waiting for the server…" }), PATIENCE_MS);
  const timeout = setTimeout(() => mine.abort(), TIMEOUT_MS);
  const body = JSON.stringify({ text: box.value, label });
  const answer = await fetch("explain", { method: "POST", body, signal: mine.signal })
    .then((response) => response.json())
    .catch(() => ({ error: "The server does not answer. Is it still running?" }));
  clearTimeout(timeout);
  if (mine !== request) return; // a newer one is on its way
  if (answer.error) setState(answer);
  else show(answer);
}

function update(label) {
  request.abort();
  request = new AbortController();
  clearTimeout(pause);
  if (!box.value.trim()) setState({});
  find("#answer").ariaBusy = true;
  pause = setTimeout(ask, PAUSE_MS, label);
}

box.addEventListener("input", () => update());
find("#candidates").addEventListener("change", (event) => update(event.target.value));
find("#retry").addEventListener("click", () => (box.focus(), update()));
addEventListener("pageshow", () => update()); // by then, Back has put the text in the box again
