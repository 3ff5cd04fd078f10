// A sweep's trials, the best first.

import {pageOf, referenceTo} from './addresses.js';
import {h, patch} from './dom.js';
import {badge, note, panel, table} from './widgets.js';
import {figure, NOTHING, paramText, runTime, whole} from './words.js';

const ROWS_AT_ONCE = 50;

/** @param {Trial} trial */
export function isRanked({objective, phase}) {
  return typeof objective === 'number' && phase !== 'Failed';
}

/**
 * Negative if the first is the better.
 * @param {Sweep} sweep
 * @param {Trial} a
 * @param {Trial} b
 */
export function compareScores({spec}, a, b) {
  return (spec.objective?.goal === 'max' ? -1 : 1) * (Number(a.objective) - Number(b.objective));
}

/**
 * @param {Sweep} sweep
 * @param {Trial} trial
 */
export function pageOfTrial({metadata}, {id}) {
  return pageOf(referenceTo('jobs', id, metadata));
}

/** @typedef {import('./widgets.js').Column<Trial>} Column */

/**
 * @param {Sweep} sweep
 * @param {Trial[]} ranked
 * @returns {Column[]}
 */
function columnsOf(sweep, ranked) {
  const {objective, space} = sweep.spec;
  /** @param {Trial} trial */
  function place(trial) {
    const text = isRanked(trial) ? String(ranked.indexOf(trial) + 1) : NOTHING;
    return trial.number === sweep.status.best?.number ? h('strong', {class: 'best'}, `${text} ★`) :
                                                        text;
  }
  /** @param {Trial} trial */
  const link = (trial) => h('a', {href: pageOfTrial(sweep, trial)}, trial.id);
  /** @param {Trial} trial */
  const message = ({verdict, message: text}) => {
    return h('div', {class: 'clamped'}, verdict ? `${verdict.reason}: ${verdict.message}` : text);
  };
  /** @type {Column[]} */
  const scores = [
    {title: objective?.metric ?? '', cell: (trial) => figure(trial.objective, 6), look: 'number'},
    {title: 'Reports', cell: ({reports}) => whole(reports), look: 'number spare'},
  ];
  /** @type {Column[]} */
  const params = Object.keys(space).map((name) => {
    return {title: name, cell: (trial) => paramText(trial.params?.[name]), look: 'number'};
  });
  return [
    {title: 'Place', cell: place},
    {title: 'Trial', cell: link},
    ...(objective ? scores : []),
    ...params,
    {title: 'Phase', cell: ({phase}) => badge(phase)},
    {title: 'Time', cell: runTime, look: 'number spare'},
    {title: 'Message', cell: message, look: 'prose spare'},
  ];
}

/** @returns {View<Sweep>} */
export function leaderboard() {
  const rows = h('div');
  const more = h('button', {type: 'button'});
  let wanted = ROWS_AT_ONCE;
  /** @type {Sweep} */
  let sweep;

  function draw() {
    const trials = sweep.status.trials ?? [];
    const ranked = trials.filter(isRanked).sort((a, b) => compareScores(sweep, a, b));
    const inOrder = [...ranked, ...trials.filter((trial) => !isRanked(trial))];
    // Those that still run are shown wherever they stand.
    const shown = inOrder.filter(({phase}, index) => index < wanted || phase === 'Running');
    const board = table('Leaderboard', columnsOf(sweep, ranked), shown, ({number}) => number);
    patch(rows, trials.length > 0 ? board : note('No trial has been started.'));
    patch(more, `Show more of the ${whole(trials.length)} trials`);
    more.hidden = shown.length === trials.length;
  }

  more.addEventListener('click', () => {
    wanted *= 4;
    draw();
  });
  return {
    element: panel('Leaderboard', rows, more),
    show(shown) {
      sweep = shown;
      draw();
    },
  };
}
