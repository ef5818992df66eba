"use strict";
// Every text is set as text, never as markup. Embedded data are parsed when first needed.

const MOST_MATCHES = 12;
const MOST_OPEN_MOVES = 3;
const [SHOWN, PARTLY_HIDDEN, HIDDEN] = [0, 1, 2];
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const dataOf = (node) => (node.parsed ??= JSON.parse(node.querySelector(":scope > script").text));
const written = (number) => number.toLocaleString("en");
const finder = document.querySelector("#find");
const directory = finder ? dataOf(finder) : { providers: [], filters: {} };

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// The address holds the chosen provider, and the value of each attribute that filters the tables.

const choices = () => new URLSearchParams(location.hash.slice(1));
const filterKey = (name) => `where.${name}`;

function addressWith(name, value) {
  const next = new URLSearchParams([...choices()].filter(([key, kept]) => kept && key !== name));
  if (value) next.set(name, value);
  return `#${next}`;
}

function linkTo(owner, ...children) {
  return make("a", { href: addressWith("provider", directory.providers[owner].key) }, ...children);
}

// Words match by their beginnings, whatever their case or accents, so "male" is not in "female".

function wordsOf(text) {
  const plain = text.normalize("NFD").replace(/[\p{M}'’]/gu, "").toLowerCase();
  return plain.match(/[\p{L}\p{N}]+/gu) ?? plain.split(/\s+/).filter(Boolean);
}

const indexed = (text) => ` ${wordsOf(text).flatMap((w) => [w, w.replace(/^0+/, "")]).join(" ")} `;
const indexOf = (provider) => (provider.words ??= indexed(`${provider.name} ${provider.about}`));

// Tables

function textOf({ blanks }, { texts, codes }, row) {
  return texts[codes[row]] ?? blanks[codes[row] - texts.length];
}

function cellOf(table, column, row, tag = "td") {
  const { kind, texts, codes } = column;
  const text = textOf(table, column, row);
  const content = kind === "provider" && finder ? linkTo(table.owners[0][row], text) : text;
  const blank = codes[row] >= texts.length;
  const cell = make(tag, { className: blank ? `${kind} blank` : kind }, content);
  if (kind === "flag" && !blank) cell.dataset.flag = text;
  return cell;
}

function linesOf(table, columns, rows) {
  return rows.map((row) => make("tr", {}, ...columns.map((column) => cellOf(table, column, row))));
}

// Only a page of rows is ever in the document.
function enliven(grid) {
  const table = dataOf(grid);
  const { columns, owners, page, printed } = table;
  const tools = grid.querySelector(".tools");
  const search = grid.querySelector("input");
  const status = grid.querySelector("[role=status]");
  const [previous, next] = all(".pager button", grid);
  const headers = all("th", grid);
  const every = columns[0].codes.map((_, row) => row);
  const filters = Object.entries(tools && owners.length ? directory.filters : {})
    .map(([name, values]) => ({ name, values, known: new Set(owners[0].map((o) => values[o])) }))
    .filter(({ known }) => known.delete("") + known.size > 1);
  let [sorted, rows, first, asked] = [every, every, 0, []];

  function show(start, length) {
    const lines = linesOf(table, columns, rows.slice(start, start + length));
    grid.querySelector("tbody").replaceChildren(...lines);
    const matching = asked.length ? ` that match ${asked.join(" and ")}` : "";
    const range = `${written(start + 1)} to ${written(start + lines.length)}`;
    if (!rows.length) status.textContent = `No rows${matching}`;
    else if (lines.length === every.length) status.textContent = "";
    else status.textContent = `Rows ${range} of ${written(rows.length)}${matching}`;
    previous.hidden = next.hidden = rows.length <= page;
    previous.disabled = start === 0;
    next.disabled = start + length >= rows.length;
  }

  const turnTo = (start) => show((first = start), page);

  function filter() {
    const named = columns.filter(({ kind }) => kind !== "number" && kind !== "interval");
    const query = search?.value.trim() ?? "";
    [rows, asked] = [sorted, query ? [`“${query}”`] : []];
    for (const word of wordsOf(query)) {
      const hits = named.map((column) =>
        (column.words ??= column.texts.map(indexed)).map((words) => words.includes(` ${word}`)),
      );
      rows = rows.filter((row) => named.some(({ codes }, place) => hits[place][codes[row]]));
    }
    for (const { name, values, menu } of filters) {
      const value = (menu.value = choices().get(filterKey(name)) ?? "");
      if (!value) continue;
      rows = rows.filter((row) => values[owners[0][row]] === value);
      asked.push(`${name} “${value}”`);
    }
    turnTo(0);
  }

  function sortBy(header, { texts, codes }) {
    const down = header.getAttribute("aria-sort") === "ascending";
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", down ? "descending" : "ascending");
    // Blanks come last either way.
    const key = codes.map((code) => (down && code < texts.length ? -code : code));
    sorted = [...every].sort((one, other) => key[one] - key[other]);
    filter();
  }

  for (const [place, header] of every.length > 1 ? headers.entries() : []) {
    header.append(make("button", {}, ...header.childNodes));
    header.onclick = () => sortBy(header, columns[place]);
  }
  for (const each of filters) {
    const values = [...each.known].sort(new Intl.Collator("en", { numeric: true }).compare);
    const options = [new Option(`Any ${each.name}`, ""), ...values.map((v) => new Option(v, v))];
    each.menu = tools.appendChild(make("select", { ariaLabel: each.name }, ...options));
    each.menu.onchange = () => (location.hash = addressWith(filterKey(each.name), each.menu.value));
  }
  if (tools) [tools.hidden, search.oninput] = [false, filter];
  previous.onclick = () => turnTo(first - page);
  next.onclick = () => turnTo(first + page);
  addEventListener("hashchange", filter);
  addEventListener("afterprint", () => turnTo(first));
  filter();
  return () => show(0, printed);
}

// The steps from each observed result of a composite's provider to its estimate

async function movesOf(table, rows, place) {
  const { formats, periods, packed } = table.moves;
  const bytes = Uint8Array.from(atob(packed[place]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const values = new Int32Array(await new Response(stream).arrayBuffer());
  const width = values.length / rows.length;
  const text = (name, own) => {
    const column = table.columns.find((each) => each.name === name);
    return column ? textOf(table, column, rows[own]) : table.blanks[0];
  };
  const fixed = (whole, digits, signDisplay) =>
    (whole / 10 ** digits)
      .toLocaleString("en", { minimumFractionDigits: digits, signDisplay })
      .replace("-", "−");
  const known = (own) => !table.blanks.includes(text("observed", own));
  let opened = 0;

  const lists = rows.map((_, own) => {
    const [state, start, ...moves] = values.subarray(own * width, (own + 1) * width);
    const { places, unit } = formats[own];
    const [name, estimate, kind] = ["stratum", "mean", "shrinkage"].map((each) => text(each, own));
    if (state === HIDDEN) return make("p", { className: "note" }, `${name}: its counts are hidden.`);
    const origin = kind === "imputed" ? "No result of its own, so the population's"
      : known(own) ? "Observed" : "Likely, from a count that the source hides";
    const from = known(own) ? text("observed", own) : fixed(start, places, "auto") + unit;
    const source = (other) => {
      if (other >= rows.length) return `All its results in ${periods[other - rows.length]}`;
      const population = `the population's ${text("population", other)}`;
      if (other !== own) {
        const seen = known(other) ? `${text("observed", other)} against ${population}` : "a range";
        return `${text("stratum", other)}: ${seen}`;
      }
      const pull = kind === "imputed" ? "The spread of the population" : `Drawn towards ${population}`;
      return state === PARTLY_HIDDEN ? `${pull}, and moved by hidden results` : pull;
    };
    const steps = moves.map((move, other) => ({ move, other })).filter(({ move }) => move);
    const size = ({ move, other }) => (other === own ? Infinity : Math.abs(move));
    const largest = Math.max(...moves.map(Math.abs));
    const line = (label, value, ...bar) =>
      make("tr", {}, make("td", {}, label), make("td", { className: "number" }, value), make("td", {}, ...bar));
    const lines = steps.sort((one, other) => size(other) - size(one)).map(({ move, other }) => {
      const bar = make("span");
      bar.style.cssText = `width: ${(50 * Math.abs(move)) / largest}%; margin-${move > 0 ? "left" : "right"}: 50%; margin-${move > 0 ? "right" : "left"}: auto`;
      return line(source(other), fixed(move, places + 1, "always"), bar);
    });
    const open = kind === "nontypical" && opened++ < MOST_OPEN_MOVES;
    const summary = make("summary", {}, make("b", {}, name), `: from ${from} to ${estimate} (${kind})`);
    const body = make("tbody", {}, line(origin, from), ...lines, line("Estimate", estimate));
    return make("details", { open }, summary, make("table", {}, body));
  });
  const note = "Results that go together inform each other. Each step is what one of them adds.";
  const heading = make("h3", {}, "From each observed result to its estimate");
  return make("div", { className: "moves" }, heading, make("p", { className: "note" }, note), ...lists);
}

// A provider's mark lies over a figure, where the figure's own code put that provider.

function mark(figure, owner) {
  const marks = dataOf(figure);
  const own = marks.owner.flatMap((each, row) => (each === owner ? [row] : []));
  const shape = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach((pair) => element.setAttribute(...pair));
    return element;
  };
  const { x, y, lower, upper, observed, joined, height } = marks;
  const layer = shape("svg", { viewBox: `0 0 1000 ${height}` });
  if (joined) layer.append(shape("polyline", { points: own.map((row) => [x[row], y[row]]) }));
  for (const row of own) {
    const dot = (cy, r, name) => layer.append(shape("circle", { cx: x[row], cy, r, class: name }));
    if (lower?.[row] >= 0) layer.append(shape("path", { d: `M${x[row]} ${lower[row]}V${upper[row]}` }));
    dot(y[row], 11, "estimate");
    if (observed?.[row] >= 0) dot(observed[row], 7, "observed");
  }
  figure.querySelector("svg")?.remove();
  figure.querySelector(".frame").append(...(own.length ? [layer] : []));
  const more = joined ? " White dots are its own results on this scale, at the edge if they lie beyond it." : "";
  const key = own.length ? `The yellow dot is ${directory.providers[owner].name}.${more}` : "";
  figure.querySelector("b").textContent = key;
  return own.length;
}

// The card gathers a provider's rows from the page's own tables.

function partOf(grid, owner) {
  const table = dataOf(grid);
  const depth = table.owners.findIndex((owners) => owners.includes(owner));
  if (depth < 0) return [];
  const rows = table.owners[depth].flatMap((each, row) => (each === owner ? [row] : []));
  const columns = table.columns.filter(
    ({ kind, name }) => (depth || kind !== "provider") && !Object.hasOwn(directory.filters, name),
  );
  const heading = make("h3", {}, depth ? `${grid.querySelector("summary").textContent} here` : table.part);
  const note = all(".note", grid).map((each) => each.cloneNode(true));
  const moves = table.moves ? [movesOf(table, rows, owner)] : [];
  if (rows.length === 1 && !depth) {
    const facts = columns
      .filter((column) => textOf(table, column, rows[0]) !== table.blanks[0])
      .map((c) => make("div", {}, make("dt", {}, c.header), cellOf(table, c, rows[0], "dd")));
    return facts.length ? [heading, ...note, make("dl", { className: "facts" }, ...facts), ...moves] : [];
  }
  const headers = columns.map(({ kind, header }) => make("th", { className: kind }, header));
  const head = make("thead", {}, make("tr", {}, ...headers));
  const body = make("tbody", {}, ...linesOf(table, columns, rows));
  return [heading, ...note, make("div", { className: "scroll" }, make("table", {}, head, body)), ...moves];
}

async function showCard() {
  const card = document.querySelector("#card");
  const key = choices().get("provider");
  if (key === card.key) return;
  card.key = key;
  const owner = directory.providers.findIndex((provider) => provider.key === key);
  const figures = all("section > figure:has(script)").filter((figure) => mark(figure, owner));
  card.hidden = true;
  if (owner < 0) return;
  const { name, about, flag, said } = directory.providers[owner];
  const [verdict, ...rest] = said.map((place) => make("p", {}, directory.texts[place]));
  if (flag) [verdict.className, verdict.dataset.flag] = ["flag", flag];
  const printCard = () => (document.body.classList.add("card-only"), print());
  const close = () => (location.hash = addressWith("provider", ""));
  const actions = [["Print this card", printCard], ["Close", close]]
    .map(([label, onclick]) => make("button", { onclick }, label));
  const partsIn = (section) => [
    ...all(".owned", section).flatMap((grid) => partOf(grid, owner)),
    ...figures.filter((figure) => section.contains(figure)).map((each) => each.cloneNode(true)),
  ];
  const parts = await Promise.all(all("main > section").flatMap(partsIn));
  if (key !== card.key) return;
  card.replaceChildren(
    make("div", { className: "actions" }, ...actions),
    make("h2", {}, name),
    make("p", { className: "note" }, about),
    verdict,
    ...rest,
    ...parts,
  );
  card.hidden = false;
  all(".matches, :scope > [role=status]", finder).forEach((each) => each.replaceChildren());
  card.focus({ preventScroll: true });
  finder.scrollIntoView();
}

function find(query) {
  const words = wordsOf(query);
  const matching = (end) =>
    directory.providers.flatMap((provider, owner) =>
      words.length && words.every((word) => indexOf(provider).includes(` ${word}${end}`)) ? [owner] : [],
    );
  const found = [...new Set([...matching(" "), ...matching("")])]; // whole words first
  const items = found.slice(0, MOST_MATCHES).map((owner) => {
    const { name, about, flag } = directory.providers[owner];
    const verdict = make("span", { className: "flag" }, flag);
    if (flag) verdict.dataset.flag = flag;
    return make("li", {}, linkTo(owner, name, make("span", {}, about), verdict));
  });
  finder.querySelector(".matches").replaceChildren(...items);
  const more = found.length > MOST_MATCHES ? `The first ${MOST_MATCHES} of ${written(found.length)}. Add a word to narrow them.` : "";
  finder.querySelector("[role=status]").textContent =
    words.length && !found.length ? `Nothing matches “${query.trim()}”.` : more;
}

const ready = (grid) => (grid.forPrint ??= enliven(grid));
for (const grid of all(".grid")) {
  if (grid.open) ready(grid);
  grid.addEventListener("toggle", () => ready(grid));
}
// Paper has no buttons, so every table unfolds and says how many of its rows it shows.
addEventListener("beforeprint", () => all(".grid").forEach((grid) => ready(grid)()));
addEventListener("afterprint", () => document.body.classList.remove("card-only"));
for (const link of all("nav a")) {
  link.onclick = (event) => {
    event.preventDefault(); // the address keeps the choices
    document.querySelector(link.hash).scrollIntoView();
  };
}
if (finder) {
  const search = finder.querySelector("input");
  finder.hidden = false;
  search.oninput = () => find(search.value);
  search.onkeydown = ({ key }) => key === "Enter" && finder.querySelector(".matches a")?.click();
  addEventListener("hashchange", showCard);
  showCard();
} else {
  for (const grid of all(".explained")) {
    const table = dataOf(grid);
    movesOf(table, [...table.columns[0].codes.keys()], 0).then((moves) => grid.after(moves));
  }
}
