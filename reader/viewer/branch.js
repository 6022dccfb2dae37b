"use strict";
// The trees of callees and of callers. They grow only where someone looks: written out in full, the
// callers of 100,000 stacks would be millions of nodes.

/**
 * @typedef {object} Shape
 * @property {Costs} costs
 * @property {boolean} inverted A branch's children are its callers.
 * @property {boolean} split Each line of the user's code is a branch of its own.
 */

/** The nodes of a dataset that one path of functions or lines leads to. */
class Branch {
  /**
   * @param {Shape} shape
   * @param {Branch|null} parent
   * @param {number} key A function's match, or minus a line.
   */
  constructor(shape, parent, key) {
    this.shape = shape;
    this.parent = parent;
    this.key = key;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */
    this.nodes = [];
    /** @type {number[]} What each node adds to `total`. */
    this.weights = [];
    this.total = 0;
    this.self = 0;
    /** @type {Branch|null} The same path in the other run of a diff. */
    this.twin = null;
    /** @type {Branch[]|null} */
    this.grown = null;
  }

  /**
   * The root of the whole tree.
   * @param {Shape} shape
   */
  static root(shape) {
    const { costs } = shape;
    if (!shape.inverted) return Branch.of(shape, [0]);
    const root = Branch.of(
      shape,
      costs.nodesWhere((node) => costs.nodeSelf[node]),
      costs.nodeSelf,
    );
    root.grown = root.group((add) => root.nodes.forEach((node, i) => add(node, root.weights[i])));
    return root;
  }

  /**
   * A root for some nodes.
   * @param {Shape} shape
   * @param {number[]} nodes
   * @param {Float64Array} weights by node
   */
  static of(shape, nodes, weights = shape.costs.nodeTotal) {
    const root = new Branch(shape, null, 0);
    for (const node of nodes) root.add(node, weights[node]);
    return root;
  }

  /** @param {number} node @param {number} weight */
  add(node, weight) {
    this.nodes.push(node);
    this.weights.push(weight);
    this.total += weight;
    if (!this.shape.inverted) this.self += this.shape.costs.nodeSelf[node];
  }

  get owner() {
    return this.shape.costs.data.owner[this.nodes[0]];
  }

  /** The line that it stands for, or 0 if it is a whole function. */
  get line() {
    return this.key < 0 ? -this.key : 0;
  }

  /** The line with the most weight among its nodes. */
  get hottestLine() {
    const { line } = this.shape.costs.data;
    const sums = new Map();
    let best = line[this.nodes[0]];
    this.nodes.forEach((node, i) => {
      sums.set(line[node], (sums.get(line[node]) ?? 0) + this.weights[i]);
      if (sums.get(line[node]) > sums.get(best)) best = line[node];
    });
    return best;
  }

  /** @param {Search} search */
  matches(search) {
    if (!search.active || !this.parent) return false;
    return this.nodes.some((node) => search.lines[this.shape.costs.data.line[node]]);
  }

  /**
   * The heaviest first.
   * @returns {Branch[]}
   */
  get children() {
    const { data, nodeTotal } = this.shape.costs;
    this.grown ??= this.group((add) => {
      this.nodes.forEach((node, i) => {
        if (this.shape.inverted) {
          if (data.parent[node]) add(data.parent[node], this.weights[i]);
        } else {
          for (let child = node + 1; child < data.end[node]; child = data.end[child])
            if (nodeTotal[child] > 0) add(child, nodeTotal[child]);
        }
      });
    });
    return this.grown;
  }

  /** @param {(add: (node: number, weight: number) => void) => void} visit */
  group(visit) {
    const { data } = this.shape.costs;
    /** @type {Map<number, Branch>} */
    const byKey = new Map();
    visit((node, weight) => {
      const owner = data.owner[node];
      const key =
        this.shape.split && data.functions.own[owner]
          ? -data.line[node]
          : data.functions.match[owner];
      let child = byKey.get(key);
      if (!child) byKey.set(key, (child = new Branch(this.shape, this, key)));
      child.add(node, weight);
    });
    const children = [...byKey.values()].sort((a, b) => b.total - a.total);
    if (this.twin) Branch.pair(children, this.twin);
    return children;
  }

  /** @param {Branch[]} children @param {Branch} twin of their parent */
  static pair(children, twin) {
    const twins = new Map(twin.children.map((child) => [child.key, child]));
    for (const child of children) child.twin = twins.get(child.key) ?? null;
  }

  /** The keys that lead here from the root. */
  get path() {
    const keys = [];
    for (let at = /** @type {Branch} */ (this); at.parent; at = at.parent) keys.push(at.key);
    return keys.reverse();
  }

  /**
   * As far along a path as this tree goes.
   * @param {number[]} path
   */
  follow(path) {
    let at = /** @type {Branch} */ (this);
    for (const key of path) {
      const next = at.children.find((child) => child.key === key);
      if (!next) break;
      at = next;
    }
    return at;
  }
}
