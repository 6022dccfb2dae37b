"use strict";
// Holds what the user has chosen, and keeps the parts of the page in step with it.

/**
 * @typedef {{title: string, build?: (app: App) => HTMLElement[]}} View The flame graph has no
 * `build`.
 */

/** @type {View[]} */
const VIEWS = [
  { title: "Flame graph" },
  { title: "Hot lines", build: linesView },
  { title: "Bottom-up", build: bottomUpView },
  { title: "Top-down", build: topDownView },
];

class App {
  /** @param {Payload} report */
  static async start(report) {
    const names = report.datasets.map(({ name }) => name);
    const timed = report.diff ? -1 : names.indexOf(names.includes("wall") ? "wall" : "cpu");
    /** @type {Dataset[]} */
    const loaded = [];
    for (const index of new Set(report.diff ? [0, 1] : [report.first, timed]))
      if (index >= 0) loaded[index] = await Dataset.unpack(report, report.datasets[index]);
    const assembly = new Assembly(report, await unpackTable(report.assembly.instructions));
    const app = new App(report, loaded, assembly, loaded[timed]);
    await app.code.open(app.hottestLine());
    return app;
  }

  /**
   * @param {Payload} report
   * @param {Dataset[]} loaded
   * @param {Assembly} assembly
   * @param {Dataset|undefined} timed
   */
  constructor(report, loaded, assembly, timed) {
    this.report = report;
    this.loaded = loaded;
    this.index = report.first;
    /** @type {Scope} */
    this.scope = { range: null, threads: new Set(), withIdle: Boolean(report.diff) };
    this.costs = new Costs(loaded[this.index], this.scope);
    /** In a diff, the costs of the run that is not shown. */
    this.other = report.diff ? new Costs(loaded[1 - this.index], this.scope) : null;
    this.search = new Search(this.costs.data, "");
    this.byTotal = false;
    this.views = [
      ...VIEWS,
      report.diff
        ? { title: "Changes", build: changesView }
        : { title: "Details", build: detailsView },
    ];
    this.view = this.views[0];
    byId("timeline").hidden = !timed?.tracks.size;
    this.timeline = timed?.tracks.size ? new Timeline(this, timed) : null;
    this.code = new CodePane(this, assembly);
    this.flame = new Flame(this);
    this.fillHeader();
    this.listen();
    this.showCosts();
  }

  get showsOld() {
    return this.other !== null && this.index === 0;
  }

  /** @param {boolean} inverted @param {boolean} split */
  tree(inverted, split) {
    const root = Branch.root({ costs: this.costs, inverted, split: split && !this.other });
    if (this.other) {
      root.twin = Branch.root({ costs: this.other, inverted, split: false });
      Branch.pair(root.children, root.twin);
    }
    return root;
  }

  hottestLine() {
    return (
      ranked(this.costs.lineCharged).find(Boolean) ?? ranked(this.costs.lineSelf).find(Boolean) ?? 0
    );
  }

  fillHeader() {
    const { report } = this;
    document.title = `${report.command} · pyshim`;
    byId("command").textContent = byId("command").title = report.command;
    byId("facts").textContent = byId("facts").title = report.facts.join(" · ");
    for (const note of report.notes) byId("notes").append(make("li", "", note));
    byId("metrics").hidden = report.datasets.length < 2;
    report.datasets.forEach(({ name, title }, index) => {
      byId("metrics").appendChild(makeButton(name, () => this.showDataset(index))).title = title;
    });
    for (const view of this.views)
      byId("tabs")
        .appendChild(makeButton(view.title, () => this.showView(view)))
        .setAttribute("role", "tab");
  }

  /** @param {number} index */
  async showDataset(index) {
    const before = this.costs.data;
    const place = before.place(this.code.line);
    const data = (this.loaded[index] ??= await Dataset.unpack(
      this.report,
      this.report.datasets[index],
    ));
    if (data === this.costs.data) return;
    this.index = index;
    this.other &&= this.costs;
    this.costs = new Costs(data, this.scope);
    this.code.history = [];
    this.showCosts();
    const same =
      this.other && ranked(this.costs.lineTotal).find((line) => data.place(line) === place);
    await this.code.open(same || this.hottestLine());
  }

  /** Follows a change of range or threads. */
  recount() {
    this.costs = new Costs(this.costs.data, this.scope);
    this.showCosts();
    if (this.costs.lineTotal[this.code.line] > 0) this.code.render();
    else this.code.open(this.hottestLine());
  }

  showCosts() {
    const { data, total } = this.costs;
    [...byId("metrics").children].forEach((button, i) =>
      button.setAttribute("aria-pressed", String(i === this.index)),
    );
    const { range, threads } = this.scope;
    const parts = [`${data.amount(total)} of ${data.metric.title}`];
    if (threads.size) parts.push(`on ${countText(threads.size, "thread", "threads")}`);
    if (range)
      parts.push(
        data.metric.ofOneMoment
          ? "(no range applies to it)"
          : `in ${timeText(range[1] - range[0])}`,
      );
    /** @type {HTMLElement} */ (byId("idle").parentElement).hidden = data.metric.name !== "wall";
    byId("selected").textContent = parts.join(" ");
    byId("answer").replaceChildren(...(this.other ? this.diffAnswer(this.other) : this.answer()));
    this.search = new Search(data, inputById("search").value);
    this.flame.update();
    this.showSearch();
  }

