// Each start of a job's ranks, and how it ended.

import {h} from './dom.js';
import {findingBody, findingTitle} from './findings.js';
import {badge, note, table} from './widgets.js';
import {counted, moment, runTime, whole} from './words.js';

const MOST_SHOWN = 50;

/**
 * @param {Attempt} attempt
 * @param {JobStatus} status
 */
function outcome(attempt, status) {
  const isNewest = attempt === status.attempts?.at(-1);
  const verdict = attempt.verdict ?? (isNewest ? status.verdict : undefined);
  if (!verdict) return badge(isNewest ? status.phase : 'Stopped');
  const title = badge('Failed', findingTitle(verdict));
  // The newest one's heads the page.
  if (!attempt.verdict) return title;
  return h('details', {class: 'past'}, h('summary', {}, title), ...findingBody(verdict));
}

/** @param {Attempt} attempt */
function start({startTime, warm, whyCold}) {
  const manner = warm ? 'Warm start' : whyCold && `Cold start: ${whyCold}`;
  return h('div', {}, moment(startTime), manner && note(manner));
}

/** @param {Attempt} attempt */
function size({nodes, worldSize}) {
  return nodes && worldSize ? `${counted(worldSize, 'rank')} on ${counted(nodes, 'node')}` : '';
}

/** @param {JobStatus} status */
export function attemptTable(status) {
  const all = status.attempts ?? [];
  if (all.length === 0) return [note('The ranks have not been started.')];
  const newest = all[all.length - 1];
  /** @param {Attempt} attempt */
  const length = ({startTime, endTime}) =>
    runTime({startTime, completionTime: endTime ?? status.completionTime});
  /** @param {Attempt} attempt */
  const step = (attempt) => whole(attempt.step ?? (attempt === newest ? status.step : undefined));
  /** @type {import('./widgets.js').Column<Attempt>[]} */
  const columns = [
    {title: 'Attempt', cell: ({number}) => String(number)},
    {title: 'Outcome', cell: (attempt) => outcome(attempt, status), look: 'prose'},
    {title: 'Launch', cell: ({launch}) => String(launch), look: 'number spare'},
    {title: 'Started', cell: start, look: 'spare'},
    {title: 'Step', cell: step, look: 'number spare'},
    {title: 'Time', cell: length, look: 'number'},
  ];
  if (new Set(all.map(size).filter(Boolean)).size > 1)
    columns.splice(2, 0, {title: 'Size', cell: size, look: 'spare'});
  const shown = all.slice(-MOST_SHOWN).reverse();
  const leftOut = newest.number - shown.length;
  return [
    table('Attempts', columns, shown, ({number}) => number),
    leftOut > 0 && note(`And ${counted(leftOut, 'earlier attempt')}.`),
  ];
}
