// A job's reports, by metric, thinned to what a chart can show.

import {callAbout, linesOf} from './api.js';

const MOST_SPANS = 600;

/**
 * `number` counts the metric's reports from 1. A value that was NaN or infinite is null.
 * @typedef {{number: number, attempt: number, step?: number, value: number | null}} Reading
 */

/**
 * Of neighbouring readings, those that shape the line: the extremes, and one that breaks it.
 * @param {Reading[]} readings
 */
function outline(readings) {
  const finite = readings.filter(({value}) => value !== null);
  finite.sort((a, b) => Number(a.value) - Number(b.value));
  const kept = [finite[0], finite.at(-1), readings.find(({value}) => value === null)];
  return readings.filter((reading) => kept.includes(reading));
}

export class Series {
  constructor() {
    /** @type {Reading[][]} Each is the outline of `spanLength` readings. */
    this.spans = [];
    this.spanLength = 1;
    this.count = 0;
    this.notFinite = 0;
    this.hasSteps = true;
    /** @type {Reading | undefined} */
    this.latest = undefined;
  }

  /**
   * @param {MetricReport} report
   * @param {number | null} value
   */
  add({attempt = 1, step}, value) {
    if (this.count === MOST_SPANS * this.spanLength) this.halve();
    const open = this.count % this.spanLength > 0 ? this.spans.pop() : undefined;
    this.latest = {number: ++this.count, attempt, step, value};
    this.spans.push(outline([...(open ?? []), this.latest]));
    if (value === null) this.notFinite++;
    if (step === undefined) this.hasSteps = false;
  }

  halve() {
    const old = this.spans;
    this.spans = [];
    for (let at = 0; at < old.length; at += 2)
      this.spans.push(outline([...old[at], ...old[at + 1]]));
    this.spanLength *= 2;
  }

  readings() {
    const all = this.spans.flat();
    return this.latest && all.at(-1) !== this.latest ? [...all, this.latest] : all;
  }
}

/**
 * @param {Reference} reference
 * @param {AbortSignal} signal
 */
export async function readHistory(reference, signal) {
  /** @type {Map<string, Series>} */
  const history = new Map();
  /** @param {string} name */
  function seriesOf(name) {
    const series = history.get(name) ?? new Series();
    history.set(name, series);
    return series;
  }
  for await (const lines of linesOf(callAbout(reference, '/metrics'), signal)) {
    for (const line of lines) {
      /** @type {MetricReport} */
      const report = JSON.parse(line);
      for (const [name, value] of Object.entries(report.metrics ?? {}))
        seriesOf(name).add(report, value);
      for (const name of report.notFinite ?? []) seriesOf(name).add(report, null);
    }
  }
  return history;
}
