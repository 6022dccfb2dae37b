"use strict";
// The pane of source. Each line shows its cost and opens into its callees, which lead on to theirs.

/** A longer file folds the stretches that are far from any cost. */
const WHOLE_FILE_LINES = 150;
const CONTEXT_LINES = 8;
const UNFOLD_LINES = 2000;

class CodePane {
  /** @param {App} app @param {Assembly} assembly */
  constructor(app, assembly) {
    this.app = app;
    this.assembly = assembly;
    this.listing = byId("listing");
    /** @type {number[]} The lines that have been shown; the last is now. */
    this.history = [];
    this.showsAssembly = false;
    this.renderings = 0;
    byId("back").onclick = () => this.back();
    byId("show-source").onclick = () => this.setForm(false);
    byId("show-assembly").onclick = () => this.setForm(true);
  }

  get line() {
    return this.history.at(-1) ?? 0;
  }

  /** @param {number} line */
  open(line) {
    if (line !== this.line) this.history.push(line);
    this.showsAssembly = false;
    return this.render();
  }

  /** @param {number} owner */
  openFunction(owner) {
    const { data, lineTotal, lineSelf } = this.app.costs;
    const lines = ranked(lineTotal).filter((line) => data.lines.owner[line] === owner);
    return this.open(lines.sort((a, b) => lineSelf[b] - lineSelf[a])[0] ?? 0);
  }

  back() {
    if (this.history.length > 1) this.history.pop();
    this.open(this.line);
  }

  /** @param {boolean} assembly */
  setForm(assembly) {
    this.showsAssembly = assembly;
    this.render();
  }

  async render() {
    const { costs } = this.app;
    const { data } = costs;
    const { line } = this;
    const owner = data.lines.owner[line];
    const source = data.lines.source[line]
      ? data.report.sources[data.lines.source[line]]
      : undefined;
    const native = line !== 0 && data.functions.kind[owner] === KIND.native;
    const showsAssembly = native && (this.showsAssembly || !source);
    const rendering = ++this.renderings;
    this.listing.setAttribute("aria-busy", "true");
    const parts = [];
    if (native && !source)
      parts.push(
        make(
          "p",
          "message",
          `${data.module(owner)} has no line data here. Build it with -g, or install its debug package.`,
        ),
      );
    if (showsAssembly) parts.push(...(await this.assembly.render(costs, owner)));
    else if (source) parts.push(...this.renderFile(line, source, await sourceLines(source)));
    if (rendering !== this.renderings) return;
    if (!source && line) parts.unshift(...this.renderCalls("Calls", calleesOf(costs, [line])));
    if (line)
      parts.push(...this.renderCalls(`Callers of ${data.name(owner)}`, callersOf(costs, owner)));

    const hadFocus = this.listing.contains(document.activeElement);
    this.listing.replaceChildren(...parts);
    this.listing.removeAttribute("aria-busy");
    this.showHeading(owner, source, native, showsAssembly);
    const current = this.listing.querySelector("[aria-current]");
    const above = current
      ? current.getBoundingClientRect().top - this.listing.getBoundingClientRect().top
      : 0;
    this.listing.scrollTo(
      0,
      current ? this.listing.scrollTop + above - this.listing.clientHeight / 3 : 0,
    );
    if (hadFocus) this.focus();
  }

  focus() {
    const row = this.listing.querySelector("[aria-current][tabindex]");
    this.listing.tabIndex = row ? -1 : 0;
    /** @type {HTMLElement} */ (row ?? this.listing).focus({ preventScroll: true });
  }

  /**
   * @param {number} owner
   * @param {Source|undefined} source
   * @param {boolean} native
   * @param {boolean} showsAssembly
   */
  showHeading(owner, source, native, showsAssembly) {
    const { data, total, functionTotal } = this.app.costs;
    const cost = `${data.amount(functionTotal[owner])} in all (${shareText(functionTotal[owner], total)})`;
    byId("code-name").textContent = byId("code-name").title = data.name(owner) || "No samples";
    const facts = [source?.name, native && data.module(owner), owner && cost];
    byId("code-facts").textContent = facts.filter(Boolean).join(" · ");
    byId("code-facts").title = source?.path ?? "";
    inputById("back").disabled = this.history.length < 2;
    byId("code-switch").hidden = !native || !source;
    byId("show-source").setAttribute("aria-pressed", String(!showsAssembly));
    byId("show-assembly").setAttribute("aria-pressed", String(showsAssembly));
  }

  /** @param {string} title @param {Branch} branch */
  renderCalls(title, branch) {
    if (branch.children.length === 0) return [];
    return [
      make("h2", "", title),
      new Grid(BRANCH_COLUMNS, branchRows(this.app, branch, branch.total)).element,
    ];
  }

