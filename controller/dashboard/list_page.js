// A list of jobs or of sweeps, with its filters and its pages.

import {addressOf, pageOf, referenceTo} from './addresses.js';
import {askFor} from './api.js';
import {h, patch} from './dom.js';
import {keepLooking, oneAtATime} from './polling.js';
import {server} from './server.js';
import {chips, choice, labelled, note, problemNotice, table} from './widgets.js';
import {duration, moment, NOTHING, nounOf, secondsBetween} from './words.js';

const PAGE_SIZE = 50;
const EVERY_MS = 2000;

/** @typedef {Record<string, string | undefined>} Query */

/**
 * @param {Kind} kind
 * @returns {Record<string, [string, HTMLInputElement | HTMLSelectElement]>}
 */
function filterControls(kind) {
  /** @param {string} placeholder */
  const text = (placeholder) => h('input', {type: 'search', placeholder, spellcheck: 'false'});
  /** @param {string[]} values */
  const anyOf = (values) => choice(['', ...values].map((value) => [value, value || 'Any']));
  return {
    name: ['Name', text('The whole name')],
    label: ['Labels', text('team=a,run=3')],
    phase: ['Phase', anyOf(server.choices.phase)],
    ...(server.hasNamespaces ? {namespace: ['Namespace', text('Any')]} :
                               {backend: ['Backend', anyOf(server.choices.backend)]}),
    ...(kind === 'jobs' && {trials: ['Trials', choice([['', 'Left out'], ['true', 'Shown']])]}),
  };
}

/**
 * @param {Kind} kind
 * @param {URLSearchParams} initial
 * @param {(filters: Query) => void} onChange
 */
function filterForm(kind, initial, onChange) {
  const controls = Object.entries(filterControls(kind));
  const form = h('form', {class: 'toolbar filters', role: 'search'});
  for (const [name, [label, control]] of controls) {
    control.value = initial.get(name) ?? '';
    form.append(labelled(label, control));
  }
  form.append(h('button', {}, 'Filter'));
  /** @returns {Query} */
  const filters = () =>
    Object.fromEntries(controls.map(([name, [, it]]) => [name, it.value.trim()]));
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    onChange(filters());
  });
  form.addEventListener('change', ({target}) => {
    if (target instanceof HTMLSelectElement) onChange(filters());
  });
  return {form, filters};
}

/**
 * @param {Kind} kind
 * @param {Query} query
 */
function emptyNotice(kind, query) {
  if (Object.values(query).some(Boolean)) return note(`No ${nounOf(kind)} matches.`);
  const file = `${nounOf(kind)}.yaml`;
  const command = server.hasNamespaces ? `kubectl apply -f ${file}` : `muster submit ${file}`;
  const trials = kind === 'jobs' && ' A sweep’s trials are under Sweeps.';
  return note(`There are no ${kind} yet. Start one with `, h('code', {}, command), '.', trials);
}

/**
 * @param {Kind} kind
 * @param {Query} query
 * @param {string | undefined} next
 */
function pager(kind, query, next) {
  /** @param {string} text @param {string | undefined} from */
  const link = (text, from) => h('a', {href: addressOf(kind, {...query, continue: from})}, text);
  if (!query.continue && !next) return null;
  return h('nav', {class: 'pager', 'aria-label': 'Pages'},
           query.continue && link('Newest', undefined), next && link('Older', next));
}

/**
 * @param {Kind} kind
 * @param {Job | Sweep} item
 */
function nameCell(kind, {metadata, status}) {
  // Those of a trial only repeat its id.
  const labels =
    Object.entries(metadata.labels ?? {}).filter(([it]) => !it.startsWith('muster.dev/'));
  const link = h('a', {href: pageOf(referenceTo(kind, status.id, metadata))}, status.id);
  return h('div', {class: 'name'}, link, chips(labels));
}

/** @param {Job | Sweep} item */
function ageCell({status: {submitTime}}) {
  if (!submitTime) return NOTHING;
  return h('time', {datetime: submitTime, title: moment(submitTime)},
           duration(secondsBetween(submitTime)));
}

/**
 * @template {Job | Sweep} Item
 * @param {import('./addresses.js').Address} address
 * @param {AbortSignal} signal
 * @param {string} title
 * @param {import('./widgets.js').Column<Item>[]} ownColumns
 */
export function listPage({kind, query: initial}, signal, title, ownColumns) {
  document.title = `${title} · muster`;
  /** @type {typeof ownColumns} */
  const columns = [
    {title: 'ID', cell: (item) => nameCell(kind, item)},
    ...ownColumns,
    {title: 'Age', cell: ageCell, look: 'number'},
  ];
  if (server.hasNamespaces) {
    columns.splice(1, 0, {title: 'Namespace', cell: (it) => it.metadata.namespace, look: 'spare'});
  }
  const notice = problemNotice();
  const results = h('div', {class: 'panel results'});
  const watches = oneAtATime(signal);

  /** @param {Query} query */
  function watch(query) {
    const watching = watches.begin();
    // One sweep's trials would bury every other job.
    const trials = kind === 'jobs' ? query.trials || 'false' : undefined;
    const call = {path: `v1/${kind}`, query: {...query, trials, limit: String(PAGE_SIZE)}};
    async function look() {
      /** @type {ListOf<Item>} */
      const {items, continue: next} = await askFor(call, watching);
      const shown = items.length > 0 && table(title, columns, items, (item) => item.status.id);
      patch(results, shown || emptyNotice(kind, query), pager(kind, query, next));
      return EVERY_MS;
    }
    keepLooking(watching, look, (problem) => {
      notice.show(problem);
      // What is on show would pass for the answer to a query that was refused.
      if (problem?.status === 400 || problem?.status === 403) patch(results);
    });
  }

  const {form, filters} = filterForm(kind, initial, (chosen) => {
    // Unlike a link, this leaves the page and its focus as they are.
    history.replaceState(null, '', addressOf(kind, chosen));
    watch(chosen);
  });
  watch({...filters(), continue: initial.get('continue') ?? undefined});
  return h('div', {class: 'stack'}, h('h1', {tabindex: -1}, title), form, notice.element, results);
}
