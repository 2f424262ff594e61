// The grid of cases by provider, with its filters and its search. This file also starts the page.

const rowsPerPage = 100;
const mostMarks = 10;
const grid = byId("grid");
let shownRows = [];
let columns = [];
let searchNumber = 0;

const has = (letters) => (row) => row.cells.some((cell) => letters.test(cell.statuses));
const share = ({ statuses }) => statuses.replace(/[^p]/g, "").length / statuses.replace(/[^pf]/g, "").length;
const filters = {
  "all cases": () => true,
  "not all passed": has(/[^p]/),
  "failed": has(/f/),
  "errors": has(/e/),
  "skipped": has(/s/),
  "flaky": has(/p.*f|f.*p/),
  "providers disagree": (row) => new Set(row.cells.map(share).filter(Number.isFinite)).size > 1,
  "all passed": (row) => !has(/[^p]/)(row),
};

function marks(cell) {
  if (cell.statuses.length <= mostMarks) return [...cell.statuses].map((letter) => mark(statusOf[letter]));
  return Object.entries(statusOf).map(([letter, status]) => {
    const count = cell.statuses.split(letter).length - 1;
    return count > 0 && [mark(status), ` ${count} `];
  });
}

function addRows() {
  const body = grid.tBodies[0];
  for (const row of shownRows.slice(body.rows.length, body.rows.length + rowsPerPage)) {
    const cells = new Map(row.cells.map((cell) => [cell.provider, cell]));
    const name = jobs.length > 1 && !byId("job").value ? `${row.job} / ${row.id}` : row.id;
    body.append(el("tr", { onclick: () => openCase(row) },
      el("th", { scope: "row", tabindex: body.rows.length ? -1 : 0 }, name, el("span", { class: "quiet" }, row.preview)),
      columns.map((provider) => el("td", { tabindex: -1 }, cells.has(provider) && marks(cells.get(provider))))));
  }
  byId("more").hidden = body.rows.length === shownRows.length;
}

const textsOf = (value) => (typeof value === "string" ? value : Object.values(value ?? {}).map(textsOf).join("\n"));

// Returns the rows in which some trial has the text, or nothing if another search has begun.
async function search(rows, text) {
  const mine = searchNumber;
  const found = [];
  for (const [i, row] of rows.entries()) {
    let holds = `${row.job} / ${row.id}\n${row.preview}`.toLowerCase().includes(text);
    for (let position = row.first; !holds && position < row.end; position++) {
      holds = textsOf(await trialAt(position)).toLowerCase().includes(text);
    }
    if (mine !== searchNumber) return null;
    if (holds) found.push(row);
    if (i % 500 === 0) put(byId("count"), `Searching, ${Math.floor((100 * i) / rows.length)}%`);
  }
  return found;
}

async function drawGrid() {
  searchNumber++;
  const [job, text] = [byId("job").value, byId("search").value.trim().toLowerCase()];
  const inJob = index.cases.filter((row) => !job || row.job === job);
  let rows = inJob.filter(filters[byId("filter").value]);
  if (text) rows = await search(rows, text);
  if (!rows) return;
  [shownRows, columns] = [rows, ranked(job).map((group) => group.provider)];
  put(byId("count"), (rows.length === inJob.length ? "" : rows.length.toLocaleString("en") + " of ") + counted(inJob.length, "case"));
  put(grid, el("thead", {}, el("tr", {}, ["Case", ...columns].map((title) => el("th", { scope: "col" }, title)))), el("tbody", {}));
  addRows();
}

// The grid is one stop for the Tab key, and the arrow keys move in it.
grid.addEventListener("keydown", (event) => {
  const [down, across] = { ArrowDown: [1, 0], ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowLeft: [0, -1], PageDown: [20, 0], PageUp: [-20, 0] }[event.key] ?? [];
  const { cellIndex, parentElement: row } = event.target;
  if (event.key === "Enter" || event.key === " ") row.click();
  else if (down === undefined) return;
  else {
    const { rows } = grid.tBodies[0];
    if (row.sectionRowIndex + down >= rows.length) addRows();
    rows[Math.max(0, Math.min(row.sectionRowIndex + down, rows.length - 1))].cells[cellIndex + across]?.focus();
  }
  event.preventDefault();
});
grid.addEventListener("focusin", ({ target }) => {
  grid.querySelector('[tabindex="0"]').tabIndex = -1;
  target.tabIndex = 0;
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || dialog.open || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  grid.querySelector('[tabindex="0"]')?.focus();
});

function draw() {
  const job = byId("job").value;
  drawLeaderboard(job);
  put(byId("plots"), plots.map((plot) => drawPlot(plot, ranked(job))));
  drawComparison(job);
  drawGrid();
}

drawHead();
put(byId("filter"), Object.keys(filters).map((name) => el("option", {}, name)));
put(byId("legend"), Object.values(statusOf).map((status) => [mark(status), status]));
byId("job").addEventListener("change", draw);
byId("filter").addEventListener("change", drawGrid);
byId("search").addEventListener("input", drawGrid);
byId("more").addEventListener("click", addRows);
draw();
