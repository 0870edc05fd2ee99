// Keeping the page in step with the server, which holds all the work.

import { getJson, oneAtATime, pause, postAction } from "./api.js";
import { toast } from "./dom.js";
import { model, update } from "./model.js";
import { goTo, refreshFrame } from "./player.js";

const POLL_WHEN_BUSY = 60; // milliseconds
const POLL_WHEN_IDLE = 1000;
const TIMELINE_REST = 250;
const SERVER_GONE = {
  title: "The server cannot be reached",
  text: "Your work is saved. If the server has stopped, run the same command again and open its new address.",
};

let actions = Promise.resolve();
let answers = 0; // to actions; a poll that one of them overtakes is out of date
let pollNow = () => {};

const refreshTimeline = oneAtATime(async () => {
  const timeline = await getJson("timeline").catch(() => null); // the poll reports a lost server
  if (!timeline) return;
  update({ timeline });
  if (!timeline.isComplete) refreshTimeline();
  if (model.state.task) await pause(TIMELINE_REST);
});

/** Take in a state from the server. The promise settles when the screen shows it. */
function accept(state) {
  const before = model.state;
  if (JSON.stringify(state) !== JSON.stringify(before)) update({ state });
  const hasNewResults = state.revision !== before?.revision;
  if (hasNewResults) refreshTimeline();
  if (model.isFollowing && !state.task) {
    update({ isFollowing: false });
    if (!state.hasWork) return goTo(model.followedFrom);
  }
  if (model.isFollowing && state.task.frame !== null) return goTo(state.task.frame);
  return hasNewResults ? refreshFrame() : null;
}

export async function keepInStep() {
  while (!model.farewell?.isFinal) {
    const answersBefore = answers;
    const state = await getJson("state").catch(() => null);
    if (model.farewell?.isFinal) return;
    if (Boolean(state) === Boolean(model.farewell)) update({ farewell: state ? null : SERVER_GONE });
    if (state && answers === answersBefore) await accept(state);
    const woken = new Promise((resolve) => (pollNow = resolve));
    await Promise.race([woken, pause(state && model.state?.task ? POLL_WHEN_BUSY : POLL_WHEN_IDLE)]);
  }
}

/**
 * Send an action after those before it, and give the server's answer, or throw its refusal.
 * `action` may be a function, for one that depends on how the earlier ones turn out.
 */
export function send(action, onAnswer = () => {}) {
  const answered = actions.then(async () => {
    const answer = await postAction(typeof action === "function" ? action() : action);
    answers += 1;
    onAnswer(answer);
    await (accept(answer.state) ?? refreshFrame()); // a poll may have brought the news, but not yet shown it
    pollNow();
    return answer;
  });
  actions = answered.catch(() => {});
  return answered;
}

/** As send(), but a refusal is shown to the person. */
export function act(action, onAnswer) {
  return send(action, onAnswer).catch((error) => toast(error.message, { isError: true }));
}

/** For onAnswer: show each frame as it is tracked, and come back here at the end. */
export function follow() {
  update({ isFollowing: true, isPlaying: false, followedFrom: model.wanted });
}
