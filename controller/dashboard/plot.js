// The one module that uses Chart.js.

import {h} from './dom.js';
import {colour, themeEvents} from './theme.js';
import {note, withCode} from './widgets.js';
import {figure} from './words.js';

/** @typedef {{x: number, y: number | null, label?: string, link?: string}} Point */

/**
 * @typedef {object} Trace
 * @property {string} name
 * @property {Point[]} points A null breaks a line.
 * @property {string} colour A name in theme.css.
 * @property {'line' | 'steps' | 'area' | 'circle' | 'triangle' | 'rect' | 'rectRot'} shape
 *   Areas are stacked.
 */

/**
 * @typedef {object} Axis
 * @property {string} [title]
 * @property {boolean} [isLog]
 * @property {boolean} [isWhole]
 * @property {boolean} [isFromZero]
 * @property {string[]} [names] For the values 0, 1, 2 and so on.
 */

/** @typedef {{summary: string, x: Axis, y: Axis, traces: Trace[], hasLegend?: boolean}} Drawing */

const MOST_DOTS_ON_A_LINE = 40;
const MOST_LARGE_DOTS = 300;
const NO_LIBRARY = 'This muster was built without Chart.js, which draws the charts. Install ' +
  'Debian’s `libjs-chart.js`, or set `MUSTER_CHART_JS` to a copy of `chart.min.js`, then run ' +
  'CMake and build again.';

export function missingLibraryNote() {
  return !window.Chart && note(...withCode(NO_LIBRARY));
}

/**
 * @param {Point[]} points
 * @param {number} index
 */
function needsDot(points, index) {
  const isAlone = [index - 1, index + 1].every((at) => (points[at]?.y ?? null) === null);
  return isAlone || points.length <= MOST_DOTS_ON_A_LINE;
}

/** @param {Trace} trace */
function datasetOf({name, points, colour: colourName, shape}) {
  const ink = colour(colourName);
  const common = {label: name, data: points, borderColor: ink, backgroundColor: ink};
  const line = {...common, showLine: true, borderWidth: 1.5, borderJoinStyle: 'round'};
  if (shape === 'steps') {
    const noDots = {pointRadius: 0, pointHoverRadius: 0, pointStyle: 'line'};
    return {...line, ...noDots, stepped: true, order: 1};
  }
  if (shape === 'area') {
    return {...line, fill: 'stack', borderWidth: 0, pointRadius: 0, pointStyle: 'rect'};
  }
  if (shape === 'line') {
    return {...line, pointRadius: points.map((_, index) => (needsDot(points, index) ? 2 : 0))};
  }
  const pointRadius = shape === 'rectRot' ? 9 : points.length > MOST_LARGE_DOTS ? 2 : 5;
  return {...common, pointStyle: shape, pointRadius, pointHoverRadius: pointRadius + 2};
}

/** @param {Axis} axis */
function scaleOf({title, isLog, isWhole, isFromZero, names}) {
  const color = colour('muted');
  /** @param {number} value */
  const callback = (value) => (names ? names[value] ?? '' : figure(value, 6));
  return {
    type: isLog ? 'logarithmic' : 'linear',
    beginAtZero: isFromZero,
    title: {display: Boolean(title), text: title, color},
    grid: {color: colour('line'), borderColor: colour('line')},
    ticks: {
      color,
      callback,
      maxRotation: 0,
      maxTicksLimit: names ? 24 : 7,
      precision: isWhole || names ? 0 : undefined
    },
    ...(names && {min: -1, max: names.length}),
  };
}

/** @param {Drawing} drawing */
function optionsOf({x, y, traces, hasLegend}) {
  /** @param {{raw: Point}} item */
  const label = ({raw}) => raw.label ?? `${figure(raw.y, 6)} at ${x.title} ${figure(raw.x, 9)}`;
  /** @param {{datasetIndex: number}} item */
  const filter = ({datasetIndex}) => traces[datasetIndex].shape !== 'steps';
  const hasLinks = traces.some(({points}) => points[0]?.link);
  const stacked = traces.some(({shape}) => shape === 'area');
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: {mode: stacked ? 'index' : 'nearest', intersect: hasLinks},
    scales: {x: scaleOf(x), y: {...scaleOf(y), stacked}},
    plugins: {
      legend: {
        display: hasLegend ?? traces.length > 1,
        position: 'bottom',
        onClick: null,
        labels: {color: colour('muted'), usePointStyle: true, boxHeight: 7},
      },
      tooltip: {displayColors: stacked, filter, callbacks: {label}},
    },
    /** @param {unknown} _ @param {{datasetIndex: number, index: number}[]} hits */
    onClick(_, hits) {
      const link = hits.map((hit) => traces[hit.datasetIndex].points[hit.index].link).find(Boolean);
      if (link) location.hash = link;
    },
  };
}

/**
 * @param {AbortSignal} signal Ends the plot.
 * @returns {View<Drawing>}
 */
export function plot(signal) {
  const canvas = h('canvas', {role: 'img'});
  const {Chart} = window;
  /** @type {ChartInstance | undefined} */
  let chart;
  /** @type {Drawing | undefined} */
  let drawn;

  function draw() {
    if (!Chart || !drawn || signal.aborted) return;
    canvas.setAttribute('aria-label', drawn.summary);
    const options = optionsOf(drawn);
    chart = chart ?? new Chart(canvas, {type: 'scatter', options});
    chart.data.datasets = drawn.traces.map(datasetOf);
    chart.options = options;
    chart.update();
  }

  themeEvents.addEventListener('change', draw, {signal});
  signal.addEventListener('abort', () => chart?.destroy());
  return {
    element: h('div', {class: 'plot', hidden: !Chart}, canvas),
    show(drawing) {
      if (JSON.stringify(drawing) === JSON.stringify(drawn)) return;
      drawn = drawing;
      draw();
    },
  };
}
