// The cards. Each holds a Vega-Lite chart, and adds pointing, the keyboard, zooming and saving.
const tip = document.getElementById("tip");
const MOST_TIP_ROWS = 20;
const ZOOM = { name: "zoom", bind: "scales", select: { type: "interval", zoom: "wheel![event.ctrlKey]" } };
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const withVisibleRows = (spec) => ({ ...spec, data: { values: spec.data.values.filter(isVisible) } });
const ERRORS_ONLY = 1;
const EMBEDDING = { mode: "vega-lite", renderer: "svg", actions: false, tooltip: () => {}, hover: false, defaultStyle: false, logLevel: ERRORS_ONLY };
const embed = async (node, spec) => (await vegaEmbed(node, { ...spec, config: data.config }, EMBEDDING)).view;

// The card as the reader has chosen to see it.
function chosen(card) {
  const spec = structuredClone(withVisibleRows(card.spec)), notes = [card.subtitle];
  let legend = card.legend && withVisibleRows(card.legend);
  const from = reference(), { metric, across } = card.about;
  if (across === "layer" && (state.get("axis") ?? data.axis) === "relative") {
    const [field, axis] = data.axes.relative;
    Object.assign(spec.encoding.x, { field, axis });
    notes.push(data.depthNote);
  }
  if (across === "layer" && from) {
    const rows = spec.data.values.filter((row) => known(row.upstream));
    // A baseline is a level across the plot only if the reference is the same at every layer.
    const compared = rows.map(({ value, low, high, chance, seeds, ...row }) => (
      { ...row, ...difference(metric, row.upstream, row.x, from), is_difference: true, is_level: row.is_level && known(from.layer) }
    ));
    const zero = { line: -1, value: 0, is_level: true, colour: data.config.title.subtitleColor, dash: "trained", width: 0.8 };
    spec.data.values = [zero, ...compared];
    legend.data.values = legend.data.values.filter((entry) => !entry.not_in_differences);
    const unpaired = compared.some((row) => known(row.low)) ? "" : " There are no paired intervals.";
    notes.unshift(`Difference from ${from.name}.${unpaired}`);
  }
  return { ...card, spec, legend, subtitle: notes.filter(Boolean).join(" ") };
}

// For each kind of chart, the lines of [text, colour, is pointed at] that describe one of its rows.
const TIPS = {
  lines(row, { spec, about }, rows) {
    const { field, axis } = spec.encoding.x;
    const near = rows.filter((other) => other[field] === row[field]);
    near.sort((a, b) => Math.abs(a.value - row.value) - Math.abs(b.value - row.value));
    const listed = near.slice(0, MOST_TIP_ROWS).sort((a, b) => b.value - a.value).map((each) => {
      const name = field === "x" ? each.name : `${each.name}, layer ${each.x}`;
      const more = [...smallPrint(each), each.status].filter(Boolean).join("; ");
      return [`${name}: ${shown(each.value)} ${about.unit}`.trim() + (more && ` (${more})`), each.colour, each === row];
    });
    return [[`${axis.title} ${field === "x" ? row.x : row[field].toFixed(2)}`], ...listed];
  },
  scatter: (row, { about }) => [
    [`${row.name}, layer ${row.layer} ${row.status}`, row.colour],
    [`${about.x}: ${shown(row.across)}`],
    [`${about.y}: ${shown(row.up)}`],
  ],
  residuals: (row) => [[`${percent(row.x)} removed, ${percent(row.y)} left`]],
  centroids: (row) => [[row.name]],
  heatmap: ({ row, column, share }, { about: { x, y, what, classes } }) => [
    [`${y} ${classes?.[row - 1] ?? row}, ${x} ${classes?.[column - 1] ?? column}`],
    [known(share) ? `${what}: ${share.toFixed(3)}` : "not tested"],
  ],
};

function hideTip() {
  document.querySelector(".pointed")?.classList.remove("pointed");
  tip.hidden = true;
}

function showTip(mark, lines) {
  hideTip();
  mark.classList.add("pointed");
  tip.replaceChildren();
  for (const [text, colour, own] of lines) {
    const line = add(tip, "div", own ? { class: "own" } : {});
    if (colour) add(line, "i").style.background = colour;
    line.append(text);
  }
  Object.assign(tip.style, { left: 0, top: 0 });
  tip.hidden = false;
  const { width, height } = tip.getBoundingClientRect(), { x, y } = mark.getBoundingClientRect();
  const place = (at, size, room) => `${Math.max(4, at + 20 + size < room ? at + 20 : at - 14 - size)}px`;
  tip.style.left = place(x, width, document.documentElement.clientWidth);
  tip.style.top = place(y, height, innerHeight);
}

