// A line of a program's output, as a terminal would have left it.

import {h} from './dom.js';

const LONGEST = 2000;
const HUES = ['grey', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'grey'];

/* eslint-disable no-control-regex */
const STYLE = /\x1b\[([\d;:]*)m/;
// Cursor moves, titles and links, other escapes, and control characters but for the tab.
const UNPRINTABLE =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)?|\x1b[ -/]*[0-~]|[\0-\x08\n-\x1f\x7f-\x9f]/g;
/* eslint-enable no-control-regex */

/** @typedef {{hue: string, isBold: boolean}} Style */

/**
 * Backgrounds and exact colours are dropped, since they may not be legible in both themes.
 * @param {Style} style
 * @param {string} parameters
 * @returns {Style}
 */
function restyled({hue, isBold}, parameters) {
  const codes = parameters.split(';').map(Number);
  for (let at = 0; at < codes.length; at++) {
    const code = codes[at];
    if (code === 0 || code === 38 || code === 39) hue = '';
    if (code === 0 || code === 1 || code === 22) isBold = code === 1;
    if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) hue = HUES[code % 10];
    if (code === 38 || code === 48) at += codes[at + 1] === 2 ? 4 : 2;
  }
  return {hue, isBold};
}

/**
 * @param {string} line
 * @returns {Child[]}
 */
export function styledText(line) {
  const lastRedraw = line.split('\r').filter(Boolean).at(-1) ?? '';
  const kept = lastRedraw.length > LONGEST ? `${lastRedraw.slice(0, LONGEST)} […]` : lastRedraw;
  let style = {hue: '', isBold: false};
  // Text and the parameters of styles take turns.
  return kept.split(STYLE).flatMap((piece, index) => {
    if (index % 2 === 1) style = restyled(style, piece);
    const text = index % 2 === 0 ? piece.replace(UNPRINTABLE, '') : '';
    if (!text) return [];
    if (!style.hue && !style.isBold) return text;
    return h(style.isBold ? 'b' : 'span', {'data-hue': style.hue}, text);
  });
}
