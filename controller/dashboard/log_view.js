// Follows a job's output, of all ranks or of one.

import {callAbout, linesOf} from './api.js';
import {h, patch} from './dom.js';
import {logLines, MOST_LINES} from './log_lines.js';
import {keepLooking, oneAtATime} from './polling.js';
import {worldSize} from './status.js';
import {choice, labelled, note, panel, problemNotice, withCode} from './widgets.js';
import {whole} from './words.js';

/**
 * @param {Reference} reference
 * @param {JobSpec} spec
 * @param {AbortSignal} signal
 */
export function logView(reference, spec, signal) {
  const ranksPerLog = spec.launch === 'node' ? spec.ranksPerNode ?? 1 : 1;
  const rank =
    h('input',
      {type: 'number', min: 0, max: worldSize(spec) - 1, step: ranksPerLog, placeholder: 'All'});
  const part = choice([['end', 'Latest lines'], ['start', 'From the first attempt']]);
  const state = note();
  const notice = problemNotice();
  const lines = logLines();
  const readings = oneAtATime(signal);
  let isFollowing = false;
  let isPaused = false;

  /**
   * @param {AbortSignal} reading
   * @param {{rank: string, tail?: string}} query
   */
  async function read(reading, query) {
    let count = 0;
    let isNew = true;
    const call = callAbout(reference, '/logs', {...query, follow: 'true'});
    for await (const batch of linesOf(call, reading)) {
      if (reading.aborted) return null;
      if (isNew) {
        lines.clear(query.tail !== undefined);
        notice.show(null);
        patch(state, 'Following.');
        isNew = false;
      }
      lines.add(query.tail ? batch : batch.slice(0, MOST_LINES - count));
      count += batch.length;
      if (!query.tail && count > MOST_LINES) break;
    }
    const end = count > 0 ? 'The job has ended.' : 'Nothing was printed.';
    const excess = `Only ${whole(MOST_LINES)} lines are kept here. \`muster logs\` has all.`;
    patch(state, ...withCode(count > MOST_LINES ? excess : end));
    isFollowing = false;
    return null;
  }

  function follow() {
    if (!rank.reportValidity()) return;
    const logs = rank.value ? 1 : worldSize(spec) / ranksPerLog;
    const tail = part.value === 'end' ? String(Math.ceil(MOST_LINES / logs)) : undefined;
    const query = {rank: rank.value && String(rank.valueAsNumber), tail};
    const reading = readings.begin();
    isFollowing = true;
    isPaused = false;
    keepLooking(reading, () => read(reading, query), (problem) => {
      notice.show(problem);
      if (problem) patch(state);
    });
  }

  // A browser has six connections to a server, which unseen tabs would otherwise use up.
  function pauseWhileUnseen() {
    if (document.hidden && isFollowing && !lines.isBeingRead()) {
      readings.stop();
      isPaused = true;
    } else if (!document.hidden && isPaused) {
      follow();
    }
  }

  rank.addEventListener('change', follow);
  part.addEventListener('change', follow);
  document.addEventListener('visibilitychange', pauseWhileUnseen, {signal});
  follow();
  pauseWhileUnseen();
  const controls =
    h('div', {class: 'toolbar'}, labelled('Rank', rank), labelled('Show', part), state);
  return {
    element: panel('Logs', controls, notice.element, lines.element),
    /** @param {number} wanted */
    turnTo(wanted) {
      rank.value = String(wanted - wanted % ranksPerLog);
      follow();
      lines.focus();
    },
  };
}
