// Keeps the place that a link leads to in view, while pictures, equations and charts take their
// sizes above it. It lets go when the reader moves, and leaves Back and Reload to the browser.

if (location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate") {
  const showTarget = () => document.querySelector(":target")?.scrollIntoView({ behavior: "instant" });
  const observer = new ResizeObserver(showTarget);
  observer.observe(document.querySelector(".bd-article"));
  for (const kind of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(kind, () => observer.disconnect(), { capture: true, passive: true });
  }
}
