// What each button and key does. A button's `data-command` names a function here, and `data-key` its key.

import { address, request } from "./api.js";
import * as page from "./page.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";

const CHECK_MS = 1200;
const FIELD_UM = 1000;
const PAN_PX = 120;
const DONE = { accept: "Accepted", reject: "Rejected", regrade: "Regraded", draw: "Drawn", cut: "Cut out" };

let session = null;
let tool = "move";
let uncertainIndex = -1;

const stage = new Stage(page.find("#stage"), {
  onClick: (at) => select(stage.outlines.lesionUnder(stage.camera, at)),
  onOutline: (ring) => edit({ action: tool, ring_um: ring, grade: page.find("#pen").value }),
});
const { camera, pointer } = stage;

/** A slide that is no longer in view may still finish its edits, but must not change the page. */
const ifInView = (handle) => (sender, value) => sender === session && handle(value);

const sessionEvents = {
  onLoad: stage.redraw,
  onError: page.showError,
  onPictures: ifInView((keepView) => {
    uncertainIndex = -1;
    page.showMapping(session.pictures.mapping);
    stage.show(session.pictures, { keepView });
    updateLook();
  }),
  onReview: ifInView(() => {
    showSession();
    listSlides().catch(page.showError);
  }),
  onSaving: ifInView((text) => (page.find("#saving").textContent = text)),
};

function showSession() {
  page.showReview(session.review);
  stage.outlines = session.outlines;
  select(stage.selected && session.outlines.lesionAt(stage.selected.inside));
}

async function listSlides() {
  page.find("#slides").innerHTML = await (await request("slides")).text();
  page.markCurrent("slide", session?.slide);
}

function openSlide(slide) {
  session = new Session(slide, sessionEvents);
  history.replaceState(null, "", `#${new URLSearchParams({ slide })}`);
  page.markCurrent("slide", slide);
  page.showNotice("");
  page.find("#report").href = address("report", { slide });
  stage.show(null);
  showSession();
  check();
}

async function check() {
  const asked = session;
  try {
    await asked.check();
    if (asked === session && asked.pictures) page.showNotice(asked.pictures.mapping.notice);
  } catch (error) {
    if (asked === session) page.showNotice(error.message);
  }
}

async function edit(decision) {
  try {
    const { undo, redo } = await session.edit(decision);
    page.toast({ ...DONE, check: "Checked", undo: `Undone: ${redo}`, redo: `Redone: ${undo}` }[decision.action]);
  } catch (error) {
    page.showError(error);
    check();
  }
}

function judge(action, grade) {
  if (stage.selected) edit({ action, grade, lesionAt: stage.selected.inside });
}

function select(lesion, { fly = false } = {}) {
  stage.selected = lesion;
  page.showSelection(lesion);
  if (lesion && fly) camera.flyTo(lesion.box, lesion.suspicious ? 4 : 1.35);
  stage.redraw();
}

/** With none chosen, as after a rejection, go on with the first lesion that is still unconfirmed. */
function stepLesion(step) {
  const { lesions } = stage.outlines;
  if (!lesions.length) return page.toast("This slide has no lesions");
  const next = stage.selected && lesions.at((lesions.indexOf(stage.selected) + step) % lesions.length);
  select(next ?? lesions.find((lesion) => !lesion.confirmed) ?? lesions[0], { fly: true });
}

function stepSlide(step) {
  const slides = page.findAll("[data-slide]").map((entry) => entry.dataset.slide);
  const next = slides[slides.indexOf(session.slide) + step];
  if (next === undefined) page.toast(step > 0 ? "This is the last slide" : "This is the first slide");
  else openSlide(next);
}

/** Suspicious foci come first. Places that the reviewer has decided since are passed over. */
function stepUncertain(step) {
  const foci = stage.outlines.lesions.filter(({ suspicious }) => suspicious);
  const focus = uncertainIndex < 0 && foci[foci.indexOf(stage.selected) + step];
  if (focus) return select(focus, { fly: true });
  const places = stage.slide?.mapping.uncertain ?? [];
  let index = uncertainIndex + step;
  while (places[index] && stage.outlines.isDecided(places[index])) index += step;
  if (!places[index]) {
    uncertainIndex = -1;
    return page.toast("No more uncertain places");
  }
  uncertainIndex = index;
  const [x, y] = places[index];
  select(null);
  camera.flyTo([x - FIELD_UM / 2, y - FIELD_UM / 2, x + FIELD_UM / 2, y + FIELD_UM / 2]);
  page.toast(`Uncertain place ${index + 1} of ${places.length}`);
}

