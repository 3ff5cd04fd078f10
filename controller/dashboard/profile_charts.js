// A step's parts, and what a rank uses, over an attempt.

import {h, patch} from './dom.js';
import {plot} from './plot.js';
import {GAUGES, PARTS, reading, readingText, stepTime} from './profile_figures.js';
import {whole} from './words.js';

/** @typedef {import('./plot.js').Drawing} Drawing */
/** @typedef {import('./profile_figures.js').Gauge} Gauge */

// One point makes neither a line nor an area.
const FEWEST_POINTS = 2;

/** @param {ProfilePoint[]} history */
function stepsOf(history) {
  const [first, last] = [history[0], history.at(-1)].map((point) => whole(point?.step));
  return {axis: {title: 'step', isWhole: true}, text: `from step ${first} to ${last}`};
}

/**
 * @param {ProfilePoint[]} history
 * @returns {Drawing}
 */
function splitDrawing(history) {
  const steps = stepsOf(history);
  const isLong = history.some(({stepSeconds = 0}) => stepSeconds >= 2);
  /** @param {StepPart} part */
  const pointsOf = (part) => history.map(({step = 0, stepSeconds = 0, shares}) => {
    const seconds = stepSeconds * (shares?.[part] ?? 0);
    return {x: step, y: isLong ? seconds : 1000 * seconds, label: `${part}: ${stepTime(seconds)}`};
  });
  return {
    summary: `The parts of a step, ${steps.text}`,
    x: steps.axis,
    y: {title: isLong ? 'seconds' : 'ms', isFromZero: true},
    traces:
      PARTS.map((part) => ({name: part, points: pointsOf(part), colour: part, shape: 'area'})),
  };
}

/**
 * @param {Gauge} gauge
 * @param {ProfilePoint[]} history
 * @returns {Drawing}
 */
function gaugeDrawing(gauge, history) {
  const steps = stepsOf(history);
  const points = history.map((point) => ({x: point.step ?? 0, y: reading(gauge, point)}));
  return {
    summary: `${gauge.title}, ${steps.text}`,
    x: steps.axis,
    y: {isFromZero: true},
    traces: [{name: gauge.title, points, colour: 'accent', shape: 'line'}],
  };
}

/**
 * @param {string} title
 * @param {AbortSignal} signal
 * @param {(point: ProfilePoint) => string | false} textOf False if the point lacks this figure.
 * @param {(history: ProfilePoint[]) => Drawing} drawingOf
 * @returns {View<ProfilePoint[]>}
 */
function historyChart(title, signal, textOf, drawingOf) {
  const caption = h('figcaption');
  const chart = plot(signal);
  const element = h('figure', {'aria-label': title}, caption, chart.element);
  return {
    element,
    show(history) {
      const known = history.map(textOf).filter(Boolean);
      element.hidden = known.length < FEWEST_POINTS || !window.Chart;
      if (element.hidden) return patch(caption);
      patch(caption, h('span', {}, title), ' ', h('strong', {}, known.at(-1)));
      chart.show(drawingOf(history));
    },
  };
}

/**
 * @param {AbortSignal} signal
 * @returns {View<ProfilePoint[]>}
 */
export function profileCharts(signal) {
  const split =
    historyChart('Step time', signal, ({stepSeconds = 0}) => stepTime(stepSeconds), splitDrawing);
  const gauges = GAUGES.map((gauge) => {
    /** @param {ProfilePoint} point */
    const textOf = (point) => reading(gauge, point) !== null && readingText(gauge, point);
    return historyChart(gauge.title, signal, textOf, (history) => gaugeDrawing(gauge, history));
  });
  const small = h('div', {class: 'charts small'}, ...gauges.map(({element}) => element));
  return {
    element: h('div', {class: 'stack'}, split.element, small),
    show(history) {
      for (const chart of [split, ...gauges]) chart.show(history);
    },
  };
}
