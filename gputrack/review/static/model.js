// Everything that the page shows. Change it with update(), and the views that watch those fields are drawn again.

export const model = {
  // From the server.
  video: null,
  state: null,
  timeline: { objects: [], doubts: [], tracked: [], doubtCount: 0 },
  shown: null, // {number, bitmap, isPreview}: the frame on the screen
  objects: [], // those of that frame
  farewell: null, // {title, text}, while the server cannot be reached

  // The page's own.
  wanted: 0, // the frame that is on its way to the screen
  selected: null, // an object's id; with none, a mark adds an object
  tool: "box",
  areaKind: "box",
  brush: 4, // its radius, in pixels of the screen
  isExact: false,
  isPlaying: false,
  isFollowing: false, // the screen keeps up with the tracker
  followedFrom: 0, // the frame to come back to afterwards
  showsOutlines: true,
  camera: null, // {scale, x, y}, or null to fit the frame
  sketch: null, // what the pointer is drawing
  pending: [], // sketches that the server has not answered yet
  cursor: null,
  doubtOrder: "worst",
  doubt: null, // the last that was visited
};

const watchers = [];
const changed = new Set();

/** Call `draw` before the next repaint whenever one of these fields has changed. */
export function watch(fields, draw) {
  watchers.push({ fields, draw });
}

export function update(changes) {
  Object.assign(model, changes);
  if (changed.size === 0) requestAnimationFrame(drawChanges);
  for (const field of Object.keys(changes)) changed.add(field);
}

function drawChanges() {
  const due = watchers.filter(({ fields }) => fields.some((field) => changed.has(field)));
  changed.clear();
  for (const { draw } of due) draw();
}

export function colourOf(id) {
  const { colours } = model.video;
  return colours[(id - 1) % colours.length];
}

export const nameOf = (id) => model.state.names[id] || `Object ${id}`;

export const objectInFrame = (id) => model.objects.find((object) => object.id === id);
