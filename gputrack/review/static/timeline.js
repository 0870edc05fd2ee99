// The timeline: a ruler, and under it a lane for each object. Only the lanes in view are drawn.

import { clamp, clearedContext, find, themeColour } from "./dom.js";
import { colourOf, model, nameOf, update, watch } from "./model.js";
import { seek } from "./player.js";

const scroller = find("#timeline");
const canvas = find("#timeline canvas");
const spacer = find("#timeline div");
const NAMES_WIDTH = 136; // pixels
const RIGHT_MARGIN = 14;
const RULER_HEIGHT = 28;
const LANE_HEIGHT = 20;
const LEAST_FRAMES = 20; // in view, when zoomed in

let span = null; // {first, length}: the frames in view
let doubtsById = new Map();

const frameCount = () => model.video.last - model.video.first + 1;
const frameWidth = () => (canvas.clientWidth - NAMES_WIDTH - RIGHT_MARGIN) / span.length;
const xOf = (frame) => NAMES_WIDTH + (frame - span.first) * frameWidth();
const frameAt = (x) => span.first + (x - NAMES_WIDTH) / frameWidth();

function showSpan(first, length) {
  span = { first: clamp(first, model.video.first, model.video.last + 1 - length), length };
}

/** A stretch is never too short to see. */
function bar(context, [first, last], middle, height, colour) {
  const left = Math.max(xOf(first), NAMES_WIDTH);
  const right = xOf(last + 1);
  if (right < left) return;
  context.fillStyle = colour;
  context.fillRect(left, middle - height / 2, Math.max(right - left, 2), height);
}

function diamond(context, frame, middle) {
  const x = xOf(frame + 0.5);
  if (x < NAMES_WIDTH) return;
  context.fill(new Path2D(`M${x} ${middle - 6} l6 6 l-6 6 l-6 -6 z`));
}

function drawLane(context, object, top, theme) {
  const middle = top + LANE_HEIGHT / 2;
  const isSelected = object.id === model.selected;
  if (isSelected) {
    context.fillStyle = `${theme.accent}1c`;
    context.fillRect(0, top, canvas.clientWidth, LANE_HEIGHT);
  }
  const name = nameOf(object.id);
  context.fillStyle = isSelected ? theme.text : theme.quiet;
  context.fillText(name.length > 17 ? `${name.slice(0, 16)}…` : name, 28, middle, NAMES_WIDTH - 38);
  context.fillStyle = colourOf(object.id);
  context.beginPath();
  context.arc(17, middle, 4, 0, 2 * Math.PI);
  context.fill();

  // Found stretches are all one colour, so that the warning colours mean only one thing.
  for (const stretch of object.found) bar(context, stretch, middle, 8, isSelected ? "#4b8f88" : "#3d5560");
  for (const stretch of object.absent) bar(context, stretch, middle, 2, theme.absent);
  for (const { first, last, reason, severity } of doubtsById.get(object.id) ?? []) {
    context.globalAlpha = 0.35 + 0.65 * severity;
    if (reason !== "lost") bar(context, [first, last], middle, 8, theme.doubt);
  }
  context.globalAlpha = 1;
  for (const stretch of object.lost) bar(context, stretch, middle, 3, theme.lost);
  context.fillStyle = theme.text;
  for (const frame of object.marks) diamond(context, frame, middle);
}

