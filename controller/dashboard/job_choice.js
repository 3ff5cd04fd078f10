// Ticking jobs in a list, to compare them.

import {addressOf, referenceTo} from './addresses.js';
import {MOST_COMPARED} from './compare_page.js';
import {h, patch} from './dom.js';
import {note} from './widgets.js';

export function jobChoice() {
  /** @type {Set<string>} It outlasts a change of the filters. */
  const chosen = new Set();
  const element = h('div', {class: 'toolbar'});

  function offer() {
    const href = addressOf('jobs', {compare: [...chosen].join(',')});
    const canCompare = chosen.size >= 2 && chosen.size <= MOST_COMPARED;
    patch(element,
          canCompare ? h('a', {href}, `Compare ${chosen.size} jobs`) :
                       note(`Tick 2 to ${MOST_COMPARED} jobs to compare them.`));
  }

  offer();
  return {
    element,
    /** @param {Job} job */
    box({metadata, status: {id}}) {
      const {namespace} = referenceTo('jobs', id, metadata);
      const value = namespace ? `${namespace}/${id}` : id;
      const checked = chosen.has(value);
      return h('input', {type: 'checkbox', value, checked, 'aria-label': `Compare ${id}`});
    },
    /** @param {Event} event */
    onChange({target}) {
      if (!(target instanceof HTMLInputElement) || target.type !== 'checkbox') return;
      chosen[target.checked ? 'add' : 'delete'](target.value);
      offer();
    },
  };
}
