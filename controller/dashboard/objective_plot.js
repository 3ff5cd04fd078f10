// Each trial's score, against its number or against one of its params.

import {h, patch} from './dom.js';
import {compareScores, isRanked, pageOfTrial} from './leaderboard.js';
import {missingLibraryNote, plot} from './plot.js';
import {choice, labelled, note, panel} from './widgets.js';
import {counted, figure, paramText} from './words.js';

/** @typedef {import('./plot.js').Trace} Trace */

/** @type {Omit<Trace, 'points'>[]} */
const GROUPS = [
  {name: 'Best', colour: 'amber', shape: 'rectRot'},
  {name: 'Running', colour: 'accent', shape: 'triangle'},
  {name: 'Succeeded', colour: 'green', shape: 'circle'},
  {name: 'Stopped', colour: 'faint', shape: 'rect'},
];

/**
 * @param {Sweep} sweep
 * @param {Trial} trial
 */
function groupOf({status}, {number, phase}) {
  if (number === status.best?.number) return 'Best';
  return {Cancelled: 'Stopped', Pending: 'Running'}[phase] ?? phase;
}

/**
 * @param {Sweep} sweep
 * @param {string} param Empty for the trial's number.
 * @returns {{axis: import('./plot.js').Axis, positionOf: (trial: Trial) => number}}
 */
function acrossBy({spec}, param) {
  if (!param) return {axis: {title: 'trial', isWhole: true}, positionOf: ({number}) => number};
  const {choice: values, logUniform, log} = spec.space[param];
  const names = values?.length ? values.map(paramText) : undefined;
  return {
    axis: {title: param, names, isLog: Boolean(logUniform?.length || log)},
    positionOf: ({params}) => names?.indexOf(paramText(params?.[param])) ?? Number(params?.[param]),
  };
}

/**
 * @param {Sweep} sweep
 * @param {Trial[]} scored
 * @returns {Trace}
 */
function bestSoFar(sweep, scored) {
  let best = scored[0];
  const points = scored.map((trial) => {
    if (compareScores(sweep, trial, best) < 0) best = trial;
    return {x: trial.number, y: Number(best.objective)};
  });
  return {name: 'Best so far', points, colour: 'amber', shape: 'steps'};
}

/**
 * @param {Sweep} sweep
 * @param {Trial[]} scored
 * @param {string} param
 * @param {boolean} isLog
 * @returns {import('./plot.js').Drawing}
 */
function drawingOf(sweep, scored, param, isLog) {
  const metric = sweep.spec.objective?.metric;
  const {axis, positionOf} = acrossBy(sweep, param);
  const shown = scored.filter(({objective}) => !isLog || Number(objective) > 0);
  /** @param {Trial} trial */
  const pointOf = (trial) => ({
    x: positionOf(trial),
    y: Number(trial.objective),
    label: `${trial.id}: ${figure(trial.objective, 6)}`,
    link: pageOfTrial(sweep, trial),
  });
  const traces = GROUPS.map((group) => {
    return {...group, points: shown.filter((it) => groupOf(sweep, it) === group.name).map(pointOf)};
  });
  return {
    summary: `${metric} of ${counted(shown.length, 'trial')}, by ${axis.title}`,
    x: axis,
    y: {title: metric, isLog},
    traces:
      [...traces, ...(param ? [] : [bestSoFar(sweep, shown)])].filter((it) => it.points.length > 0),
  };
}

/**
 * @param {Sweep} first
 * @param {AbortSignal} signal
 * @returns {View<Sweep>}
 */
export function objectivePlot(first, signal) {
  const against =
    choice(['', ...Object.keys(first.spec.space)].map((it) => [it, it || 'Trial number']));
  const logScale = h('input', {type: 'checkbox'});
  const chart = plot(signal);
  const remark = h('div');
  const controls =
    h('div', {class: 'toolbar'}, labelled('Against', against), labelled('Log scale', logScale));
  const figureBox = h('div', {class: 'tall'}, controls, chart.element);
  let sweep = first;

  function draw() {
    const scored = (sweep.status.trials ?? []).filter(isRanked);
    const why = sweep.spec.objective ? 'No trial has a score.' : 'This sweep has no objective.';
    patch(remark, scored.length === 0 ? note(why) : missingLibraryNote());
    figureBox.hidden = scored.length === 0 || !window.Chart;
    if (!figureBox.hidden) chart.show(drawingOf(sweep, scored, against.value, logScale.checked));
  }

  controls.addEventListener('change', draw);
  return {
    element: panel('Objective', remark, figureBox),
    show(shown) {
      sweep = shown;
      draw();
    },
  };
}
