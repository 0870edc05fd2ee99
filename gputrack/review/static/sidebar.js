// The lists of objects and of the scene's parts.

import { reveal } from "./camera.js";
import { askName, changeScene } from "./dialogs.js";
import { element, find, icon, setText } from "./dom.js";
import { colourOf, model, nameOf, objectInFrame, update, watch } from "./model.js";
import { act } from "./sync.js";

const MOST_ROWS = 400;
const FILTER_FROM = 12; // objects
const filter = find("#object-filter");
let rows = new Map(); // by id: {button, status}
let listed = "";

export function selectObject(id) {
  update({ selected: id });
  const box = objectInFrame(id)?.box;
  if (box && model.camera) reveal(box);
}

function rowOf(id) {
  const dot = element("i", { className: "dot" });
  dot.style.background = colourOf(id);
  const status = element("span", { className: "quiet" });
  const name = model.state.names[id] ? `${id} · ${nameOf(id)}` : nameOf(id);
  const button = element("button", { className: "row", title: name }, dot, element("span", {}, name), status);
  button.addEventListener("click", () => selectObject(id));
  button.addEventListener("dblclick", askName);
  return { button, status };
}

function drawObjectList() {
  if (!model.state) return;
  const ids = model.timeline.objects.map(({ id }) => id);
  const wanted = ids.length > FILTER_FROM ? filter.value.trim().toLowerCase() : "";
  const matches = (id) => `${id} ${model.state.names[id] ?? ""}`.toLowerCase().includes(wanted);
  const shown = ids.filter(matches).filter((id, place) => place < MOST_ROWS || id === model.selected);
  setText(find("#object-count"), ids.length ? ids.length.toLocaleString("en") : "");
  filter.hidden = ids.length <= FILTER_FROM;
  find("#no-objects").hidden = ids.length > 0;
  find("#objects").hidden = find("#object-actions").hidden = ids.length === 0;

  const listing = JSON.stringify([shown, model.state.names]);
  if (listing === listed) return; // new rows would lose the focus and any click under way
  listed = listing;
  rows = new Map(shown.map((id) => [id, rowOf(id)]));
  find("#objects").replaceChildren(...[...rows.values()].map(({ button }) => element("li", {}, button)));
  drawStatuses();
}

function statusOf(object) {
  if (!object) return "–";
  return object.pin ?? (object.box ? "" : "lost");
}

function drawStatuses() {
  const inFrame = new Map(model.objects.map((object) => [object.id, object]));
  for (const [id, { button, status }] of rows) {
    setText(status, statusOf(inFrame.get(id)));
    if (button.ariaCurrent !== String(id === model.selected)) button.ariaCurrent = id === model.selected;
  }
}

/** After an undo or a removal. The frame's own objects count too, since the timeline lags a new mark. */
function forgetVanishedSelection() {
  const exists = model.timeline.objects.some(({ id }) => id === model.selected) || objectInFrame(model.selected);
  if (model.selected !== null && !exists && model.pending.length === 0) update({ selected: null });
}

function sceneRow(name, detail, without) {
  const remove = element("button", { title: `Remove ${name}`, ariaLabel: `Remove ${name}` }, icon("close"));
  remove.dataset.icon = "close";
  remove.addEventListener("click", () => act(changeScene(without)));
  const label = element("label", { className: "row" }, element("span", {}, name));
  label.append(element("span", { className: "quiet" }, detail));
  return element("li", {}, label, remove);
}

let drawnScene = "";

function drawScene() {
  const { scene } = model.state;
  if (JSON.stringify(scene) === drawnScene) return;
  drawnScene = JSON.stringify(scene);
  const parts = scene.zones.map(({ name }) => {
    return sceneRow(name, "zone", ({ zones }) => ({ zones: zones.filter((zone) => zone.name !== name) }));
  });
  if (scene.scale)
    parts.unshift(sceneRow("Scale", `${scene.scale.length} ${scene.scale.unit}`, () => ({ scale: null })));
  if (scene.arena) parts.unshift(sceneRow("Arena", scene.arena.kind, () => ({ arena: null })));
  find("#scene").replaceChildren(...parts);
  find("#scene-panel").hidden = parts.length === 0;
}

export function startSidebar() {
  filter.addEventListener("input", drawObjectList);
  watch(["timeline", "state", "selected"], drawObjectList);
  watch(["objects", "selected"], drawStatuses);
  watch(["timeline", "objects"], forgetVanishedSelection);
  watch(["selected"], () => rows.get(model.selected)?.button.scrollIntoView({ block: "nearest" }));
  watch(["state"], drawScene);
}
