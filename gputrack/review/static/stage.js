// Drawing the frame, and over it the outlines, the scene and whatever the pointer is sketching.

import { camera, toStage } from "./camera.js";
import { clearedContext, find, themeColour } from "./dom.js";
import { distance, overlaps, pointOf } from "./geometry.js";
import { colourOf, model, update, watch } from "./model.js";

const picture = find("#picture");
const overlay = find("#overlay");
const MOST_LABELS = 60; // with more objects in view, labels would hide them
const FEW_OBJECTS = 16; // of more, only those that are large on the screen get a label
const LEAST_LABELLED = 50; // pixels
const SHARP_PIXELS_FROM = 4; // the zoom from which pixels are drawn as squares
const ZONE_COLOUR = "#c4b5fd";
const paths = new WeakMap();

function pathOf(object) {
  if (!paths.has(object)) {
    const path = new Path2D();
    for (const polygon of object.polygons) {
      path.moveTo(polygon[0], polygon[1]);
      for (let at = 2; at < polygon.length; at += 2) path.lineTo(polygon[at], polygon[at + 1]);
      path.closePath();
    }
    paths.set(object, path);
  }
  return paths.get(object);
}

/** Its highest point: a label at its box's corner may lie on a neighbour. */
function summitOf({ polygons }) {
  let summit = { y: Infinity };
  for (const polygon of polygons) {
    for (let at = 0; at < polygon.length; at += 2) {
      if (polygon[at + 1] < summit.y) summit = { x: polygon[at], y: polygon[at + 1] };
    }
  }
  return summit;
}

/** The object at a point of the frame or, since small ones are hard to hit, one that is close to it. */
export function objectAt({ x, y }) {
  const context = overlay.getContext("2d");
  const found = model.objects.filter((object) => object.polygons);
  context.save();
  context.resetTransform();
  context.lineWidth = 10 / camera().scale;
  const hit =
    found.find((object) => context.isPointInPath(pathOf(object), x, y, "evenodd")) ??
    found.find((object) => context.isPointInStroke(pathOf(object), x, y));
  context.restore();
  return hit;
}

function useFrameCoordinates(context) {
  const { scale, x, y } = camera();
  context.translate(x, y);
  context.scale(scale, scale);
}

function drawPicture() {
  if (!model.shown) return;
  const context = clearedContext(picture);
  useFrameCoordinates(context);
  context.imageSmoothingEnabled = camera().scale < SHARP_PIXELS_FROM || model.shown.isPreview;
  context.drawImage(model.shown.bitmap, 0, 0, model.video.width, model.video.height);
  picture.dataset.frame = model.shown.number;
}

function areaPath({ kind, points }) {
  const path = new Path2D();
  const [start, end = start] = points.map(pointOf);
  if (kind === "box") path.rect(start.x, start.y, end.x - start.x, end.y - start.y);
  else if (kind === "circle") path.arc(start.x, start.y, distance(start, end), 0, 2 * Math.PI);
  else for (const { x, y } of [start, ...points.map(pointOf)]) path.lineTo(x, y);
  if (kind === "polygon") path.closePath();
  return path;
}

/** Its width is in pixels of the screen. */
function plainLine(context, path, colour, width) {
  context.lineWidth = width / camera().scale;
  context.strokeStyle = colour;
  context.stroke(path);
}

/** With a dark edge, so that it shows on a picture of its own colour. */
function line(context, path, colour, width) {
  plainLine(context, path, "#000a", width + 1.75);
  plainLine(context, path, colour, width);
}

function drawScene(context, labels) {
  const { arena, zones, scale } = model.state.scene;
  if (arena) {
    const outside = areaPath(arena);
    outside.rect(0, 0, model.video.width, model.video.height);
    context.fillStyle = "#0e101488";
    context.fill(outside, "evenodd");
    line(context, areaPath(arena), "#fff", 1);
  }
  for (const zone of zones) {
    line(context, areaPath(zone), ZONE_COLOUR, 1.5);
    const corners = zone.points.map(pointOf);
    const topLeft = { x: Math.min(...corners.map(({ x }) => x)), y: Math.min(...corners.map(({ y }) => y)) };
    labels.push({ text: zone.name, at: zone.kind === "box" ? topLeft : corners[0], colour: ZONE_COLOUR });
  }
  if (scale) {
    line(context, areaPath({ kind: "line", points: scale.points }), "#fff", 3);
    labels.push({ text: `${scale.length} ${scale.unit}`, at: pointOf(scale.points[0]), colour: "#fff" });
  }
}

