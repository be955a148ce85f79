import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { generateErrorId } from '../../../../src/domain/error-ledger/error-id.js';
import type { TrackedError } from '../../../../src/domain/error-ledger/responses.js';
import { formatNumber } from '../../../../src/domain/text.js';
import { path } from '../../../../src/sdk/path.js';
import { appendEvent, usePagedQuery } from '../../api.js';
import { CollapsibleForm } from '../../components/forms.js';
import { Select, type SelectOptions } from '../../components/inputs.js';
import { PageLayout } from '../../components/layout.js';
import { PagedTable, type Columns } from '../../components/table.js';
import { Badge, Time } from '../../components/values.js';
import { createOptionValidator, isSeq, useFilters } from '../../filters.js';
import { useHasRole } from '../../session.js';
import { useApiMutation } from '../../use-api-mutation.js';
import { EntryFields, STAGE_LABELS, toEventFields } from './error-entry.js';

const STAGE_OPTIONS: SelectOptions = [['', 'Any'], ...Object.entries(STAGE_LABELS)];
const STAGE_ORDER = Object.keys(STAGE_LABELS);

export function ErrorLedgerPage(): ReactNode {
  const [{ stage, incident }, { bindFilter }] = useFilters({
    stage: createOptionValidator(STAGE_OPTIONS),
    incident: isSeq,
  });
  const entries = usePagedQuery<TrackedError>('/v1/errors', { stage, order: 'desc' });
  const canWrite = useHasRole('writer');
  const [, navigate] = useLocation();
  const addEntry = useApiMutation({
    draftKey: `new error ${incident}`,
    initialValues: { incident },
    // No existing entry has been seen, so a collision of the generated id is refused.
    version: 0,
    async send({ values, seen, idempotencyKey }) {
      const errorId = generateErrorId(idempotencyKey);
      await appendEvent('error.logged', { error: errorId, ...toEventFields(values), seen }, idempotencyKey);
      return errorId;
    },
    onSuccess: (errorId) => navigate(path`/errors/${errorId}`),
  });
  const stageSelect = <Select label="Stage" options={STAGE_OPTIONS} {...bindFilter('stage')} />;
  return (
    <PageLayout title="Error ledger" subtitle="Known errors, their fixes and their gates." actions={stageSelect}>
      {canWrite && (
        <CollapsibleForm
          key={incident}
          className="card"
          summary="Add an entry"
          isInitiallyOpen={incident !== ''}
          mutation={addEntry}
          submitLabel="Add"
        >
          <EntryFields bindField={addEntry.bindField} />
        </CollapsibleForm>
      )}
      <div className="card">
        <PagedTable query={entries} emptyMessage="No entry matches." columns={COLUMNS} />
      </div>
    </PageLayout>
  );
}

const COLUMNS: Columns<TrackedError> = {
  Error: ({ error, title, scene }) => (
    <>
      <Link href={path`/errors/${error}`} className="clamped">
        {title ?? scene ?? error}
      </Link>
      <p className="metadata">{error}</p>
    </>
  ),
  Stage: ({ stage }) => (
    <>
      <span className="stage-indicator" aria-hidden>
        {[0, 1, 2, 3, 4].map((stepIndex) => (
          <i key={stepIndex} data-done={stepIndex <= STAGE_ORDER.indexOf(stage) + 1} />
        ))}
      </span>{' '}
      <Badge status={stage}>{STAGE_LABELS[stage]}</Badge>
    </>
  ),
  Caught: ({ gate, caught }) => (gate === null ? '—' : formatNumber(caught)),
  Recurred: ({ recurrences }) => formatNumber(recurrences),
  Logged: ({ time }) => <Time value={time} />,
};