function useTool(name) {
  tool = name;
  Object.assign(pointer, { ring: [], sketching: name !== "move" });
  stage.canvas.classList.toggle("drawing", pointer.sketching);
  for (const each of ["move", "draw", "cut"]) page.button(each).ariaPressed = each === name;
  page.find("#pen").disabled = name !== "draw";
  stage.redraw();
}

function updateLook() {
  stage.look = page.readLook();
  stage.redraw();
}

const commands = {
  move: () => useTool("move"),
  draw: () => useTool("draw"),
  cut: () => useTool("cut"),
  accept: () => judge("accept"),
  reject: () => judge("reject"),
  regrade: ({ grade }) => judge("regrade", grade),
  check: () => edit({ action: "check" }),
  undo: () => edit({ action: "undo" }),
  redo: () => edit({ action: "redo" }),
  nextLesion: () => stepLesion(1),
  previousLesion: () => stepLesion(-1),
  nextSlide: () => stepSlide(1),
  previousSlide: () => stepSlide(-1),
  uncertain: () => stepUncertain(1),
  fit: () => camera.flyTo(camera.slideBox),
  overlay() {
    const menu = page.find("#overlay");
    menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
    updateLook();
  },
  hide() {
    page.button("hide").ariaPressed = !stage.look.hidden;
    updateLook();
  },
};

/** A digit is the grade of the pen while drawing, and otherwise that of the chosen lesion. */
function usePattern(pattern) {
  if (tool === "draw") page.find("#pen").value = `G${pattern}`;
  else judge("regrade", `G${pattern}`);
}

// Keys that may be held down.
const movingKeys = {
  arrowleft: () => camera.pan(PAN_PX, 0),
  arrowright: () => camera.pan(-PAN_PX, 0),
  arrowup: () => camera.pan(0, PAN_PX),
  arrowdown: () => camera.pan(0, -PAN_PX),
  "+": () => camera.zoom(1.6),
  "=": () => camera.zoom(1.6),
  "-": () => camera.zoom(1 / 1.6),
};

function actionForKey({ key: typed, shiftKey, ctrlKey, metaKey, altKey, repeat, target }) {
  const key = typed.toLowerCase();
  if (altKey || ((ctrlKey || metaKey) && key !== "z" && key !== "y")) return null;
  if (key in movingKeys) return target.matches("input, select") ? null : movingKeys[key];
  if (repeat) return null;
  if (key === "enter" && pointer.ring.length) return () => pointer.finishOutline();
  if (key === "n" && shiftKey) return () => stepUncertain(-1);
  if (["3", "4", "5"].includes(key)) return () => usePattern(key);
  const wanted = key === "z" && shiftKey ? "y" : key;
  const button = page.findAll("[data-key]").find((each) => each.dataset.key === wanted);
  // A button may still be disabled while the edit that enables it is on its way, so it is not clicked.
  return button && commands[button.dataset.command];
}

addEventListener("keydown", (event) => {
  const action = actionForKey(event);
  if (!action) return;
  event.preventDefault();
  action();
  stage.redraw();
});

addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const { command, slide, lesion } = button.dataset;
  if (command) commands[command](button.dataset);
  if (slide) openSlide(slide);
  if (lesion) select(stage.outlines.lesions.find(({ number }) => String(number) === lesion), { fly: true });
  // After a click with the mouse, Enter and Space must not repeat it.
  if (event.detail) button.blur();
});

addEventListener("input", updateLook);
addEventListener("pointerup", ({ target }) => target.matches("input") && target.blur());
addEventListener("beforeunload", (event) => session?.unsaved && event.preventDefault());

useTool("move");
updateLook();
await listSlides();
const slides = page.findAll("[data-slide]").map((entry) => entry.dataset.slide);
const remembered = new URLSearchParams(location.hash.slice(1)).get("slide");
openSlide(slides.includes(remembered) ? remembered : slides[0]);
setInterval(() => document.hidden || check(), CHECK_MS);
