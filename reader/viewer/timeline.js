"use strict";
// The timeline: busy cores, the GIL, memory, and each thread's states. It selects a range and threads.

/**
 * @typedef {object} Lane
 * @property {HTMLElement} element
 * @property {HTMLCanvasElement} canvas
 * @property {number[]} threads Those that its label selects.
 * @property {number} height
 * @property {() => Plot} plot
 *
 * @typedef {object} Plot
 * @property {{colour: string, label: string, values: ArrayLike<number>, line?: boolean}[]} series
 *   Stacked in equal steps across the view.
 * @property {number} top
 * @property {(value: number) => string} format
 * @property {string} [title] Replaces the lane's label.
 */

/** The row after the states in what `Timeline.bin` returns. */
const GIL_ROW = STATES.length;
const MAX_THREAD_LANES = 128;

class Timeline {
  /** @param {App} app @param {Dataset} data wall time if it was recorded, else CPU */
  constructor(app, data) {
    this.app = app;
    this.data = data;
    this.view = [0, app.report.durationNs];
    this.steps = 1;
    /** @type {Lane[]} */
    this.lanes = [];
    /** @type {Float64Array[]} */
    this.whole = [];
    this.addLanes();
    this.listen();
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(byId("axis"));
  }

  /**
   * @param {string} label
   * @param {number} height
   * @param {number[]} threads
   * @param {() => Plot} plot
   */
  addLane(label, height, threads, plot) {
    const name = threads.length
      ? makeButton(label, () => this.toggle(threads))
      : make("span", "dim", label);
    name.title = label;
    const canvas = make("canvas", "");
    canvas.style.height = `${height}px`;
    const element = byId("lanes").appendChild(make("div", "lane", name, canvas));
    this.lanes.push({ element, canvas, threads, height, plot });
    return name;
  }

  addLanes() {
    const { report } = this.app;
    const { state } = this.data.samples;
    const tracks = [...this.data.tracks];
    this.addLane("Busy cores", 38, [], () => this.plotCores());
    const holders = tracks.filter(([, [start, end]]) =>
      state.subarray(start, end).some((s) => s >= STATE_HOLDS_GIL),
    );
    if (new Set(holders.map(([thread]) => report.threads[thread].process)).size < holders.length)
      this.addLane("GIL held", 18, [], () => this.plotGil());
    if (report.heap.length || report.resident.length)
      this.addLane("Memory", 38, [], () => this.plotMemory());
    if (tracks.length > 1 || this.data.metric.name === "wall") this.addThreadLanes();
  }

  addThreadLanes() {
    const { report } = this.app;
    const byProcess = groupBy(
      [...this.data.tracks.keys()],
      (thread) => report.threads[thread].process,
    );
    const shown = new Set([...this.data.tracks.keys()].slice(0, MAX_THREAD_LANES));
    const add = (/** @type {string} */ label, /** @type {number[]} */ threads) =>
      this.addLane(label, 14, threads, () => this.plotStates(threads));
    for (const [process, threads] of [...byProcess].sort((a, b) => a[0] - b[0])) {
      if (!threads.some((thread) => shown.has(thread))) continue;
      if (byProcess.size > 1) add(report.processes[process], threads);
      if (byProcess.size > 1 && threads.length === 1) continue;
      for (const thread of threads.filter((thread) => shown.has(thread)).sort((a, b) => a - b))
        add(report.threads[thread].name, [thread]).classList.toggle("nested", byProcess.size > 1);
    }
    const rest = [...this.data.tracks.keys()].slice(MAX_THREAD_LANES);
    if (rest.length) add(countText(rest.length, "other thread", "other threads"), rest);
  }

  /**
   * By state and step of the view: how many of these threads were in it, on average.
   * @param {Iterable<number>} threads
   */
  bin(threads) {
    const { time, value, state } = this.data.samples;
    const rows = Array.from({ length: GIL_ROW + 1 }, () => new Float64Array(this.steps));
    const scale = this.steps / (this.view[1] - this.view[0]);
    for (const thread of threads) {
      const [first, last] = this.data.tracks.get(thread) ?? [0, 0];
      for (let i = first; i < last; i++) {
        const row = rows[this.data.stateOf(i)];
        const start = Math.max(0, (time[i] - value[i] - this.view[0]) * scale);
        const end = Math.min(this.steps, (time[i] - this.view[0]) * scale);
        for (let step = Math.floor(start); step < end; step++) {
          const part = Math.min(end, step + 1) - Math.max(start, step);
          row[step] += part;
          if (state[i] >= STATE_HOLDS_GIL) rows[GIL_ROW][step] += part;
        }
      }
    }
    return rows;
  }

