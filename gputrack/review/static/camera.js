// Zoom and pan. A camera puts the frame's point (px, py) at (x + scale * px, y + scale * py) on the stage.

import { clamp, find } from "./dom.js";
import { centreOf } from "./geometry.js";
import { model, update } from "./model.js";

const stage = find("#stage");
const MARGIN = 12;
const MOST_ZOOM = 48;
const COMFORTABLE_SIZE = 70; // screen pixels across an object that is to be judged

function centredOn(point, scale) {
  return { scale, x: stage.clientWidth / 2 - scale * point.x, y: stage.clientHeight / 2 - scale * point.y };
}

function fitted() {
  const { width, height } = model.video;
  const scale = Math.min((stage.clientWidth - 2 * MARGIN) / width, (stage.clientHeight - 2 * MARGIN) / height);
  return centredOn({ x: width / 2, y: height / 2 }, Math.max(scale, 0.001));
}

export const camera = () => model.camera ?? fitted();

export function toFrame({ x, y }) {
  const view = camera();
  return { x: (x - view.x) / view.scale, y: (y - view.y) / view.scale };
}

export function toStage({ x, y }) {
  const view = camera();
  return { x: view.x + view.scale * x, y: view.y + view.scale * y };
}

/** The point of the stage under `anchor` stays where it is. */
export function zoom(factor, anchor = { x: stage.clientWidth / 2, y: stage.clientHeight / 2 }) {
  const point = toFrame(anchor);
  const scale = Math.min(camera().scale * factor, Math.max(MOST_ZOOM, fitted().scale));
  const zoomed = { scale, x: anchor.x - scale * point.x, y: anchor.y - scale * point.y };
  update({ camera: scale > fitted().scale ? zoomed : null });
}

/** The frame cannot be pushed past the middle of the stage, and so out of sight. */
export function pan(right, down) {
  const { scale, x, y } = camera();
  const middle = { x: stage.clientWidth / 2, y: stage.clientHeight / 2 };
  update({
    camera: {
      scale,
      x: clamp(x + right, middle.x - scale * model.video.width, middle.x),
      y: clamp(y + down, middle.y - scale * model.video.height, middle.y),
    },
  });
}

/** Bring a box into view, if it is too small to judge or the person has zoomed in. */
export function reveal(box) {
  const comfortable = COMFORTABLE_SIZE / Math.max(...box.slice(2));
  if (model.camera === null && fitted().scale > comfortable / 2) return;
  const scale = model.camera?.scale ?? Math.min(comfortable, MOST_ZOOM);
  update({ camera: centredOn(centreOf(box), scale) });
}
