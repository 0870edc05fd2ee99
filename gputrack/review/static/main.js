// The page holds no tracking logic and none of the work. It draws what the server has, and sends it each action.

import { getJson } from "./api.js";
import { startCommands } from "./commands.js";
import { startDoubts } from "./doubts.js";
import { model, update, watch } from "./model.js";
import { goTo } from "./player.js";
import { startSidebar } from "./sidebar.js";
import { startStage } from "./stage.js";
import { startStatus } from "./status.js";
import { keepInStep } from "./sync.js";
import { startTimeline } from "./timeline.js";
import { startTools } from "./tools.js";

const PLACE = "gputrack-place";

update({ video: await getJson("video") });
for (const start of [startStage, startTools, startSidebar, startDoubts, startTimeline, startCommands, startStatus])
  start();

// A reload comes back to the same frame. The address's token keeps one review's place from another's.
const place = JSON.parse(sessionStorage.getItem(PLACE));
const isSameReview = place?.address === location.pathname;
goTo(isSameReview ? place.frame : model.video.start);
watch(["wanted"], () =>
  sessionStorage.setItem(PLACE, JSON.stringify({ address: location.pathname, frame: model.wanted })),
);
keepInStep();
