// Saying what is open, what the server is doing, and how its last task ended.

import { find, setText, toast } from "./dom.js";
import { showExported } from "./exporting.js";
import { model, watch } from "./model.js";
import { seek } from "./player.js";

const TASKS = {
  opening: "Opening earlier work",
  preparing: "Getting ready",
  tracking: "Tracking",
  spreading: "Spreading the fix",
  exporting: "Exporting",
};
const frameInput = find("#frame");
let lastNotice; // undefined before the first state: an export from before the page was loaded is old news

function describeWork() {
  const { task, isStuck, notice } = model.state ?? {};
  if (model.farewell) return { kind: "failed", text: "Not connected" };
  if (task) return { kind: "busy", text: `${TASKS[task.kind]}${task.frame === null ? "…" : ` · frame ${task.frame}`}` };
  if (model.pending.length > 0) return { kind: "busy", text: "Outlining…" };
  return isStuck ? { kind: "failed", text: notice.error } : { kind: "idle", text: "Saved" };
}

function drawStatus() {
  const { kind, text } = describeWork();
  setText(find("#status"), text);
  find("#status").dataset.kind = kind;
  find("#patience").hidden = kind !== "busy" || Number.isInteger(model.state?.task?.frame);
  find("#offline").hidden = !model.farewell;
  setText(find("#offline h2"), model.farewell?.title ?? "");
  setText(find("#offline p"), model.farewell?.text ?? "");
}

function tellNews() {
  const { notice } = model.state;
  const isNew = notice && notice.serial !== lastNotice;
  if (isNew && notice.error) toast(notice.error, { isError: true });
  else if (isNew && lastNotice !== undefined) showExported(notice);
  lastNotice = notice?.serial ?? null;
}

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

function drawFrameNumber() {
  const { last, fps } = model.video;
  if (document.activeElement !== frameInput) frameInput.value = model.wanted;
  setText(find("#frame-facts"), `/ ${last}${fps ? ` · ${clock(model.wanted / fps)}` : ""}`);
}

export function startStatus() {
  const { name, width, height, first, last, damage } = model.video;
  document.title = `${name} · gputrack review`;
  setText(find("#video-name"), name);
  setText(find("#video-facts"), `${width} × ${height} · ${(last - first + 1).toLocaleString("en")} frames`);
  if (damage) toast(`${damage}. Only the frames before that are shown.`, { isError: true });
  frameInput.addEventListener("change", () => {
    frameInput.blur();
    seek(Number.isFinite(frameInput.valueAsNumber) ? frameInput.valueAsNumber : model.wanted);
  });
  frameInput.addEventListener("keydown", ({ key }) => ["Enter", "Escape"].includes(key) && frameInput.blur());
  watch(["state", "farewell", "pending"], drawStatus);
  watch(["state"], tellNews);
  watch(["wanted"], drawFrameNumber);
}
