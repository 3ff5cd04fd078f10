// A page's address is in the URL's fragment, so the server has one page to serve.

import {server} from './server.js';

/** @typedef {{kind: Kind, id: string, query: URLSearchParams}} Address */

/** @returns {Address} With no `id`, that of a list. */
export function currentAddress() {
  const [, kind, id = '', query] = /^#\/(\w+)(?:\/([^?]*))?(\?.*)?$/.exec(location.hash) ?? [];
  return {kind: kind === 'sweeps' ? kind : 'jobs', id, query: new URLSearchParams(query)};
}

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} query
 */
export function addressOf(path, query = {}) {
  const given = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) given.set(name, value);
  }
  return `#/${path}${given.toString() && '?'}${given}`;
}

/** @param {Reference} reference */
export function pageOf({kind, id, namespace}) {
  return addressOf(`${kind}/${id}`, {namespace});
}

/**
 * @param {Kind} kind
 * @param {string} id
 * @param {Metadata} metadata Of it, or of something in the same namespace.
 * @returns {Reference}
 */
export function referenceTo(kind, id, {namespace}) {
  return {kind, id, namespace: server.hasNamespaces ? namespace : undefined};
}
