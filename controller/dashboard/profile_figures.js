// The figures of a job's profile, and how each is written.

import {figure, NOTHING} from './words.js';

/** @type {StepPart[]} */
export const PARTS = ['data', 'forward', 'backward', 'optimizer', 'waiting', 'other'];

/** @param {number} share */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** @param {number} seconds */
export function stepTime(seconds) {
  return seconds < 1 ? `${figure(1000 * seconds, 3)} ms` : `${figure(seconds, 3)} s`;
}

/**
 * @typedef {object} Gauge
 * @property {keyof SystemUse} field
 * @property {string} title
 * @property {string} unit
 * @property {number} scale From the field's unit to that one.
 */

/** @type {Gauge[]} */
export const GAUGES = [
  {field: 'cpus', title: 'CPUs', unit: '', scale: 1},
  {field: 'memoryBytes', title: 'Memory', unit: ' GiB', scale: 2 ** -30},
  {field: 'gpuUse', title: 'GPU use', unit: '%', scale: 100},
  {field: 'gpuMemoryBytes', title: 'GPU memory', unit: ' GiB', scale: 2 ** -30},
];

/**
 * @param {Gauge} gauge
 * @param {{system?: SystemUse}} measured
 */
export function reading({field, scale}, {system}) {
  const value = system?.[field];
  return value === undefined ? null : value * scale;
}

/**
 * @param {Gauge} gauge
 * @param {{system?: SystemUse}} measured
 */
export function readingText(gauge, measured) {
  const value = reading(gauge, measured);
  return value === null ? NOTHING : figure(value, 3) + gauge.unit;
}
