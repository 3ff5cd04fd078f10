import {pageOf, referenceTo} from './addresses.js';
import {attemptTable} from './attempts.js';
import {detailPage} from './detail_page.js';
import {h, patch} from './dom.js';
import {findings} from './findings.js';
import {logView} from './log_view.js';
import {metricCharts} from './metric_charts.js';
import {profilePanel} from './profile_panel.js';
import {rankGrid} from './rank_grid.js';
import {server} from './server.js';
import {presentSize} from './status.js';
import {timeAccount} from './time_account.js';
import {chips, definitions, note, panel, withCode} from './widgets.js';
import {moment, paramText, runTime, whole} from './words.js';

/** @param {Job} job */
function progress(job) {
  const {status} = job;
  const size = presentSize(job);
  return definitions('facts', [
    ['Step', whole(status.step)],
    ['Run time', runTime(status)],
    ['Ranks', whole(size.ranks)],
    ['Nodes', whole(size.nodes)],
    ['Restarts', whole(status.restarts ?? 0)],
    ['Disruptions', whole(status.disruptions ?? 0)],
  ]);
}

/** @param {JobSpec} spec */
function commandOf({command, shell, runtime}) {
  const words = command?.map((word) => (/^[^\s'"]+$/.test(word) ? word : JSON.stringify(word)));
  return runtime ? `muster-train (${runtime.model})` : shell || words?.join(' ');
}

/** @param {ExcludedNode[]} nodes */
function avoidedNodes(nodes) {
  const each = nodes.map(({node, reason, message, until}) => {
    return h('div', {}, `${node}, until ${moment(until)}`, note(...withCode(message ?? reason)));
  });
  return each.length > 0 && h('div', {}, ...each);
}

/** @param {Job} job */
function details({metadata, spec, status}) {
  const sweep = metadata.labels?.['muster.dev/sweep'];
  const commit = metadata.annotations?.['muster.dev/git-commit'];
  const isChanged = metadata.annotations?.['muster.dev/git-changed'] === 'true';
  const params = Object.entries(spec.params ?? {});
  return definitions('details', [
    ['Sweep', sweep && h('a', {href: pageOf(referenceTo('sweeps', sweep, metadata))}, sweep)],
    ['Command', h('pre', {}, commandOf(spec))],
    ['Params', chips(params.map(([name, value]) => [name, paramText(value)]))],
    ['Labels', chips(Object.entries(metadata.labels ?? {}))],
    server.hasNamespaces ? ['Namespace', metadata.namespace] : ['Backend', spec.backend],
    ['Slurm job', status.schedulerId],
    ['Master', status.master && `${status.master.addr}:${status.master.port}`],
    ['Avoids', avoidedNodes(status.excludedNodes ?? [])],
    ['Commit', commit && `${commit}${isChanged ? ', with changes' : ''}`],
    ['Versions', chips(Object.entries(status.versions ?? {}))],
    ['Submitted', moment(status.submitTime)],
    ['Ended', status.completionTime && moment(status.completionTime)],
    ['Directory', status.dir],
  ]);
}

/**
 * @param {Job} first
 * @param {Reference} reference
 * @param {AbortSignal} signal
 * @returns {View<Job>}
 */
function jobBody(first, reference, signal) {
  const logs = logView(reference, first.spec, signal);
  const ranks = rankGrid(logs.turnTo);
  const metrics = metricCharts(reference, signal);
  const profile = profilePanel(signal);
  const verdicts = h('div', {class: 'stack'});
  const [time, attempts, about] = [h('div'), h('div'), h('div')];
  return {
    element:
      h('div', {class: 'stack'}, verdicts,
        h('div', {class: 'side-by-side'}, ranks.element, panel('Progress', time)), metrics.element,
        profile.element, panel('Attempts', attempts), logs.element, panel('Details', about)),
    show(job) {
      const {status} = job;
      patch(verdicts, ...findings(status));
      ranks.show(job);
      patch(time, progress(job), ...(status.timeSpent ? timeAccount(status.timeSpent) : []));
      metrics.show(status);
      profile.show(status.profile);
      patch(attempts, ...attemptTable(status));
      patch(about, details(job));
    },
  };
}

/**
 * @param {import('./addresses.js').Address} address
 * @param {AbortSignal} signal
 */
export function jobPage(address, signal) {
  return detailPage(address, signal, jobBody);
}
