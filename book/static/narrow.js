// What the theme lacks on a narrow screen: equations and tables that fit, and figures that enlarge.

function fitEquations() {
  for (const box of document.querySelectorAll("div.math")) {
    box.style.fontSize = "";
    const widths = [...box.querySelectorAll("mjx-math")].map((math) => math.offsetWidth);
    const room = box.clientWidth - (box.querySelector(".eqno")?.offsetWidth ?? 0) - 8;
    if (Math.max(...widths) > room) box.style.fontSize = `${(100 * room) / Math.max(...widths)}%`;
  }
}

// A table that is too wide becomes a list, with each cell under the name of its column.
function fitTables() {
  for (const table of document.querySelectorAll(".bd-article table")) {
    const names = [...table.querySelectorAll("thead th")].map((cell) => cell.innerText.trim());
    table.querySelectorAll("td").forEach((cell) => (cell.dataset.column ??= names[cell.cellIndex] ?? ""));
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.scrollWidth > table.parentElement.clientWidth + 1);
  }
}

for (const picture of document.querySelectorAll(".bd-article figure img")) {
  const toggle = () => picture.closest("figure").classList.toggle("enlarged");
  picture.parentElement.closest("a")?.replaceWith(picture);
  picture.tabIndex = 0;
  picture.onclick = toggle;
  picture.onkeydown = (event) => event.key === "Enter" && toggle();
}

document.addEventListener("click", ({ target }) => target.closest("a[href]")?.closest("dialog")?.close());

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  const fit = () => [fitEquations(), fitTables()];
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && fit());
  document.addEventListener("toggle", fitEquations, true);
  fit();
  document.documentElement.dataset.fitted = "";
});