  /** @param {Float64Array[]} rows @param {number} count */
  static series(rows, count) {
    return STATES.slice(0, count).map(([colour, label], i) => ({ colour, label, values: rows[i] }));
  }

  /** @returns {Plot} */
  plotCores() {
    const series = Timeline.series(this.whole, DOMAIN.count);
    const busy = this.whole[0].map((_, step) => sumOf(series, ({ values }) => values[step]));
    const top = Math.min(this.data.tracks.size, Math.max(1, Math.ceil(Math.max(...busy) - 0.3)));
    const mean = sumOf([...busy], (cores) => cores) / this.steps;
    const title = `Busy cores, 0 to ${top}\n${mean.toFixed(2)} on average`;
    return { series, top, title, format: (cores) => `${cores.toFixed(2)} cores` };
  }

  /** @returns {Plot} */
  plotGil() {
    const values = this.whole[GIL_ROW];
    const top = new Set(
      [...this.data.tracks.keys()].map((thread) => this.app.report.threads[thread].process),
    ).size;
    const title = `GIL held ${shareText(Math.min(top, sumOf([...values], (held) => held) / this.steps), top)}`;
    const series = [{ colour: "own", label: "GIL held", values }];
    return { series, top, title, format: (held) => shareText(Math.min(held, top), top) };
  }

  /** @returns {Plot} */
  plotMemory() {
    const { heap, resident, durationNs } = this.app.report;
    const inView = (/** @type {number[]} */ all) =>
      all.slice(
        Math.floor((all.length * this.view[0]) / durationNs),
        Math.ceil((all.length * this.view[1]) / durationNs),
      );
    const series = [
      { colour: "heap", label: "heap", values: inView(heap) },
      { colour: "ink", label: "resident", values: inView(resident), line: true },
    ].filter(({ values }) => values.length);
    const peaks = series.map(({ values }) => Math.max(...values));
    const title = series
      .map(({ label }, i) => `${i ? label : "Peak " + label} ${bytesText(peaks[i])}`)
      .join("\n");
    return { series, top: Math.max(...peaks) * 1.05, title, format: bytesText };
  }

  /** @param {number[]} threads @returns {Plot} */
  plotStates(threads) {
    const series = Timeline.series(this.bin(threads), STATES.length);
    const several = threads.length > 1;
    return {
      series,
      top: 1,
      format: (part) => (several ? `${part.toFixed(2)} threads` : shareText(Math.min(part, 1), 1)),
    };
  }

  draw() {
    const width = this.lanes[0].canvas.clientWidth;
    if (width === 0) return;
    // Kernel time comes a tick late, so shorter steps would show it on top of the time around it.
    const shortestStepNs = 12e6;
    this.steps = Math.ceil(
      Math.min(width / 3, Math.max(20, (this.view[1] - this.view[0]) / shortestStepNs)),
    );
    this.whole = this.bin(this.data.tracks.keys());
    const colours = palette();
    for (const lane of this.lanes) {
      const plot = lane.plot();
      if (plot.title) lane.element.children[0].textContent = plot.title;
      drawPlot(startDrawing(lane.canvas, width, lane.height), colours, plot, width, lane.height);
      lane.canvas.onmousemove = (event) =>
        showTip(event, this.tipLines(plot, event.offsetX / width));
    }
    const legend = STATES.filter((_, i) => this.whole[i].some((part) => part > 0));
    fillLegend(byId("states"), legend);
    byId("overlay").style.width = `${width}px`;
    this.drawAxis(width);
    this.showSelection();
  }

  /** @param {number} width */
  drawAxis(width) {
    const [start, end] = this.view;
    const least = ((end - start) * 90) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const stride = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    const label = (/** @type {number} */ ns, /** @type {string} */ text) => {
      const element = make("span", "", text);
      element.style.left = `${((ns - start) * width) / (end - start)}px`;
      return element;
    };
    const ticks = [];
    for (let tick = Math.ceil(start / stride); tick * stride < end; tick++)
      ticks.push(label(tick * stride, `${Number(((tick * stride) / 1e9).toPrecision(12))} s`));
    byId("axis").replaceChildren(...ticks);
    const marks = this.app.report.marks.filter(({ ns }) => ns >= start && ns <= end).slice(0, 200);
    byId("marks").replaceChildren(...marks.map(({ ns, text }) => label(ns, text)));
  }

  /** @param {Plot} plot @param {number} fraction of the view's width */
  tipLines(plot, fraction) {
    const lines = [
      make("b", "", timeText(this.view[0] + fraction * (this.view[1] - this.view[0]))),
    ];
    for (const { colour, label, values } of plot.series) {
      const value = values[Math.floor(fraction * values.length)];
      if (value > 0)
        lines.push(make("span", "", makeSwatch(colour), `${label} ${plot.format(value)}`));
    }
    return lines;
  }

