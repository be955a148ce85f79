import type { ReactNode } from 'react';
import type { TrackedError } from '../../../../src/domain/error-ledger/responses.js';
import { stringifyValue } from '../../../../src/domain/text.js';
import { appendEvent } from '../../api.js';
import { CollapsibleForm } from '../../components/forms.js';
import { Input, TextArea } from '../../components/inputs.js';
import { useHasRole } from '../../session.js';
import { useApiMutation, type ApiMutation, type Attempt, type FormValues } from '../../use-api-mutation.js';
import { EntryFields, toEventFields } from './error-entry.js';

interface StepDefinition {
  /** The fields of the entry that the form shows, with their current values. */
  fieldNames: (keyof TrackedError)[];
  renderFields: (bindField: ApiMutation['bindField']) => ReactNode;
  buildData: (attempt: Attempt<undefined, FormValues>, entry: TrackedError) => object;
}

const STEP_DEFINITIONS = {
  'error.logged': {
    fieldNames: ['title', 'scene', 'rootCause', 'fix', 'incident'],
    renderFields: (bindField) => <EntryFields bindField={bindField} />,
    // Only the edited fields are sent, so that the others keep a colleague's changes.
    buildData({ changes }) {
      if (Object.keys(changes).length === 0) throw new Error('Nothing was recorded. No field is changed.');
      const filledEntries = Object.entries(changes).filter(([, value]) => value !== '');
      const emptiedNames = Object.keys(changes).filter((name) => changes[name] === '');
      return {
        ...toEventFields(Object.fromEntries(filledEntries)),
        clear: emptiedNames.length > 0 ? emptiedNames : undefined,
      };
    },
  },
  'fix.verified': {
    fieldNames: ['evidence'],
    renderFields: (bindField) => <TextArea label="Evidence that the fix works" {...bindField('evidence')} required />,
    buildData: ({ changes }, entry) => ({ evidence: changes.evidence ?? entry.evidence }),
  },
  'rule.injected': {
    fieldNames: ['rule', 'gate', 'location'],
    renderFields: (bindField) => (
      <>
        <TextArea label="Rule" {...bindField('rule')} required />
        <Input label="Enforcing gate" {...bindField('gate')} />
        <Input label="Where the rule is documented" {...bindField('location')} />
      </>
    ),
    buildData: ({ values: { rule, location }, changes: { gate } }, entry) => ({
      rule,
      location,
      ...(gate === '' ? { clear: ['gate'] } : { gate: gate ?? entry.gate ?? undefined }),
    }),
  },
  'immunity.proven': {
    fieldNames: ['blocked'],
    renderFields: (bindField) => (
      <>
        <p className="muted">
          Run <code>gatebook errors prove</code> with a bad and a good sample, or enter the seq of a gate.blocked event.
        </p>
        <Input label="Seq of the block" {...bindField('blocked')} type="number" min={0} required />
      </>
    ),
    buildData: ({ values }, { samples }) => ({ ...toEventFields(values), samples: samples ?? undefined }),
  },
  'error.recurred': {
    fieldNames: [],
    renderFields: (bindField) => (
      <Input label="Incident seq (optional)" {...bindField('incident')} type="number" min={0} />
    ),
    buildData: ({ values }) => toEventFields(values),
  },
} satisfies Record<string, StepDefinition>;

interface StepFormProps {
  entry: TrackedError;
  /** The event type that records the step. */
  type: keyof typeof STEP_DEFINITIONS;
  actionLabel: string;
}

export function StepForm({ entry, type, actionLabel }: StepFormProps): ReactNode {
  const { fieldNames, renderFields, buildData }: StepDefinition = STEP_DEFINITIONS[type];
  const canWrite = useHasRole('writer');
  const step = useApiMutation({
    draftKey: `${type} ${entry.error}`,
    initialValues: Object.fromEntries(fieldNames.map((name) => [name, stringifyValue(entry[name] ?? '')])),
    version: entry.steps.at(-1)?.seq,
    send: (attempt) =>
      appendEvent(
        type,
        { error: entry.error, ...buildData(attempt, entry), seen: attempt.seen },
        attempt.idempotencyKey,
      ),
  });
  if (!canWrite) return null;
  return (
    <CollapsibleForm summary={actionLabel} mutation={step} submitLabel="Record">
      {renderFields(step.bindField)}
    </CollapsibleForm>
  );
}