// The pointer picks the nearest mark. Left and right step along a line or row, up and down between them.
function makeReadable(plot, card) {
  const rowOf = (mark) => mark.__data__.datum;
  const marks = () => [...plot.querySelectorAll("path")].filter((mark) => mark.__data__?.tooltip);
  const describe = (mark, all) => mark && showTip(mark, TIPS[card.kind](rowOf(mark), card, all.map(rowOf)));
  const nearest = (among, x, y) => among
    .map((mark) => [mark, mark.getBoundingClientRect()])
    .map(([mark, box]) => [mark, Math.hypot(box.x + box.width / 2 - x, box.y + box.height / 2 - y)])
    .reduce((a, b) => (b[1] < a[1] ? b : a), [null, Infinity])[0];
  plot.onpointermove = plot.onpointerdown = ({ target, clientX, clientY }) => {
    const all = marks();
    describe(all.includes(target) ? target : nearest(all, clientX, clientY), all);
  };
  plot.onpointerleave = plot.onblur = hideTip;
  plot.onkeydown = (event) => {
    if (event.key === "Escape") hideTip();
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const all = marks(), current = plot.querySelector(".pointed");
    if (!current) return describe(all[0], all);
    if (["ArrowLeft", "ArrowRight"].includes(event.key)) return describe(all[all.indexOf(current) + step], all);
    const group = (mark) => rowOf(mark).line ?? rowOf(mark).row ?? rowOf(mark).name;
    const groups = [...new Set(all.map(group))], next = groups[groups.indexOf(group(current)) + step];
    const box = current.getBoundingClientRect();
    describe(nearest(all.filter((mark) => group(mark) === next), box.x + box.width / 2, box.y), all);
  };
}

// The chart as it is shown, on white, with its title, its legend and the run's caveats.
async function save(card, view, format) {
  const spec = structuredClone(card.spec);
  if (card.kind !== "heatmap") {
    for (const side of "xy") spec.encoding[side].scale = { domain: view.scale(side).domain(), nice: false, zero: false };
    for (const layer of spec.layer) layer.mark.clip = true;
  }
  const subtitle = [card.subtitle, ...data.caveats].flatMap((text) => wrapped(text, 59));
  const literal = (text) => `${text} `; // as in charts.py
  const whole = { title: { text: literal(card.title), subtitle: subtitle.map(literal) }, vconcat: [spec, card.legend].filter(Boolean) };
  const image = await embed(document.createElement("div"), whole);
  if (format === "svg") {
    download(`${card.title} ${card.subtitle}`, format, new Blob([await image.toSVG()], { type: "image/svg+xml" }));
  } else {
    (await image.toCanvas(4)).toBlob((blob) => download(`${card.title} ${card.subtitle}`, format, blob));
  }
}

async function drawCard(figure, card) {
  figure.view?.finalize();
  figure.replaceChildren();
  figure.classList.toggle("wide", card.spec.width > 320);
  const buttons = add(figure, "span", { class: "save" });
  add(add(figure, "h3"), "a", { href: `#${figure.id}` }, card.title);
  add(figure, "div", { class: "subtitle" }, card.subtitle);
  const name = `${card.title}. ${card.subtitle} The arrow keys read its values.`;
  const plot = add(figure, "div", { class: "plot", tabindex: 0, role: "application", "aria-label": name });
  add(figure, "figcaption", {}, card.caption);
  const spec = structuredClone(card.spec);
  if (spec.layer) spec.layer.at(-1).params = [ZOOM];
  for (const format of ["svg", "png"]) {
    const button = add(buttons, "button", { type: "button", title: `Save as ${format.toUpperCase()}` }, format.toUpperCase());
    button.onclick = () => save(card, figure.view, format);
  }
  makeReadable(plot, card);
  figure.view = await embed(add(plot, "div"), spec);
}

// The jobs that bring a section's cards up to date. A card that has not changed is left as it is.
function cardJobs(section, cards) {
  const holder = document.querySelector(`#${section} .cards`);
  while (holder?.children.length > cards.length) holder.lastChild.remove();
  return cards.map(chosen).flatMap((card, index) => {
    const figure = holder.children[index] ?? add(holder, "figure", { id: `${section}-${index + 1}` });
    const content = JSON.stringify(card);
    if (figure.content === content) return [];
    const draw = () => {
      figure.content = content;
      return drawCard(figure, card);
    };
    return [{ figure, draw }];
  });
}