  showSelection() {
    const { range, threads } = this.app.scope;
    this.showRange(range);
    for (const lane of this.lanes.filter((lane) => lane.threads.length)) {
      const chosen = lane.threads.filter((thread) => threads.has(thread)).length;
      lane.element.children[0].setAttribute("aria-pressed", String(chosen === lane.threads.length));
      lane.element.classList.toggle("left-out", threads.size > 0 && chosen === 0);
    }
    const zoomed = this.view[1] - this.view[0] < this.app.report.durationNs;
    inputById("zoom-range").disabled = !range || String(range) === String(this.view);
    inputById("clear-range").disabled = !range && !zoomed && threads.size === 0;
  }

  /** @param {Scope["range"]} range */
  showRange(range) {
    const [start, end] = range ?? [0, this.app.report.durationNs];
    inputById("from").value = (start / 1e9).toFixed(3);
    inputById("to").value = (end / 1e9).toFixed(3);
    const span = this.view[1] - this.view[0];
    byId("range").hidden = !range;
    byId("range").style.left = `${(100 * (start - this.view[0])) / span}%`;
    byId("range").style.width = `${(100 * (end - start)) / span}%`;
  }

  /** @param {number[]} threads */
  toggle(threads) {
    const chosen = this.app.scope.threads;
    const had = threads.every((thread) => chosen.has(thread));
    for (const thread of threads) {
      if (had) chosen.delete(thread);
      else chosen.add(thread);
    }
    this.select(this.app.scope.range);
  }

  /** @param {Scope["range"]} range */
  select(range) {
    this.app.scope.range = range;
    this.showSelection();
    this.app.recount();
  }

  clear() {
    this.app.scope.threads.clear();
    this.view = [0, this.app.report.durationNs];
    this.select(null);
    this.draw();
  }

  /** @param {PointerEvent} event */
  timeAt(event) {
    const { left, width } = byId("overlay").getBoundingClientRect();
    return (
      this.view[0] +
      Math.max(0, Math.min(1, (event.clientX - left) / width)) * (this.view[1] - this.view[0])
    );
  }

  /** @param {PointerEvent} down */
  drag(down) {
    const plot = byId("plot");
    if (down.button !== 0 || !(/** @type {Element} */ (down.target).closest("canvas, #axis")))
      return;
    /** @param {PointerEvent} event @returns {Scope["range"]} */
    const rangeTo = (event) => {
      const times = [this.timeAt(down), this.timeAt(event)];
      return Math.abs(event.clientX - down.clientX) < 3
        ? null
        : [Math.min(...times), Math.max(...times)];
    };
    plot.setPointerCapture(down.pointerId);
    plot.onpointermove = (event) => this.showRange(rangeTo(event));
    plot.onpointerup = (event) => {
      plot.onpointermove = plot.onpointerup = null;
      this.select(rangeTo(event));
    };
  }

  listen() {
    byId("plot").onpointerdown = (event) => this.drag(event);
    byId("lanes").onmouseout = (event) => showTip(event, []);
    byId("clear-range").onclick = () => this.clear();
    byId("zoom-range").onclick = () => {
      this.view = this.app.scope.range ?? this.view;
      this.draw();
    };
    byId("from").onchange = byId("to").onchange = () => {
      const [start, end] = ["from", "to"].map((id) =>
        Math.max(0, inputById(id).valueAsNumber * 1e9),
      );
      if (start < end) this.select([start, end]);
    };
  }
}

/**
 * A stack that would be taller than the plot is scaled to fit.
 * @param {CanvasRenderingContext2D} context
 * @param {(name: string) => string} colours
 * @param {Plot} plot
 * @param {number} width
 * @param {number} height
 */
function drawPlot(context, colours, { series, top }, width, height) {
  const stacked = series.filter(({ line }) => !line);
  const steps = stacked[0]?.values.length ?? 0;
  for (let step = 0; step < steps; step++) {
    const left = Math.round((step * width) / steps);
    const right = Math.round(((step + 1) * width) / steps);
    const scale =
      height /
      Math.max(
        top,
        sumOf(stacked, ({ values }) => values[step]),
      );
    let y = height;
    for (const { colour, values } of stacked.filter(({ values }) => values[step] > 0)) {
      context.fillStyle = colours(colour);
      context.fillRect(left, (y -= values[step] * scale), right - left, values[step] * scale);
    }
  }
  for (const { colour, values } of series.filter(({ line }) => line)) {
    context.strokeStyle = colours(colour);
    context.beginPath();
    for (let step = 0; step < values.length; step++)
      context.lineTo(
        ((step + 0.5) * width) / values.length,
        height - (values[step] * height) / top,
      );
    context.stroke();
  }
}
