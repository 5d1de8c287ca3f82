// TensorBoard's Map tab: the explorer, with a choice of run and a slider over the epochs.

const RELOAD_MILLISECONDS = 5000;
const FRAME_MILLISECONDS = 250;

// Relative to this module, so that any path prefix works.
const address = (path) => new URL(path, import.meta.url);

async function get(path) {
  const response = await fetch(address(path));
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function load(tag, properties) {
  return new Promise((onload, onerror) =>
    document.head.append(
      Object.assign(document.createElement(tag), properties, { onload, onerror }),
    ),
  );
}

class Tab {
  explorer = new Explorer();
  runs = new Map();
  shown = ""; // the query of the summary that was last asked for
  playing = false;

  constructor() {
    byId("run").onchange = () => this.chooseRun(true);
    byId("epoch").oninput = () => this.showEpoch();
    byId("play").onclick = () => this.play();
    this.say("Loading…");
  }

  say(message) {
    Object.assign(byId("message"), { textContent: message, hidden: !message });
    document.querySelector(".explorer").hidden = Boolean(message);
  }

  async reload() {
    const runs = new Map(Object.entries(await (await get("runs")).json()).sort());
    if (JSON.stringify([...runs]) === JSON.stringify([...this.runs]) && runs.size) return;
    const written = (run) => runs.get(run).at(-1)[2];
    const latest = [...runs.keys()].sort((a, b) => written(b) - written(a))[0];
    const chosen = runs.has(byId("run").value) ? byId("run").value : latest;
    this.runs = runs;
    byId("run").replaceChildren(
      ...[...runs.keys()].map((run) => new Option(run, run, false, run === chosen)),
    );
    if (!runs.size)
      return this.say("No map yet. Pass tfsom.TensorBoard(log_dir) as a callback to a map's fit.");
    // A slider at its end follows a fit that is still running.
    await this.chooseRun(!this.shown || byId("epoch").value === byId("epoch").max);
  }

  chooseRun(atEnd) {
    const slider = byId("epoch");
    slider.max = this.runs.get(byId("run").value).length - 1;
    if (atEnd) slider.value = slider.max;
    return this.showEpoch();
  }

  async showEpoch() {
    const run = byId("run").value;
    const [epoch, tag, time] = this.runs.get(run)[byId("epoch").value];
    const query = String(new URLSearchParams({ run, tag, time }));
    if (query === this.shown) return;
    this.shown = query;
    byId("epoch-number").value = byId("epoch").ariaValueText = epoch + 1;
    try {
      const summary = await (await get(`summary?${query}`)).json();
      if (query !== this.shown) return; // The slider has moved on.
      this.say("");
      this.explorer.show({ ...summary, title: `${run}, epoch ${epoch + 1}` });
    } catch (error) {
      this.say(`This map could not be loaded: ${error.message}`);
    }
  }

  async play() {
    const slider = byId("epoch");
    this.playing = !this.playing && this.runs.size > 0;
    if (this.playing && slider.value === slider.max) slider.value = 0;
    while (this.playing) {
      byId("play").textContent = "Pause";
      await Promise.all([
        this.showEpoch(),
        new Promise((done) => setTimeout(done, FRAME_MILLISECONDS)),
      ]);
      if (slider.value === slider.max) this.playing = false;
      if (this.playing) slider.stepUp();
    }
    byId("play").textContent = "Play";
  }
}

export async function render() {
  document.body.innerHTML = await (await get("explorer.html")).text();
  await load("link", { rel: "stylesheet", href: address("explorer.css") });
  await load("script", { src: address("explorer.js") });
  const tab = new Tab();
  await tab.reload();
  // If the server is gone, the last map stays.
  setInterval(() => tab.reload().catch(console.warn), RELOAD_MILLISECONDS);
}
