// Makes each figure a button, which shows it larger in a dialog.

function enlarge(picture) {
  const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged", ariaLabel: "Enlarged figure" });
  dialog.innerHTML = '<button type="button">Close</button><div tabindex="0" autofocus><img></div>';
  Object.assign(dialog.querySelector("img"), { src: picture.src, alt: picture.alt });
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("keydown", (event) => event.stopPropagation());  // Sphinx would take Escape
  document.body.append(dialog);
  dialog.showModal();
}

for (const picture of document.querySelectorAll(".bd-article :is(figure, .counterpart) img")) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "enlarge" });
  button.ariaLabel = `Enlarge the figure: ${picture.alt}`;
  button.addEventListener("click", () => enlarge(picture));
  (picture.closest("a.image-reference") ?? picture).replaceWith(button);
  button.append(picture);
}
