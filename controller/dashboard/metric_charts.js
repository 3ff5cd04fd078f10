// A chart for each of a job's metrics.

import {h, patch} from './dom.js';
import {readHistory} from './metric_history.js';
import {missingLibraryNote, plot} from './plot.js';
import {keepLooking} from './polling.js';
import {hasEnded} from './status.js';
import {labelled, note, panel, problemNotice, withCode} from './widgets.js';
import {counted, figure, whole} from './words.js';

const EVERY_MS = 1000;
const NO_REPORTS =
  'Rank 0 has reported nothing. It can print `loss=0.31`, or call `muster.report`.';

/** @typedef {import('./metric_history.js').Series} Series */

/**
 * @param {string} name
 * @param {Series} series
 * @param {boolean} isLog
 * @returns {import('./plot.js').Drawing}
 */
function drawingOf(name, series, isLog) {
  const readings = series.readings();
  // A script may report many times within one step, or never take one.
  const byStep = series.hasSteps && readings.some(({step}) => step !== readings[0].step);
  const newest = series.latest?.attempt;
  /** @type {Record<'earlier' | 'current', import('./plot.js').Point[]>} */
  const {earlier, current} = {earlier: [], current: []};
  readings.forEach(({number, attempt, step, value}, index) => {
    const x = byStep ? Number(step) : number;
    const points = attempt === newest ? current : earlier;
    if (points.length > 0 && attempt !== readings[index - 1].attempt) points.push({x, y: null});
    points.push({x, y: isLog && Number(value) <= 0 ? null : value});
  });
  /** @type {import('./plot.js').Trace[]} */
  const traces = [
    {name: `Attempt ${newest}`, points: current, colour: 'accent', shape: 'line'},
    {name: 'Earlier attempts', points: earlier, colour: 'faint', shape: 'line'},
  ];
  return {
    summary: `${name}, over ${counted(series.count, 'report')}`,
    x: {title: byStep ? 'step' : 'report', isWhole: true},
    y: {isLog},
    traces: traces.filter(({points}) => points.length > 0),
  };
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {View<{series: Series, isLog: boolean}>}
 */
function metricChart(name, signal) {
  const caption = h('figcaption');
  const chart = plot(signal);
  const remark = note();
  return {
    element: h('figure', {'aria-label': name}, caption, chart.element, remark),
    show({series, isLog}) {
      const {latest, notFinite, count} = series;
      const value = latest?.value === null ? 'not finite' : figure(latest?.value);
      patch(caption, h('span', {}, name), ' ', h('strong', {}, value));
      const share = `${whole(notFinite)} of ${counted(count, 'report')}`;
      patch(remark, notFinite > 0 && `NaN or infinite in ${share}.`);
      chart.show(drawingOf(name, series, isLog));
    },
  };
}

/**
 * @param {Reference} reference
 * @param {AbortSignal} signal
 * @returns {View<JobStatus>}
 */
export function metricCharts(reference, signal) {
  const logScale = h('input', {type: 'checkbox'});
  const controls =
    h('div', {class: 'toolbar corner', hidden: true}, labelled('Log scale', logScale));
  const notice = problemNotice();
  const remark = h('div');
  const figures = h('div', {class: 'charts'});
  /** @type {Map<string, ReturnType<typeof metricChart>>} */
  const charts = new Map();
  /** @type {Map<string, Series>} */
  let history = new Map();
  /** @type {JobStatus | undefined} */
  let status;

  function draw() {
    const none = note(...withCode(NO_REPORTS));
    patch(remark, charts.size + history.size === 0 ? none : missingLibraryNote());
    controls.hidden = history.size === 0 || !window.Chart;
    for (const [name, series] of history) {
      const chart = charts.get(name) ?? metricChart(name, signal);
      if (!charts.has(name)) figures.append(chart.element);
      charts.set(name, chart);
      chart.show({series, isLog: logScale.checked});
    }
  }

  async function look() {
    // Asked first: only a history that is read after the end is complete.
    const isLast = status !== undefined && hasEnded(status);
    history = await readHistory(reference, signal);
    draw();
    return isLast ? null : EVERY_MS;
  }

  logScale.addEventListener('change', draw);
  return {
    element: panel('Metrics', controls, notice.element, remark, figures),
    show(shown) {
      const isFirst = !status;
      status = shown;
      // The page says so itself when the server is away.
      if (isFirst)
        keepLooking(signal, look, (problem) => notice.show(problem?.status ? problem : null));
    },
  };
}
