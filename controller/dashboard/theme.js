// Light or dark: as the system is, until the reader chooses.

const KEY = 'muster-theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

/** Sends `change`, for what is drawn with no stylesheet. */
export const themeEvents = new EventTarget();

/** @param {HTMLElement} button */
export function startTheme(button) {
  const system = () => (systemIsDark.matches ? 'dark' : 'light');
  const current = () => localStorage.getItem(KEY) ?? system();
  const other = () => (current() === 'dark' ? 'light' : 'dark');
  function apply() {
    document.documentElement.dataset.theme = current();
    button.textContent = other() === 'dark' ? 'Dark' : 'Light';
    button.setAttribute('aria-label', `${button.textContent} theme`);
    themeEvents.dispatchEvent(new Event('change'));
  }
  button.addEventListener('click', () => {
    if (other() === system()) {
      localStorage.removeItem(KEY);
    } else {
      localStorage.setItem(KEY, other());
    }
    apply();
  });
  systemIsDark.addEventListener('change', apply);
  button.hidden = false;
  apply();
}

/**
 * A colour of theme.css, in a form that a canvas takes.
 * @param {string} name
 */
export function colour(name) {
  const sample = document.head.appendChild(document.createElement('meta'));
  sample.style.color = `var(--${name})`;
  const resolved = getComputedStyle(sample).color;
  sample.remove();
  return resolved;
}
