import {h} from './dom.js';
import {listPage} from './list_page.js';
import {badge} from './widgets.js';
import {figure, NOTHING, runTime} from './words.js';

/**
 * @param {import('./addresses.js').Address} address
 * @param {AbortSignal} signal
 */
export function sweepList(address, signal) {
  /** @type {import('./widgets.js').Column<Sweep>[]} */
  const columns = [
    {title: 'Phase', cell: ({status}) => badge(status.phase)},
    {
      title: 'Message',
      cell: ({status}) => h('div', {class: 'clamped'}, status.message),
      look: 'prose spare'
    },
    {title: 'Ended', cell: ({status}) => status.ended || NOTHING, look: 'number spare'},
    {title: 'Best', cell: ({status}) => figure(status.best?.objective, 6), look: 'number'},
    {title: 'Time', cell: ({status}) => runTime(status), look: 'number spare'},
  ];
  return listPage(address, signal, 'Sweeps', columns);
}
