import { useEffect, useRef, useState, type ReactNode, type RefObject } from 'react';
import type { AuditRow } from '../../../../src/domain/audit/audit-row.js';
import { AuditCard } from '../../components/audit-card.js';
import { Alert } from '../../components/query-state.js';
import { useHasRole } from '../../session.js';
import { AccountContext } from './account-context.js';
import { DecisionPanel } from './decision-panel.js';
import { OutcomePanel } from './outcome-panel.js';
import { useLiveRow, useProposalQuery } from './use-live-row.js';

interface ProposalCardProps {
  initialRow: AuditRow;
  /** The current row, while the parent's query includes it. */
  polledRow: AuditRow | undefined;
}

/** An audit card that follows its row, with the controls of an approver. Only a card in the viewport polls. */
export function ProposalCard({ initialRow, polledRow }: ProposalCardProps): ReactNode {
  const cardRef = useRef<HTMLElement>(null);
  const { isInViewport, wasInViewport } = useViewportState(cardRef);
  const { row, setRow, error: rowError } = useLiveRow(initialRow, polledRow, isInViewport);
  const replacedQuery = useProposalQuery(row.proposed?.supersedes ?? null, isInViewport);
  const replacementQuery = useProposalQuery(row.supersededBy, isInViewport);
  const isApprover = useHasRole('approver');

  // The version of the row that the reader is known to have had on screen.
  const [reviewedRow, setReviewedRow] = useState(row);
  if (!wasInViewport && reviewedRow !== row) setReviewedRow(row);
  const panelProps = {
    row,
    reviewedRow,
    onReviewed: () => setReviewedRow(row),
    onRecorded(recordedRow: AuditRow): void {
      setRow(recordedRow);
      setReviewedRow(recordedRow);
    },
  };
  const error = rowError ?? replacedQuery.error ?? replacementQuery.error;
  return (
    <AuditCard
      ref={cardRef}
      row={row}
      relatedRows={[replacedQuery.data, replacementQuery.data]}
      extraSections={<AccountContext row={row} isPolling={isInViewport} />}
    >
      <Alert>{error && `This card may be out of date. ${error.message}`}</Alert>
      {isApprover && row.proposal !== null && (
        <>
          <DecisionPanel id={row.proposal} replacedRow={replacedQuery.data} {...panelProps} />
          <OutcomePanel id={row.proposal} {...panelProps} />
        </>
      )}
    </AuditCard>
  );
}

function useViewportState(ref: RefObject<HTMLElement | null>): { isInViewport: boolean; wasInViewport: boolean } {
  const [state, setState] = useState({ isInViewport: false, wasInViewport: false });
  useEffect(() => {
    const observer = new IntersectionObserver((entries) =>
      setState(({ wasInViewport }) => ({
        isInViewport: entries.at(-1)?.isIntersecting ?? false,
        wasInViewport: wasInViewport || entries.some(({ isIntersecting }) => isIntersecting),
      })),
    );
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [ref]);
  return state;
}
