// The tables: filtering, sorting, drawing and saving. tables.py says what rows and cells hold.
const COLUMN_WIDTH = 125, PRINTED_COLUMNS = 8;
const LATEX_COLUMNS = 6, LATEX_ROWS = 12;
const isValue = (cell) => known(cell) && typeof cell === "object";

// A filter is a list of alternatives with commas between them. Each is words that must all match.
function passes(filter, matches) {
  const alternatives = (filter ?? "").toLowerCase().split(",").map((part) => part.match(/\S+/g)).filter(Boolean);
  return !alternatives.length || alternatives.some((words) => words.every(matches));
}

// Rows without a number go last, whichever way the column is sorted.
function compareCells(first, second, sign) {
  if (typeof first === "string") return sign * first.localeCompare(second, "en", { numeric: true });
  const [a, b] = [first, second].map((cell) => (isValue(cell) ? cell.value : cell) ?? NaN);
  return Number.isNaN(a) - Number.isNaN(b) || sign * Math.sign(a - b) || 0;
}

// The table as the reader has chosen to see it. A row is a list of cells.
function chosenTable(name) {
  const table = data.tables[name], { keys } = table, from = name === "values" && reference();
  const places = [...table.columns.keys()].filter((index) => {
    const text = `${table.columns[index].title} ${table.columns[index].name}`.toLowerCase();
    return index < keys || passes(state.get(`${name}.columns`), (word) => text.includes(word));
  });
  const names = (cell, word) => (/^\d+$/.test(word) ? String(cell) === word : String(cell).toLowerCase().includes(word));
  const rows = table.rows
    .filter(isVisible)
    .filter(({ cells }) => passes(state.get(`${name}.rows`), (word) => cells.slice(0, keys).some((cell) => names(cell, word))))
    .map(({ cells, upstream, layer }) => cells.map((cell, index) => (
      from && isValue(cell) ? difference(table.columns[index].name, upstream, layer, from) : cell
    )));
  const sorted = table.columns.findIndex((column) => column.name === state.get(`${name}.sort`));
  const sign = state.has(`${name}.descending`) ? -1 : 1;
  if (sorted >= 0) rows.sort((a, b) => compareCells(a[sorted], b[sorted], sign));
  return {
    keys,
    columns: places.map((index) => table.columns[index]),
    rows: rows.map((cells) => places.map((index) => cells[index])),
    from: from?.name,
    note: from ? `Each value is the difference from ${from.name}.` : "",
  };
}

// Stretches of at most this many items, as even as they can be.
function chunks(items, most) {
  const count = Math.ceil(items.length / most) || 1, size = Math.ceil(items.length / count);
  return Array.from({ length: count }, (_, index) => items.slice(index * size, (index + 1) * size));
}

// The numbers of the columns in each block. Every block starts with the columns that name a row.
function blocks({ columns, keys }, most) {
  const all = [...columns.keys()];
  return chunks(all.slice(keys), Math.max(most - keys, 1)).map((own) => [...all.slice(0, keys), ...own]);
}

function drawCell(row, cell, isKey) {
  if (!isValue(cell)) return add(row, isKey ? "th" : "td", isKey ? { scope: "row" } : {}, cell ?? "");
  const node = add(row, "td", cell.best ? { class: "best" } : {}, shown(cell.value));
  for (const text of smallPrint(cell)) add(node, "small", {}, text);
  if (cell.status) add(add(node, "small"), "span", { class: "flag" }, cell.status);
}

function drawTable(name, printing) {
  const holder = document.querySelector(`#${name} .blocks`), table = chosenTable(name), whole = data.tables[name];
  const counts = `${table.rows.length} of ${whole.rows.length} rows, and ${table.columns.length} of ${whole.columns.length} columns.`;
  const parts = blocks(table, printing ? PRINTED_COLUMNS : Math.floor(document.querySelector("main").clientWidth / COLUMN_WIDTH));
  const split = parts.length > 1 ? `They are in ${parts.length} blocks, one below the other.` : "";
  document.querySelector(`#${name} .count`).textContent = `${counts} ${split} ${table.note}`;
  const focused = holder.contains(document.activeElement) && [...holder.querySelectorAll("button")].indexOf(document.activeElement);
  holder.replaceChildren();
  for (const places of parts) {
    const node = add(add(holder, "div", { class: "scroll", tabindex: 0 }), "table");
    const head = add(add(node, "thead"), "tr"), body = add(node, "tbody");
    for (const column of places.map((index) => table.columns[index])) {
      const heading = add(head, "th", { scope: "col" });
      const isSorted = state.get(`${name}.sort`) === column.name, descending = state.has(`${name}.descending`);
      if (isSorted) heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
      // A button would be blank where the heading is repeated on a later sheet.
      add(heading, printing ? "span" : "button", {}, column.title).onclick = () => (
        choose({ [`${name}.sort`]: column.name, [`${name}.descending`]: isSorted && !descending ? "yes" : "" })
      );
    }
    for (const cells of table.rows) {
      const row = add(body, "tr");
      for (const index of places) drawCell(row, cells[index], index < table.keys);
    }
    node.copied = { from: table.from, columns: places.map((index) => table.columns[index]), rows: table.rows.map((cells) => places.map((index) => cells[index])) };
  }
  if (focused !== false) holder.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
}

