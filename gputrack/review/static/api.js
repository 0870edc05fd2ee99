// Requests to the server. Addresses are relative, so that they carry the token in the page's own.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the server cannot be reached");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(body.error, response.status);
}

export const getJson = async (path) => (await request(path)).json();

export async function postAction(action) {
  const headers = { "Content-Type": "application/json" };
  return (await request("actions", { method: "POST", headers, body: JSON.stringify(action) })).json();
}

/** With `shrink`, it may be a preview: so many times smaller, or a stand-in for a frame that is slow to reach. */
export async function getPicture(number, shrink) {
  const response = await request(`frames/${number}/picture${shrink ? `?quick=${shrink}` : ""}`);
  const bitmap = await createImageBitmap(await response.blob());
  return { number, bitmap, isPreview: response.headers.has("X-Preview") };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A function that runs `work`, but never twice at once: calls made meanwhile become one more run. */
export function oneAtATime(work) {
  let running = null;
  let isDue = false;
  async function runWhileDue() {
    try {
      while (isDue) {
        isDue = false;
        await work();
      }
    } finally {
      running = null;
    }
  }
  return () => {
    isDue = true;
    running ??= runWhileDue();
    return running;
  };
}
