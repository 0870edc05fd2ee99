// Every command, once: its buttons, its keys and its line in the help all come from this table.

import { zoom } from "./camera.js";
import { askAbsence, askCrowd, askName, askRemoval, askSwap, note, openDialog } from "./dialogs.js";
import { clamp, element, find, icon, setText } from "./dom.js";
import { visitNextDoubt } from "./doubts.js";
import { askExport } from "./exporting.js";
import { model, update, watch } from "./model.js";
import { seek, step, togglePlay } from "./player.js";
import { selectObject } from "./sidebar.js";
import { act, follow } from "./sync.js";
import { chooseTool, closePolygon, isDrawingPolygon } from "./tools.js";

const canStop = () => ["tracking", "spreading", "exporting"].includes(model.state.task?.kind);
const canEdit = () => !["opening", "exporting"].includes(model.state.task?.kind) && model.shown !== null;
const hasObjects = () => model.timeline.objects.length > 0;
const hasSelection = () => canEdit() && model.selected !== null;

const tool = (name, label, key) => ({
  label,
  keys: [key],
  run: () => chooseTool(name),
  isOn: () => model.tool === name,
});
const fix = (label, keys, run) => ({ label, keys, run, isEnabled: hasSelection });

function toggleTracking() {
  if (canStop()) act({ do: "stop" });
  else act({ do: "track" }, follow);
}

function trackLabel() {
  if (canStop()) return "Stop";
  if (model.timeline.tracked.length === 0) return "Track";
  return model.state.hasWork ? "Continue" : "Tracked";
}

function newObject() {
  update({ selected: null });
  if (model.tool !== "stroke") chooseTool("box");
}

function selectNeighbour(direction) {
  const ids = model.timeline.objects.map(({ id }) => id);
  selectObject(ids[clamp(ids.indexOf(model.selected) + direction, 0, ids.length - 1)]);
}

function cancel() {
  if (model.sketch) chooseTool(model.tool);
  else update({ selected: null });
}

const resizeBrush = (change) => update({ brush: clamp(model.brush + change, 1, 40) });

function finish() {
  const farewell = { title: "Done", text: "The command is tracking now. You can close this tab.", isFinal: true };
  act({ do: "finish" }, () => update({ farewell }));
}

function showHelp() {
  const lines = Object.values(commands).filter(({ keys }) => keys);
  const line = ({ label, keys }) => element("div", { className: "key" }, label, element("kbd", {}, keys[0]));
  const pointer =
    "Scroll to zoom the picture or the timeline's ruler. Pan with the middle button, or with Alt and a drag.";
  openDialog({
    title: "Keys",
    isWide: true,
    body: [element("div", { className: "columns" }, ...lines.map(line)), note(pointer)],
  });
}

