// What the pages of a job and of a sweep have in common: a heading, and a document kept fresh.

import {addressOf, referenceTo} from './addresses.js';
import {askFor, callAbout, Problem} from './api.js';
import {cancelControl} from './cancel_control.js';
import {h, patch} from './dom.js';
import {keepLooking, oneAtATime} from './polling.js';
import {hasEnded, liveWarning} from './status.js';
import {badge, note, problemNotice} from './widgets.js';
import {nounOf} from './words.js';

const EVERY_MS = 1000;
const EVERY_MS_ONCE_ENDED = 4000;

/** @param {JobStatus} status */
function headline(status) {
  const finding = status.verdict ?? liveWarning(status);
  return finding ? `${status.phase}, ${finding.reason}` : status.phase;
}

/**
 * @template {Job | Sweep} Shown
 * @param {import('./addresses.js').Address} address
 * @param {AbortSignal} signal
 * @param {(first: Shown, reference: Reference, signal: AbortSignal) => View<Shown>} makeBody
 */
export function detailPage({kind, id, query}, signal, makeBody) {
  document.title = `${id} · muster`;
  const title = h('h1', {tabindex: -1}, id);
  const phase = h('span');
  const announcement = h('span', {class: 'unseen', role: 'status'});
  const heading = h('div', {class: 'heading'}, title, phase, announcement);
  const notice = problemNotice();
  const content = h('div');
  const bodies = oneAtATime(signal);
  let reference = referenceTo(kind, id, {namespace: query.get('namespace') ?? undefined});
  /** @type {{body: View<Shown>, cancel: View<Status>} | undefined} */
  let views;

  /** @param {Shown} shown */
  function show(shown) {
    if (!views) {
      // The address may hold a name, which would pass to the next job that has it.
      reference = referenceTo(kind, shown.status.id, shown.metadata);
      views = {
        body: makeBody(shown, reference, bodies.begin()),
        cancel: cancelControl(reference, signal)
      };
      heading.append(views.cancel.element);
      content.replaceChildren(views.body.element);
    }
    document.title = `${reference.id}: ${headline(shown.status)} · muster`;
    patch(title, reference.id);
    patch(phase, badge(shown.status.phase));
    patch(announcement, headline(shown.status));
    views.cancel.show(shown.status);
    views.body.show(shown);
  }

  /** @param {string} text */
  function showAbsence(text) {
    bodies.stop();
    views?.cancel.element.remove();
    document.title = `${reference.id} · muster`;
    patch(phase);
    patch(announcement, text);
    const back = h('a', {href: addressOf(kind)}, `See all ${kind}`);
    patch(content, h('div', {class: 'panel results', 'data-key': 'absent'}, note(text, ' ', back)));
  }

  async function look() {
    /** @type {Shown | undefined} */
    const shown = await askFor(callAbout(reference), signal).catch((error) => {
      // With 409, an id that is gone is the start of several others.
      const isAbsent =
        error instanceof Problem && (error.status === 404 || (error.status === 409 && views));
      if (!isAbsent) throw error;
    });
    if (views && shown?.status.id !== reference.id) {
      showAbsence(`This ${nounOf(kind)} has been deleted.`);
      return null;
    }
    if (shown) {
      show(shown);
    } else {
      showAbsence(`There is no ${nounOf(kind)} of this name or id. It may have been deleted.`);
    }
    return shown && !hasEnded(shown.status) ? EVERY_MS : EVERY_MS_ONCE_ENDED;
  }

  keepLooking(signal, look, notice.show);
  notice.element.classList.add('pinned');
  return h('div', {class: 'stack'}, heading, notice.element, content);
}
