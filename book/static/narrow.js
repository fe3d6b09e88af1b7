// What the theme lacks on a narrow screen: equations and tables that fit, and a drawer that closes.

function fitEquations() {
  for (const box of document.querySelectorAll("div.math")) {
    box.style.fontSize = "";
    const widths = [...box.querySelectorAll("mjx-math")].map((math) => math.offsetWidth);
    const room = box.clientWidth - (box.querySelector(".eqno")?.offsetWidth ?? 0) - 8;
    if (Math.max(...widths) > room) box.style.fontSize = `${(100 * room) / Math.max(...widths)}%`;
  }
}

// Returns the name of each column. Columns of one name are told apart by the column before each.
function columnNames(table) {
  const names = [...table.querySelectorAll("thead tr:first-child > *")].map((cell) => cell.innerText.trim());
  return names.map((name, column) => {
    const isRepeated = names.indexOf(name) !== names.lastIndexOf(name);
    return name && isRepeated && names[column - 1] ? `${name} (beside ${names[column - 1]})` : name;
  });
}

function labelCells(table) {
  const names = columnNames(table);
  for (const cell of table.querySelectorAll("tbody :is(td, th)")) {
    cell.dataset.column = names[cell.cellIndex] ?? "";
    cell.classList.toggle("blank", !cell.textContent.trim() && !cell.querySelector("img, mjx-container"));
  }
}

// A table that is too wide becomes a list, with each cell under the name of its column.
function fitTables(part = document) {
  for (const table of part.querySelectorAll(".bd-article table")) {
    table.classList.remove("stacked");
    labelCells(table);
    table.classList.toggle("stacked", table.scrollWidth > table.parentElement.clientWidth + 1);
  }
}

// The arrow keys can scroll a box only if Tab can reach it.
function reachWideBoxes() {
  for (const box of document.querySelectorAll(".bd-article :is(pre, dt.sig, div.math)")) {
    if (box.scrollWidth > box.clientWidth) box.tabIndex = 0;
  }
}

function fit(part) {
  fitEquations();
  fitTables(part);
  reachWideBoxes();
}

document.addEventListener("click", ({ target }) => target.closest("a[href]")?.closest("dialog")?.close());

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width !== innerWidth) fit();  // a phone's height changes as it scrolls
    width = innerWidth;
  });
  document.addEventListener("toggle", ({ target }) => fit(target), true);
  fit();
  document.documentElement.dataset.fitted = "";
});
