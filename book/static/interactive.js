// Draws the figures of replicate.plots.interactive. Until then, and in print, the picture shows.

// The controls switch autocomplete off, or Back would restore them and leave the picture behind.

const FRAME_MILLISECONDS = 280;
const DEGREES_PER_PIXEL = 0.6;  // how far a finger turns a solid figure
const ROOM_FOR_AXES = 1.3;  // how much further off the camera starts, on a narrow screen

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function choice(control, start, redraw) {
  const input = element("select", { oninput: redraw, autocomplete: "off" });
  control.options.forEach((text, index) => input.add(new Option(text, index)));
  input.value = start;
  return { input, row: element("div", {}, element("label", {}, control.label, input)) };
}

function slider(control, start, redraw) {
  const last = control.options.length - 1;
  const input = element("input", { type: "range", max: last, value: start, autocomplete: "off" });
  input.ariaValueText = control.options[start];
  const output = element("output", { value: control.options[start], ariaHidden: "true" });
  const move = (index) => {
    input.value = index;
    output.value = input.ariaValueText = control.options[index];
    redraw();
  };
  input.oninput = () => move(input.value);
  const row = element("div", {}, element("label", {}, control.label, input), output);
  if (control.kind === "player") row.append(playButton(input, last, move));
  return { input, row };
}

function playButton(input, last, move) {
  const button = element("button", { type: "button" }, "Play");
  let timer = null;
  const stop = () => {
    clearInterval(timer);
    [timer, button.textContent] = [null, "Play"];
  };
  button.onclick = () => {
    if (timer) return stop();
    if (+input.value === last) move(0);
    button.textContent = "Pause";
    timer = setInterval(() => (+input.value < last ? move(+input.value + 1) : stop()), FRAME_MILLISECONDS);
  };
  input.addEventListener("input", stop);
  return button;
}

function showPictures(chart, { address, side }) {
  const strip = element("img", { src: address });
  const canvas = element("canvas", { width: side, height: side, hidden: true });
  chart.after(canvas);
  const show = ({ points: [point], event }) => {
    canvas.getContext("2d").drawImage(strip, 0, -side * point.customdata);
    const box = canvas.parentElement.getBoundingClientRect();
    canvas.style.left = `${Math.min(event.clientX - box.left + 12, box.width - 84)}px`;
    canvas.style.top = `${event.clientY - box.top + 12}px`;
    canvas.hidden = false;
  };
  chart.on("plotly_hover", show);
  chart.on("plotly_click", show);
  chart.on("plotly_unhover", () => (canvas.hidden = true));
}

const isNarrow = (chart) => chart.clientWidth < 500;

function layBarBelow(bar) {
  Object.assign(bar, { orientation: "h", y: 0, yanchor: "top" });
  bar.title.side = "bottom";
}

// The view that the reader has turned to, which plotly notes only if a drag ends over the chart.
const currentCamera = (chart) => chart._fullLayout?.scene._scene.getCamera();

function firstCamera(chart, camera) {
  const far = isNarrow(chart) ? ROOM_FOR_AXES : 1;
  const eye = Object.fromEntries(Object.entries(camera.eye).map(([axis, at]) => [axis, far * at]));
  return { ...camera, eye };
}

// Returns the camera's angles in degrees: round the upright axis, and above the level.
function anglesOf(chart) {
  const { x, y, z } = currentCamera(chart).eye;
  return { turn: (180 / Math.PI) * Math.atan2(y, x), tilt: (180 / Math.PI) * Math.atan2(z, Math.hypot(x, y)) };
}

function moveCamera(chart, angles) {
  const camera = currentCamera(chart);
  const distance = Math.hypot(...Object.values(camera.eye));
  const turn = (Math.PI / 180) * angles.turn;
  const tilt = (Math.PI / 180) * angles.tilt;
  const reach = distance * Math.cos(tilt);
  const eye = { x: reach * Math.cos(turn), y: reach * Math.sin(turn), z: distance * Math.sin(tilt) };
  Plotly.relayout(chart, { "scene.camera": { ...camera, eye } });
}

