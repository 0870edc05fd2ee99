// What the pointer does on the picture, for each tool.

import { camera, pan, toFrame, zoom } from "./camera.js";
import { askScale, askZoneName, changeScene } from "./dialogs.js";
import { find, setText, toast } from "./dom.js";
import { distance, overlaps, pointOf } from "./geometry.js";
import { model, nameOf, objectInFrame, update, watch } from "./model.js";
import { seek } from "./player.js";
import { objectAt } from "./stage.js";
import { act } from "./sync.js";

const overlay = find("#overlay");
const DRAG = 4; // pixels of the screen; a shorter move is a click
const MOST_POINTS = 5000;
const BUTTON = { left: 0, middle: 1, right: 2 };
let gesture = null; // {move, end}, while a button is down

const stagePoint = (event) => ({ x: event.offsetX, y: event.offsetY });
const rounded = (value) => Math.round(value * 10) / 10;
const isAreaTool = () => ["arena", "zone"].includes(model.tool);

/** As the server takes it: [x, y] in the frame. */
function framePoint(event) {
  const { x, y } = toFrame(stagePoint(event));
  return [rounded(x), rounded(y)];
}

export function chooseTool(tool) {
  gesture = null;
  update({ tool, sketch: null });
}

/** The sketch stays on the screen until its outline has come. The id is read late: an earlier mark may add it. */
async function sendMark(sketch, action, idOf = () => model.selected) {
  update({ pending: [...model.pending, sketch], showsOutlines: true });
  await act(
    () => ({ ...action, id: idOf() }),
    ({ marked, swapped }) => {
      update({ selected: marked });
      if (swapped) toast(`That was ${nameOf(swapped.at(-1))}, so the two are swapped from this frame on.`);
    },
  );
  update({ pending: model.pending.filter((other) => other !== sketch) });
}

function strokeGesture(event, isObject) {
  const frame = model.shown.number;
  const radius = Math.max(rounded(model.brush / camera().scale), 0.5);
  const sketch = { kind: "stroke", points: [framePoint(event)], radius, isObject };
  update({ sketch });
  return {
    move(moved) {
      if (sketch.points.length < MOST_POINTS) sketch.points.push(framePoint(moved));
      update({ sketch });
    },
    end(ended) {
      const stroke = { points: sketch.points, radius, is_object: isObject, is_exact: model.isExact || ended.shiftKey };
      update({ sketch: null });
      sendMark(sketch, { do: "stroke", frame, stroke });
    },
  };
}

/** A sketch between the press and the pointer. `onDrag` gets it, unless the gesture was only a click. */
function twoPointGesture(event, kind, onDrag, onClick = () => {}) {
  const sketchTo = (moved) => ({ kind, points: [framePoint(event), framePoint(moved)] });
  const start = stagePoint(event);
  return {
    move: (moved) => update({ sketch: sketchTo(moved) }),
    end(ended) {
      update({ sketch: null });
      if (distance(start, stagePoint(ended)) < DRAG) onClick(ended);
      else onDrag(sketchTo(ended));
    },
  };
}

/** Box after box on one frame marks object after object. */
function idForBox(box) {
  const selected = objectInFrame(model.selected);
  const isAnother = selected?.pin === "marked" && selected.box && !overlaps(selected.box, box);
  return isAnother ? null : model.selected;
}

function boxGesture(event) {
  const frame = model.shown.number;
  function onDrag(sketch) {
    const [start, end] = sketch.points.map(pointOf);
    const sides = [end.x - start.x, end.y - start.y].map((side) => Math.max(rounded(Math.abs(side)), 1));
    const box = [Math.min(start.x, end.x), Math.min(start.y, end.y), ...sides];
    sendMark(sketch, { do: "box", frame, box }, () => idForBox(box));
  }
  function onClick(ended) {
    const isOnNothing = !objectAt(toFrame(stagePoint(ended)));
    if (isOnNothing && model.timeline.objects.length === 0) strokeGesture(ended, true).end(ended);
    else selectAt(ended);
  }
  return twoPointGesture(event, "box", onDrag, onClick);
}

function selectAt(event) {
  update({ selected: objectAt(toFrame(stagePoint(event)))?.id ?? null });
}

function panGesture(event) {
  const start = stagePoint(event);
  let last = start;
  return {
    move(moved) {
      const point = stagePoint(moved);
      if (last === start && distance(start, point) < DRAG) return;
      pan(point.x - last.x, point.y - last.y);
      last = point;
    },
    end(ended) {
      if (last === start && event.button === BUTTON.left) selectAt(ended);
    },
  };
}

