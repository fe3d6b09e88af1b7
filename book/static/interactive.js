// Draws the figures of replicate.plots.interactive. Until then, and in print, the picture shows.

// The controls switch autocomplete off, or Back would restore them and leave the picture behind.

const FRAME_MILLISECONDS = 280;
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
  const output = element("output", { value: control.options[start] });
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
function cameraFor(chart, first) {
  const far = isNarrow(chart) ? ROOM_FOR_AXES : 1;
  const eye = Object.fromEntries(Object.entries(first.eye).map(([axis, at]) => [axis, far * at]));
  return chart._fullLayout?.scene._scene.getCamera() ?? { ...first, eye };
}

async function start(script) {
  const { controls, scenes, pictures, fixed = { data: [] } } = JSON.parse(script.textContent);
  const isSolid = Object.values(scenes)[0].data[0].type === "scatter3d";
  if (isSolid && !element("canvas", {}).getContext("webgl")) return;
  const chart = element("div", { className: "chart" });
  chart.addEventListener("wheel", (event) => event.stopPropagation(), true);  // the page scrolls
  const draw = () => {
    const { data, layout } = structuredClone(scenes[made.map(({ input }) => input.value).join()]);
    const shared = {
      margin: isSolid ? { l: 0, r: 0, t: 0, b: 0 } : { l: 50, r: 10, t: 10, b: 45 },
      legend: { orientation: "h", y: 1, yanchor: "bottom" },
      dragmode: isSolid ? "turntable" : false,
    };
    if (isSolid && isNarrow(chart)) layBarBelow(data[0].marker.colorbar);
    if (isSolid) layout.scene.camera = cameraFor(chart, layout.scene.camera);
    return Plotly.react(chart, [...fixed.data, ...data], { ...shared, ...fixed.layout, ...layout }, { displayModeBar: false, responsive: true, scrollZoom: false });
  };
  const made = controls.map((control) => {
    const index = (control.start + control.options.length) % control.options.length;
    return (control.kind === "choice" ? choice : slider)(control, index, draw);
  });
  const panel = element("div", { className: "controls" }, ...made.map(({ row }) => row));
  script.after(element("div", { className: "playable" }, chart, panel));
  await draw();
  if (pictures) showPictures(chart, pictures);
  script.parentElement.classList.add("is-playable");
}

document.querySelectorAll("script.interactive").forEach(start);
