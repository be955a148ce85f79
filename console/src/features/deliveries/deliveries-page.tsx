import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { DeadLetter, PendingDelivery } from '../../../../src/domain/deliveries/responses.js';
import type { Replies } from '../../../../src/domain/replies.js';
import { formatCount, formatNumber } from '../../../../src/domain/text.js';
import { path } from '../../../../src/sdk/path.js';
import { fetchJson, usePagedQuery } from '../../api.js';
import { GuardedActions } from '../../components/guarded-actions.js';
import { Card, PageLayout } from '../../components/layout.js';
import { ActionAlert, ResultNotice } from '../../components/query-state.js';
import { PagedTable, type Columns } from '../../components/table.js';
import { Badge, EventLink, Time } from '../../components/values.js';
import { useFilters } from '../../filters.js';
import { useHasRole } from '../../session.js';
import { useApiMutation } from '../../use-api-mutation.js';

const DEAD_LETTERS_PATH = '/v1/deliveries/dead-letters';
const ABANDON_LABELS = { exhausted: 'Retries exhausted', gone: 'Webhook disabled', rejected: 'Rejected' };

interface DeadLetterCommand {
  action: 'resend' | 'discard';
  /** If absent, the command applies to all dead letters. */
  deadLetter?: DeadLetter;
}

export function DeliveriesPage(): ReactNode {
  useFilters({});
  const pending = usePagedQuery<PendingDelivery>('/v1/deliveries');
  return (
    <PageLayout title="Deliveries" subtitle="The notes and webhook messages that have not reached their target.">
      <DeadLettersCard />
      <Card title="Pending" subtitle="These are retried automatically.">
        <PagedTable
          query={pending}
          getRowKey={getRowKey}
          emptyMessage="No delivery is pending."
          columns={PENDING_COLUMNS}
        />
      </Card>
    </PageLayout>
  );
}

function DeadLettersCard(): ReactNode {
  const isAdmin = useHasRole('admin');
  const deadLetters = usePagedQuery<DeadLetter>(DEAD_LETTERS_PATH);
  const command = useApiMutation<DeadLetterCommand, string>({ send: ({ input }) => sendCommand(input) });
  const confirmDiscard = (deadLetter: DeadLetter): void => {
    if (confirm(`Discard ${describeDelivery(deadLetter)}? It can then never be sent.`))
      command.mutate({ action: 'discard', deadLetter });
  };
  const renderActions = (deadLetter: DeadLetter): ReactNode => (
    <GuardedActions>
      {!deadLetter.superseded && (
        <button
          aria-label={`Resend ${describeDelivery(deadLetter)}`}
          onClick={() => command.mutate({ action: 'resend', deadLetter })}
        >
          Resend
        </button>
      )}
      <button
        className="danger"
        aria-label={`Discard ${describeDelivery(deadLetter)}`}
        onClick={() => confirmDiscard(deadLetter)}
      >
        Discard
      </button>
    </GuardedActions>
  );
  const canResendAll = isAdmin && (deadLetters.hasNextPage || deadLetters.data?.some(({ superseded }) => !superseded));
  const resendAllButton = canResendAll && (
    <GuardedActions>
      <button className="primary" onClick={() => command.mutate({ action: 'resend' })}>
        Resend all
      </button>
    </GuardedActions>
  );
  return (
    <Card
      title="Dead letters"
      subtitle="These are no longer retried. An admin can resend them."
      actions={resendAllButton}
    >
      <ActionAlert error={command.error} />
      {command.data && <ResultNotice tone="info">{command.data}</ResultNotice>}
      <PagedTable
        query={deadLetters}
        getRowKey={getRowKey}
        emptyMessage="There are no dead letters."
        columns={{
          ...SHARED_COLUMNS,
          Status: (deadLetter) => <DeadLetterStatus {...deadLetter} />,
          ...(isAdmin && { Actions: renderActions }),
        }}
      />
    </Card>
  );
}

/** Returns a description of the result. */
async function sendCommand({ action, deadLetter }: DeadLetterCommand): Promise<string> {
  const body = deadLetter ? { seq: deadLetter.seq, topic: deadLetter.topic, target: deadLetter.target } : { all: true };
  const result = await fetchJson<Partial<Replies['ResendResult'] & Replies['DiscardResult']>>(
    'POST',
    `${DEAD_LETTERS_PATH}/${action}`,
    body,
  );
  const { resent = 0, superseded = 0, discarded = 0 } = result;
  const sentences = [
    resent > 0 && `Queued ${formatCount(resent, 'dead letter')} for delivery.`,
    superseded > 0 && `Skipped ${formatCount(superseded, 'note')} that could overwrite a newer note of the account.`,
    discarded > 0 && `Discarded ${formatCount(discarded, 'dead letter')}.`,
  ];
  return sentences.filter(Boolean).join(' ') || 'Nothing changed. The selection was already resent or discarded.';
}

function DeadLetterStatus({ abandoned, abandonedTime, superseded }: DeadLetter): ReactNode {
  return (
    <>
      <Badge status={superseded ? 'superseded' : 'failed'}>
        {superseded ? 'Superseded by a newer note' : ABANDON_LABELS[abandoned]}
      </Badge>
      <p className="metadata">
        <Time value={abandonedTime} />
      </p>
    </>
  );
}

type Delivery = DeadLetter | PendingDelivery;

const getRowKey = ({ seq, topic, target }: Delivery): string => `${seq} ${topic} ${target}`;
const describeDelivery = ({ seq, topic, target }: Delivery): string =>
  `the ${topic} message of event ${seq} to ${target}`;

const SHARED_COLUMNS: Columns<Delivery> = {
  Message: ({ seq, topic }) => (
    <>
      {topic} · <EventLink seq={seq} />
    </>
  ),
  Target: ({ target }) => target,
  Account: ({ account }) => account !== null && <Link href={path`/accounts/${account}`}>{account}</Link>,
  Failures: ({ failures }) => formatNumber(failures),
  'Last failure': ({ reason }) => reason,
};

const PENDING_COLUMNS: Columns<PendingDelivery> = {
  ...SHARED_COLUMNS,
  'Next attempt': ({ retryTime }) => (retryTime === null ? 'Queued' : <Time value={retryTime} />),
};