function isInView({ box }) {
  if (!box) return false;
  const [x, y, width, height] = box;
  const topLeft = toStage({ x, y });
  const bottomRight = toStage({ x: x + width, y: y + height });
  return bottomRight.x > 0 && bottomRight.y > 0 && topLeft.x < overlay.clientWidth && topLeft.y < overlay.clientHeight;
}

function drawObjects(context, labels) {
  const visible = model.objects.filter(isInView);
  const isCrowded = visible.length > MOST_LABELS;
  for (const object of visible) {
    const isSelected = object.id === model.selected;
    const colour = colourOf(object.id);
    const name = model.state.names[object.id];
    if (isSelected || !isCrowded) {
      context.globalAlpha = isSelected ? 0.3 : 0.18;
      context.fillStyle = colour;
      context.fill(pathOf(object), "evenodd");
      context.globalAlpha = 1;
      const text = name ? `${object.id} ${name}` : String(object.id);
      const label = { text, at: summitOf(object), colour, isCentred: true };
      const isLarge = Math.max(...object.box.slice(2)) * camera().scale > LEAST_LABELLED;
      if (isSelected) labels.unshift(label);
      else if (isLarge || visible.length <= FEW_OBJECTS) labels.push(label);
    }
    if (isSelected) line(context, pathOf(object), "#fff", 3.5);
    if (isSelected || isCrowded) plainLine(context, pathOf(object), colour, 1.25);
    else line(context, pathOf(object), colour, 1.75);
  }
}

function drawSketch(context, sketch) {
  if (sketch.kind !== "stroke") {
    line(context, areaPath(sketch), "#fff", 1.5);
    return;
  }
  context.lineWidth = 2 * sketch.radius;
  context.strokeStyle = `${themeColour(sketch.isObject ? "accent" : "lost")}bb`;
  context.stroke(areaPath(sketch));
}

/** It gives way to the labels that are drawn already, whose places are `taken`. */
function drawLabel(context, { text, at, colour, isCentred = false }, taken) {
  const { x, y } = toStage(at);
  const shown = text.length > 28 ? `${text.slice(0, 27)}…` : text;
  const width = context.measureText(shown).width + 8;
  const left = isCentred ? x - width / 2 : x;
  const top = Math.max(y - 18, 0);
  const place = [left, top, width, 15];
  if (taken.some((other) => overlaps(other, place))) return;
  taken.push(place);
  context.fillStyle = colour;
  context.beginPath();
  context.roundRect(...place, 4);
  context.fill();
  context.fillStyle = "#0e1014";
  context.fillText(shown, left + 4, top + 8);
}

function drawBrush(context) {
  context.beginPath();
  context.arc(model.cursor.x, model.cursor.y, model.brush, 0, 2 * Math.PI);
  context.strokeStyle = themeColour(model.tool === "erase" ? "lost" : "accent");
  context.lineWidth = 1.5;
  context.stroke();
}

function drawOverlay() {
  if (!model.shown || !model.state) return;
  const context = clearedContext(overlay);
  const labels = [];
  context.lineCap = context.lineJoin = "round";
  context.save();
  useFrameCoordinates(context);
  if (model.showsOutlines) {
    drawScene(context, labels);
    drawObjects(context, labels);
  }
  for (const sketch of [...model.pending, model.sketch]) if (sketch) drawSketch(context, sketch);
  context.restore();
  context.font = `600 ${context.font}`;
  const taken = [];
  for (const label of labels) drawLabel(context, label, taken);
  if (model.cursor && ["stroke", "erase"].includes(model.tool)) drawBrush(context);
}

export function startStage() {
  watch(["shown", "camera"], drawPicture);
  const marks = ["objects", "state", "selected", "showsOutlines", "sketch", "pending"];
  watch(["shown", "camera", "cursor", "brush", "tool", ...marks], drawOverlay);
  new ResizeObserver(() => update({ camera: model.camera })).observe(picture);
  find("#brightness").addEventListener("input", ({ target }) => {
    picture.style.filter = `brightness(${2 ** target.value})`;
  });
}
