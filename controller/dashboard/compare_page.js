// Several jobs' curves on one chart for each metric, and the settings in which the jobs differ.

import {pageOf} from './addresses.js';
import {askFor, callAbout} from './api.js';
import {h, patch} from './dom.js';
import {readHistory} from './metric_history.js';
import {missingLibraryNote, plot} from './plot.js';
import {keepLooking} from './polling.js';
import {hasEnded} from './status.js';
import {badge, labelled, note, panel, problemNotice, table} from './widgets.js';
import {figure, NOTHING} from './words.js';

const EVERY_MS = 2000;
const COLOURS = ['accent', 'data', 'green', 'magenta', 'red', 'backward', 'text', 'faint'];
export const MOST_COMPARED = COLOURS.length;

/**
 * @typedef {object} Run
 * @property {Reference} reference
 * @property {Job} job
 * @property {Map<string, import('./metric_history.js').Series>} history
 */

/**
 * @param {unknown} value
 * @param {string} path
 * @returns {[path: string, text: string][]}
 */
function leavesOf(value, path = '') {
  if (value === undefined || value === null) return [];
  if (typeof value === 'string') return [[path, value]];
  if (typeof value !== 'object' || Array.isArray(value)) return [[path, JSON.stringify(value)]];
  return Object.entries(value).flatMap(([key, it]) => leavesOf(it, path ? `${path}.${key}` : key));
}

/** @param {Job} job Its settings, by the names that `muster compare` gives them. */
function settingsOf({metadata: {labels = {}, annotations = {}}, spec, status}) {
  const own = Object.entries(labels).filter(([name]) => !name.startsWith('muster.dev/'));
  const git = {
    commit: annotations['muster.dev/git-commit'],
    changed: annotations['muster.dev/git-changed'],
  };
  const all = {...spec, labels: Object.fromEntries(own), git, versions: status.versions};
  return new Map(leavesOf(all));
}

/** @param {Map<string, unknown>[]} maps */
function namesIn(maps) {
  return [...new Set(maps.flatMap((map) => [...map.keys()]))].sort();
}

/** @param {Run[]} runs */
function differenceTable(runs) {
  const settings = runs.map(({job}) => settingsOf(job));
  const paths = namesIn(settings).filter((path) => {
    return settings.some((it) => it.get(path) !== settings[0].get(path));
  });
  if (paths.length === 0) return note('Their settings are the same.');
  /** @type {import('./widgets.js').Column<string>[]} */
  const columns = runs.map(({job}, index) => ({
                             title: job.status.id,
                             cell: (path) => settings[index].get(path) ?? NOTHING,
                             look: 'prose',
                           }));
  return table('Differences', [{title: 'Field', cell: (path) => path}, ...columns], paths, String);
}

/** @param {Run[]} runs */
function outcomeTable(runs) {
  /** @type {import('./widgets.js').Column<Run>[]} */
  const metrics =
    namesIn(runs.map(({history}) => history)).map((name) => ({
                                                    title: name,
                                                    cell({history}) {
                                                      const value =
                                                        history.get(name)?.latest?.value;
                                                      return value === null ? 'not finite' :
                                                                              figure(value);
                                                    },
                                                    look: 'number',
                                                  }));
  /** @type {typeof metrics} */
  const columns = [
    {title: 'ID', cell: ({reference, job}) => h('a', {href: pageOf(reference)}, job.status.id)},
    {title: 'Phase', cell: ({job}) => badge(job.status.phase)},
  ];
  return table('Outcomes', [...columns, ...metrics], runs, ({job}) => job.status.id);
}

/**
 * @param {string} name
 * @param {Run[]} runs
 * @param {boolean} isLog
 * @returns {import('./plot.js').Drawing}
 */
function overlayOf(name, runs, isLog) {
  const curves = runs.flatMap(({job, history}, index) => {
    const series = history.get(name);
    return series ? [{id: job.status.id, colour: COLOURS[index], series}] : [];
  });
  // The curves share one axis, so all must have steps, and some must have moved on.
  const byStep = curves.every(({series}) => series.hasSteps) &&
    curves.some(({series}) => series.readings().some(({step}) => step !== series.latest?.step));
  const axis = byStep ? 'step' : 'report';
  /** @type {import('./plot.js').Trace[]} */
  const traces = curves.map(({id, colour, series}) => {
    const points = series.readings().flatMap(({number, attempt, step, value}, index, all) => {
      const x = byStep ? Number(step) : number;
      const label = `${id}: ${figure(value, 6)} at ${axis} ${x}`;
      const point = {x, y: isLog && Number(value) <= 0 ? null : value, label};
      return index > 0 && attempt !== all[index - 1].attempt ? [{x, y: null}, point] : [point];
    });
    return {name: id, points, colour, shape: 'line'};
  });
  const summary = `${name}, of ${curves.map(({id}) => id).join(', ')}`;
  return {summary, x: {title: axis, isWhole: true}, y: {isLog}, traces, hasLegend: true};
}

/**
 * @param {import('./addresses.js').Address} address
 * @param {AbortSignal} signal
 */
export function comparePage({query}, signal) {
  document.title = 'Compare · muster';
  const heading = h('h1', {tabindex: -1}, 'Compare');
  // Each is an id, or on Kubernetes NAMESPACE/ID.
  const keys = [...new Set(query.get('compare')?.split(',').filter(Boolean))];
  if (keys.length < 2 || keys.length > MOST_COMPARED) {
    const advice = note(`Tick 2 to ${MOST_COMPARED} jobs in the list of jobs.`);
    return h('div', {class: 'stack'}, heading, advice);
  }
  const notice = problemNotice();
  const logScale = h('input', {type: 'checkbox'});
  const [outcomes, differences, remark] = [h('div'), h('div'), h('div')];
  const figures = h('div', {class: 'charts'});
  /** @type {Map<string, ReturnType<typeof plot>>} */
  const charts = new Map();
  /** @type {Run[]} */
  let runs = [];

  function draw() {
    const names = namesIn(runs.map(({history}) => history));
    patch(remark, names.length === 0 ? note('None has reported a metric.') : missingLibraryNote());
    for (const name of names) {
      const chart = charts.get(name) ?? plot(signal);
      if (!charts.has(name))
        figures.append(h('figure', {'aria-label': name}, h('figcaption', {}, name), chart.element));
      charts.set(name, chart);
      chart.show(overlayOf(name, runs, logScale.checked));
    }
  }

  /**
   * @param {string} key
   * @param {number} index
   * @returns {Promise<Run>}
   */
  async function read(key, index) {
    if (runs[index] && hasEnded(runs[index].job.status)) return runs[index];
    const [id, namespace] = key.split('/').reverse();
    /** @type {Reference} */
    const reference = {kind: 'jobs', id, namespace};
    // Asked first: only a history that is read after the end is complete.
    const job = await askFor(callAbout(reference), signal);
    return {reference, job, history: await readHistory(reference, signal)};
  }

  async function look() {
    runs = await Promise.all(keys.map(read));
    patch(outcomes, outcomeTable(runs));
    patch(differences, differenceTable(runs));
    draw();
    return runs.every(({job}) => hasEnded(job.status)) ? null : EVERY_MS;
  }

  logScale.addEventListener('change', draw);
  keepLooking(signal, look, notice.show);
  const controls = h('div', {class: 'toolbar corner'}, labelled('Log scale', logScale));
  return h('div', {class: 'stack'}, heading, notice.element, panel('Outcomes', outcomes),
           panel('Metrics', controls, remark, figures), panel('Differences', differences));
}
