"use strict";

// Only a page of rows is ever in the document, and every cell is set as text.
function enliven(grid) {
  const { columns, blanks, page, printed } = JSON.parse(grid.querySelector("script").textContent);
  const search = grid.querySelector("input");
  const status = grid.querySelector("[role=status]");
  const [previous, next] = grid.querySelectorAll(".pager button");
  const headers = [...grid.querySelectorAll("th")];
  const all = columns[0].codes.map((_, row) => row);
  const written = (number) => number.toLocaleString("en");
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  let sorted = all;
  let rows = all;
  let first = 0;

  function cell({ kind, texts, codes }, row) {
    const element = document.createElement("td");
    const blank = codes[row] >= texts.length;
    element.className = blank ? `${kind} blank` : kind;
    element.textContent = blank ? blanks[codes[row] - texts.length] : texts[codes[row]];
    if (kind === "flag") element.dataset.flag = element.textContent;
    return element;
  }

  function show(start, length) {
    const lines = rows.slice(start, start + length).map((row) => {
      const line = document.createElement("tr");
      line.append(...columns.map((column) => cell(column, row)));
      return line;
    });
    grid.querySelector("tbody").replaceChildren(...lines);
    const matching = rows.length < all.length ? ` that match “${search.value.trim()}”` : "";
    const range = `${written(start + 1)} to ${written(start + lines.length)}`;
    if (!rows.length) status.textContent = `No rows${matching}`;
    else if (lines.length === all.length) status.textContent = "";
    else status.textContent = `Rows ${range} of ${written(rows.length)}${matching}`;
    previous.hidden = next.hidden = rows.length <= page;
    previous.disabled = start === 0;
    next.disabled = start + length >= rows.length;
  }

  function turnTo(start) {
    first = start;
    show(first, page);
  }

  // A row matches if each word is in one of its labels or its verdict.
  function filter() {
    const named = columns.filter(({ kind }) => kind === "label" || kind === "flag");
    rows = sorted;
    for (const word of plain(search?.value ?? "").split(/\s+/).filter(Boolean)) {
      const hits = named.map((column) =>
        (column.plain ??= column.texts.map(plain)).map((text) => text.includes(word)),
      );
      rows = rows.filter((row) => named.some(({ codes }, place) => hits[place][codes[row]]));
    }
    turnTo(0);
  }

  function sortBy(header, { texts, codes }) {
    const down = header.getAttribute("aria-sort") === "ascending";
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", down ? "descending" : "ascending");
    // Blanks come last either way.
    const key = codes.map((code) => (down && code < texts.length ? -code : code));
    sorted = [...all].sort((one, other) => key[one] - key[other]);
    filter();
  }

  if (all.length > 1) {
    headers.forEach((header, place) => {
      const button = document.createElement("button");
      button.append(...header.childNodes);
      header.append(button);
      header.addEventListener("click", () => sortBy(header, columns[place]));
    });
  }
  if (search) {
    search.hidden = false;
    search.addEventListener("input", filter);
  }
  previous.addEventListener("click", () => turnTo(first - page));
  next.addEventListener("click", () => turnTo(first + page));

  // Paper has no buttons, so short tables unfold and every open one shows all it can.
  let wasOpen = grid.open;
  addEventListener("beforeprint", () => {
    wasOpen = grid.open;
    grid.open ||= all.length <= 4 * page;
    show(0, printed);
  });
  addEventListener("afterprint", () => {
    grid.open = wasOpen;
    turnTo(first);
  });
  turnTo(0);
}

document.querySelectorAll(".grid").forEach(enliven);
