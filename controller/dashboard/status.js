// What follows from a job's document.

/** @param {{phase: string}} status */
export function hasEnded({phase}) {
  return ['Succeeded', 'Failed', 'Cancelled'].includes(phase);
}

/** @param {JobSpec} spec */
export function worldSize({nodes = 1, ranksPerNode = 1}) {
  return nodes * ranksPerNode;
}

/**
 * Its newest attempt may be smaller than it asked to be.
 * @param {Job} job
 */
export function presentSize({spec, status}) {
  const newest = status.attempts?.at(-1);
  return {ranks: newest?.worldSize ?? worldSize(spec), nodes: newest?.nodes ?? spec.nodes ?? 1};
}

/**
 * A job can succeed before its leader has seen a stall end.
 * @param {Verdict} warning
 * @param {string} phase
 */
export function isOver({over}, phase) {
  return over === true || (over === false && phase === 'Succeeded');
}

/**
 * Those that still hold, but for a stall that has become the verdict.
 * @param {JobStatus} status
 */
export function presentWarnings({warnings = [], verdict, phase}) {
  return warnings.filter((warning) => {
    const isVerdict = warning.over === false && warning.reason === verdict?.reason;
    return !isVerdict && !isOver(warning, phase);
  });
}

/**
 * The newest, while something can still be done about it.
 * @param {JobStatus} status
 */
export function liveWarning(status) {
  return hasEnded(status) ? undefined : presentWarnings(status).at(-1);
}

/**
 * Of a job that has no verdict, a warning is the nearest thing to one.
 * @param {JobStatus} status
 */
export function culpritsOf(status) {
  if (status.phase === 'Succeeded') return new Set();
  const findings = status.verdict ? [status.verdict] : presentWarnings(status);
  return new Set(findings.flatMap(({culprits = []}) => culprits));
}