function sendArea({ kind, points }) {
  if (model.tool === "zone") askZoneName({ kind, points });
  else act(changeScene(() => ({ arena: { kind, points } })));
}

/** An open polygon's last point follows the pointer, and each click fixes it and adds another. */
function addCorner(event) {
  const corner = framePoint(event);
  const fixed = model.sketch?.points.slice(0, -1) ?? [];
  const isAt = (other) => distance(pointOf(other), pointOf(corner)) * camera().scale < 2 * DRAG;
  if (fixed.length >= 3 && (isAt(fixed[0]) || isAt(fixed.at(-1)))) closePolygon();
  else update({ sketch: { kind: "polygon", points: [...fixed, corner, corner] } });
}

export const isDrawingPolygon = () => model.sketch?.kind === "polygon";

export function closePolygon() {
  const points = model.sketch.points.slice(0, -1);
  if (points.length < 3) return toast("A polygon needs three corners or more.");
  update({ sketch: null });
  sendArea({ kind: "polygon", points });
}

function startGesture(event) {
  if (event.button === BUTTON.middle || event.altKey || model.tool === "pointer") return panGesture(event);
  seek(model.shown.number); // a mark belongs to the frame that the person sees
  if (model.tool === "scale") return twoPointGesture(event, "line", ({ points }) => askScale(points));
  if (isAreaTool() && model.areaKind !== "polygon") return twoPointGesture(event, model.areaKind, sendArea);
  if (isAreaTool()) return addCorner(event);
  if (event.button === BUTTON.right || model.tool === "erase") return strokeGesture(event, false);
  return model.tool === "box" ? boxGesture(event) : strokeGesture(event, true);
}

function hint() {
  const name = model.selected && nameOf(model.selected);
  const howToDraw = {
    box: "Drag a box",
    circle: "Drag from the centre to the rim",
    polygon: "Click each corner, and then the first again,",
  }[model.areaKind];
  switch (model.tool) {
    case "pointer":
      return "Click an object to select it. Drag to pan, and scroll to zoom.";
    case "box":
      if (!name) return "Drag a box round a new object, or click one to select it.";
      if (objectInFrame(model.selected)?.pin !== "marked") return `Drag a box to correct ${name}. N adds a new object.`;
      return "Box the next object, or refine this one with Add and Erase. T tracks.";
    case "stroke":
      return name ? `Draw on what ${name} lacks. Right-drag erases. N adds a new object.` : "Draw across a new object.";
    case "erase":
      return name ? `Draw on what is not part of ${name}.` : "Select an object first.";
    case "arena":
      return `${howToDraw} for the arena. Find all looks only inside it.`;
    case "zone":
      return `${howToDraw} for a zone. The tables give each object's time in it.`;
    default:
      return "Drag along something whose length you know.";
  }
}

function drawToolBar() {
  if (!model.state) return;
  const isBrush = ["stroke", "erase"].includes(model.tool);
  setText(find("#hint"), hint());
  find("#brush-options").hidden = find("#exact-option").hidden = !isBrush;
  find("#area-kind").hidden = !isAreaTool();
  find("#brush").value = model.brush;
  overlay.style.cursor = model.tool === "pointer" ? "grab" : "crosshair";
}

export function startTools() {
  overlay.addEventListener("contextmenu", (event) => event.preventDefault());
  overlay.addEventListener("pointerdown", (event) => {
    if (!model.shown || gesture) return;
    overlay.setPointerCapture(event.pointerId);
    gesture = startGesture(event);
  });
  overlay.addEventListener("pointermove", (event) => {
    gesture?.move(event);
    if (isDrawingPolygon()) model.sketch.points.splice(-1, 1, framePoint(event));
    update({ cursor: stagePoint(event) });
  });
  overlay.addEventListener("pointerup", (event) => {
    gesture?.end(event);
    gesture = null;
  });
  overlay.addEventListener("pointercancel", () => chooseTool(model.tool));
  overlay.addEventListener("pointerleave", () => update({ cursor: null }));
  overlay.addEventListener("wheel", (event) => {
    event.preventDefault();
    const isPinch = event.ctrlKey; // browsers report it so, in far smaller steps
    zoom(Math.exp(-event.deltaY * (isPinch ? 0.01 : 0.002)), stagePoint(event));
  });
  find("#brush").addEventListener("input", ({ target }) => update({ brush: Number(target.value) }));
  find("#exact").addEventListener("change", ({ target }) => update({ isExact: target.checked }));
  find("#area-kind").addEventListener("change", ({ target }) => update({ areaKind: target.value, sketch: null }));
  watch(["tool", "selected", "state", "objects", "brush", "areaKind"], drawToolBar);
}
