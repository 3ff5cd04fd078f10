// A cell for each rank, and what is known of the one that is chosen.

import {h, patch} from './dom.js';
import {evidenceList} from './findings.js';
import {culpritsOf, hasEnded, presentSize} from './status.js';
import {badge, note, panel, SIGNS, table} from './widgets.js';
import {counted, namedRanks, NOTHING, whole} from './words.js';

const MOST_CELLS = 1024;
const MOST_NUMBERED_CELLS = 64;
const GRAVEST_FIRST = ['Culprit', 'Failed', 'Pending', 'Running', 'Stopped', 'Succeeded'];

/** @typedef {RankStatus & {state: string}} Rank */
/** @typedef {{key: number, ranks: Rank[], gravest: Rank}} Cell */

/**
 * @param {Rank} a
 * @param {Rank} b
 */
function graver(a, b) {
  return GRAVEST_FIRST.indexOf(b.state) < GRAVEST_FIRST.indexOf(a.state) ? b : a;
}

/**
 * @param {JobStatus} status
 * @returns {Rank[]}
 */
function ranksOf(status) {
  const culprits = culpritsOf(status);
  const ranks = [...(status.ranks ?? [])].sort((a, b) => a.rank - b.rank);
  return ranks.map((it) => ({...it, state: culprits.has(it.rank) ? 'Culprit' : it.phase}));
}

/**
 * In a very large job, neighbours share a cell.
 * @param {Rank[]} all
 */
function cellsOf(all) {
  const size = 2 ** Math.max(Math.ceil(Math.log2(all.length / MOST_CELLS)), 0);
  /** @type {Cell[]} */
  const cells = [];
  for (let start = 0; start < all.length; start += size) {
    const ranks = all.slice(start, start + size);
    cells.push({key: ranks[0].rank, ranks, gravest: ranks.reduce(graver)});
  }
  return cells;
}

/** @param {RankStatus} rank */
function phaseText({phase, signal, exitCode}) {
  if (signal) return `${phase} (${signal})`;
  return exitCode ? `${phase} (exit ${exitCode})` : phase;
}

/**
 * @param {Cell} cell
 * @param {boolean} isChosen
 * @param {boolean} isNumbered
 */
function cellElement({key, ranks, gravest}, isChosen, isNumbered) {
  const name = namedRanks(ranks.map(({rank}) => rank));
  const label = `${name}: ${gravest.state === 'Culprit' ? 'culprit, ' : ''}${phaseText(gravest)}`;
  const attributes = {
    id: `rank-${key}`,
    role: 'option',
    title: label,
    'aria-label': label,
    'aria-selected': String(isChosen),
    'data-key': key,
    'data-state': gravest.state,
  };
  return h('div', attributes, h('span', {}, SIGNS[gravest.state]), isNumbered && String(key));
}

/** @param {Rank[]} ranks */
function legend(ranks) {
  return GRAVEST_FIRST.map((state) => {
    const members = ranks.filter((rank) => rank.state === state).map(({rank}) => rank);
    const who = state === 'Culprit' ? namedRanks(members) : whole(members.length);
    return members.length > 0 && badge(state, `${state}: ${who}`);
  });
}

/**
 * @param {Job} job
 * @param {Cell[]} cells
 */
function caveat(job, cells) {
  const {status} = job;
  const known = status.ranks?.length ?? 0;
  if (known === 0) return hasEnded(status) ? 'No rank was started.' : 'No rank has a node yet.';
  const all = presentSize(job).ranks;
  if (known < all) return `The status names ${known} of ${whole(all)} ranks, culprits first.`;
  const shared = cells[0].ranks.length;
  return shared > 1 && `A cell stands for ${counted(shared, 'rank')}, and shows the gravest.`;
}

/** @type {import('./widgets.js').Column<Rank>[]} */
const COLUMNS = [
  {title: 'Rank', cell: ({rank}) => String(rank)},
  {title: 'Phase', cell: phaseText},
  {title: 'Node', cell: ({node}) => node || NOTHING},
  {title: 'PID', cell: ({pid}) => String(pid ?? NOTHING)},
  {title: 'GPUs', cell: ({gpus}) => gpus?.join(', ') || NOTHING},
  {title: 'Step', cell: ({step}) => whole(step), look: 'number'},
];

/**
 * @param {JobStatus} status
 * @param {Cell} cell
 */
function closeUp({places = [], verdict}, {ranks, gravest}) {
  const known = [...(verdict?.evidence ?? []), ...places];
  const own = known.filter((evidence) => evidence.ranks?.includes(gravest.rank));
  return [table('Chosen ranks', COLUMNS, ranks, ({rank}) => rank), ...evidenceList(own)];
}

/**
 * How far a key moves the choice.
 * @param {string} key
 * @param {HTMLElement} grid
 * @returns {number | undefined}
 */
function strideOf(key, grid) {
  const row = getComputedStyle(grid).gridTemplateColumns.split(' ').length;
  const all = grid.childElementCount;
  return {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row, Home: -all, End: all}[key];
}

/**
 * @param {(rank: number) => void} showLogOf
 * @returns {View<Job>}
 */
export function rankGrid(showLogOf) {
  const counts = h('div', {class: 'chips'});
  const grid = h('div', {class: 'ranks', role: 'listbox', tabindex: 0, 'aria-label': 'Ranks'});
  const remark = note();
  const chosenRanks = h('div');
  const logButton = h('button', {type: 'button'});
  /** @type {Job} */
  let job;
  /** @type {Cell[]} */
  let cells = [];
  /** @type {number | undefined} Until the reader chooses, the first culprit is on show. */
  let chosenKey;

  /** @returns {Cell | undefined} */
  function chosen() {
    const culprit = cells.find(({gravest}) => gravest.state === 'Culprit');
    return cells.find(({key}) => key === chosenKey) ?? culprit ?? cells[0];
  }

  function draw() {
    const cell = chosen();
    const isNumbered = cells.length <= MOST_NUMBERED_CELLS;
    grid.classList.toggle('dense', !isNumbered);
    grid.hidden = logButton.hidden = !cell;
    patch(grid, ...cells.map((it) => cellElement(it, it === cell, isNumbered)));
    patch(remark, caveat(job, cells));
    patch(chosenRanks, ...(cell ? closeUp(job.status, cell) : []));
    if (!cell) return;
    grid.setAttribute('aria-activedescendant', `rank-${cell.key}`);
    patch(logButton, `Show the log of rank ${cell.gravest.rank}`);
  }

  grid.addEventListener('click', ({target}) => {
    const key =
      target instanceof Element && target.closest('[role=option]')?.getAttribute('data-key');
    if (!key) return;
    chosenKey = Number(key);
    draw();
  });
  grid.addEventListener('keydown', (event) => {
    const cell = chosen();
    const stride = strideOf(event.key, grid);
    if (!cell || !stride || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const index = Math.min(Math.max(cells.indexOf(cell) + stride, 0), cells.length - 1);
    chosenKey = cells[index].key;
    draw();
    grid.children[index].scrollIntoView({block: 'nearest'});
  });
  logButton.addEventListener('click', () => showLogOf(chosen()?.gravest.rank ?? 0));

  return {
    element: panel('Ranks', counts, grid, remark, chosenRanks, logButton),
    show(shown) {
      job = shown;
      const ranks = ranksOf(job.status);
      cells = cellsOf(ranks);
      patch(counts, ...legend(ranks));
      draw();
    },
  };
}
