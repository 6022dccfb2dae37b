"use strict";
// A native function's machine code, shaded by cost, under the source lines that it came from.

const MAX_LISTINGS_SHOWN = 4;

/**
 * A line of source or assembly.
 * @param {(Node|string)[]} figures
 * @param {string} number
 * @param {Node} code
 * @param {number} heat from 0 to 1
 */
function makeCodeRow(figures, number, code, heat) {
  const cells = figures.map((figure) =>
    typeof figure === "string" ? make("span", "amount", figure) : figure,
  );
  const row = make(
    "div",
    "row",
    ...cells,
    make("code", "number", number),
    make("span", "twisty"),
    code,
  );
  if (heat > 0) row.style.setProperty("--cost", String(0.05 + 0.35 * heat));
  return row;
}

/** @param {string[]} titles */
function makeHeadRow(titles) {
  return make("div", "row head", ...titles.map((title) => make("span", "amount", title)));
}

class Assembly {
  /** @param {Payload} report @param {Table} instructions */
  constructor(report, instructions) {
    this.report = report;
    this.instructions = instructions;
  }

  /**
   * The listings that hold a function's code, as itself or inlined; the hottest first.
   * @param {Costs} costs
   * @param {number} owner
   */
  listingsOf({ data }, owner) {
    const { node, instruction, value } = data.samples;
    const { listings } = this.report.assembly;
    const weights = Float64Array.from(listings, (id) =>
      Number(id !== 0 && id === data.functions.id[owner]),
    );
    for (let i = 0; i < node.length; i++)
      if (instruction[i] && data.owner[node[i]] === owner)
        weights[this.instructions.listing[instruction[i]]] += value[i];
    return ranked(weights).slice(0, MAX_LISTINGS_SHOWN);
  }

  /** @param {Costs} costs @param {number} owner @returns {Promise<HTMLElement[]>} */
  async render(costs, owner) {
    const { data } = costs;
    const parts = [];
    for (const listing of this.listingsOf(costs, owner)) {
      const id = this.report.assembly.listings[listing];
      const host = id ? data.functions.id.indexOf(id) : -1;
      if (host > 0 && host !== owner) parts.push(make("h2", "", `Inlined in ${data.name(host)}`));
      parts.push(await this.renderListing(costs, listing));
    }
    if (parts.length) return parts;
    const problem = this.report.assembly.problems.find(([module]) => module === data.module(owner));
    const advice =
      "The page holds the assembly of the functions that used the most CPU. For this one, run `pyshim source --asm`.";
    return [make("p", "message", problem?.[1] ?? advice)];
  }

  /** @param {Costs} costs @param {number} listing */
  async renderListing(costs, listing) {
    const { index, offset, text, path, line } = this.instructions;
    const start = this.instructions.listing.indexOf(listing);
    const end = this.instructions.listing.lastIndexOf(listing) + 1;
    const selves = costs.instructionSelf.subarray(start, end);
    const most = selves.reduce((a, b) => Math.max(a, b), 0);
    const sum = selves.reduce((a, b) => a + b, 0);
    const rows = make("div", "rows", makeHeadRow(["Self", "Share"]));
    for (let i = start; i < end; i++) {
      const skipped = index[i] - (i > start ? index[i - 1] + 1 : 0);
      if (skipped)
        rows.append(
          make(
            "div",
            "row fold",
            `${countText(skipped, "instruction", "instructions")} without samples`,
          ),
        );
      if (line[i] && (i === start || skipped || line[i] !== line[i - 1] || path[i] !== path[i - 1]))
        rows.append(await this.originRow(this.report.strings[path[i]], line[i]));
      const self = costs.instructionSelf[i];
      const [mnemonic, ...operands] = this.report.strings[text[i]].split(" ");
      const code = makeCode([
        ["keyword", mnemonic.padEnd(7)],
        ["", ` ${operands.join(" ")}`],
      ]);
      const row = makeCodeRow(
        [amountCell(costs, self), self ? shareText(self, sum) : ""],
        offset[i].toString(16),
        code,
        self / most,
      );
      if (self === most) row.setAttribute("aria-current", "true");
      rows.append(row);
    }
    return rows;
  }

  /** @param {string} path @param {number} number */
  async originRow(path, number) {
    const lines = await sourceLines(
      [...this.report.sources].reverse().find((source) => source.path === path),
    );
    const text = (lines[number - 1] ?? [])
      .map(([, piece]) => piece)
      .join("")
      .trim();
    const place = make("span", "dim", `${path.slice(path.lastIndexOf("/") + 1)}:${number}  `);
    return make(
      "div",
      "row origin",
      make("span", "amount"),
      make("span", "amount"),
      make("code", "", place, text),
    );
  }
}
