// Where a job's steps go: the bottleneck, each rank's split, and their history.

import {h, patch, svg} from './dom.js';
import {findingBody, findingTitle} from './findings.js';
import {profileCharts} from './profile_charts.js';
import {GAUGES, PARTS, percent, reading, readingText, stepTime} from './profile_figures.js';
import {badge, note, panel, table} from './widgets.js';
import {counted} from './words.js';

const MOST_RANKS_UNFOLDED = 8;

/**
 * @param {'Bottleneck' | 'Slowdown'} label
 * @param {ProfileFinding} finding
 */
function card(label, finding) {
  const verdict = {...finding, reason: finding.part};
  const attributes =
    {class: 'finding calm', 'aria-label': label, 'data-part': finding.part, 'data-key': label};
  const title = h('h3', {}, h('span', {class: 'tag'}, label), ' ', findingTitle(verdict));
  return h('section', attributes, title, ...findingBody(verdict));
}

/** @param {RankProfile} rank */
function splitBar({shares}) {
  let end = 0;
  const parts = PARTS.flatMap((part) => {
    const share = shares?.[part] ?? 0;
    return share > 0 ? [{part, share, text: `${part} ${percent(share)}`}] : [];
  });
  const pieces = parts.map(({part, share, text}) => {
    const place = {x: `${100 * end}%`, width: `${100 * share}%`, height: '100%'};
    end += share;
    return svg('rect', {'data-part': part, ...place}, svg('title', {}, text));
  });
  const label = parts.map(({text}) => text).join(', ');
  return svg('svg', {class: 'split-bar', role: 'img', 'aria-label': label}, ...pieces);
}

/**
 * @param {string} label
 * @param {RankProfile[]} ranks
 * @param {Set<number>} culprits
 */
function rankTable(label, ranks, culprits) {
  const known = GAUGES.filter((gauge) => ranks.some((rank) => reading(gauge, rank) !== null));
  /** @type {import('./widgets.js').Column<RankProfile>[]} */
  const columns = [
    {
      title: 'Rank',
      cell: ({rank}) => h('span', {}, `${rank} `, culprits.has(rank) && badge('Warning', 'slow'))
    },
    {title: 'Step', cell: ({stepSeconds = 0}) => stepTime(stepSeconds), look: 'number'},
    {title: 'Parts', cell: splitBar, look: 'wide'},
    ...known.map((gauge) => ({
                   title: gauge.title,
                   cell: (/** @type {RankProfile} */ rank) => readingText(gauge, rank),
                   look: 'number spare',
                 })),
  ];
  return table(label, columns, ranks, ({rank}) => rank);
}

/** @param {JobProfile} profile */
function rankSplits({ranks = [], bottleneck}) {
  const culprits = new Set(bottleneck?.culprits);
  // To mark every rank would single out none.
  if (ranks.every(({rank}) => culprits.has(rank))) culprits.clear();
  const byBlame = [...ranks].sort((a, b) => +culprits.has(b.rank) - +culprits.has(a.rank));
  const folded = new Set(byBlame.slice(MOST_RANKS_UNFOLDED));
  const rest = ranks.filter((rank) => folded.has(rank));
  const key = PARTS.map((part) => h('li', {'data-part': part}, part));
  return [
    rankTable('Steps by rank', ranks.filter((rank) => !folded.has(rank)), culprits),
    h('ul', {class: 'time-uses', 'aria-hidden': 'true'}, ...key),
    rest.length > 0 &&
      h('details', {}, h('summary', {}, counted(rest.length, 'more rank')),
        rankTable('Steps of more ranks', rest, culprits)),
  ];
}

/**
 * @param {AbortSignal} signal
 * @returns {View<JobProfile | undefined>}
 */
export function profilePanel(signal) {
  const [source, findings, ranks] = [note(), h('div', {class: 'stack'}), h('div')];
  const charts = profileCharts(signal);
  const element = panel('Profile', source, findings, ranks);
  return {
    element,
    show(profile) {
      element.hidden = !profile;
      if (!profile) return;
      if (!element.contains(charts.element)) element.append(charts.element);
      charts.show(profile.history ?? []);
      const {attempt, onGpu, bottleneck, slowdown} = profile;
      patch(source, `Attempt ${attempt}, timed on the ${onGpu ? 'GPUs' : 'hosts'}.`,
            !bottleneck && ' No part of a step stands out.');
      const cards =
        [bottleneck && card('Bottleneck', bottleneck), slowdown && card('Slowdown', slowdown)];
      patch(findings, ...cards.filter(Boolean));
      patch(ranks, ...rankSplits(profile));
    },
  };
}
