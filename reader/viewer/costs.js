"use strict";
// Adds up the samples of the selected threads and range of time.

/**
 * @typedef {object} Scope
 * @property {[number, number] | null} range In nanoseconds.
 * @property {Set<number>} threads All of them if it is empty.
 * @property {boolean} withIdle
 */

class Costs {
  /** @param {Dataset} data @param {Scope} scope */
  constructor(data, scope) {
    this.data = data;
    const lineCount = data.lines.owner.length;
    this.nodeSelf = new Float64Array(data.line.length);
    this.instructionSelf = new Float64Array(data.report.assembly.instructions.rows);
    /** What is charged to each line, by state. */
    this.lineStates = new Float64Array(lineCount * STATES.length);
    /** @type {Map<number, Map<number, number>>} Each line's waits, by the place that caused them. */
    this.lineCauses = new Map();
    for (const [thread, [start, end]] of data.tracks)
      if (scope.threads.size === 0 || scope.threads.has(thread)) this.addSamples(start, end, scope);

    this.nodeTotal = this.nodeSelf.slice();
    for (let node = data.line.length - 1; node > 0; node--)
      this.nodeTotal[data.parent[node]] += this.nodeTotal[node];
    this.total = this.nodeTotal[0];

    this.functionSelf = new Float64Array(data.functions.name.length);
    this.functionTotal = new Float64Array(data.functions.name.length);
    /** A Python line's own cost includes the native code that it calls. */
    this.lineSelf = new Float64Array(lineCount);
    this.lineTotal = new Float64Array(lineCount);
    this.lineCharged = new Float64Array(lineCount);
    /** The part of `lineCharged` that is in or under the line's main callee. */
    this.lineCallee = new Float64Array(lineCount);
    this.lineCalls = new Uint8Array(lineCount);
    this.addNodes();
  }

  /**
   * A sample of time counts as far as it overlaps the range.
   * @param {number} start
   * @param {number} end
   * @param {Scope} scope
   */
  addSamples(start, end, scope) {
    const range = this.data.metric.ofOneMoment ? null : scope.range;
    const { time, value, node, instruction, cause } = this.data.samples;
    const inBytes = this.data.metric.inBytes;
    for (let i = start; i < end; i++) {
      let weight = value[i];
      if (range && inBytes) weight = time[i] > range[0] && time[i] <= range[1] ? weight : 0;
      else if (range) weight = Math.min(time[i], range[1]) - Math.max(time[i] - weight, range[0]);
      const state = this.data.stateOf(i);
      if (weight <= 0 || (state === IDLE_STATE && !scope.withIdle)) continue;
      this.nodeSelf[node[i]] += weight;
      this.instructionSelf[instruction[i]] += weight;
      const line = this.data.charged[node[i]];
      this.lineStates[line * STATES.length + state] += weight;
      if (!cause[i]) continue;
      const causes = this.lineCauses.get(line) ?? new Map();
      this.lineCauses.set(line, causes.set(cause[i], (causes.get(cause[i]) ?? 0) + weight));
    }
  }

  addNodes() {
    const data = this.data;
    const inCallee = new Uint8Array(data.line.length);
    for (let node = 1; node < data.line.length; node++) {
      const total = this.nodeTotal[node];
      if (total === 0) continue;
      const self = this.nodeSelf[node];
      const line = data.line[node];
      const owner = data.owner[node];
      const charged = data.charged[node];
      if (data.firstOfFunction[node]) this.functionTotal[owner] += total;
      this.lineCalls[data.line[data.parent[node]]] = 1;
      if (data.firstOfLine[node]) this.lineTotal[line] += total;
      if (charged !== line && charged === data.charged[data.parent[node]])
        inCallee[node] =
          inCallee[data.parent[node]] ||
          Number(data.functions.standIn[owner] === data.lines.callee[charged]);
      if (self === 0) continue;
      this.functionSelf[owner] += self;
      this.lineSelf[line] += self;
      if (data.python[node] !== line) this.lineSelf[data.python[node]] += self;
      this.lineCharged[charged] += self;
      if (inCallee[node]) this.lineCallee[charged] += self;
    }
  }

  /**
   * "97% in dgemm_kernel"; for a line that mostly waits for another, "80% because of app.py:9"; or "".
   * @param {number} line
   */
  explain(line) {
    const { strings } = this.data.report;
    const whole = this.lineCharged[line];
    const percent = (/** @type {number} */ part) => `${Math.round((100 * part) / whole)}%`;
    const causes = [...(this.lineCauses.get(line) ?? [])].sort((a, b) => b[1] - a[1]);
    if (sumOf(causes, ([, value]) => value) > whole / 2)
      return `${percent(causes[0][1])} because of ${strings[causes[0][0]]}`;
    const phrase = strings[this.data.lines.phrase[line]];
    return phrase && this.lineCallee[line] ? `${percent(this.lineCallee[line])} ${phrase}` : "";
  }

  /**
   * What is charged to some lines, by how it is spent.
   * @param {number[]} lines
   * @param {number} whole
   */
  stateBar(lines, whole) {
    const parts = STATES.map(([colour, label], state) => {
      const value = sumOf(lines, (line) => this.lineStates[line * STATES.length + state]);
      return { colour, label, value };
    }).filter(({ value }) => value > 0);
    const bar = makeBar(
      parts.map(({ colour, value }) => [colour, value]),
      whole,
    );
    bar.title = parts.map(({ label, value }) => `${label} ${this.data.amount(value)}`).join(", ");
    return bar;
  }

  /**
   * The nodes with a cost that pass a test.
   * @param {(node: number) => unknown} passes
   */
  nodesWhere(passes) {
    const nodes = [];
    for (let node = 1; node < this.nodeTotal.length; node++)
      if (this.nodeTotal[node] > 0 && passes(node)) nodes.push(node);
    return nodes;
  }

  /**
   * The cost of the stacks that have a node which passes a test.
   * @param {(node: number) => unknown} passes
   */
  totalWhere(passes) {
    let total = 0;
    for (let node = 1; node < this.nodeTotal.length; node++) {
      if (!passes(node)) continue;
      total += this.nodeTotal[node];
      node = this.data.end[node] - 1;
    }
    return total;
  }
}

/** @template T @param {T[]} items @param {(item: T) => number} valueOf */
function sumOf(items, valueOf) {
  return items.reduce((sum, item) => sum + valueOf(item), 0);
}

/**
 * The indexes of the values above 0, highest first.
 * @param {Float64Array} values
 */
function ranked(values) {
  const indexes = [];
  for (let i = 0; i < values.length; i++) if (values[i] > 0) indexes.push(i);
  return indexes.sort((a, b) => values[b] - values[a]);
}

/** Which functions and lines hold a text, in any case. An empty one matches nothing. */
class Search {
  /** @param {Dataset} data @param {string} text */
  constructor(data, text) {
    const wanted = text.trim().toLowerCase();
    const holds = (/** @type {string} */ name) =>
      wanted !== "" && name.toLowerCase().includes(wanted);
    this.active = wanted !== "";
    this.functions = new Uint8Array(data.functions.name.length);
    this.lines = new Uint8Array(data.lines.owner.length);
    if (!this.active) return;
    for (let owner = 1; owner < this.functions.length; owner++)
      this.functions[owner] = Number(
        [data.name(owner), data.home(owner), data.module(owner)].some(holds),
      );
    for (let line = 1; line < this.lines.length; line++)
      this.lines[line] = this.functions[data.lines.owner[line]] || Number(holds(data.text(line)));
  }
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => number} keyOf
 * @returns {Map<number, T[]>}
 */
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items)
    (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}
