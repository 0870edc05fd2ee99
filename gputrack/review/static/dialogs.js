// The questions that an action needs answered. A dialog stays open, with the reason, if the server refuses.

import { element, find, sentence } from "./dom.js";
import { centreOf, distance } from "./geometry.js";
import { model, nameOf, objectInFrame, update } from "./model.js";
import { follow, send } from "./sync.js";

const dialog = find("dialog");

/** `onConfirm` may throw to keep the dialog open. With none, the dialog only informs. */
export function openDialog({ title, body, confirm = "Close", onConfirm, isWide = false }) {
  find("dialog h2").textContent = title;
  find("#dialog-body").replaceChildren(...body);
  find("#dialog-error").textContent = "";
  find("#dialog-confirm").textContent = confirm;
  find("#dialog-cancel").hidden = !onConfirm;
  find("#dialog-cancel").onclick = () => dialog.close();
  dialog.className = isWide ? "wide" : "";
  let isSending = false;
  find("dialog form").onsubmit = async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    try {
      await onConfirm?.();
      if (find("dialog h2").textContent === title) dialog.close(); // or else its outcome has taken its place
    } catch (error) {
      find("#dialog-error").textContent = sentence(error.message);
    }
    isSending = false;
  };
  update({ isPlaying: false });
  if (!dialog.open) dialog.showModal();
  (find("dialog .field input") ?? find("#dialog-confirm")).focus();
  find("dialog .field input")?.select();
}

export const field = (label, input) => element("label", { className: "field" }, label, input);
export const option = (input, ...label) => element("label", {}, input, ...label);
export const note = (...text) => element("p", { className: "quiet" }, ...text);
export const checkbox = (checked) => element("input", { type: "checkbox", checked });
export const textInput = (value, more) => element("input", { type: "text", value, maxLength: 100, ...more });
const numberInput = (value, more) => element("input", { type: "number", value, required: true, ...more });
const frameInput = (value) => numberInput(value, { min: model.video.first, max: model.video.last });

/** An action that changes some parts of the scene as it then is. */
export function changeScene(change) {
  return () => ({ do: "draw", scene: { ...model.state.scene, ...change(model.state.scene) } });
}

export function askZoneName(area) {
  const name = textInput(`zone ${model.state.scene.zones.length + 1}`, { required: true });
  openDialog({
    title: "Name the zone",
    body: [field("Name", name)],
    confirm: "Add zone",
    onConfirm: () => send(changeScene(({ zones }) => ({ zones: [...zones, { ...area, name: name.value.trim() }] }))),
  });
}

export function askScale(points) {
  const { scale } = model.state.scene;
  const length = numberInput(scale?.length ?? "", { min: 0, step: "any" });
  const unit = textInput(scale?.unit ?? "mm", { required: true, maxLength: 20 });
  openDialog({
    title: "How long is this line?",
    body: [field("Length", length), field("Unit", unit), note("The tables and the plot will be in this unit.")],
    confirm: "Set scale",
    onConfirm: () =>
      send(changeScene(() => ({ scale: { points, length: length.valueAsNumber, unit: unit.value.trim() } }))),
  });
}

export function askName() {
  const id = model.selected;
  const name = textInput(model.state.names[id] ?? "", { placeholder: `Object ${id}` });
  openDialog({
    title: `Rename object ${id}`,
    body: [field("Name", name), note("It is the object's class in the exports. Objects may share a name.")],
    confirm: "Rename",
    onConfirm: () => send({ do: "rename", id, name: name.value.trim() || null }),
  });
}

function nearestTo(id) {
  const own = objectInFrame(id);
  const others = model.objects.filter((object) => object.box && object.id !== id);
  if (!own?.box) return others[0]?.id;
  const gap = (other) => distance(centreOf(other.box), centreOf(own.box));
  return others.sort((one, other) => gap(one) - gap(other))[0]?.id;
}

export function askSwap() {
  const id = model.selected;
  const frame = model.shown.number;
  const ids = model.timeline.objects.map((object) => object.id).filter((other) => other !== id);
  const other = element(
    "select",
    {},
    ...ids.map((each) => new Option(`${each}  ${model.state.names[each] ?? ""}`, each)),
  );
  const partner = model.doubt?.ids.includes(id) ? model.doubt.ids.find((each) => each !== id) : undefined;
  other.value = partner ?? nearestTo(id) ?? ids[0];
  openDialog({
    title: `Swap ${nameOf(id)}`,
    body: [
      field("With object", other),
      note(`They change ids from frame ${frame} on. To join a broken track, swap its old id with its new one.`),
    ],
    confirm: "Swap",
    onConfirm: () => send({ do: "swap", frame, ids: [id, Number(other.value)] }),
  });
}

export function askAbsence() {
  const id = model.selected;
  const first = frameInput(model.shown.number);
  const last = frameInput(model.shown.number);
  const toEnd = element("button", { type: "button", onclick: () => (last.value = model.video.last) }, "Until the end");
  openDialog({
    title: `Mark ${nameOf(id)} absent`,
    body: [
      field("From frame", first),
      field("To frame", last),
      element("div", { className: "buttons" }, toEnd),
      note("It counts as lost in these frames. Marking it in one of them ends the absence there."),
    ],
    confirm: "Mark absent",
    onConfirm: () => send({ do: "absent", id, frame: first.valueAsNumber, last: last.valueAsNumber }),
  });
}

export function askRemoval() {
  const id = model.selected;
  const frame = model.shown.number;
  const everywhere = element("input", { type: "radio", name: "reach", checked: true });
  const fromHere = element("input", { type: "radio", name: "reach" });
  openDialog({
    title: `Remove ${nameOf(id)}`,
    body: [option(everywhere, "From the whole video"), option(fromHere, `From frame ${frame} on`)],
    confirm: "Remove",
    onConfirm: () =>
      send({ do: "remove", id, frame: fromHere.checked ? frame : model.video.first }, () => update({ selected: null })),
  });
}

export function askCrowd() {
  const frame = model.shown.number;
  const count = numberInput(model.state.crowd?.count ?? "", { min: 1, required: false, placeholder: "Any number" });
  const divisions = checkbox(model.state.crowd?.divisions ?? false);
  const examples = model.objects.filter((object) => object.pin === "marked").length;
  const body = [
    note("For animals, cells or particles before a fixed camera."),
    field("How many are there?", count),
    option(divisions, "They divide"),
    note(examples ? `Marked on this frame, and taken as examples: ${examples}.` : "To give examples, mark some first."),
  ];
  if (model.timeline.tracked.length > 0) body.push(note("This replaces the present tracks. Undo brings them back."));
  function onAnswer() {
    follow();
    update({ selected: null, tool: "pointer" });
  }
  openDialog({
    title: "Find all objects",
    body,
    confirm: "Find and track",
    onConfirm: () =>
      send({ do: "find", frame, count: count.valueAsNumber || null, divisions: divisions.checked }, onAnswer),
  });
}
