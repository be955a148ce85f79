import type { AccountModel } from './account-model.js';
import { assertEqual, ModelMismatch } from './invariants.js';
import type { Operation } from './operations.js';
import {
  findClosure,
  getAmount,
  getProposal,
  getStatus,
  isStarted,
  listApprovals,
  listGaps,
  listMissingChecks,
  listObjections,
  select,
} from './predicates.js';
import { listNewClaimRefusals } from './refusals.js';
import { toArguments } from './requests.js';

interface Attribution {
  seq: number;
  by: string;
}

/** The fields of an audit row that the model predicts. */
export interface Row {
  proposal: string | null;
  seq: number;
  lastSeq: number;
  status: string;
  gaps: string[];
  mayExecute: boolean;
  arguments: unknown;
  drill: boolean;
  approvedBy: string[];
  missingChecks: string[];
  proposed: (Attribution & { owner: string | null }) | null;
  objections: (Attribution & { gate: string | null; overriddenBy: string | null })[];
  decisions: (Attribution & { relayedBy: string | null; rule: string | null })[];
  claims: (Attribution & { id: string })[];
  attempts: (Attribution & { reason: string | null })[];
  withdrawn: Attribution | null;
  checked: (Attribution & { gates: Attribution[] }) | null;
  checkedAfterwards: Row['checked'];
}

/** Throws a ModelMismatch unless `row` is what `model` predicts. `keysBySeq` names the sender of each appended event. */
export function checkRow(row: Row, model: AccountModel, keysBySeq: ReadonlyMap<number, string>): void {
  const entries = model.entriesByProposal.get(row.proposal ?? '');
  if (!entries) throw new ModelMismatch(undefined, `The row of ${row.proposal} is for no accepted proposal.`);
  const assertField = (...[invariant, field, ...values]: Parameters<typeof assertEqual>): void =>
    assertEqual(invariant, `${field} of ${row.proposal}`, ...values);

  // The first difference names the invariant, so the permission is compared before what only describes it.
  const [refusal] = listNewClaimRefusals(entries, model.isPaused);
  assertField(refusal?.invariant, 'mayExecute', row.mayExecute, !refusal);
  const statusInvariant = isStarted(entries) ? 'At most once' : refusal?.invariant;
  assertField(statusInvariant, 'status', row.status, getStatus(entries));
  assertField('No silent breach', 'gaps', row.gaps.toSorted(), listGaps(entries));
  assertField('No silent breach', 'drill', row.drill, false);
  assertField('Bound', 'arguments', row.arguments, toArguments(getAmount(entries)) ?? null);
  assertField('Objections persist', 'missingChecks', row.missingChecks, listMissingChecks(entries));
  const actualObjections = row.objections.map(({ by, gate, overriddenBy }) => `${by} ${gate} ${overriddenBy !== null}`);
  const expectedObjections = listObjections(entries).map((one) => `${one.author} ${one.gate} ${one.isOverridden}`);
  const listRuleBlocks = (objections: string[]): string[] =>
    objections.filter((one) => one.startsWith('gatebook ')).sort();
  assertField('No self-clearance', 'rule blocks', listRuleBlocks(actualObjections), listRuleBlocks(expectedObjections));
  assertField('Objections persist', 'objections', actualObjections.sort(), expectedObjections.sort());
  assertField(
    findClosure(entries) ? 'Final states are final' : 'No self-clearance',
    'approvedBy',
    row.approvedBy.map((name) => name.toLowerCase()).sort(),
    [...new Set(listApprovals(entries).map(({ person }) => person))].sort(),
  );
  assertField(
    'At most once',
    'claims',
    row.claims.map(({ id }) => id),
    select(entries, 'start').flatMap(({ claim }) => claim ?? []),
  );

  const listOperations = (...types: Operation['type'][]): Operation[] =>
    model.operations.filter(({ type, proposal }) => proposal === row.proposal && types.includes(type));
  const listKeys = (...types: Operation['type'][]): string[] => listOperations(...types).map(({ key }) => key);
  const [proposer, owner = null] = getProposal(entries).proposers;
  assertField('Attribution', 'proposed', [row.proposed?.by, row.proposed?.owner], [proposer, owner]);
  assertField('Attribution', 'claimants', row.claims.map(getName), listKeys('claim'));
  assertField('Attribution', 'reporters', row.attempts.map(getName), listKeys('report', 'resolve'));
  assertField('Attribution', 'withdrawn.by', row.withdrawn?.by, listKeys('withdraw').at(-1));
  assertField(
    'Attribution',
    'decisions',
    row.decisions.filter(({ rule }) => rule === null).map(({ by, relayedBy }) => [by, relayedBy]),
    listOperations('decide').map((decision) =>
      'relayedName' in decision ? [decision.relayedName, decision.key] : [decision.key, null],
    ),
  );
  const checks = [row.checked, row.checkedAfterwards].flatMap((results) =>
    results ? [results, ...results.gates] : [],
  );
  for (const { seq, by } of checks)
    assertField('Attribution', `the author of the check at seq ${seq}`, by, keysBySeq.get(seq) ?? 'gatebook');
}

const getName = ({ by }: Attribution): string => by;
