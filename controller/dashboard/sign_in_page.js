import {askFor, Problem} from './api.js';
import {h} from './dom.js';
import {server} from './server.js';
import {signIn} from './session.js';
import {labelled, note, problemNotice, withCode} from './widgets.js';

const SERVERS_HINT =
  'Paste `token` or `read-token` from `$MUSTER_HOME`, by default `~/.local/state/muster`.';
const OPERATORS_HINT = 'Paste a Kubernetes token, such as `kubectl create token` makes.';
const WRONG_TOKEN = 'The server does not take this token.';
const IN_THE_CLEAR = 'This connection is not encrypted: anyone on the way can read the token.';

/**
 * @param {string} token
 * @param {AbortSignal} signal
 */
async function refusalOf(token, signal) {
  // No header could hold it.
  if (!/^[!-~]+$/.test(token)) return WRONG_TOKEN;
  try {
    await askFor({path: 'v1/jobs', query: {limit: '1'}, token}, signal);
    return null;
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    // The operator knows this caller, whose own namespace may have no job yet.
    if (error.status === 403 && server.hasNamespaces) return null;
    return error.status === 401 ? WRONG_TOKEN : error;
  }
}

/**
 * @param {string} whySignedOut
 * @param {AbortSignal} signal
 */
export function signInPage(whySignedOut, signal) {
  document.title = 'Sign in · muster';
  const token = h('input', {type: 'password', required: true, autocomplete: 'off'});
  const notice = problemNotice();
  notice.show(whySignedOut);
  const form = h('form', {class: 'panel sign-in'}, h('h1', {}, 'Sign in'), labelled('Token', token),
                 note(...withCode(server.hasNamespaces ? OPERATORS_HINT : SERVERS_HINT),
                      ' It is kept until you close this tab.'),
                 !isSecureContext && h('p', {class: 'problem'}, IN_THE_CLEAR), notice.element,
                 h('button', {class: 'primary'}, 'Sign in'));
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    const typed = token.value.trim();
    notice.show(null);
    const refusal = await refusalOf(typed, signal);
    if (signal.aborted) return;
    notice.show(refusal);
    if (refusal) {
      token.focus();
      token.select();
    } else {
      signIn(typed);
    }
  });
  return form;
}
