"use strict";
// The views that are tables: hot lines, bottom-up, top-down, the changes of a diff, and details.

/** @param {Costs} costs @param {number} value */
const amountCell = (costs, value) => (value > 0 ? costs.data.amount(value) : "");

/** @param {number} value @param {number} whole @param {HTMLElement} bar */
const shareCell = (value, whole, bar) =>
  make("span", "", make("span", "percent", shareText(value, whole)), bar);

/** @param {string} name @param {string} place */
const nameCell = (name, place) =>
  make("span", "", make("code", "", name), " ", make("span", "dim", place));

/** Changes within sampling noise only fill a table up to this. */
const LEAST_CHANGES_SHOWN = 10;

/** @type {Column[]} */
const BRANCH_COLUMNS = [
  { title: "Total", kind: "amount" },
  { title: "", kind: "share" },
  { title: "Self", kind: "amount" },
  { title: "Function", kind: "name" },
];

/**
 * A row that opens into callees or callers, and starts open along the hot path.
 * @param {App} app
 * @param {Branch} branch
 * @param {number} whole
 * @returns {Row}
 */
function branchRow(app, branch, whole) {
  const { costs, inverted } = branch.shape;
  const { data } = costs;
  const bar = makeBar([[data.colour(branch.nodes[0]), branch.total]], whole);
  const goesOn = inverted
    ? branch.nodes.some((node) => data.parent[node])
    : branch.total - branch.self > 1;
  const { unnamed } = data.functions;
  const isWorthOpening = (/** @type {Branch} */ child) =>
    child.total > branch.total / 10 && !(unnamed[branch.owner] && unnamed[child.owner]);
  return {
    cells: [
      amountCell(costs, branch.total),
      shareCell(branch.total, whole, bar),
      amountCell(costs, branch.self),
      nameCell(data.name(branch.owner), data.place(branch.hottestLine)),
    ],
    choose: () => app.code.open(branch.hottestLine),
    children: goesOn ? () => branchRows(app, branch, whole) : undefined,
    startsOpen: !inverted && branch.total > whole / 5 && branch.children.some(isWorthOpening),
    matches: branch.matches(app.search),
  };
}

/** @param {App} app @param {Branch} parent @param {number} whole @returns {Rows} */
function branchRows(app, parent, whole) {
  return rowsOf(parent.children, (child) => branchRow(app, child, whole));
}

/**
 * All that some lines call.
 * @param {Costs} costs
 * @param {number[]} lines
 */
function calleesOf(costs, lines) {
  const { data } = costs;
  const nodes = costs.nodesWhere(
    (node) => data.firstOfLine[node] && lines.includes(data.line[node]),
  );
  return Branch.of({ costs, inverted: false, split: false }, nodes);
}

/**
 * All that calls a function.
 * @param {Costs} costs
 * @param {number} owner
 */
function callersOf(costs, owner) {
  const { data } = costs;
  const nodes = costs.nodesWhere(
    (node) => data.owner[node] === owner && data.firstOfFunction[node],
  );
  return Branch.of({ costs, inverted: true, split: true }, nodes);
}

/** @param {App} app */
function topDownView(app) {
  return [
    new Grid(BRANCH_COLUMNS, branchRows(app, app.tree(false, false), app.costs.total)).element,
  ];
}

/**
 * Functions by self or by total cost; beneath each, the callers that this cost came through.
 * @param {App} app
 */
function bottomUpView(app) {
  const { costs, search, byTotal } = app;
  const { data } = costs;
  const [order, second] = byTotal
    ? [costs.functionTotal, costs.functionSelf]
    : [costs.functionSelf, costs.functionTotal];
  const nodes = costs.nodesWhere((node) =>
    byTotal ? data.firstOfFunction[node] : costs.nodeSelf[node],
  );
  const nodesOf = groupBy(nodes, (node) => data.owner[node]);
  const owners = ranked(order).filter((owner) => !search.active || search.functions[owner]);
  const rows = rowsOf(owners, (owner) => {
    const shape = { costs, inverted: true, split: true };
    const branch = Branch.of(
      shape,
      nodesOf.get(owner) ?? [],
      byTotal ? costs.nodeTotal : costs.nodeSelf,
    );
    const row = branchRow(app, branch, costs.total);
    row.cells[2] = amountCell(costs, second[owner]);
    row.cells[3] = nameCell(data.name(owner), data.home(owner));
    return { ...row, matches: false, choose: () => app.code.openFunction(owner) };
  });
  const swap = makeButton(byTotal ? "Self" : "Total", () => {
    app.byTotal = !byTotal;
    app.showView();
    app.focusView();
  });
  swap.title = "Rank by this";
  const titles = [byTotal ? "Total ↓" : "Self ↓", "", swap, "Function, and beneath it its callers"];
  return [
    new Grid(
      BRANCH_COLUMNS.map((column, i) => ({ ...column, title: titles[i] })),
      rows,
    ).element,
  ];
}

