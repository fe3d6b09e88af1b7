// Names and roles that screen readers need, and that the theme and Sphinx leave out.

for (const summary of document.querySelectorAll(".bd-sidenav summary")) {
  summary.ariaLabel = `Pages under ${summary.closest("li").querySelector("a").textContent}`;
}
// Sphinx lays out a long signature as a list of definitions that has no terms.
document.querySelectorAll("dt.sig > dl").forEach((list) => (list.role = "presentation"));
document.querySelectorAll(".citation-list > .citation").forEach((source) => (source.role = "listitem"));
