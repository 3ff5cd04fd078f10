// Small pieces that several pages use.

import {h, patch} from './dom.js';
import {sentence} from './words.js';

/**
 * Each state has a sign as well as a colour.
 * @type {Record<string, string>}
 */
export const SIGNS = {
  Pending: '○',
  Starting: '◔',
  Running: '▸',
  Restarting: '↻',
  Suspended: '‖',
  Succeeded: '✓',
  Failed: '✕',
  Cancelled: '■',
  Stopped: '■',
  Warning: '!',
  Culprit: '!',
};

/** @param {string} state */
export function badge(state, text = state) {
  const sign = h('span', {'aria-hidden': 'true'}, SIGNS[state]);
  return h('span', {class: 'badge', 'data-state': state}, sign, text);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function panel(title, ...children) {
  return h('section', {class: 'panel', 'aria-label': title}, h('h2', {}, title), ...children);
}

/** @param {string} text With backticks around code, as muster's messages have. */
export function withCode(text = '') {
  return text.split(/`([^`]+)`/).map((piece, index) => (index % 2 ? h('code', {}, piece) : piece));
}

/** @param {Child[]} children */
export function note(...children) {
  return h('p', {class: 'note'}, ...children);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function labelled(label, control) {
  return h('label', {class: 'field'}, h('span', {}, label), control);
}

/** @param {[value: string, text: string][]} options */
export function choice(options) {
  return h('select', {}, ...options.map(([value, text]) => h('option', {value}, text)));
}

/**
 * @param {'facts' | 'details'} look
 * @param {[term: string, description: Child][]} entries Those with no description are left out.
 */
export function definitions(look, entries) {
  const pairs = entries.filter(([, description]) => description).map(([term, description]) => {
    return h('div', {'data-key': term}, h('dt', {}, term), h('dd', {}, description));
  });
  return h('dl', {class: look}, ...pairs);
}

/** @param {[name: string, value: string][]} pairs */
export function chips(pairs) {
  const all = pairs.map(([name, value]) => h('span', {class: 'chip'}, `${name}=${value}`));
  return all.length > 0 && h('span', {class: 'chips'}, ...all);
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [look] `number`, `prose`, `wide`, and `spare` for what a phone does without.
 */

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} keyOf
 */
export function table(label, columns, rows, keyOf) {
  const titles = columns.map(({title, look}) => h('th', {scope: 'col', class: look}, title));
  const lines = rows.map((row) => {
    const cells = columns.map(({cell, look}) => h('td', {class: look}, cell(row)));
    return h('tr', {'data-key': keyOf(row)}, ...cells);
  });
  const parts = [h('thead', {}, h('tr', {}, ...titles)), h('tbody', {}, ...lines)];
  return h('div', {class: 'scroller'}, h('table', {'aria-label': label}, ...parts));
}

/** @returns {View<import('./api.js').Problem | string | null>} */
export function problemNotice() {
  const element = h('p', {class: 'problem', role: 'alert'});
  return {
    element,
    show(problem) {
      const clauses = problem instanceof Error ? [problem.message, problem.fix] : [problem ?? ''];
      patch(element, ...withCode(clauses.map(sentence).join(' ').trim()));
    },
  };
}
