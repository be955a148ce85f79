import { accountsProjection } from './accounts/projection.js';
import { activityProjection } from './events/activity.projection.js';
import { auditRowProjection } from './audit/projection.js';
import { coverageProjection } from './coverage/projection.js';
import { errorLedgerProjection } from './error-ledger/projection.js';
import { eventBlocksProjection } from './events/event-blocks.projection.js';
import { failuresProjection } from './gates/failures.projection.js';
import { gateHealthProjection } from './gates/gate-health.projection.js';
import { outboxProjection } from './deliveries/projection.js';
import type { Projection } from './projection.js';
import { publishesProjection } from './publishing/projection.js';
import { reconciliationProjection } from './reconciliation/projection.js';
import { runsProjection } from './runs/projection.js';

export const projections: readonly Projection[] = [
  accountsProjection,
  activityProjection,
  auditRowProjection,
  coverageProjection,
  errorLedgerProjection,
  eventBlocksProjection,
  failuresProjection,
  gateHealthProjection,
  outboxProjection,
  publishesProjection,
  reconciliationProjection,
  runsProjection,
];

/** The event types whose `data` is read by at least one projection. */
export const projectedDataTypes = projections.flatMap(({ dataTypes = [] }) => dataTypes);