  /** @param {number} line @param {Source} source @param {Token[][]} text */
  renderFile(line, source, text) {
    const { costs } = this.app;
    const { lines } = costs.data;
    const inFile = ranked(costs.lineTotal).filter(
      (other) => lines.source[other] === lines.source[line],
    );
    const listing = new FileListing(
      this.app,
      text,
      groupBy(inFile, (other) => lines.number[other]),
    );
    const rows = listing.render(lines.number[line]);
    return source.problem ? [make("p", "message", source.problem), rows] : [rows];
  }
}

class FileListing {
  /**
   * @param {App} app
   * @param {Token[][]} text
   * @param {Map<number, number[]>} costly the dataset's lines, by number
   */
  constructor(app, text, costly) {
    this.app = app;
    this.text = text;
    this.costly = costly;
    this.element = make("div", "rows", makeHeadRow(["Total", "Self"]));
    this.element.onkeydown = (event) => this.press(event);
    this.hottest = [...costly.values()].reduce(
      (most, lines) => Math.max(most, this.heat(lines)),
      0,
    );
  }

  /**
   * What the user can act on: a line of theirs answers for the libraries that it calls.
   * @param {number[]} lines
   */
  heat(lines) {
    const { lineSelf, lineCharged } = this.app.costs;
    return sumOf(lines, (line) => Math.max(lineSelf[line], lineCharged[line]));
  }

  /** @param {number} current */
  render(current) {
    const count = this.text.length;
    const shown = new Set(this.costly.keys());
    const reach = count > WHOLE_FILE_LINES ? CONTEXT_LINES : count;
    for (const centre of [current, ...this.costly.keys()])
      for (
        let number = Math.max(1, centre - reach);
        number <= Math.min(count, centre + reach);
        number++
      )
        shown.add(number);
    let next = 1;
    for (const number of [...shown].sort((a, b) => a - b)) {
      if (number > next && number <= count) this.element.append(this.makeFold(next, number));
      const row = this.element.appendChild(this.makeRow(number));
      if (number === current) {
        row.setAttribute("aria-current", "true");
        row.tabIndex = 0;
        if (row.hasAttribute("aria-expanded")) row.click();
      }
      next = number + 1;
    }
    if (next <= count) this.element.append(this.makeFold(next, count + 1));
    return this.element;
  }

  /** @param {number} start @param {number} end @returns {HTMLElement} */
  makeFold(start, end) {
    const fold = make("div", "row fold", `⋯ ${countText(end - start, "line", "lines")}`);
    fold.tabIndex = -1;
    fold.setAttribute("role", "button");
    fold.onclick = () => {
      const stop = Math.min(end, start + UNFOLD_LINES);
      const rows = Array.from({ length: stop - start }, (_, i) => this.makeRow(start + i));
      fold.replaceWith(...rows, ...(stop < end ? [this.makeFold(stop, end)] : []));
      rows[0].tabIndex = -1;
      rows[0].focus({ preventScroll: true });
    };
    return fold;
  }

  /** @param {number} number */
  makeRow(number) {
    const { costs } = this.app;
    const lines = this.costly.get(number) ?? [];
    const code = makeCode(
      this.text[number - 1] ?? [["", lines.length ? costs.data.text(lines[0]) : ""]],
    );
    // Two functions on one line are nearly always one inside the other, like a comprehension.
    const total = lines.reduce((most, line) => Math.max(most, costs.lineTotal[line]), 0);
    const self = sumOf(lines, (line) => costs.lineSelf[line]);
    const bar = lines.length ? costs.stateBar(lines, this.hottest) : make("span", "bar");
    const figures = [amountCell(costs, Math.max(total, self)), amountCell(costs, self), bar];
    const row = makeCodeRow(
      figures,
      number ? String(number) : "?",
      code,
      this.heat(lines) / this.hottest,
    );
    if (lines.length) row.tabIndex = -1;
    if (lines.some((line) => costs.lineCalls[line])) {
      row.setAttribute("role", "button");
      row.setAttribute("aria-expanded", "false");
      row.onclick = () => this.toggle(row, lines);
    }
    return row;
  }

  /** @param {HTMLElement} row @param {number[]} lines */
  toggle(row, lines) {
    const opens = row.getAttribute("aria-expanded") === "false";
    row.setAttribute("aria-expanded", String(opens));
    if (!opens) return row.nextElementSibling?.remove();
    const callees = calleesOf(this.app.costs, lines);
    const grid = new Grid(BRANCH_COLUMNS, branchRows(this.app, callees, callees.total));
    grid.element.deleteTHead();
    row.after(make("div", "callees", grid.element));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const row = /** @type {HTMLElement} */ (event.target);
    const stops = /** @type {HTMLElement[]} */ ([
      ...this.element.querySelectorAll(".row[tabindex], tr"),
    ]);
    const at = stops.indexOf(row);
    const expanded = row.getAttribute("aria-expanded");
    act(event, {
      ArrowDown: () => stops[at + 1]?.focus(),
      ArrowUp: () => stops[at - 1]?.focus(),
      ArrowRight: () => expanded === "false" && row.click(),
      ArrowLeft: () => expanded === "true" && row.click(),
      Enter: () => row.click(),
    });
  }
}
