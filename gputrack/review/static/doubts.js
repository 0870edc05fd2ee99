// The list of stretches to check, and going from one to the next.

import { reveal } from "./camera.js";
import { element, find, sentence, setText, themeColour, toast } from "./dom.js";
import { model, nameOf, objectInFrame, update, watch } from "./model.js";
import { seek } from "./player.js";

const MOST_ROWS = 100;
const seen = new Set();

const keyOf = (doubt) => `${doubt.first} ${doubt.ids} ${doubt.reason}`;
const framesOf = ({ first, last }) => (first === last ? `${first}` : `${first}–${last}`);
const isCurrent = (doubt) => model.doubt !== null && keyOf(doubt) === keyOf(model.doubt);

/** The server gives them worst first. */
function ordered() {
  const { doubts } = model.timeline;
  return model.doubtOrder === "worst" ? doubts : doubts.toSorted((one, other) => one.first - other.first);
}

async function visit(doubt) {
  seen.add(keyOf(doubt));
  update({ doubt, selected: doubt.ids[0] });
  toast(`${doubt.reason}: ${doubt.ids.map(nameOf).join(" and ")} (${framesOf(doubt)})`);
  await seek(doubt.first);
  const box = doubt.ids.map((id) => objectInFrame(id)?.box).find(Boolean);
  if (box) reveal(box);
}

/** `direction` is 1 or -1. After a doubt that has been fixed and is gone, the first one not yet seen is next. */
export function visitNextDoubt(direction) {
  const doubts = ordered();
  if (doubts.length === 0) return toast("There are no doubts.");
  const current = doubts.findIndex(isCurrent);
  const unseen = doubts.find((doubt) => !seen.has(keyOf(doubt))) ?? doubts[0];
  visit(current < 0 ? unseen : doubts.at((current + direction) % doubts.length));
}

function rowOf(doubt) {
  const dot = element("i", { className: "dot" });
  Object.assign(dot.style, { background: themeColour("doubt"), opacity: 0.25 + 0.75 * doubt.severity });
  const text = `${doubt.ids.join(", ")} · ${sentence(doubt.reason)}`;
  const row = element(
    "button",
    { className: seen.has(keyOf(doubt)) && !isCurrent(doubt) ? "row seen" : "row", title: text },
    dot,
    element("span", {}, text),
    element("span", { className: "quiet" }, framesOf(doubt)),
  );
  row.ariaCurrent = isCurrent(doubt);
  row.addEventListener("click", () => visit(doubt));
  return element("li", {}, row);
}

function drawDoubts() {
  const doubts = ordered();
  const first = Math.max(doubts.findIndex(isCurrent) - MOST_ROWS + 10, 0);
  find("#doubts").replaceChildren(...doubts.slice(first, first + MOST_ROWS).map(rowOf));
  find("#doubt-order").hidden = find("#doubts").hidden = doubts.length === 0;
  find("#no-doubts").hidden = doubts.length > 0;
  setText(find("#doubt-count"), doubts.length ? model.timeline.doubtCount.toLocaleString("en") : "");
  const isTracked = model.timeline.tracked.length > 0;
  setText(
    find("#no-doubts"),
    isTracked ? "Nothing looks doubtful." : "After tracking, the stretches to check appear here.",
  );
}

export function startDoubts() {
  find("#doubt-order").addEventListener("change", ({ target }) => update({ doubtOrder: target.value }));
  watch(["timeline", "doubt", "doubtOrder"], drawDoubts);
  watch(["doubt"], () => find("#doubts [aria-current=true]")?.scrollIntoView({ block: "nearest" }));
}
