// Zooms the timelines, and shows values on hover and on touch. The page reads well without it.
"use strict";
const STEP_MS = 100;
const tip = document.body.appendChild(Object.assign(document.createElement("div"), { id: "tip", hidden: true }));

function showTip(text, { clientX, clientY }) {
  tip.textContent = text;
  tip.hidden = !text;
  const fits = (at, size, room) => Math.max(4, at + 14 + size < room ? at + 14 : at - 14 - size);
  tip.style.left = fits(clientX, tip.offsetWidth, innerWidth) + "px";
  tip.style.top = fits(clientY, tip.offsetHeight, innerHeight) + "px";
}

// A finger cannot hover, so a touch shows what the browser would.
addEventListener("pointerdown", (event) => {
  if (event.target.closest(".lanes")) return;
  const titled = event.pointerType === "mouse" ? null : event.target.closest("[title], g, circle");
  showTip(titled?.getAttribute("title") ?? titled?.querySelector(":scope > title")?.textContent ?? "", event);
});
addEventListener("scroll", () => (tip.hidden = true));

// A path's value in each step, from the commands that timeline.rs writes.
function valuesOf(path) {
  const values = new Map();
  let step = 0;
  for (const [, start, value] of path.getAttribute("d").matchAll(/M(\d+)|V([-\d.]+)h/g)) {
    if (start) step = Number(start);
    else values.set(step++, -value);
  }
  return values;
}

for (const timeline of document.querySelectorAll(".timeline")) {
  const [scroller, lanes, scale] = [".scroller", ".lanes", ".scale"].map((it) => timeline.querySelector(it));
  const lengthMs = Number(lanes.dataset.ms);
  const [cursor, selection] = ["cursor", "selection"].map((className) =>
    lanes.appendChild(Object.assign(document.createElement("i"), { className, hidden: true })),
  );
  const lines = [...lanes.querySelectorAll("[data-subject]")].map((path) => ({
    name: `${path.closest(".lane").dataset.title} ${path.dataset.subject}`.trim(),
    unit: path.closest(".lane").dataset.unit,
    values: valuesOf(path),
  }));
  const moments = [...lanes.querySelectorAll("[data-from]")].map((it) => it.dataset);
  const shareAt = (event) => Math.min(0.999999, Math.max(0, (event.clientX - lanes.getBoundingClientRect().left) / lanes.offsetWidth));
  const place = (element, from, width) => {
    element.hidden = false;
    element.style.cssText = `--at:${100 * from}%;width:${100 * width}%`;
  };
  let zoom = 1;
  let dragStart = null;

  function labelVisibleTimes() {
    const shownMs = lengthMs / zoom;
    const startMs = (lengthMs * scroller.scrollLeft) / lanes.offsetWidth || 0;
    const leastMs = (80 * shownMs) / (scroller.clientWidth || 400);
    const power = 10 ** Math.floor(Math.log10(leastMs));
    const gapMs = [1, 2, 5, 10].map((it) => it * power).find((it) => it >= leastMs);
    scale.replaceChildren();
    for (let ms = Math.ceil(startMs / gapMs) * gapMs; ms < Math.min(lengthMs, startMs + shownMs); ms += gapMs) {
      const label = scale.appendChild(document.createElement("span"));
      label.textContent = `${ms / 1000} s`;
      label.style.setProperty("--at", `${(100 * ms) / lengthMs}%`);
    }
  }

  function zoomTo(factor, middle) {
    zoom = Math.min(Math.max(1, factor), Math.max(1, lengthMs / (5 * STEP_MS)));
    lanes.style.width = `${100 * zoom}%`;
    scroller.scrollLeft = middle * lanes.offsetWidth - scroller.clientWidth / 2;
    labelVisibleTimes();
  }

  function showValues(event) {
    const step = Math.floor((shareAt(event) * lengthMs) / STEP_MS);
    const ms = step * STEP_MS;
    const values = lines.filter((it) => it.values.has(step));
    const said = moments.filter((it) => it.from < ms + STEP_MS && Number(it.from) + Number(it.ms ?? 0) >= ms);
    const rows = values.map((it) => `${it.name}: ${Number(it.values.get(step).toPrecision(3))} ${it.unit}`);
    showTip([`${ms / 1000} s`, ...rows, ...said.slice(0, 5).map((it) => it.text)].join("\n"), event);
    place(cursor, ms / lengthMs, STEP_MS / lengthMs);
  }

  timeline.querySelector(".zoom").hidden = false;
  for (const button of timeline.querySelectorAll("[data-zoom]")) {
    button.onclick = () => zoomTo(zoom * button.dataset.zoom, (scroller.scrollLeft + scroller.clientWidth / 2) / lanes.offsetWidth);
  }
  scroller.onscroll = labelVisibleTimes;
  lanes.onpointerdown = (event) => {
    showValues(event);
    if (event.pointerType !== "mouse") return;
    dragStart = shareAt(event);
    lanes.setPointerCapture(event.pointerId);
  };
  lanes.onpointermove = (event) => {
    showValues(event);
    if (dragStart !== null) place(selection, Math.min(dragStart, shareAt(event)), Math.abs(shareAt(event) - dragStart));
  };
  lanes.onpointerup = (event) => {
    const width = Math.abs(shareAt(event) - (dragStart ?? NaN));
    if (width * lanes.offsetWidth > 8) zoomTo(1 / width, (shareAt(event) + dragStart) / 2);
    [dragStart, selection.hidden] = [null, true];
  };
  lanes.onpointerleave = (event) => {
    if (event.pointerType === "mouse") tip.hidden = cursor.hidden = true;
  };
}
