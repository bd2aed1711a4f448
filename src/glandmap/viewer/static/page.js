// The page around the slide. Its lists arrive from the server as HTML, with users' text already escaped.

const TOAST_MS = 2500;
const ERROR_MS = 8000;
let toastTimer;

export const find = (selector) => document.querySelector(selector);
export const findAll = (selector) => [...document.querySelectorAll(selector)];
export const button = (command) => find(`[data-command="${command}"]`);

export function toast(text, { error = false } = {}) {
  const element = Object.assign(find("#toast"), { textContent: text, hidden: false });
  element.classList.toggle("error", error);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), error ? ERROR_MS : TOAST_MS);
}

export function showError(error) {
  toast(error.message, { error: true });
}

export function showNotice(text) {
  Object.assign(find("#notice"), { textContent: text, hidden: !text });
}

/** Mark the entry of a list whose `data-<kind>` has this value, and scroll to it. */
export function markCurrent(kind, value) {
  for (const entry of findAll(`[data-${kind}]`)) {
    const isCurrent = entry.dataset[kind] === String(value);
    entry.ariaCurrent = isCurrent;
    if (isCurrent) entry.scrollIntoView({ block: "nearest" });
  }
}

export function showReview({ panel = "", undo, redo, checked }) {
  const scrolled = find("#lesions")?.scrollTop ?? 0;
  find("#panel").innerHTML = panel;
  find("#lesions")?.scrollTo(0, scrolled);
  button("undo").disabled = !undo;
  button("redo").disabled = !redo;
  button("check").disabled = checked || !panel;
  button("check").firstChild.textContent = checked ? "The whole slide is checked" : "Mark the whole slide as checked";
}

export function showSelection(lesion) {
  markCurrent("lesion", lesion?.number);
  find("#verdict").disabled = !lesion;
  find("#verdict legend").textContent = lesion ? `${lesion.suspicious ? "Focus" : "Lesion"} ${lesion.number}` : "Choose a lesion";
}

/** Return the overlay's settings, and show only the controls and legend that concern it. */
export function readLook() {
  const overlay = find("#overlay").value;
  const threshold = find("#threshold").valueAsNumber;
  find("output").textContent = threshold.toFixed(2);
  for (const element of findAll("[data-overlay]")) element.hidden = !element.dataset.overlay.includes(overlay);
  const hidden = button("hide").ariaPressed === "true";
  return { overlay, threshold, hidden, opacity: find("#opacity").valueAsNumber };
}

export function showMapping({ name, notice, threshold, heatColours }) {
  document.title = `${name} · glandmap`;
  showNotice(notice);
  find("#threshold").value = threshold;
  find("#ramp").style.background = `linear-gradient(90deg, ${heatColours.map((rgb) => `rgb(${rgb})`)})`;
}
