// The token, which lasts as long as the browser's tab.

// Servers under different prefixes of one proxy share the storage.
const KEY = `muster-token:${location.pathname}`;

/** @type {(whySignedOut: string) => void} */
let onChange = () => {};

export function currentToken() {
  return sessionStorage.getItem(KEY);
}

/** @param {string} token */
export function signIn(token) {
  sessionStorage.setItem(KEY, token);
  onChange('');
}

export function signOut(why = '') {
  sessionStorage.removeItem(KEY);
  onChange(why);
}

/** @param {typeof onChange} listener */
export function whenSessionChanges(listener) {
  onChange = listener;
}
