"use strict";
// The data that reader/output/html*.c appends to the page, and how it is unpacked.

/**
 * @typedef {{columns: string, rows: number, packed: string}} PackedTable Deflated varints, by column.
 * @typedef {Record<string, Float64Array>} Table Each column by its name. Row 0 means "none".
 *
 * @typedef {object} PackedDataset
 * @property {string} name
 * @property {string} title
 * @property {boolean} inBytes
 * @property {boolean} ofOneMoment What was held at one time, which no range can narrow.
 * @property {PackedTable} functions name, file, module, firstLine, kind, own, unnamed, kernel, id, match, standIn
 * @property {PackedTable} lines owner, source, number, text, callee, phrase
 * @property {PackedTable} nodes up, line, domain, charged (0 if it is as the parent's)
 * @property {PackedTable} samples thread, time, value, node, state, instruction, cause
 *
 * @typedef {{path: string, name: string, python: boolean, packed?: string, problem?: string}} Source
 * @typedef {{index: number[], self: number[], significant: boolean}} Change Old, then new.
 *
 * @typedef {object} Payload
 * @property {string} command
 * @property {string[]} facts
 * @property {string[]} notes
 * @property {number} durationNs
 * @property {string[]} strings Tables hold indexes into these.
 * @property {string[]} processes
 * @property {{name: string, process: number}[]} threads
 * @property {PackedDataset[]} datasets One for each metric; in a diff, the old and the new run.
 * @property {number} first The dataset to show at first.
 * @property {Source[]} sources
 * @property {{listings: number[], problems: [string, string][], instructions: PackedTable}} assembly
 *   A listing is the id of its function. The columns: listing, index, offset, text, path, line.
 * @property {number[]} heap Bytes held, in equal steps of time; empty if not recorded.
 * @property {number[]} resident
 * @property {{ns: number, text: string}[]} marks
 * @property {{name: string, text: string}[]} sheets Views of `pyshim report`.
 * @property {{functions: Change[], lines: Change[]}} [diff] A diff has no timeline and no sheets, nor their fields.
 */

const KIND = { native: 0, python: 1, marker: 2 };
const DOMAIN = { interpreter: 0, native: 1, kernel: 2, count: 3 };

/**
 * The domains of running code, then the event kinds of waiting.
 * @type {[string, string][]}
 */
const STATES = [
  ["own", "Python"],
  ["native", "native"],
  ["kernel", "kernel"],
  ["ready", "ready"],
  ["gil", "GIL wait"],
  ["lock", "lock wait"],
  ["io", "I/O"],
  ["sleep", "asleep"],
  ["idle", "idle"],
];
const IDLE_STATE = STATES.length - 1;
const FIRST_WAIT_KIND = 2;
const LAST_WAIT_KIND = 7;
const STATE_HOLDS_GIL = 64;

/** @param {string} packed */
async function unpackBytes(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new DecompressionStream("deflate");
  const writer = stream.writable.getWriter();
  writer.write(bytes);
  writer.close();
  return new Uint8Array(await new Response(stream.readable).arrayBuffer());
}

/** @param {PackedTable} table @returns {Promise<Table>} */
async function unpackTable({ columns, rows, packed }) {
  const bytes = await unpackBytes(packed);
  let at = 0;
  const readColumn = () => {
    const column = new Float64Array(rows);
    for (let row = 0; row < rows; row++) {
      let byte = bytes[at++];
      let value = byte & 127;
      for (let scale = 128; byte > 127; scale *= 128) value += ((byte = bytes[at++]) & 127) * scale;
      column[row] = value;
    }
    return column;
  };
  return Object.fromEntries(columns.split(" ").map((name) => [name, readColumn()]));
}

/** One metric of one run. Its nodes are in preorder: those beneath `node` end at `end[node]`. */
class Dataset {
  /** @param {Payload} report @param {PackedDataset} packed */
  static async unpack(report, packed) {
    const tables = [packed.functions, packed.lines, packed.nodes, packed.samples];
    return new Dataset(report, packed, await Promise.all(tables.map(unpackTable)));
  }

