"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const COLOURS = ["#c0392b", "#2471a3", "#1e8449", "#b9770e", "#7d3c98", "#444"];
const colourOf = (index) => COLOURS[index % COLOURS.length];

function add(parent, tag, text = "", properties = {}) {
  const element = Object.assign(document.createElement(tag), properties);
  element.textContent = text;
  return parent.appendChild(element);
}

function format(value) {
  if (value === null || value === undefined) return "–";
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(3)));
}

function showText() {
  document.title = byId("title").textContent = `Replay of ${data.bag}`;
  const frame = data.target_frame
    ? `Results are tracked in ${data.target_frame}.`
    : "Results are in the camera's frame, so steadiness holds only for a camera that stands still.";
  byId("about").textContent = `From ${data.topics.join(", ")}. ${frame}`;
  const notes = [...data.notes, ...data.passes.flatMap((p) => p.notes.map((n) => `${p.name}: ${n}`))];
  for (const note of notes) add(byId("notes"), "p", note, { className: "note" });
}

function showTables() {
  for (const title of Object.keys(data.passes[0].tables)) {
    const rows = new Set(data.passes.flatMap((pass) => Object.keys(pass.tables[title])));
    if (!rows.size) continue;
    const table = add(byId("tables"), "table");
    add(table, "caption", title);
    const head = add(add(table, "thead"), "tr"), body = add(table, "tbody");
    add(head, "th");
    data.passes.forEach((pass, index) => (add(head, "th", pass.name).style.color = colourOf(index)));
    for (const name of rows) {
      const row = add(body, "tr");
      add(row, "th", name);
      for (const pass of data.passes) add(row, "td", format(pass.tables[title][name]));
    }
  }
}

function showChart(key, title) {
  const series = data.passes.map((pass) => pass.timeline.filter((point) => point[key] !== null));
  if (!series.flat().length) return;
  const top = 1.1 * Math.max(...series.flat().map((point) => point[key])) || 1;
  const last = Math.max(1, ...series.flat().map((point) => point.frame));
  const figure = add(byId("charts"), "figure");
  add(figure, "figcaption", title);
  const pen = add(figure, "canvas", "", { width: 340, height: 170 }).getContext("2d");
  const x = (frame) => 40 + (290 * frame) / last, y = (value) => 150 - (140 * value) / top;
  for (const value of [0, top / 2, top]) {
    pen.fillStyle = "#ddd";
    pen.fillRect(40, y(value), 290, 1);
    pen.fillStyle = "#555";
    pen.fillText(format(value), 4, y(value) + 4);
  }
  pen.fillText("0", 38, 165);
  pen.fillText(`frame ${last}`, 280, 165);
  series.forEach((points, index) => {
    pen.strokeStyle = pen.fillStyle = colourOf(index);
    pen.beginPath();
    for (const point of points) {
      pen.lineTo(x(point.frame), y(point[key]));
      pen.fillRect(x(point.frame) - 1, y(point[key]) - 1, 2, 2);
    }
    pen.stroke();
  });
}

const orbit = { yaw: 0.35, pitch: 0, zoom: 1 };
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

function unpacked(cloud) {
  cloud.xyz ??= new Float32Array(bytes(cloud.points).buffer);
  cloud.rgb ??= bytes(cloud.colours);
  return cloud;
}

// The middle and width of what matters: the trusses, or else most of the scene.
function extent(view) {
  const [cloud, rim] = view.completed.points ? [view.completed, 0] : [view.scene, 0.05];
  const spans = [0, 1, 2].map((axis) => {
    const values = unpacked(cloud).xyz.filter((_, index) => index % 3 === axis).sort();
    return [rim, 1 - rim].map((share) => values[Math.round(share * (values.length - 1))] ?? 0);
  });
  const width = Math.hypot(...spans.map(([low, high]) => high - low)) || 1;
  return { middle: spans.map(([low, high]) => (low + high) / 2), width };
}

function draw(canvas, view, { middle, width }) {
  const pen = canvas.getContext("2d"), W = canvas.width, H = canvas.height;
  const image = pen.createImageData(W, H), nearest = new Float32Array(W * H).fill(Infinity);
  const scale = (orbit.zoom * 0.8 * W) / width;
  const turn = (a, b, angle) => [1, -1].map((side) =>
    a.map((_, i) => (side > 0 ? a : b)[i] * Math.cos(angle) + side * (side > 0 ? b : a)[i] * Math.sin(angle)));
  const [right, level] = turn(view.axes[0], view.axes[2], orbit.yaw);
  const [down, ahead] = turn(view.axes[1], level, orbit.pitch);
  const along = (axis, p, at) =>
    axis[0] * (p[at] - middle[0]) + axis[1] * (p[at + 1] - middle[1]) + axis[2] * (p[at + 2] - middle[2]);
  const project = (p, at) =>
    [W / 2 + scale * along(right, p, at), H / 2 + scale * along(down, p, at), along(ahead, p, at)];

  for (const [name, opacity] of [["scene", 200], ["completed", 255]]) {
    if (!byId(name).checked) continue;
    const { xyz, rgb } = unpacked(view[name]);
    for (let at = 0; at < xyz.length; at += 3) {
      const [x, y, depth] = project(xyz, at);
      if (!(x >= 0 && x < W - 1 && y >= 0 && y < H - 1)) continue;
      for (const step of [0, 1, W, W + 1]) {
        const pixel = Math.floor(y) * W + Math.floor(x) + step;
        if (depth >= nearest[pixel]) continue;
        nearest[pixel] = depth;
        image.data.set([rgb[at], rgb[at + 1], rgb[at + 2], opacity], 4 * pixel);
      }
    }
  }
  pen.putImageData(image, 0, 0);
  pen.strokeStyle = "#fff";
  for (const fruit of byId("fruits").checked ? view.fruits : []) {
    const [x, y] = project(fruit, 0);
    pen.beginPath();
    pen.arc(x, y, (scale * fruit[3]) / 2, 0, 2 * Math.PI);
    pen.stroke();
  }
}

function showViews() {
  const passes = data.passes.filter((pass) => pass.views.length);
  if (!passes.length) return add(byId("views"), "p", "No frame could be completed.");
  passes[0].views.forEach((view, index) => add(byId("frame"), "option", view.frame, { value: index }));
  const canvases = passes.map((pass) => {
    const figure = add(byId("views"), "figure");
    add(figure, "figcaption", pass.name);
    return add(figure, "canvas", "", { width: passes.length > 1 ? 640 : 1100, height: 520 });
  });
  function redraw() {
    const chosen = passes.map((pass) => pass.views[byId("frame").value] ?? pass.views[0]);
    const box = (chosen[0].box ??= extent(chosen[0]));
    canvases.forEach((canvas, index) => draw(canvas, chosen[index], box));
  }
  for (const canvas of canvases) {
    let last;
    canvas.onpointerdown = (event) => (last = event);
    canvas.onpointermove = (event) => {
      if (!event.buttons || !last) return;
      orbit.yaw += (event.clientX - last.clientX) / 150;
      orbit.pitch += (event.clientY - last.clientY) / 150;
      last = event;
      redraw();
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      orbit.zoom *= Math.exp(-event.deltaY / 600);
      redraw();
    };
  }
  for (const id of ["frame", "scene", "completed", "fruits"]) byId(id).onchange = redraw;
  redraw();
}

showText();
showTables();
showChart("ms", "Latency, ms");
showChart("fruits", "Fruits");
showChart("centre_mm", "Mean centre error, mm");
showViews();