// Returns a slider for one of the camera's angles, for readers who have no mouse.
function angleSlider(chart, label, angle, limit) {
  const input = element("input", { type: "range", min: -limit, max: limit, step: 5, autocomplete: "off" });
  input.oninput = () => moveCamera(chart, { ...anglesOf(chart), [angle]: Number(input.value) });
  const follow = () => {
    const degrees = anglesOf(chart)[angle];
    if (Math.round(degrees - input.value) % 360) input.value = degrees;  // -180 is the same as 180
  };
  chart.on("plotly_relayout", follow);
  chart.on("plotly_relayouting", follow);
  follow();
  return element("div", {}, element("label", {}, label, input));
}

// A swipe across turns the figure. The browser takes a swipe up or down, as book.css tells it to.
function turnBySwiping(chart) {
  let start = null;
  chart.addEventListener("pointerdown", ({ clientX }) => (start = { clientX, ...anglesOf(chart) }));
  chart.addEventListener("pointermove", ({ pointerType, isPrimary, clientX }) => {
    if (pointerType !== "touch" || !isPrimary) return;
    moveCamera(chart, { tilt: start.tilt, turn: start.turn - DEGREES_PER_PIXEL * (clientX - start.clientX) });
  });
}

// plotly would keep the wheel and every touch for itself, and the page could not scroll.
function letThePageScroll(chart) {
  for (const kind of ["wheel", "touchstart", "touchmove", "touchend"]) {
    chart.addEventListener(kind, (event) => event.stopPropagation(), { capture: true, passive: true });
  }
}

// plotly's own resizing widens axes of equal units, and never narrows them again.
function redrawOnResize(chart, draw) {
  const observer = new ResizeObserver(() => {
    const { width, height } = chart.layout;
    const isResized = chart.clientWidth !== width || chart.clientHeight !== height;
    if (isResized && chart.clientWidth > 0) draw();  // it has no width in print
  });
  observer.observe(chart);
}

// plotly writes into what it is given, so it gets copies.
function drawScene(chart, scene, fixed, isSolid) {
  const { data, layout } = structuredClone(scene);
  const background = structuredClone(fixed);
  const shared = {
    width: chart.clientWidth,
    height: chart.clientHeight,
    margin: isSolid ? { l: 0, r: 0, t: 0, b: 0 } : { l: 50, r: 10, t: 10, b: 45 },
    legend: { orientation: "h", y: 1, yanchor: "bottom", uirevision: 1 },
    dragmode: isSolid ? "turntable" : false,
  };
  if (isSolid && isNarrow(chart)) layBarBelow(data[0].marker.colorbar);
  if (isSolid) layout.scene.camera = currentCamera(chart) ?? firstCamera(chart, layout.scene.camera);
  const options = { displayModeBar: false, scrollZoom: false };
  return Plotly.react(chart, [...background.data, ...data], { ...shared, ...background.layout, ...layout }, options);
}

async function start(script) {
  const { controls, scenes, pictures, fixed = { data: [] } } = JSON.parse(script.textContent);
  const isSolid = Object.values(scenes)[0].data[0].type === "scatter3d";
  if (isSolid && !element("canvas", {}).getContext("webgl")) return;
  const figure = script.parentElement;
  const chart = element("div", { className: "chart", role: "img", ariaLabel: figure.querySelector("img").alt });
  letThePageScroll(chart);
  const draw = () => drawScene(chart, scenes[made.map(({ input }) => input.value).join()], fixed, isSolid);
  const made = controls.map((control) => {
    const index = (control.start + control.options.length) % control.options.length;
    return (control.kind === "choice" ? choice : slider)(control, index, draw);
  });
  const panel = element("div", { className: "controls" }, ...made.map(({ row }) => row));
  script.after(element("div", { className: "playable" }, chart, panel));
  await draw();
  redrawOnResize(chart, draw);
  if (pictures) showPictures(chart, pictures);
  if (isSolid) {
    panel.append(angleSlider(chart, "Turn", "turn", 180), angleSlider(chart, "Tilt", "tilt", 85));
    turnBySwiping(chart);
  }
  figure.classList.add("is-playable");
}

document.querySelectorAll("script.interactive").forEach(start);
