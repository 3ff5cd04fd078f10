// A box of the newest lines of a log, which stands still while it is being read.

import {h, holdsSelection, patch} from './dom.js';
import {styledText} from './terminal_text.js';
import {counted} from './words.js';

export const MOST_LINES = 2000;
const PREFIX = /^\[(rank \d+|setup \d+|muster)\] /;
const DRAW_AFTER_MS = 50;

/** @param {string} line */
function lineElement(line) {
  const prefix = PREFIX.exec(line)?.[0] ?? '';
  return h('div', {}, prefix && h('span', {class: 'origin'}, prefix),
           ...styledText(line.slice(prefix.length)));
}

export function logLines() {
  const box =
    h('div', {class: 'log', role: 'log', tabindex: 0, 'aria-label': 'Output', 'aria-live': 'off'});
  const catchUp = h('button', {type: 'button', class: 'primary catch-up', hidden: true});
  /** @type {string[]} */
  let waiting = [];
  let arrived = 0;
  let followsEnd = true;
  /** @type {number | undefined} */
  let timer;

  function isBeingRead() {
    return box.scrollHeight - box.scrollTop - box.clientHeight > 8 || holdsSelection(box);
  }

  function drawWaiting() {
    box.append(...waiting.map(lineElement));
    while (box.childElementCount > MOST_LINES) box.firstElementChild?.remove();
    if (followsEnd) box.scrollTop = box.scrollHeight;
    waiting = [];
    arrived = 0;
    catchUp.hidden = true;
  }

  function draw() {
    timer = undefined;
    if (waiting.length === 0) return;
    if (followsEnd && isBeingRead()) {
      patch(catchUp, `Show ${counted(arrived, 'new line')}`);
      catchUp.hidden = false;
    } else {
      drawWaiting();
    }
  }

  function drawSoon() {
    timer = timer ?? setTimeout(draw, DRAW_AFTER_MS);
  }

  box.addEventListener('scroll', drawSoon);
  catchUp.addEventListener('click', () => {
    box.focus({preventScroll: true});
    drawWaiting();
  });

  return {
    element: h('div', {class: 'log-frame'}, box, catchUp),
    isBeingRead,
    focus: () => box.focus(),
    /** @param {boolean} follows Whether to keep the last line in view. */
    clear(follows) {
      followsEnd = follows;
      waiting = [];
      box.replaceChildren();
      drawWaiting();
    },
    /** @param {string[]} lines */
    add(lines) {
      arrived += lines.length;
      waiting = waiting.concat(lines).slice(-MOST_LINES);
      drawSoon();
    },
  };
}
