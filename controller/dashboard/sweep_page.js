import {detailPage} from './detail_page.js';
import {h, patch} from './dom.js';
import {findings} from './findings.js';
import {leaderboard, pageOfTrial} from './leaderboard.js';
import {objectivePlot} from './objective_plot.js';
import {server} from './server.js';
import {chips, definitions, panel} from './widgets.js';
import {figure, moment, NOTHING, paramText, runTime} from './words.js';

/** @param {Sweep} sweep */
function standing(sweep) {
  const {metadata, spec, status} = sweep;
  const {objective} = spec;
  const {best} = status;
  const score = `${objective?.goal === 'max' ? 'Highest' : 'Lowest'} ${objective?.metric}`;
  const values = Object.entries(best?.params ?? {});
  return [
    definitions('facts',
                [
                  [score, objective && figure(best?.objective, 6)],
                  ['Trials ended', status.ended || NOTHING],
                  ['Run time', runTime(status)],
                ]),
    definitions(
      'details',
      [
        ['Best trial', best && h('a', {href: pageOfTrial(sweep, best)}, best.id)],
        ['Its values', chips(values.map(([name, value]) => [name, paramText(value)]))],
        ['Checkpoints', best?.checkpointDir],
        ['Search', spec.search?.method],
        ['Labels', chips(Object.entries(metadata.labels ?? {}))],
        server.hasNamespaces ? ['Namespace', metadata.namespace] : ['Backend', spec.job.backend],
        ['Slurm job', status.schedulerId],
        ['Submitted', moment(status.submitTime)],
      ]),
  ];
}

/**
 * @param {Sweep} first
 * @param {Reference} _
 * @param {AbortSignal} signal
 * @returns {View<Sweep>}
 */
function sweepBody(first, _, signal) {
  const verdicts = h('div', {class: 'stack'});
  const scores = objectivePlot(first, signal);
  const progress = h('div');
  const board = leaderboard();
  const overview = h('div', {class: 'side-by-side'}, scores.element, panel('Progress', progress));
  return {
    element: h('div', {class: 'stack'}, verdicts, overview, board.element),
    show(sweep) {
      patch(verdicts, ...findings(sweep.status));
      scores.show(sweep);
      patch(progress, ...standing(sweep));
      board.show(sweep);
    },
  };
}

/**
 * @param {import('./addresses.js').Address} address
 * @param {AbortSignal} signal
 */
export function sweepPage(address, signal) {
  return detailPage(address, signal, sweepBody);
}
