"use strict";
// A table whose rows open into further rows, for mouse and keyboard.

/**
 * @typedef {object} Row
 * @property {(Node|string)[]} cells
 * @property {() => void} [choose]
 * @property {() => Rows} [children]
 * @property {boolean} [startsOpen]
 * @property {boolean} [matches]
 *
 * @typedef {{count: number, at: (index: number) => Row}} Rows Each is made when it is shown.
 * @typedef {{title: Node|string, kind: "amount"|"share"|"name"|"aside"}} Column
 */

const GRID_PAGE = 60;
const GRID_MAX_OPEN_DEPTH = 40;

/** @template T @param {T[]} items @param {(item: T) => Row} makeRow @returns {Rows} */
function rowsOf(items, makeRow) {
  return { count: items.length, at: (index) => makeRow(items[index]) };
}

class Grid {
  /** @param {Column[]} columns @param {Rows} rows */
  constructor(columns, rows) {
    this.columns = columns;
    /** @type {WeakMap<Element, Row>} */
    this.rows = new WeakMap();
    this.body = make("tbody", "");
    this.body.append(...this.makeLines(rows, 0, 1));
    this.body.firstElementChild?.setAttribute("tabindex", "0");
    const titles = columns.map((column) => make("th", column.kind, column.title));
    this.element = make("table", "grid", make("thead", "", make("tr", "", ...titles)), this.body);
    this.element.setAttribute("role", "treegrid");
    this.body.onclick = (event) => this.click(event);
    this.body.onkeydown = (event) => this.press(event);
  }

  /**
   * One page of rows, and a row that brings the next.
   * @param {Rows} rows
   * @param {number} start
   * @param {number} level
   * @returns {HTMLElement[]}
   */
  makeLines(rows, start, level) {
    const end = Math.min(rows.count, start + GRID_PAGE);
    const lines = [];
    for (let i = start; i < end; i++) {
      const row = rows.at(i);
      const opens = Boolean(row.startsOpen && row.children) && level < GRID_MAX_OPEN_DEPTH;
      lines.push(this.makeLine(row, level, opens));
      if (opens && row.children) lines.push(...this.makeLines(row.children(), 0, level + 1));
    }
    if (end === rows.count) return lines;
    const label = make("span", "dim", `${(rows.count - end).toLocaleString("en")} more…`);
    const choose = () => {
      const next = this.makeLines(rows, end, level);
      more.replaceWith(...next);
      this.focus(next[0]);
    };
    const cells = this.columns.map((column) => (column.kind === "name" ? label : ""));
    const more = this.makeLine({ cells, choose }, level, false);
    return [...lines, more];
  }

  /** @param {Row} row @param {number} level @param {boolean} open */
  makeLine(row, level, open) {
    const line = make("tr", row.matches ? "matches" : "");
    this.columns.forEach(({ kind }, i) => {
      const cell = line.appendChild(make("td", kind, row.cells[i]));
      if (kind === "name" || kind === "aside") cell.title = cell.textContent ?? "";
      if (kind !== "name") return;
      cell.prepend(make("span", "twisty"));
      cell.style.paddingLeft = `${Math.min(level - 1, 24) * 9}px`;
    });
    line.tabIndex = -1;
    line.setAttribute("aria-level", String(level));
    if (row.children) line.setAttribute("aria-expanded", String(open));
    this.rows.set(line, row);
    return line;
  }

  /** @param {Element|null} line */
  static level(line) {
    return Number(line?.getAttribute("aria-level"));
  }

  /** @param {Element} line */
  toggle(line) {
    const children = this.rows.get(line)?.children;
    if (!children) return;
    const opens = line.getAttribute("aria-expanded") === "false";
    line.setAttribute("aria-expanded", String(opens));
    if (opens) line.after(...this.makeLines(children(), 0, Grid.level(line) + 1));
    else
      while (Grid.level(line.nextElementSibling) > Grid.level(line))
        line.nextElementSibling?.remove();
  }

  /** @param {Element|null} line */
  focus(line) {
    if (!(line instanceof HTMLElement)) return;
    this.body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    line.tabIndex = 0;
    line.focus();
  }

  /** @param {MouseEvent} event */
  click(event) {
    const target = /** @type {Element} */ (event.target);
    const line = target.closest("tr");
    if (!line) return;
    this.focus(line);
    if (target.matches(".twisty") && line.hasAttribute("aria-expanded")) this.toggle(line);
    else this.rows.get(line)?.choose?.();
  }

  /** @param {Element} line */
  parentOf(line) {
    let above = line.previousElementSibling;
    while (Grid.level(above) >= Grid.level(line)) above = above?.previousElementSibling ?? null;
    return above;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const line = /** @type {Element} */ (event.target);
    const expanded = line.getAttribute("aria-expanded");
    const next = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[
      event.key
    ];
    // At either end, the key is left to whatever the table stands in.
    if (next) act(event, { [event.key]: () => this.focus(next) });
    act(event, {
      ArrowRight: () =>
        expanded === "false" ? this.toggle(line) : this.focus(line.nextElementSibling),
      ArrowLeft: () => (expanded === "true" ? this.toggle(line) : this.focus(this.parentOf(line))),
      Home: () => this.focus(this.body.firstElementChild),
      End: () => this.focus(this.body.lastElementChild),
      Enter: () => this.rows.get(line)?.choose?.(),
    });
  }
}

/**
 * Runs the action for a key, if it has one.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => unknown>} actions
 */
function act(event, actions) {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  actions[event.key]();
}