/** 1, 2 or 5 times a power of ten, with room for the numbers. */
function tickStep() {
  const least = Math.max(70 / frameWidth(), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

function drawRuler(context, theme) {
  context.fillStyle = theme.panel;
  context.fillRect(0, 0, canvas.clientWidth, RULER_HEIGHT);
  const middle = RULER_HEIGHT - 7;
  bar(context, [model.video.first, model.video.last], middle, 4, theme.line);
  for (const stretch of model.timeline.tracked) bar(context, stretch, middle, 4, theme.accent);
  context.fillStyle = theme.quiet;
  const tracked = model.timeline.tracked.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  context.fillText(tracked ? `${Math.floor((100 * tracked) / frameCount())}% tracked` : "Not tracked", 13, middle - 1);
  const step = tickStep();
  context.textAlign = "center";
  for (let frame = Math.ceil(span.first / step) * step; frame < span.first + span.length; frame += step) {
    context.fillText(frame, xOf(frame + 0.5), 8);
  }
}

function drawPlayhead(context, theme) {
  const x = xOf(model.wanted + 0.5);
  if (x < NAMES_WIDTH) return;
  context.fillStyle = theme.text;
  context.fillRect(x - 0.75, RULER_HEIGHT - 7, 1.5, canvas.clientHeight);
  context.beginPath();
  context.arc(x, RULER_HEIGHT - 7, 5.5, 0, 2 * Math.PI);
  context.fill();
}

function draw() {
  if (!model.state) return;
  const names = ["text", "quiet", "accent", "doubt", "lost", "absent", "panel", "line"];
  const theme = Object.fromEntries(names.map((name) => [name, themeColour(name)]));
  const context = clearedContext(canvas);
  const first = Math.floor(scroller.scrollTop / LANE_HEIGHT);
  const lanes = model.timeline.objects.slice(first, first + canvas.clientHeight / LANE_HEIGHT + 1);
  lanes.forEach((object, place) => {
    drawLane(context, object, RULER_HEIGHT + (first + place) * LANE_HEIGHT - scroller.scrollTop, theme);
  });
  drawRuler(context, theme);
  drawPlayhead(context, theme);
}

function layOut() {
  doubtsById = new Map(model.timeline.objects.map(({ id }) => [id, []]));
  for (const doubt of model.timeline.doubts) for (const id of doubt.ids) doubtsById.get(id).push(doubt);
  const height = RULER_HEIGHT + model.timeline.objects.length * LANE_HEIGHT;
  spacer.style.height = `${Math.max(height - scroller.clientHeight, 0)}px`;
  draw();
}

function revealSelected() {
  const top = model.timeline.objects.findIndex(({ id }) => id === model.selected) * LANE_HEIGHT;
  const room = scroller.clientHeight - RULER_HEIGHT - LANE_HEIGHT;
  if (top >= 0) scroller.scrollTop = clamp(scroller.scrollTop, top - room, top);
}

function revealPlayhead() {
  const isInView = model.wanted >= span.first && model.wanted < span.first + span.length;
  if (!isInView) showSpan(model.wanted - span.length / 2, span.length);
}

const scrub = (event) => seek(Math.floor(frameAt(event.offsetX)));

function onPress(event) {
  const lane = Math.floor((event.offsetY - RULER_HEIGHT + scroller.scrollTop) / LANE_HEIGHT);
  const object = event.offsetY >= RULER_HEIGHT && model.timeline.objects[lane];
  if (object) update({ selected: object.id });
  if (event.offsetX < NAMES_WIDTH - RIGHT_MARGIN) return;
  canvas.setPointerCapture(event.pointerId);
  scrub(event);
}

/** Over the lanes, the plain wheel scrolls them. */
function onWheel(event) {
  if (!event.ctrlKey && event.offsetY >= RULER_HEIGHT) return;
  event.preventDefault();
  const anchor = frameAt(event.offsetX);
  const wanted = span.length * Math.exp(event.deltaY * 0.003);
  const length = clamp(wanted, Math.min(LEAST_FRAMES, frameCount()), frameCount());
  showSpan(anchor - ((anchor - span.first) * length) / span.length, length);
  draw();
}

export function startTimeline() {
  showSpan(model.video.first, frameCount());
  canvas.addEventListener("pointerdown", onPress);
  canvas.addEventListener("pointermove", (event) => canvas.hasPointerCapture(event.pointerId) && scrub(event));
  canvas.addEventListener("wheel", onWheel);
  scroller.addEventListener("scroll", draw);
  new ResizeObserver(layOut).observe(scroller);
  watch(["timeline"], layOut);
  watch(["selected"], revealSelected);
  watch(["wanted"], revealPlayhead);
  watch(["wanted", "selected", "state"], draw);
}
