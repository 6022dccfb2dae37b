"use strict";
// The flame graph. Only the rows in view are drawn, so any depth costs the same.

/** @typedef {{branch: Branch, x: number, width: number}} Box */

const FLAME_ROW = 21;
const FLAME_MIN_WIDTH = 0.5;
/** How many nodes are visited to lay out rows that are not yet in view. */
const FLAME_WORK_AHEAD = 300_000;

/** @type {[string, string][]} */
const FLAME_LEGEND = [
  ["own", "my Python"],
  ["python", "library"],
  ["interpreter", "CPython"],
  ["native", "native"],
  ["kernel", "kernel"],
];

/** @type {[string, string][]} */
const DIFF_LEGEND = [
  ["grew", "grew"],
  ["marker", "about the same"],
  ["shrank", "shrank"],
];

class Flame {
  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.scroller = byId("flame-scroll");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
    this.root = this.zoomed = this.current = this.makeRoot();
    /** @type {Box[][]} */
    this.rows = [];
    this.exhausted = false;
    fillLegend(byId("colours"), app.other ? DIFF_LEGEND : FLAME_LEGEND);
    /** @type {HTMLElement} */ (byId("split").parentElement).hidden = Boolean(app.other);
    byId("inverted").onchange = byId("split").onchange = () => this.update();
    byId("unzoom").onclick = () => this.zoom(this.root);
    this.scroller.onscroll = () => this.draw();
    this.scroller.onkeydown = (event) => this.press(event);
    this.canvas.onmousemove = (event) => showTip(event, this.tipLines(this.branchAt(event)));
    this.canvas.onmouseleave = (event) => showTip(event, []);
    this.canvas.onclick = (event) => {
      const branch = this.branchAt(event);
      if (branch) this.choose(branch);
    };
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(this.scroller);
  }

  makeRoot() {
    return this.app.tree(inputById("inverted").checked, inputById("split").checked);
  }

  /** Follows a change of costs or shape, and keeps the zoom where it can. */
  update() {
    const sameKeys = this.app.other || this.root.shape.costs.data === this.app.costs.data;
    const sameWay = this.root.shape.inverted === inputById("inverted").checked;
    this.root = this.makeRoot();
    this.zoom(this.root.follow(sameKeys && sameWay ? this.zoomed.path : []));
  }

  /** @param {Branch} branch */
  zoom(branch) {
    this.zoomed = branch;
    inputById("unzoom").disabled = branch === this.root;
    this.layOut();
    this.moveTo(branch);
  }

  /** @param {Branch} branch */
  choose(branch) {
    this.zoom(branch);
    if (branch.parent) this.app.code.open(branch.hottestLine);
  }

  layOut() {
    const width = this.scroller.clientWidth;
    this.rows = [];
    for (let at = /** @type {Branch|null} */ (this.zoomed); at; at = at.parent)
      this.rows.push([{ branch: at, x: 0, width }]);
    this.rows.reverse();
    this.exhausted = false;
    this.extend(0, FLAME_WORK_AHEAD);
    this.draw();
  }

  /**
   * Lays out rows down to `depth`, and further while `work` lasts.
   * @param {number} depth
   * @param {number} work
   */
  extend(depth, work) {
    const scale = this.scroller.clientWidth / this.zoomed.total;
    while (!this.exhausted && (this.rows.length <= depth || work > 0)) {
      const row = [];
      for (const box of this.rows[this.rows.length - 1]) {
        let x = box.x;
        work -= box.branch.nodes.length;
        for (const branch of box.branch.children) {
          const width = branch.total * scale;
          if (width < FLAME_MIN_WIDTH) break;
          row.push({ branch, x, width });
          x += width;
        }
      }
      this.exhausted = row.length === 0;
      if (!this.exhausted) this.rows.push(row);
    }
    byId("flame-height").style.height =
      `${(this.rows.length + (this.exhausted ? 0 : 50)) * FLAME_ROW}px`;
  }

  draw() {
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const last = Math.floor((scrollTop + clientHeight) / FLAME_ROW);
    this.extend(last, 0);
    const context = startDrawing(this.canvas, clientWidth, clientHeight);
    const colours = palette();
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    for (let depth = Math.floor(scrollTop / FLAME_ROW); depth <= last; depth++)
      for (const box of this.rows[depth] ?? [])
        this.drawBox(context, colours, box, depth * FLAME_ROW - scrollTop);
  }

  /**
   * The old and the new total.
   * @param {Branch} branch
   */
  sides(branch) {
    const sides = [branch.twin?.total ?? 0, branch.total];
    return this.app.showsOld ? sides.reverse() : sides;
  }

  /** @param {Branch} branch @returns {[colour: string, strength: number]} */
  paint(branch) {
    const { search, other, costs } = this.app;
    if (branch.matches(search)) return ["match", 1];
    const strength = search.active || branch.depth < this.zoomed.depth ? 0.45 : 1;
    if (!other) return [branch.parent ? costs.data.colour(branch.nodes[0]) : "marker", strength];
    const [before, after] = this.sides(branch);
    const change = Math.abs(after - before) / Math.max(before, after);
    // Two standard deviations of a count of samples.
    const noise = 2 * Math.sqrt(((before + after) * costs.total) / costs.data.samples.node.length);
    if (!(change >= 0.05 && Math.abs(after - before) > noise)) return ["marker", strength];
    return [after > before ? "grew" : "shrank", strength * Math.min(1, 0.25 + change)];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {(name: string) => string} colours
   * @param {Box} box
   * @param {number} y
   */
  drawBox(context, colours, { branch, x, width }, y) {
    const [colour, strength] = this.paint(branch);
    context.globalAlpha = strength;
    context.fillStyle = colours(colour);
    context.fillRect(x, y, width > 2 ? width - 1 : width, FLAME_ROW - 1);
    context.globalAlpha = 1;
    context.fillStyle = context.strokeStyle = colours("ink");
    if (branch === this.current && branch.parent)
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 1), FLAME_ROW - 2);
    if (width < 28) return;
    const label = this.label(branch);
    const amount = this.changeText(branch) ?? this.app.costs.data.amount(branch.total);
    const amountWidth = context.measureText(amount).width + 12;
    const hasRoom = Math.min(context.measureText(label).width, 200) + amountWidth + 8 < width;
    context.fillText(
      fitText(context, label, width - 8 - (hasRoom ? amountWidth : 0)),
      x + 4,
      y + FLAME_ROW / 2,
    );
    context.globalAlpha = 0.7;
    if (hasRoom) context.fillText(amount, x + width - amountWidth + 7, y + FLAME_ROW / 2);
  }

  /**
   * In a diff, "1.2 s → 1.5 s".
   * @param {Branch} branch
   */
  changeText(branch) {
    if (!this.app.other) return null;
    return this.sides(branch)
      .map((total) => this.app.costs.data.amount(total))
      .join(" → ");
  }

  /** @param {Branch} branch */
  label(branch) {
    const data = this.app.costs.data;
    if (!branch.parent) return `all ${data.metric.title}`;
    const name = data.name(branch.owner);
    if (!branch.line) return name === "<module>" ? `${name} ${data.home(branch.owner)}` : name;
    const place =
      name === "<module>" ? data.place(branch.line) : `${name}:${data.lines.number[branch.line]}`;
    return `${place}  ${data.text(branch.line)}`;
  }

  /** @param {Branch} branch */
  figures(branch) {
    const { data, total } = this.app.costs;
    const self = branch.self > 0 ? `, ${data.amount(branch.self)} self` : "";
    return `${this.changeText(branch) ?? data.amount(branch.total)} (${shareText(branch.total, total)})${self}`;
  }

  /** @param {Branch|undefined} branch */
  tipLines(branch) {
    if (!branch) return [];
    const data = this.app.costs.data;
    const lines = [make("code", "", this.label(branch)), make("b", "", this.figures(branch))];
    if (!branch.parent) return lines;
    const [place, module] = [data.place(branch.hottestLine), data.module(branch.owner)];
    const where = place === "" || place.includes(module) ? place : `${place} in ${module}`;
    return [...lines, make("span", "dim", where)];
  }

  /** @param {MouseEvent} event */
  branchAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.scroller.scrollTop) / FLAME_ROW)];
    return row?.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width)?.branch;
  }

  /**
   * Moves the keyboard's place, and brings it into view.
   * @param {Branch|null|undefined} branch
   */
  moveTo(branch) {
    if (!branch) return;
    this.current = branch;
    this.extend(branch.depth + 1, 0);
    const top = branch.depth * FLAME_ROW;
    const { scrollTop, clientHeight } = this.scroller;
    if (top < scrollTop || top + 4 * FLAME_ROW > scrollTop + clientHeight)
      this.scroller.scrollTop = top - clientHeight / 3;
    byId("flame-status").textContent = `${this.label(branch)}: ${this.figures(branch)}`;
    this.draw();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { current } = this;
    const row = this.rows[current.depth] ?? [];
    const at = row.findIndex((box) => box.branch === current);
    const below = (/** @type {Branch} */ branch) => {
      this.extend(branch.depth + 1, 0);
      return this.rows[branch.depth + 1]?.find((box) => box.branch.parent === branch)?.branch;
    };
    const deepest = () => {
      let branch = current;
      for (let next = below(branch); next; next = below(branch)) branch = next;
      return branch;
    };
    act(event, {
      ArrowUp: () => this.moveTo(current.parent),
      ArrowDown: () => this.moveTo(below(current)),
      ArrowLeft: () => this.moveTo(row[at - 1]?.branch),
      ArrowRight: () => this.moveTo(row[at + 1]?.branch),
      Home: () => this.moveTo(this.root),
      End: () => this.moveTo(deepest()),
      Enter: () => this.choose(current),
    });
  }
}

/**
 * Cuts text at its end to fit a width.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function fitText(context, text, width) {
  let fitted = text.slice(0, 400);
  for (let length = fitted.length; length > 0;) {
    const needed = context.measureText(fitted).width;
    if (needed <= width) break;
    length = Math.min(length - 1, Math.floor((length * width) / needed));
    fitted = `${text.slice(0, length)}…`;
  }
  return fitted;
}
