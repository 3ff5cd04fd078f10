// A button that cancels a job or a sweep, once the reader has confirmed it.

import {askFor, callAbout, Problem} from './api.js';
import {h} from './dom.js';
import {server} from './server.js';
import {hasEnded} from './status.js';
import {problemNotice} from './widgets.js';
import {nounOf} from './words.js';

const CONSEQUENCES = {
  jobs: 'Its ranks get their grace period to save, and it is not restarted.',
  sweeps: 'Its running trials are cancelled, no more are started, and it cannot be resumed.',
};

/**
 * @param {Reference} reference
 * @param {AbortSignal} signal
 * @returns {View<Status>}
 */
export function cancelControl(reference, signal) {
  const noun = nounOf(reference.kind);
  const open = h('button', {type: 'button'}, `Cancel ${noun}…`);
  const keep = h('button', {type: 'button'}, 'Keep it running');
  const confirm = h('button', {type: 'button', class: 'danger'}, `Cancel the ${noun}`);
  const notice = problemNotice();
  const question = `Cancel ${reference.id}?`;
  const dialog = h('dialog', {'aria-label': question}, h('h2', {}, question),
                   h('p', {}, CONSEQUENCES[reference.kind]), notice.element,
                   h('div', {class: 'toolbar'}, keep, confirm));

  open.addEventListener('click', () => {
    notice.show(null);
    dialog.showModal();
  });
  keep.addEventListener('click', () => dialog.close());
  confirm.addEventListener('click', async () => {
    try {
      await askFor({...callAbout(reference, '/cancel'), method: 'POST'}, signal);
      open.textContent = 'Cancelling…';
      dialog.close();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      notice.show(error);
    }
  });
  return {
    element: h('div', {class: 'actions'}, open, dialog),
    show(status) {
      open.hidden = !server.canCancel || hasEnded(status);
      if (open.hidden) dialog.close();
    },
  };
}
