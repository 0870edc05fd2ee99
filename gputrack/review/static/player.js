// Which frame is on the screen: seeking, stepping and playing.

import { getJson, getPicture, oneAtATime, pause } from "./api.js";
import { camera } from "./camera.js";
import { clamp, find, toast } from "./dom.js";
import { model, update } from "./model.js";

const SHARPEN_AFTER = 150; // milliseconds of rest on a preview
const MOST_SKIPPED = 8; // a longer jump would need a seek, and slow play down further
let sharpenTimer;
let playing = null;

function report(error) {
  update({ isPlaying: false });
  if (error.status && !model.farewell) toast(error.message, { isError: true }); // sync.js reports a lost server
}

/** How much smaller a picture can be without the screen showing it. */
const unseenShrink = () => Math.max(Math.floor(1 / (camera().scale * devicePixelRatio)), 1);

function show(picture) {
  model.shown?.bitmap.close();
  update({ shown: picture });
}

/** Fetch the wanted frame's objects and, if it is a new frame, its picture. Both appear together. */
export const refreshFrame = oneAtATime(async () => {
  const number = model.wanted;
  try {
    const [objects, picture] = await Promise.all([
      getJson(`frames/${number}/objects`),
      model.shown?.number === number ? null : getPicture(number, unseenShrink()),
    ]);
    update({ objects });
    if (!picture) return;
    show(picture);
    clearTimeout(sharpenTimer);
    if (picture.isPreview) sharpenTimer = setTimeout(sharpen, SHARPEN_AFTER);
  } catch (error) {
    report(error);
  }
});

const sharpen = oneAtATime(async () => {
  if (!model.shown.isPreview || model.shown.number !== model.wanted) return;
  const picture = await getPicture(model.shown.number).catch(report);
  if (picture?.number === model.shown.number) show(picture);
  else picture?.bitmap.close();
});

export function goTo(number) {
  update({ wanted: clamp(Math.round(number), model.video.first, model.video.last) });
  return refreshFrame();
}

/** As the person asks for it: whatever was moving the picture lets go. */
export function seek(number) {
  update({ isPlaying: false, isFollowing: false });
  return goTo(number);
}

export const step = (frames) => seek(model.wanted + frames);

export function togglePlay() {
  update({ isPlaying: !model.isPlaying, isFollowing: false });
  if (model.isPlaying) playing ??= play().finally(() => (playing = null));
}

function framesPerSecond() {
  const { fps } = model.video;
  const isWatchable = fps >= 1 && fps <= 120; // time lapses and high-speed cameras are not
  return (isWatchable ? fps : 15) * Number(find("#speed").value);
}

async function play() {
  if (model.wanted === model.video.last) await goTo(model.video.first);
  let shownAt = performance.now();
  while (model.isPlaying && model.wanted < model.video.last) {
    const interval = 1000 / framesPerSecond();
    await pause(shownAt + interval - performance.now());
    if (!model.isPlaying) return;
    const due = Math.max(Math.floor((performance.now() - shownAt) / interval), 1);
    shownAt += due * interval;
    await goTo(model.wanted + Math.min(due, MOST_SKIPPED));
  }
  update({ isPlaying: false });
}
