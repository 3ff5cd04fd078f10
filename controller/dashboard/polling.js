import {Problem} from './api.js';

const RETRY_MS = 2000;
const UNSEEN_MS = 15000;
// A look that takes long is repeated less often, which spares the server and the browser.
const REST_PER_WORK = 5;

/**
 * Ends early when the tab comes back into view.
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
function rest(milliseconds) {
  return new Promise((resolve) => {
    const timer = setTimeout(wake, Math.max(milliseconds, document.hidden ? UNSEEN_MS : 0));
    document.addEventListener('visibilitychange', wake);
    function wake() {
      clearTimeout(timer);
      document.removeEventListener('visibilitychange', wake);
      resolve();
    }
  });
}

/**
 * Repeats `look` until the signal is aborted, also after a problem.
 * @param {AbortSignal} signal
 * @param {() => Promise<number | null>} look Returns the pause in milliseconds, or null to stop.
 * @param {(problem: Problem | null) => void} report Is told how each look went.
 */
export async function keepLooking(signal, look, report) {
  while (!signal.aborted) {
    const began = performance.now();
    try {
      const pause = await look();
      if (signal.aborted) return;
      report(null);
      if (pause === null) return;
      await rest(Math.max(pause, REST_PER_WORK * (performance.now() - began)));
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) throw error;
      report(error);
      await rest(RETRY_MS);
    }
  }
}

/**
 * Work that ends when the next begins, or with `outer`.
 * @param {AbortSignal} outer
 */
export function oneAtATime(outer) {
  let current = new AbortController();
  outer.addEventListener('abort', () => current.abort());
  return {
    stop: () => current.abort(),
    begin() {
      current.abort();
      if (!outer.aborted) current = new AbortController();
      return current.signal;
    },
  };
}
