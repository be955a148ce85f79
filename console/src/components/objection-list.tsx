import type { ReactNode } from 'react';
import type { ObjectionDetails } from '../../../src/domain/audit/audit-row.js';
import { JsonView, SourceLine } from './values.js';

export function ObjectionList({ objections }: { objections: ObjectionDetails[] }): ReactNode {
  if (objections.length === 0) return null;
  return (
    <ul className="objections" aria-label="Objections">
      {objections.map((objection) => (
        <li key={objection.seq} className={`notice ${objection.overriddenBy === null ? 'error' : 'warning'}`}>
          <p>
            <strong>Objection from {describeObjector(objection)}</strong>
            {objection.overriddenBy !== null && (
              <>
                , overridden by <strong>{objection.overriddenBy}</strong>
              </>
            )}
          </p>
          {objection.reason !== null && <p>{objection.reason}</p>}
          {objection.violations && <JsonView value={objection.violations} />}
          <SourceLine provenance={objection} />
        </li>
      ))}
    </ul>
  );
}

/** Names the check and the principal behind an objection, such as `the gate “sanctions” (reported by compliance)`. */
export function describeObjector({ kind, gate, by }: ObjectionDetails): string {
  if (kind === 'review') return `the review by ${by}`;
  return kind === 'rule' ? `the policy rule “${gate ?? ''}”` : `the gate “${gate ?? ''}” (reported by ${by})`;
}
