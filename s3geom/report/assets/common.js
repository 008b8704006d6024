// What the plots and the tables share. Users' text reaches the page only as text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const labels = new Map(data.labels);

// All that the reader has chosen. It is the query of the page's address, and nothing else holds it.
let state = new URLSearchParams(location.search);

const known = (value) => value !== null && value !== undefined;
const isVisible = ({ toggles }) => !toggles?.some((name) => state.getAll("hide").includes(name));

function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Three decimals, or three digits of a very small or large number, as in the findings.
function shown(value) {
  if (!known(value)) return "–";
  const size = Math.abs(value);
  if (size === 0 || (size >= 0.1 && size < 10)) return value.toFixed(3);
  return size >= 10 && size < 1e6 ? value.toFixed(1) : value.toPrecision(3);
}

// What is said under or after a value.
function smallPrint({ low, high, chance, p, seeds, further = [] }) {
  return [
    known(low) && known(high) && `${shown(low)} to ${shown(high)}`,
    known(chance) && `chance ${shown(chance)}`,
    known(p) && `adjusted p ${p.toPrecision(2)}`,
    seeds && `seeds ${seeds.map(shown).join(", ")}`,
    ...further.map(([what, number]) => `${what} ${shown(number)}`),
  ].filter(Boolean);
}

// Lines of at most this many letters, unless one word has more.
const wrapped = (text, letters) => text.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S+`, "g")) ?? [];

function download(name, extension, blob) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = `${name.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 80) || "plot"}.${extension}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const references = data.differences.layers.slice(0, data.differences.references);

// The upstream and layer that values are shown as differences from, or null.
// Without a layer, each layer is compared with the one of the same number.
function reference() {
  const upstream = state.get("from");
  const layers = references.filter(([name]) => name === upstream).map(([, layer]) => layer);
  if (!layers.length) return null;
  const layer = layers.length === 1 ? layers[0] : layers.find((each) => String(each) === state.get("from.layer"));
  const name = `${labels.get(upstream)}, ${known(layer) ? `layer ${layer}` : "at the same layer"}`;
  return { upstream, layer, layers, name };
}

const layerNumbers = new Map(data.differences.layers.map(([upstream, layer], index) => [`${layer} ${upstream}`, index]));
const comparisons = new Map(data.differences.metrics);

// One layer's value less the reference's. difference_data.py says how the margins and p are laid out.
function difference(metric, upstream, layer, from) {
  const { values, statuses, drifts, margins, p } = comparisons.get(metric) ?? {};
  const own = layerNumbers.get(`${layer} ${upstream}`), other = layerNumbers.get(`${from.layer ?? layer} ${from.upstream}`);
  if (!known(values?.[own]) || !known(values[other])) return {};
  const value = values[own] - values[other];
  if (!Number.isFinite(value)) return {};
  const drifted = own !== other && drifts?.[own] + drifts?.[other] > 1 ? "approximate" : "";
  const status = [...new Set(`${statuses[own]} ${statuses[other]} ${drifted}`.split(" "))].filter(Boolean).join(" ");
  const ofPair = (rows) => rows?.[Math.min(own, other)][Math.abs(own - other) - 1], margin = ofPair(margins);
  return known(margin) ? { value, status, low: value - margin, high: value + margin, p: ofPair(p) } : { value, status };
}
