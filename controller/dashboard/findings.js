// Verdicts and warnings, with their evidence.

import {h} from './dom.js';
import {hasEnded, isOver, presentWarnings} from './status.js';
import {styledText} from './terminal_text.js';
import {note, withCode} from './widgets.js';
import {counted, namedRanks} from './words.js';

/** @param {Evidence[]} all */
export function evidenceList(all) {
  return all.map(({title, lines = []}) => {
    const text = lines.flatMap((line) => [...styledText(line), '\n']);
    return h('div', {class: 'evidence'}, h('h3', {}, title),
             lines.length > 0 && h('pre', {}, ...text));
  });
}

/**
 * @param {string} summary
 * @param {Child[]} children
 */
function folded(summary, children) {
  return children.length > 0 && h('details', {}, h('summary', {}, summary), ...children);
}

/** @param {Verdict} finding */
export function findingTitle({reason, culprits = []}) {
  return culprits.length > 0 ? `${reason}: ${namedRanks(culprits)}` : reason;
}

/** @param {Verdict} finding */
export function findingBody({message, location, source, hint, evidence = []}) {
  return [
    h('p', {class: 'message'}, ...withCode(message)),
    (location || source) &&
      h('div', {class: 'place'}, h('span', {}, location), source && h('code', {}, source)),
    hint && h('p', {}, h('strong', {}, 'Hint: '), ...withCode(hint)),
    folded('Evidence', evidenceList(evidence)),
  ];
}

/**
 * @param {'Verdict' | 'Warning'} label
 * @param {Verdict} finding
 * @param {Child[]} more
 */
function card(label, finding, ...more) {
  const attributes = {
    class: 'finding',
    'aria-label': label,
    'data-state': label === 'Verdict' ? 'Failed' : label,
    'data-key': `${label} ${finding.reason} ${finding.location} ${finding.culprits}`,
  };
  const title = h('h2', {}, h('span', {class: 'tag'}, label), ' ', findingTitle(finding));
  return h('section', attributes, title, ...findingBody(finding), ...more);
}

/** @param {Verdict[]} warnings */
function pastWarnings(warnings) {
  const each = warnings.map((warning) => {
    return h('div', {class: 'past'}, h('h3', {}, findingTitle(warning)), ...findingBody(warning));
  });
  const summary = counted(warnings.length, 'past warning');
  return each.length > 0 && h('div', {class: 'panel', 'data-key': 'past'}, folded(summary, each));
}

/**
 * What heads a page: the verdict, or else the warnings that hold, or else the status's message.
 * @param {JobStatus} status
 */
export function findings(status) {
  const {verdict, message, notRestarted, phase, warnings = []} = status;
  const present = presentWarnings(status).reverse().map((warning) => card('Warning', warning));
  // That the ranks run goes without saying beside a warning.
  const saysMore = message && (phase !== 'Running' || present.length === 0);
  const summary =
    {class: 'finding calm', 'aria-label': 'Status', 'data-state': phase, 'data-key': 'status'};
  const outcome = verdict ?
    card('Verdict', verdict, notRestarted && note(...withCode(notRestarted))) :
    saysMore && h('section', summary, h('p', {class: 'message'}, ...withCode(message)));
  const inOrder = hasEnded(status) ? [outcome, ...present] : [...present, outcome];
  return [...inOrder, pastWarnings(warnings.filter((warning) => isOver(warning, phase)))];
}
