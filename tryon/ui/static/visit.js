// The page's line to its visit on the server. A request that the network loses is sent again.

const POLL_MS = { running: 200, idle: 2000 };
const RETRY_MS = 1000;
const ANSWER_MS = 15000;
const OFFLINE =
  "The connection to the server is lost. This page keeps trying, and will go on by itself. " +
  "If that takes long, check your network, and that the app is still running.";
const NOT_STARTED = "The run did not start: the server is busy or could not be reached. Press the button again.";

// Kept for this tab, so that a reload finds the same visit. A browser may deny a framed page its storage.
const memory = (() => {
  try {
    return sessionStorage;
  } catch {
    return {};
  }
})();

const page = {
  state: { version: 0, photos: {}, notices: {}, outfits: [], worn: [] }, // the server's
  key: memory.tryonKey ?? "",
  notices: memory.tryonStarting ? { click: NOT_STARTED } : {}, // those that only the page knows
  sending: new Map(), // by slot: an upload's name, and how to abort it
  starting: 0, // clicks that have not yet become runs
  stopped: false, // whether Stop came after those
  deletions: 0,
  edits: 0, // of Gradio's controls
  shown: "", // the stamp that Gradio's components last showed
  gradio: null, // triggers Gradio's events
};
delete memory.tryonStarting;

let commands = Promise.resolve();
let renewal = null;
let timer = null;
let lastNumber = 0;

const address = (path) => `${gradio_config.root.replace(/\/$/, "")}/${path}`;
const stamp = () => `${page.key}:${page.edits}:${page.state.version}`;
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

// The server goes by these, and not by the order of arrival, to tell which of two choices came last.
const nextNumber = () => (lastNumber = Math.max(lastNumber + 1, Date.now()));

// The server's answer, or GONE if the visit has ended. It returns nothing once `signal` is aborted,
// and throws if `body` is refused, as a proxy may do, since to send that again would not help.
const GONE = Symbol();
async function post(path, query = {}, { body, signal } = {}) {
  while (!signal?.aborted) {
    let refused = false;
    try {
      const options = { method: "POST", body, signal: signal ?? AbortSignal.timeout(ANSWER_MS) };
      const response = await fetch(address(`${path}?${new URLSearchParams(query)}`), options);
      if (response.ok || response.status === 410) {
        const answer = response.ok ? await response.json() : GONE;
        delete page.notices.connection;
        return answer;
      }
      refused = body && response.status <= 500;
    } catch {
      if (signal?.aborted) return;
    }
    if (refused) throw new Error(`${path} was refused`);
    page.notices.connection = OFFLINE;
    draw();
    await pause(RETRY_MS);
  }
}

// Takes a new visit in place of the one with this key, unless that is already done.
function renew(key, deleted = false) {
  if (key !== page.key) return renewal;
  renewal ??= post("visits", { deleted, lost: memory.tryonHolds ? key : "" }).then((state) => {
    memory.tryonKey = page.key = state.key;
    page.state = state;
    renewal = null;
    accept(state);
  });
  return renewal;
}

function accept(state) {
  if (state.version >= page.state.version) page.state = state;
  memory.tryonHolds = page.state.holds ? "yes" : "";
  draw();
  if (page.shown !== stamp()) page.gradio.show();
}

// Asks the visit, and asks a new one if that has ended.
async function ask(path, query, options) {
  while (!options?.signal?.aborted) {
    const key = page.key;
    const answer = key ? await post(`visits/${key}/${path}`, query, options) : GONE;
    if (answer === GONE) await (deleting ?? renew(key));
    else if (answer && key === page.key) return accept(answer);
  }
}

// In the order of the clicks.
const inTurn = (work) => (commands = commands.then(work));
const command = (path, query) => inTurn(() => ask(path, query));

let polling = null;
function poll() {
  clearTimeout(timer);
  polling ??= ask("poll").then(() => {
    polling = null;
    const waiting = page.state.status || page.starting || page.shown !== stamp();
    timer = setTimeout(poll, waiting ? POLL_MS.running : POLL_MS.idle);
  });
  return polling;
}

let deleting = null;
function deleteAll() {
  for (const slot of page.sending.keys()) abortUpload(slot);
  page.deletions += 1;
  page.stopped = true;
  page.gradio.fresh();
  inTurn(async () => {
    const key = page.key;
    await (deleting = post(`visits/${key || "none"}/delete`).then(() => renew(key, true)));
    deleting = null;
  });
}

// A run waits for the photos that were chosen before its click. Returns what names the click to the server.
async function starting(tab) {
  const [number, deletions] = [nextNumber(), page.deletions];
  page.starting += 1;
  page.stopped = false;
  delete page.notices.click;
  draw();
  reveal({ "try-on": "#results", compare: "#compared", noise: "#noises" }[tab]);
  await Promise.all([...page.sending.values()].map((upload) => upload.done));
  await command("poll");
  memory.tryonStarting = "yes";
  return `${deletions === page.deletions ? page.key : ""}:${number}`;
}

async function started(reached) {
  delete memory.tryonStarting;
  if (!reached) page.notices.click = NOT_STARTED;
  await command("poll");
  page.starting = Math.max(0, page.starting - 1);
  draw();
  poll();
}

function stop() {
  page.stopped = true;
  command("stop", { number: nextNumber() });
}

window.tryon = {
  stamp,
  starting,
  started,
  draw: () => draw(),
  keep: () => void keepOutfit(),
  connect(gradio) {
    page.gradio = gradio;
    poll().then(followLink);
  },
  changed() {
    page.edits += 1;
    poll();
  },
  shown(shown) {
    page.shown = shown;
  },
};

addEventListener("pagehide", () => navigator.sendBeacon(address(`visits/${page.key}/leave`)));
document.addEventListener("visibilitychange", () => page.gradio && !document.hidden && poll());
