// How `muster serve` and the operator differ, as their OpenAPI documents tell.

import {askFor} from './api.js';

export const server = {
  canCancel: false,
  hasNamespaces: false,
  /** @type {Record<string, string[]>} What each filter of a list takes. */
  choices: {},
};

/** @param {AbortSignal} signal */
export async function learnAboutServer(signal) {
  const {paths} = await askFor({path: 'openapi.json', token: ''}, signal);
  /** @type {{name: string, schema: {enum?: string[]}}[]} */
  const filters = paths['/v1/jobs'].get.parameters;

  server.canCancel = '/v1/jobs/{id}/cancel' in paths;
  server.hasNamespaces = filters.some(({name}) => name === 'namespace');
  for (const {name, schema} of filters) server.choices[name] = schema.enum ?? [];
}
