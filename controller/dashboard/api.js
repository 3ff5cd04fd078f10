// Calls to the REST API. Paths are relative, so that a proxy may put them under a prefix.

import {currentToken, signOut} from './session.js';

const PATIENCE_MS = 30000;
const LONGEST_LINE = 1 << 16;

/** A refusal by the server or, with status 0, no answer. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail, fix = '') {
    super(detail);
    this.status = status;
    this.fix = fix;
  }
}

function unreachable() {
  return new Problem(0, 'the server cannot be reached', 'check that it runs, and any tunnel to it');
}

/** @param {Response} response */
async function problemOf(response) {
  // A proxy's refusal is no problem document.
  const body = await response.json().catch(() => null);
  const detail = body?.detail ?? `the server answered with status ${response.status}`;
  return new Problem(response.status, detail, body?.fix);
}

/**
 * @typedef {object} Call
 * @property {string} path
 * @property {Record<string, string | undefined>} [query]
 * @property {string} [method]
 * @property {string} [token] In place of the session's.
 */

/**
 * @param {Call} call
 * @param {AbortSignal} signal
 */
async function send({path, query = {}, method, token}, signal) {
  const url = new URL(path, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value) url.searchParams.set(name, value);
  }
  const bearer = token ?? currentToken();
  const headers = bearer ? {authorization: `Bearer ${bearer}`} : undefined;
  const response = await fetch(url, {method, headers, signal, cache: 'no-store'}).catch(() => {
    throw unreachable();
  });
  if (response.status === 401 && token === undefined) {
    signOut('The server no longer takes your token. Sign in again.');
  }
  if (!response.ok) throw await problemOf(response);
  return response;
}

/**
 * @param {Call} call
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function askFor(call, signal) {
  const signals = /** @type {any} */ (AbortSignal);  // The checker's library is older than these.
  const response = await send(call, signals.any([signal, signals.timeout(PATIENCE_MS)]));
  return response.json().catch(() => {
    throw unreachable();
  });
}

/**
 * Gives a body's lines as they come, several at a time. A very long line is cut short.
 * @param {Call} call
 * @param {AbortSignal} signal
 */
export async function* linesOf(call, signal) {
  const {body} = await send(call, signal);
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  try {
    yield [];  // The server has answered.
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      const lines = (unfinished + piece.value).split('\n');
      unfinished = (lines.pop() ?? '').slice(0, LONGEST_LINE);
      yield lines;
    }
  } catch {
    throw unreachable();
  } finally {
    reader.cancel().catch(() => {});
  }
  if (unfinished) yield [unfinished];
}

/**
 * @param {Reference} reference
 * @param {Call['query']} query
 * @returns {Call}
 */
export function callAbout({kind, id, namespace}, part = '', query = {}) {
  return {path: `v1/${kind}/${encodeURIComponent(id)}${part}`, query: {...query, namespace}};
}
