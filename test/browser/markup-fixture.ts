import {
  createAccountEvent,
  createBlockEvent,
  createCorrectionEvent,
  createExecutionEvent,
  createFailureEvent,
  createJobRunEvents,
  createProposalEvent,
  createReleaseEvent,
  createReviewEvent,
} from '../support/events.js';

export const MARKUP = '<img src=x onerror="document.title=1"><b>₹1,20,000 退款</b> %41 a&b';
/** An id that needs both HTML escaping and URL encoding. */
export const UNSAFE_ID = '<i>a/b %41?#';

/** Records data that shows `MARKUP` on each page of the console. */
export async function seedMarkup(ledger) {
  const text = MARKUP;
  await ledger.append(
    createAccountEvent(UNSAFE_ID, { name: `Nimbus ${text}`, aliases: [text], facts: { [text]: text } }),
    createProposalEvent(
      'p-1',
      UNSAFE_ID,
      { summary: text, arguments: { text }, log: 'javascript:document.title=1' },
      { run: UNSAFE_ID },
    ),
    createReviewEvent('p-1', { violations: [text], reviewer: text }),
    createExecutionEvent('p-1', { reason: text }),
    createProposalEvent(UNSAFE_ID, UNSAFE_ID, { summary: 'Second' }),
    createBlockEvent(UNSAFE_ID, { gate: text, reason: text }),
    createProposalEvent('p-2', UNSAFE_ID, { arguments: { [text]: [text] }, lookupTerm: text }),
    createFailureEvent('p-2', { uncertain: true, reason: text }),
    ...[1, 2].map(() => createBlockEvent(undefined, { gate: text, task: text, reason: text })),
    createReleaseEvent(undefined, { gate: text, task: text, reason: text }),
    { type: 'error.logged', data: { error: UNSAFE_ID, title: text, scene: text } },
    ...createJobRunEvents(UNSAFE_ID, text, text, 'uncertain'),
    { type: 'run.output', run: UNSAFE_ID, data: { stream: 'stderr', text } },
    createCorrectionEvent(3, { reason: text, data: { text } }),
  );
  for (const [list, items] of Object.entries({ drafts: ['H1', text, 'H2'], queue: ['H1'], [text]: ['H1', 'H2'] }))
    await ledger.put(`/v1/reconciliations/r/lists/${encodeURIComponent(list)}`, { items });
  await ledger.post('/v1/reconciliations/r/runs');
}
