// Choosing what to export, and saying what was written.

import { checkbox, field, note, openDialog, option, textInput } from "./dialogs.js";
import { element } from "./dom.js";
import { model } from "./model.js";
import { send } from "./sync.js";

let lastChoice = null;

const download = (path, name) => element("a", { href: `api/${path}`, download: name }, name);

export function askExport() {
  const choices = model.video.outputs.map(({ name, label, isDefault }) => {
    return { name, label, box: checkbox(lastChoice?.outputs.includes(name) ?? isDefault) };
  });
  const folder = textInput(lastChoice?.name ?? "results", { required: true });
  const isPartial = checkbox(false);
  const overwrite = checkbox(false);
  const partialOption = option(isPartial, "Only the frames tracked so far. Otherwise, tracking is finished first.");
  partialOption.hidden = !model.state.hasWork || model.timeline.tracked.length === 0;
  const overwriteOption = option(overwrite, "Replace the earlier results in this folder");
  overwriteOption.hidden = true; // until there turn out to be some

  async function onConfirm() {
    const outputs = choices.filter(({ box }) => box.checked).map(({ name }) => name);
    lastChoice = { name: folder.value.trim(), outputs };
    try {
      await send({ do: "export", ...lastChoice, is_partial: isPartial.checked, overwrite: overwrite.checked });
    } catch (error) {
      if (error.status === 409) overwriteOption.hidden = false;
      throw error;
    }
  }

  openDialog({
    title: "Export",
    isWide: true,
    body: [
      element("div", { className: "columns" }, ...choices.map(({ box, label }) => option(box, label))),
      field("Folder", folder),
      note(
        `It is made in ${model.video.folder}. Your marks are saved there as you work: `,
        download("marks.json", "marks.json"),
      ),
      partialOption,
      overwriteOption,
    ],
    confirm: "Export",
    onConfirm,
  });
}

export function showExported({ exported, files }) {
  const links = files.map((name) => download(`exported/${encodeURIComponent(name)}`, name));
  openDialog({
    title: "Exported",
    isWide: true,
    body: [
      element("p", {}, `The results are in ${model.video.folder}/${exported}`),
      element("div", { className: "columns" }, ...links),
      note("gputrack track VIDEO --marks marks.json gives the same results again."),
    ],
  });
}