// Text for a spreadsheet, with every digit. A value's interval, chance and flags get columns of their own.
function delimited({ columns, rows, from }, delimiter) {
  const fields = columns.flatMap(({ title }, index) => {
    const parts = ["low", "high", "chance", "p", "seeds", "status"].filter((part) => rows.some((cells) => (cells[index]?.[part] ?? "") !== ""));
    const own = [title, (cells) => (isValue(cells[index]) ? cells[index].value : cells[index])];
    return [own, ...parts.map((part) => [`${title}: ${part === "p" ? "adjusted p" : part}`, (cells) => cells[index]?.[part]])];
  });
  if (from) fields.push(["Difference from", () => from]);
  const formula = new RegExp(`^${data.formula}`);
  const field = (cell) => {
    if (typeof cell === "number" || !known(cell)) return cell ?? "";
    const text = Array.isArray(cell) ? cell.join(" ") : cell, safe = formula.test(text) ? `'${text}` : text;
    return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
  };
  const lines = [fields.map(([title]) => title), ...rows.map((cells) => fields.map(([, get]) => get(cells)))];
  return lines.map((line) => `${line.map(field).join(delimiter)}\n`).join("");
}

function latex(table) {
  const { escapes, marks, letters } = data.latex;
  const text = (name) => [...String(name)].map((letter) => escapes[letter.codePointAt(0)] ?? letter).join("");
  const number = (value) => shown(value).replace(/e\+?(-?\d+)/, "\\times10^{$1}");
  const heading = ({ title }) => `\\shortstack{${wrapped(title, letters).map(text).join("\\\\")}}`;
  const cellText = (cell) => {
    if (!isValue(cell)) return text(cell ?? "");
    if (!known(cell.value)) return "--";
    const flags = Object.keys(marks).filter((flag) => cell.status?.includes(flag)).map((flag) => marks[flag]);
    const small = [
      known(cell.low) && `$[${number(cell.low)}, ${number(cell.high)}]$`,
      known(cell.chance) && `chance $${number(cell.chance)}$`,
      known(cell.p) && `$p = ${number(cell.p)}$`,
    ].filter(Boolean).map((line) => `\\\\{\\scriptsize ${line}}`);
    const value = `$${cell.best ? "\\mathbf" : ""}{${number(cell.value)}}^{${flags.join("")}}$`;
    return `\\begin{tabular}[t]{@{}c@{}}${value}${small.join("")}\\end{tabular}`;
  };
  const used = Object.keys(marks).filter((flag) => table.rows.flat().some((cell) => cell?.status?.includes(flag)));
  const intervals = table.rows.flat().some((cell) => known(cell?.low)) ? "Brackets give 95% intervals." : "";
  const adjusted = table.rows.flat().some((cell) => known(cell?.p)) ? "p has Holm's correction for all pairs of layers." : "";
  const caption = [...[table.note, intervals, adjusted, ...data.caveats].map(text), ...used.map((flag) => `$${marks[flag]}$: ${flag}.`)];
  const floats = blocks(table, table.keys + LATEX_COLUMNS).flatMap((places) => chunks(table.rows, LATEX_ROWS).map((rows) => {
    const line = (cells, form) => `${places.map((index) => form(cells[index])).join(" & ")} \\\\`;
    return [
      `\\begin{table*}\\centering\\caption{${caption.filter(Boolean).join(" ")}}`,
      `\\smallskip\\sbox0{\\begin{tabular}{l${"c".repeat(places.length - 1)}}`,
      "\\toprule", line(table.columns, heading), "\\midrule", ...rows.map((cells) => line(cells, cellText)), "\\bottomrule",
      "\\end{tabular}}",
      "\\ifdim\\wd0>\\linewidth\\resizebox{\\linewidth}{!}{\\usebox0}\\else\\usebox0\\fi",
      "\\end{table*}",
    ].join("\n");
  }));
  return `% Needs \\usepackage{booktabs,graphicx}.\n${floats.join("\n")}\n`;
}

function saveTable(name, format) {
  const table = chosenTable(name);
  // The byte order mark tells Excel that the text is UTF-8.
  download(`${name} ${table.note}`, format, new Blob([format === "csv" ? `\ufeff${delimited(table, ",")}` : latex(table)]));
}

// A browser would put each line of a cell in a row of its own, so selected rows are copied whole instead.
function copyRows(event) {
  const selection = getSelection(), isSelected = (node) => selection.containsNode(node, true);
  const tables = [...document.querySelectorAll(".blocks table")].filter((node) => node.checkVisibility() && isSelected(node));
  const holder = tables[0]?.closest("section");
  if (!holder?.contains(selection.anchorNode) || !holder.contains(selection.focusNode)) return;
  if (tables.flatMap((node) => [...node.querySelectorAll("th, td")]).filter(isSelected).length < 2) return;
  const texts = tables.map(({ copied, tBodies }) => (
    delimited({ ...copied, rows: copied.rows.filter((_, index) => isSelected(tBodies[0].rows[index])) }, "\t")
  ));
  event.clipboardData.setData("text/plain", texts.join("\n"));
  event.preventDefault();
}