/** @param {App} app */
function linesView(app) {
  const { costs, search } = app;
  const { data } = costs;
  const lines = ranked(costs.lineCharged).filter(
    (line) => !search.active || search.lines[line] || search.functions[data.lines.callee[line]],
  );
  const rows = rowsOf(lines, (line) => ({
    cells: [
      amountCell(costs, costs.lineCharged[line]),
      shareCell(
        costs.lineCharged[line],
        costs.total,
        costs.stateBar([line], costs.lineCharged[lines[0]]),
      ),
      line
        ? make(
            "span",
            "",
            make("span", "dim", data.place(line)),
            " ",
            make("code", "", data.text(line)),
          )
        : "outside Python",
      costs.explain(line),
    ],
    choose: () => (line ? app.code.open(line) : app.code.openFunction(data.lines.callee[0])),
  }));
  /** @type {Column[]} */
  const columns = [
    { title: "Cost", kind: "amount" },
    { title: "", kind: "share" },
    { title: "Line, with the libraries that it calls", kind: "name" },
    { title: "Where it went", kind: "aside" },
  ];
  return [new Grid(columns, rows).element];
}

/** @param {Dataset} data @param {number} before @param {number} after */
function deltaText(data, before, after) {
  return `${after < before ? "−" : "+"}${data.amount(Math.abs(after - before))}`;
}

/** @param {App} app @param {Change[]} changes @param {boolean} ofLines */
function changesGrid(app, changes, ofLines) {
  const largest = changes.reduce(
    (most, { self }) => Math.max(most, Math.abs(self[1] - self[0])),
    0,
  );
  const wanted = inputById("search").value.trim().toLowerCase();
  const named = changes.map((change) => {
    const side = change.index[1] ? 1 : 0;
    const data = app.loaded[side];
    const index = change.index[side];
    const words = ofLines
      ? [data.text(index), data.place(index)]
      : [data.name(index), data.home(index)];
    return { ...change, side, data, words };
  });
  const found = named.filter(({ words }) => words.join(" ").toLowerCase().includes(wanted));
  const shown = found.filter(({ significant }, rank) => significant || rank < LEAST_CHANGES_SHOWN);
  const rows = rowsOf(shown, ({ self: [before, after], index, significant, side, data, words }) => {
    const colour = !significant ? "marker" : after > before ? "grew" : "shrank";
    const relative = before
      ? `${after < before ? "−" : "+"}${Math.round((100 * Math.abs(after - before)) / before)}%`
      : "new";
    return {
      cells: [
        make(significant ? "b" : "span", significant ? "" : "dim", deltaText(data, before, after)),
        make(
          "span",
          "",
          make("span", "percent", significant ? relative : "noise"),
          makeBar([[colour, Math.abs(after - before)]], largest),
        ),
        data.amount(before),
        data.amount(after),
        nameCell(words[0], words[1]),
      ],
      choose: async () => {
        if (app.costs.data !== data) await app.showDataset(side);
        if (ofLines) app.code.open(index[side]);
        else app.code.openFunction(index[side]);
      },
    };
  });
  /** @type {Column[]} */
  const columns = [
    { title: "Change", kind: "amount" },
    { title: "", kind: "share" },
    { title: "Old", kind: "amount" },
    { title: "New", kind: "amount" },
    { title: ofLines ? "Line" : "Function, by its own cost", kind: "name" },
  ];
  return new Grid(columns, rows).element;
}

/** @param {App} app */
function changesView(app) {
  const { lines = [], functions = [] } = app.report.diff ?? {};
  return [
    make("h2", "", "Lines"),
    changesGrid(app, lines, true),
    make("h2", "", "Functions"),
    changesGrid(app, functions, false),
  ];
}

/** @param {App} app */
function detailsView(app) {
  return app.report.sheets.flatMap(({ name, text }) => [
    make("h2", "", `pyshim report --view ${name}`),
    make("pre", "", text),
  ]);
}
