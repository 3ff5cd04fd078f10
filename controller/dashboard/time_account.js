// Where a job's time has gone, as a bar and in figures.

import {h, svg} from './dom.js';
import {duration, secondsBetween} from './words.js';

/** @type {TimeUse[]} */
const USES = [
  'queued',
  'starting',
  'compiling',
  'training',
  'evaluating',
  'checkpointing',
  'stalled',
  'lost',
  'restarting',
];

/** @param {TimeAccount} account */
export function timeAccount(account) {
  /** @param {TimeUse} use */
  function spentOn(use) {
    const sinceWritten = use === account.current && account.asOf ? secondsBetween(account.asOf) : 0;
    return (account[`${use}Seconds`] ?? 0) + sinceWritten;
  }
  const parts = USES.map((use) => ({use, seconds: spentOn(use)}));
  const total = parts.reduce((sum, {seconds}) => sum + seconds, 0);
  const onNodes = total - spentOn('queued');

  let start = 0;
  const pieces = parts.map(({use, seconds}) => {
    const width = total > 0 ? 100 * seconds / total : 0;
    start += width;
    return svg('rect',
               {'data-use': use, x: `${start - width}%`, width: `${width}%`, height: '100%'});
  });
  const figures = parts.filter(({seconds}) => seconds >= 0.05).map(({use, seconds}) => {
    return h('li', {'data-key': use, 'data-use': use}, `${duration(seconds)} ${use}`);
  });
  // The document's own share is only as new as its last change of use.
  const share = Math.round(100 * (spentOn('training') + spentOn('evaluating')) / onNodes);
  const isKnown = account.usefulShare !== undefined && onNodes >= 0.05;
  const work = spentOn('evaluating') > 0 ? 'training and evaluation' : 'training';
  return [
    svg('svg', {class: 'time-bar', 'aria-hidden': 'true'}, ...pieces),
    h('ul', {class: 'time-uses'}, ...figures),
    isKnown && h('p', {class: 'note'}, `${share}% of its time on nodes went to ${work}.`),
  ];
}
