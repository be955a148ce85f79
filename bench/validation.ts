// Measures how many events per second `validateDto` validates with and without `isHotPath`.
import { formatTable, printLines } from '../src/cli/support/output.js';
import { getEventDefinition } from '../src/domain/events/catalog.js';
import { EventEnvelope } from '../src/domain/events/uncommitted-event.js';
import { validateDto } from '../src/domain/validation/dto.js';
import { getMedian } from './support/statistics.js';
import { workloads } from './support/workloads.js';

const EVENT_COUNT = 20_000;
const ROUND_COUNT = 7;

const events = Array.from({ length: EVENT_COUNT }, (_, index) => workloads.gates(`event-${index}`)).flat();

/** Validates the envelope and the data of each event, as `validateEvent` does. Returns events per second. */
function measureRate(isHotPath: boolean): number {
  const envelopeOptions = { code: 'invalid-event', isHotPath } as const;
  const dataOptions = { ...envelopeOptions, path: 'data', allowExtra: true };
  const startMs = performance.now();
  for (const event of events) {
    const { type, data } = validateDto(EventEnvelope, event, envelopeOptions);
    validateDto(getEventDefinition(type).data, data, dataOptions);
  }
  return (1000 * events.length) / (performance.now() - startMs);
}

// The modes are interleaved, so that the rates in one round share the same noise. The first round is a warm-up.
const [, ...rounds] = Array.from({ length: 1 + ROUND_COUNT }, () => ({
  defaultRate: measureRate(false),
  hotPathRate: measureRate(true),
}));
const ratio = getMedian(rounds.map(({ defaultRate, hotPathRate }) => hotPathRate / defaultRate));
printLines(
  formatTable([
    ['Without isHotPath, events/s', Math.round(getMedian(rounds.map(({ defaultRate }) => defaultRate)))],
    ['With isHotPath, events/s', Math.round(getMedian(rounds.map(({ hotPathRate }) => hotPathRate)))],
    ['Ratio', `${ratio.toFixed(1)}×`],
  ]),
);