const commands = {
  pointer: tool("pointer", "Select and pan", "V"),
  box: tool("box", "Mark with a box", "B"),
  stroke: tool("stroke", "Stroke on the object", "S"),
  erase: tool("erase", "Stroke on the background", "E"),
  smallerBrush: { label: "Smaller brush", keys: ["["], run: () => resizeBrush(-2) },
  largerBrush: { label: "Larger brush", keys: ["]"], run: () => resizeBrush(2) },
  arena: tool("arena", "Draw the arena", "Q"),
  zone: tool("zone", "Draw a zone", "Z"),
  scale: tool("scale", "Draw a scale bar", "L"),
  closePolygon: { label: "Close the polygon", keys: ["Enter"], run: closePolygon, isEnabled: isDrawingPolygon },
  newObject: { label: "New object", keys: ["N"], run: newObject },
  findAll: { label: "Find all objects", keys: ["F"], run: askCrowd, isEnabled: canEdit },
  track: {
    label: "Track, or stop",
    keys: ["T"],
    run: toggleTracking,
    text: trackLabel,
    isOn: canStop,
    isEnabled: () => canStop() || (canEdit() && model.state.hasWork),
  },
  play: { label: "Play, or pause", keys: ["Space"], run: togglePlay, icon: () => (model.isPlaying ? "pause" : "play") },
  stepBack: { label: "Frame before", keys: ["←"], run: () => step(-1) },
  stepOn: { label: "Next frame", keys: ["→"], run: () => step(1) },
  jumpBack: { label: "Ten frames back", keys: ["Shift+←"], run: () => step(-10) },
  jumpOn: { label: "Ten frames on", keys: ["Shift+→"], run: () => step(10) },
  start: { label: "First frame", keys: ["Home"], run: () => seek(model.video.first) },
  end: { label: "Last frame", keys: ["End"], run: () => seek(model.video.last) },
  nextDoubt: { label: "Next doubt", keys: ["D"], run: () => visitNextDoubt(1), isEnabled: hasObjects },
  lastDoubt: { label: "Doubt before", keys: ["Shift+D"], run: () => visitNextDoubt(-1), isEnabled: hasObjects },
  nextObject: { label: "Next object", keys: ["↓"], run: () => selectNeighbour(1), isEnabled: hasObjects },
  lastObject: { label: "Object before", keys: ["↑"], run: () => selectNeighbour(-1), isEnabled: hasObjects },
  rename: fix("Rename the object", ["R", "F2"], askName),
  swap: {
    ...fix("Swap two ids", ["X"], askSwap),
    isEnabled: () => hasSelection() && model.timeline.objects.length > 1,
  },
  absent: fix("Mark the object absent", ["A"], askAbsence),
  remove: fix("Remove the object", ["Delete", "Backspace"], askRemoval),
  undo: {
    label: "Undo",
    keys: ["Ctrl+Z"],
    run: () => act({ do: "undo" }),
    isEnabled: () => canEdit() && model.state.canUndo,
  },
  redo: {
    label: "Redo",
    keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
    run: () => act({ do: "redo" }),
    isEnabled: () => canEdit() && model.state.canRedo,
  },
  zoomIn: { label: "Zoom in", keys: ["+", "="], run: () => zoom(1.5) },
  zoomOut: { label: "Zoom out", keys: ["-"], run: () => zoom(1 / 1.5) },
  fit: { label: "Fit the frame", keys: ["0"], run: () => update({ camera: null }) },
  outlines: {
    label: "Show or hide outlines",
    keys: ["O"],
    run: () => update({ showsOutlines: !model.showsOutlines }),
    isOn: () => model.showsOutlines,
  },
  export: { label: "Export", keys: ["Ctrl+E"], run: askExport, isEnabled: () => canEdit() && hasObjects() },
  cancel: { label: "Cancel, or select nothing", keys: ["Escape"], run: cancel },
  help: { label: "Keys", keys: ["?"], run: showHelp },
  finish: { label: "Hand these marks to gputrack track", run: finish, isEnabled: () => canEdit() && hasObjects() },
};

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const buttons = [...document.querySelectorAll("[data-command]")];
const isEnabled = (command) => model.state !== null && !model.farewell && (command.isEnabled?.() ?? true);

/** As the table writes it. Cmd counts as Ctrl, and a symbol needs no Shift however it is typed. */
function keyOf(event) {
  const isSymbol = /^[^a-z ]$/i.test(event.key);
  const name = KEY_NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  const control = event.ctrlKey || event.metaKey ? "Ctrl+" : "";
  const shift = event.shiftKey && !isSymbol ? "Shift+" : "";
  return `${control}${event.altKey ? "Alt+" : ""}${shift}${name}`;
}

function isForFocusedControl(event) {
  if (find("dialog").open || event.target.matches("input:is([type=number], [type=search])")) return true;
  const worksControls = /^( |Enter|Arrow.*)$/.test(event.key);
  if (event.target.matches("button")) return event.key === " " || event.key === "Enter";
  return worksControls && event.target.matches("input, select");
}

function onKey(event) {
  const command = Object.values(commands).find(({ keys }) => keys?.includes(keyOf(event)));
  if (!command || isForFocusedControl(event)) return;
  event.preventDefault();
  if (isEnabled(command)) command.run();
}

function drawButtons() {
  if (!model.state) return;
  for (const button of buttons) {
    const command = commands[button.dataset.command];
    button.disabled = !isEnabled(command);
    if (command.isOn) button.ariaPressed = command.isOn();
    if (command.text) setText(button, command.text());
    if (command.icon && command.icon() !== button.dataset.icon) {
      button.dataset.icon = command.icon();
      button.replaceChildren(icon(command.icon()));
    }
  }
}

export function startCommands() {
  for (const button of buttons) {
    const { label, keys, run } = commands[button.dataset.command];
    button.title = keys ? `${label} (${keys[0]})` : label;
    if (!button.textContent) button.ariaLabel = label;
    if (button.dataset.icon) button.prepend(icon(button.dataset.icon));
    button.addEventListener("click", () => run());
  }
  find("[data-command=finish]").hidden = !model.video.isSelecting;
  document.addEventListener("keydown", onKey);

  // A control that was worked with the pointer gives up the focus, so that Space and the arrows stay the player's.
  const outsideDialog = (event) => !event.target.closest("dialog");
  document.addEventListener("click", (event) => {
    if (event.detail > 0 && outsideDialog(event))
      event.target.closest("button, input[type=range], input[type=checkbox]")?.blur();
  });
  document.addEventListener("change", (event) => {
    if (outsideDialog(event) && event.target.matches("select:hover")) event.target.blur();
  });
  find("dialog").addEventListener(
    "close",
    () => document.activeElement.matches("button") && document.activeElement.blur(),
  );
  watch(["state", "timeline", "selected", "tool", "isPlaying", "showsOutlines", "shown", "farewell"], drawButtons);
}
