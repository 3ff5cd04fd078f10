import {comparePage} from './compare_page.js';
import {h} from './dom.js';
import {jobChoice} from './job_choice.js';
import {listPage} from './list_page.js';
import {liveWarning, worldSize} from './status.js';
import {badge} from './widgets.js';
import {runTime, whole} from './words.js';

/** @param {Job} job */
function phaseCell(job) {
  const warning = liveWarning(job.status);
  return h('span', {class: 'chips'}, badge(job.status.phase),
           warning && badge('Warning', warning.reason));
}

/** @param {Job} job */
function messageCell(job) {
  const {verdict, message} = job.status;
  const text = (verdict ?? liveWarning(job.status))?.message ?? message;
  return h('div', {class: 'clamped'}, verdict && h('strong', {}, `${verdict.reason}: `), text);
}

/**
 * @param {import('./addresses.js').Address} address
 * @param {AbortSignal} signal
 */
export function jobList(address, signal) {
  if (address.query.has('compare')) return comparePage(address, signal);
  const choice = jobChoice();
  /** @type {import('./widgets.js').Column<Job>[]} */
  const columns = [
    {title: 'Phase', cell: phaseCell},
    {title: 'Message', cell: messageCell, look: 'prose spare'},
    {title: 'Ranks', cell: ({spec}) => whole(worldSize(spec)), look: 'number spare'},
    {title: 'Step', cell: ({status}) => whole(status.step), look: 'number spare'},
    {title: 'Time', cell: ({status}) => runTime(status), look: 'number spare'},
    {title: 'Compare', cell: choice.box, look: 'number'},
  ];
  const page = listPage(address, signal, 'Jobs', columns);
  page.addEventListener('change', choice.onChange);
  page.lastElementChild?.before(choice.element);
  return page;
}
