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
 * Those that still hold, but for a stall that has become the verdict.
 * @param {JobStatus} status
 */
export function presentWarnings({warnings = [], verdict}) {
  return warnings.filter(({over, reason}) => {
    return over === undefined || (!over && reason !== verdict?.reason);
  });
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
