// The controls. Each changes the address, and the whole page is then drawn from the address alone.
const tableNames = [...document.querySelectorAll(".table")].map((node) => node.id);
const toggles = [...document.querySelectorAll("#legend button")];
const hasAddress = location.protocol !== "about:"; // a notebook's frame has none
let latestDrawing = 0;

// An empty value removes its key from the address.
function choose(changes) {
  for (const [key, value] of Object.entries(changes)) {
    state.delete(key);
    for (const each of [value].flat().filter((text) => text !== "")) state.append(key, each);
  }
  if (hasAddress) history.replaceState(null, "", `?${state}${location.hash}`);
  draw();
}

// Options are [value, text]. A choice of one is no choice, and is not shown.
function fill(name, options, value, least = 2) {
  const select = document.querySelector(`select[name="${name}"]`);
  select.replaceChildren(...options.map(([key, text]) => new Option(text, key, false, String(key) === String(value))));
  select.disabled = options.length < least;
}

const upstreamOptions = (names) => [...new Set(names)].map((name) => [name, labels.get(name)]);

// The layer to look into. What the address lacks or gets wrong falls back on the first model, and its middle layer.
function insideLayer() {
  const model = (data.inside.find((each) => each.upstream === state.get("model")) ?? data.inside[0]).upstream;
  const layers = data.inside.filter((each) => each.upstream === model);
  const own = layers.find((each) => String(each.layer) === state.get("layer")) ?? layers[layers.length >> 1];
  fill("model", upstreamOptions(data.inside.map((each) => each.upstream)), model, 1);
  fill("layer", layers.map((each) => [each.layer, each.layer]), own.layer, 1);
  return own;
}

function showChoices() {
  for (const button of toggles) button.setAttribute("aria-pressed", isVisible({ toggles: [button.value] }));
  for (const input of document.querySelectorAll("input")) input.value = state.get(input.name) ?? "";
  const from = reference(), models = upstreamOptions(references.map(([name]) => name));
  const layers = from?.layers.length > 1 ? from.layers.map((layer) => [layer, `layer ${layer}`]) : [];
  fill("axis", [["layer", "layer"], ["relative", "relative depth"]], state.get("axis") ?? data.axis);
  fill("from", [["", "nothing"], ...models], from?.upstream);
  fill("from.layer", [["", "the same layer"], ...layers], from?.layer);
}

// Plots in sight are drawn first, and the page can be used while the others follow.
async function draw() {
  const drawing = ++latestDrawing;
  document.body.setAttribute("aria-busy", true);
  hideTip();
  showChoices();
  for (const name of tableNames) drawTable(name, false);
  const sections = Object.entries(data.plots);
  if (data.inside.length) sections.push(["inside", insideLayer().cards]);
  const jobs = sections.flatMap(([section, cards]) => cardJobs(section, cards));
  const distance = ({ figure }) => Math.abs(figure.getBoundingClientRect().top - innerHeight / 3);
  for (const job of jobs.sort((a, b) => distance(a) - distance(b))) {
    await job.draw();
    await pause();
    if (drawing !== latestDrawing) return;
  }
  document.body.setAttribute("aria-busy", false);
}

// Lets the browser handle input. Unlike a timer, a message is not slowed down in a background tab.
function pause() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((resolve) => { port1.onmessage = resolve; });
}

function drawFromAddress() {
  state = new URLSearchParams(location.search);
  return draw();
}

for (const button of toggles) {
  button.onclick = () => {
    const hidden = new Set(state.getAll("hide"));
    if (!hidden.delete(button.value)) hidden.add(button.value);
    choose({ hide: [...hidden] });
  };
}
for (const control of document.querySelectorAll("select, input")) {
  control.oninput = () => choose({ [control.name]: control.value });
}
for (const name of tableNames) {
  for (const button of document.querySelectorAll(`#${name} .controls button`)) button.onclick = () => saveTable(name, button.value);
}
document.getElementById("theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};
document.addEventListener("copy", copyRows);

let folded = [], isPrinting = false;
addEventListener("beforeprint", () => {
  isPrinting = true;
  folded.push(...document.querySelectorAll("details:not([open])"));
  for (const details of folded) details.open = true;
  for (const name of tableNames) drawTable(name, true);
});
addEventListener("afterprint", () => {
  isPrinting = false;
  for (const details of folded.splice(0)) details.open = false;
  for (const name of tableNames) drawTable(name, false);
});
let pageWidth = innerWidth;
addEventListener("resize", () => {
  if (isPrinting || pageWidth === innerWidth) return;
  pageWidth = innerWidth;
  for (const name of tableNames) drawTable(name, false);
});
addEventListener("popstate", drawFromAddress);

// Plots move the page as they appear. So it is then scrolled to where the reader left it, or to what
// the address points to, unless the reader has already begun to use it.
let isInUse = false;
for (const type of ["wheel", "keydown", "pointerdown"]) addEventListener(type, () => { isInUse = true; }, { capture: true });
addEventListener("beforeunload", () => hasAddress && history.replaceState({ top: scrollY }, ""));
await drawFromAddress();
if (!isInUse && history.state) scrollTo(history.state);
else if (!isInUse) document.getElementById(location.hash.slice(1))?.scrollIntoView();