  /** The costliest line, in a sentence. */
  answer() {
    const { costs } = this;
    const { data } = costs;
    const line = this.hottestLine();
    if (!line) return [`There is no ${data.metric.title} here.`];
    const cost = costs.lineCharged[line] || costs.lineSelf[line];
    const reason = costs.explain(line);
    return [
      makeButton(make("code", "", data.place(line)), () => this.code.open(line)),
      make("code", "", ` ${data.text(line) || data.name(data.lines.owner[line])}`),
      data.text(line).endsWith(":") ? " " : ": ",
      make("b", "", `${data.amount(cost)} of ${data.metric.title}`),
      ` (${shareText(cost, costs.total)} of all)${reason ? `, ${reason}` : ""}.`,
    ];
  }

  /** @param {Costs} other */
  diffAnswer(other) {
    const { data } = this.costs;
    const [before, after] = this.showsOld
      ? [this.costs.total, other.total]
      : [other.total, this.costs.total];
    const change = this.report.diff?.lines.find(({ significant }) => significant);
    const whole = [
      `${data.amount(before)} → ${data.amount(after)} of ${data.metric.title} `,
      make("b", "", `(${deltaText(data, before, after)})`),
    ];
    if (!change) return [...whole, ". No line changed by more than sampling noise."];
    const side = change.index[1] ? 1 : 0;
    const line = `${this.loaded[side].place(change.index[side])} ${this.loaded[side].text(change.index[side])}`;
    return [
      ...whole,
      ". Largest change: ",
      make("code", "", line),
      " ",
      make("b", "", deltaText(data, change.self[0], change.self[1])),
    ];
  }

  showSearch() {
    const { costs, search } = this;
    const matched = search.active
      ? costs.totalWhere((node) => search.lines[costs.data.line[node]])
      : 0;
    byId("matched").textContent = search.active
      ? `${costs.data.amount(matched)} matches (${shareText(matched, costs.total)})`
      : "";
    this.showView();
  }

  /** @param {string} text */
  find(text) {
    inputById("search").value = text;
    this.search = new Search(this.costs.data, text);
    this.showSearch();
  }

  showView(view = this.view) {
    this.view = view;
    [...byId("tabs").children].forEach((tab, i) =>
      tab.setAttribute("aria-selected", String(this.views[i] === view)),
    );
    byId("flame").hidden = Boolean(view.build);
    byId("table").hidden = !view.build;
    if (view.build) byId("table").replaceChildren(...view.build(this));
    else this.flame.layOut();
  }

  focusView() {
    const row = /** @type {HTMLElement|null} */ (byId("table").querySelector('[tabindex="0"]'));
    (this.view.build ? row : byId("flame-scroll"))?.focus();
  }

  /** Undoes the narrowest thing in force. */
  escape() {
    if (this.search.active || document.activeElement === byId("search")) {
      this.find("");
      this.focusView();
    } else if (this.flame.zoomed.parent) this.flame.zoom(this.flame.root);
    else this.timeline?.clear();
  }

  listen() {
    const keys = /** @type {HTMLDialogElement} */ (byId("keys"));
    byId("search").oninput = () => this.find(inputById("search").value);
    byId("idle").onchange = () => {
      this.scope.withIdle = inputById("idle").checked;
      this.recount();
    };
    byId("help").onclick = () => keys.showModal();
    byId("theme").onclick = () => {
      document.documentElement.classList.toggle("dark");
      this.flame.draw();
      this.timeline?.draw();
    };
    const viewKeys = this.views.map((view, i) => [
      i + 1,
      () => (this.showView(view), this.focusView()),
    ]);
    document.onkeydown = (event) => {
      if (keys.open) return;
      act(event, { Escape: () => this.escape() });
      if (event.target === byId("search")) act(event, { Enter: () => this.focusView() });
      if (event.target instanceof HTMLInputElement && event.target.type !== "checkbox") return;
      act(event, {
        ...Object.fromEntries(viewKeys),
        "/": () => inputById("search").select(),
        "?": () => keys.showModal(),
        s: () =>
          byId("code").contains(document.activeElement) ? this.focusView() : this.code.focus(),
        a: () => this.code.setForm(!this.code.showsAssembly),
        b: () => this.code.back(),
        i: () => byId("inverted").click(),
        m: () => this.showDataset((this.index + 1) % this.report.datasets.length),
        t: () => byId("theme").click(),
      });
    };
  }
}

document.documentElement.classList.toggle(
  "dark",
  matchMedia("(prefers-color-scheme: dark)").matches,
);
addEventListener("DOMContentLoaded", async () => {
  await App.start(JSON.parse(byId("payload").textContent ?? ""));
  document.body.dataset.readyMs = String(Math.round(performance.now()));
});