  /** @param {Payload} report @param {PackedDataset} packed @param {Table[]} tables */
  constructor(report, packed, [functions, lines, nodes, samples]) {
    this.report = report;
    this.metric = packed;
    this.functions = functions;
    this.lines = lines;
    this.samples = samples;
    this.line = new Int32Array(nodes.line);
    this.domain = new Uint8Array(nodes.domain);
    const count = this.line.length;
    this.parent = new Int32Array(count);
    this.owner = new Int32Array(count);
    /** The line that a node's samples are charged to: the user's own, if the stack has one. */
    this.charged = new Int32Array(count);
    /** The innermost Python line. */
    this.python = new Int32Array(count);
    for (let node = 1; node < count; node++) {
      const parent = (this.parent[node] = node - nodes.up[node]);
      const owner = (this.owner[node] = lines.owner[this.line[node]]);
      this.charged[node] = nodes.charged[node] || this.charged[parent];
      this.python[node] =
        functions.kind[owner] === KIND.python ? this.line[node] : this.python[parent];
    }
    this.end = new Int32Array(count);
    for (let node = count - 1; node >= 0; node--) {
      this.end[node] ||= node + 1;
      this.end[this.parent[node]] ||= this.end[node];
    }
    this.firstOfLine = this.outermost(this.line, lines.owner.length);
    this.firstOfFunction = this.outermost(this.owner, functions.name.length);
    /** @type {Map<number, [number, number]>} Each thread's stretch of the samples. */
    this.tracks = new Map();
    this.readTimes();
  }

  /**
   * Marks the nodes with no ancestor of their key, so that recursion counts once.
   * @param {Int32Array} keys
   * @param {number} keyCount
   */
  outermost(keys, keyCount) {
    const marks = new Uint8Array(keys.length);
    const coveredTo = new Int32Array(keyCount);
    for (let node = 1; node < keys.length; node++) {
      if (node < coveredTo[keys[node]]) continue;
      marks[node] = 1;
      coveredTo[keys[node]] = this.end[node];
    }
    return marks;
  }

  /** Turns steps in microseconds into nanoseconds since the start. */
  readTimes() {
    const { thread, time } = this.samples;
    for (let start = 0, end = 0; start < time.length; start = end) {
      for (let now = 0; thread[end] === thread[start]; end++) time[end] = now += time[end] * 1000;
      this.tracks.set(thread[start], [start, end]);
    }
  }

  /**
   * An index into STATES.
   * @param {number} sample
   */
  stateOf(sample) {
    const kind = this.samples.state[sample] & (STATE_HOLDS_GIL - 1);
    if (kind < FIRST_WAIT_KIND || kind > LAST_WAIT_KIND)
      return this.domain[this.samples.node[sample]];
    return DOMAIN.count + kind - FIRST_WAIT_KIND;
  }

  /** @param {number} value */
  amount(value) {
    return this.metric.inBytes ? bytesText(value) : timeText(value);
  }

  /** @param {number} owner */
  name(owner) {
    return this.report.strings[this.functions.name[owner]];
  }

  /** @param {number} owner */
  module(owner) {
    return this.report.strings[this.functions.module[owner]];
  }

  /**
   * A function's file, or else its module, unless its name says so already.
   * @param {number} owner
   */
  home(owner) {
    if (this.functions.unnamed[owner] || this.functions.kernel[owner]) return "";
    return this.report.strings[this.functions.file[owner]] || this.module(owner);
  }

  /**
   * "app.py:12"
   * @param {number} line
   */
  place(line) {
    const source = this.lines.source[line];
    if (!source) return this.home(this.lines.owner[line]);
    return `${this.report.sources[source].name}:${this.lines.number[line]}`;
  }

  /** @param {number} line */
  text(line) {
    return this.report.strings[this.lines.text[line]].trim();
  }

  /**
   * The name of the colour of a node's frame.
   * @param {number} node
   */
  colour(node) {
    const owner = this.owner[node];
    if (this.functions.kernel[owner]) return "kernel";
    if (this.functions.kind[owner] === KIND.python)
      return this.functions.own[owner] ? "own" : "python";
    if (this.functions.kind[owner] === KIND.marker) return "marker";
    return this.domain[node] === DOMAIN.interpreter ? "interpreter" : "native";
  }
}
