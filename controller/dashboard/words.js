// Numbers, times and ranks, as they are written for a reader.

export const NOTHING = '–';

/** @param {number | null | undefined} value */
export function figure(value, digits = 4) {
  if (typeof value !== 'number') return NOTHING;
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) {
    return Number(value.toPrecision(digits)).toExponential();
  }
  if (size >= 10 ** digits) return Math.round(value).toLocaleString('en');
  return String(Number(value.toPrecision(digits)));
}

/** @param {number | undefined} value */
export function whole(value) {
  return value?.toLocaleString('en') ?? NOTHING;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.95) return `${Math.max(seconds, 0).toFixed(1)}s`;
  const all = Math.round(seconds);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(all / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${all % 60}s` : `${all}s`;
}

/**
 * @param {string} start
 * @param {string} [end] By default, now.
 */
export function secondsBetween(start, end) {
  return Math.max((end ? Date.parse(end) : Date.now()) - Date.parse(start), 0) / 1000;
}

/** @param {{startTime?: string, completionTime?: string}} run */
export function runTime({startTime, completionTime}) {
  return startTime ? duration(secondsBetween(startTime, completionTime)) : NOTHING;
}

/** @param {string | undefined} time */
export function moment(time) {
  if (!time) return NOTHING;
  return new Date(time).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'medium'});
}

/**
 * As in "ranks 0-2, 5".
 * @param {number[]} ranks
 */
export function namedRanks(ranks) {
  const mostRuns = 6;
  /** @type {{first: number, last: number}[]} */
  const runs = [];
  for (const rank of [...ranks].sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run?.last === rank - 1) {
      run.last = rank;
    } else {
      runs.push({first: rank, last: rank});
    }
  }
  const named = runs.map(({first, last}) => (first === last ? `${first}` : `${first}-${last}`));
  if (named.length > mostRuns) named.splice(mostRuns, Infinity, '…');
  return `${ranks.length === 1 ? 'rank' : 'ranks'} ${named.join(', ')}`;
}

/** @param {unknown} value A param's. */
export function paramText(value) {
  if (typeof value === 'number' && value && Math.abs(value) < 1e-4) return value.toExponential();
  return typeof value === 'string' ? value : JSON.stringify(value) ?? NOTHING;
}

/** @param {string} clause As the server words its problems. */
export function sentence(clause) {
  const stop = /[.?]$/.test(clause) ? '' : '.';
  return clause && clause[0].toUpperCase() + clause.slice(1) + stop;
}

/** @param {Kind} kind */
export function nounOf(kind) {
  return kind === 'jobs' ? 'job' : 'sweep';
}
