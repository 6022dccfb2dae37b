"use strict";
// Numbers as people read them, and elements. Users' text only ever enters the page as text nodes.

/** @typedef {[name: string, size: number, limit: number][]} Scales */

/** @type {Scales} */
const TIME_SCALES = [
  ["ns", 1, 999.5],
  ["µs", 1e3, 999.5],
  ["ms", 1e6, 999.5],
  ["s", 1e9, 999.5],
  ["min", 60e9, 180],
  ["h", 3600e9, Infinity],
];

/** @type {Scales} */
const BYTE_SCALES = [
  ["B", 1, 999.5],
  ["KiB", 2 ** 10, 999.5],
  ["MiB", 2 ** 20, 999.5],
  ["GiB", 2 ** 30, 999.5],
  ["TiB", 2 ** 40, Infinity],
];

/** @param {number} value @param {Scales} scales */
function scaled(value, scales) {
  const at = scales.findIndex(([, size, limit]) => Math.abs(value) / size < limit);
  const number = value / scales[at][1];
  const decimals = at === 0 ? 0 : Math.abs(number) < 9.995 ? 2 : Math.abs(number) < 99.95 ? 1 : 0;
  return `${number.toFixed(decimals)} ${scales[at][0]}`;
}

/** @param {number} ns */
const timeText = (ns) => (ns ? scaled(ns, TIME_SCALES) : "0 s");

/** @param {number} bytes */
const bytesText = (bytes) => scaled(bytes, BYTE_SCALES);

/** @param {number} part @param {number} whole */
const shareText = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

/** @param {number} count @param {string} one @param {string} many */
const countText = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node|string)[]} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {Node|string} content @param {() => void} action */
function makeButton(content, action) {
  const button = make("button", "", content);
  button.onclick = action;
  return button;
}

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {string} colour the name of a CSS variable */
function makeSwatch(colour) {
  const swatch = make("span", "swatch");
  swatch.style.background = `var(--${colour})`;
  return swatch;
}

/** @param {HTMLElement} legend @param {[colour: string, label: string][]} entries */
function fillLegend(legend, entries) {
  legend.replaceChildren(
    ...entries.map(([colour, label]) => make("span", "", makeSwatch(colour), label)),
  );
}

/**
 * A bar of coloured parts of `whole`.
 * @param {[colour: string, value: number][]} parts
 * @param {number} whole
 */
function makeBar(parts, whole) {
  const bar = make("span", "bar");
  for (const [colour, value] of parts.filter((part) => part[1] > 0)) {
    const piece = bar.appendChild(make("span", ""));
    piece.style.width = shareText(value, whole);
    piece.style.background = `var(--${colour})`;
  }
  return bar;
}

/**
 * The theme's colours, for a canvas.
 * @returns {(name: string) => string}
 */
function palette() {
  const style = getComputedStyle(document.documentElement);
  const known = new Map();
  return (name) =>
    known.get(name) ?? known.set(name, style.getPropertyValue(`--${name}`)).get(name);
}

/**
 * Clears a canvas and gives it this size in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function startDrawing(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Shows lines beside the pointer, or hides them if there are none.
 * @param {MouseEvent} event
 * @param {Node[]} lines
 */
function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  tip.replaceChildren(...lines);
  tip.style.left = "0";
  const below = event.clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : event.clientY - tip.offsetHeight - 8}px`;
}
