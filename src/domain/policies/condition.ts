import type Big from 'big.js';
import type { Declarations } from '../cel/compiler.js';
import { CelError } from '../cel/errors.js';
import { compileBooleanExpression } from '../cel/expression.js';
import { parseDouble } from '../cel/numbers.js';
import { createTimestamp } from '../cel/time.js';
import type { JsonObject } from '../json.js';
import { quoteForMessage } from '../text.js';
import { parseDuration } from '../time.js';

/** The account's other proposals of the same action. */
export interface ProposalHistory {
  count(windowMs: number): number;
  /** Throws an Error with a readable message if a value is missing or erased. `argument` is a name or a dotted path. */
  sum(argument: string, windowMs: number): Big;
}

export interface ConditionInput {
  action: string;
  /** Plain JSON. */
  arguments: unknown;
  /** Undefined if the facts are erased or stale. Any use of `facts` is then undecidable. */
  facts: JsonObject | undefined;
  account: string;
  proposer: string;
  now: Date;
  history: ProposalHistory;
}

export interface Condition {
  /** Throws an Error with a readable message if the condition cannot be decided. */
  evaluate(input: ConditionInput): boolean;
  /** The longest window that the condition passes to history.count or history.sum; 0 if it uses no history. */
  readonly historyWindowMs: number;
  /** Set if the condition uses no variable, to its constant value. */
  readonly constantValue?: boolean;
}

/** The proposal's `summary` is excluded: rules check evidence, not the model's own report. */
const VARIABLES: Declarations<ConditionInput>['variables'] = {
  action: { type: 'string', read: (input) => input.action },
  arguments: { type: 'dyn', read: (input) => input.arguments ?? {} },
  facts: { type: 'map', read: getFacts },
  account: { type: 'string', read: (input) => input.account },
  proposer: { type: 'string', read: (input) => input.proposer },
  now: { type: 'timestamp', read: (input) => createTimestamp(input.now.getTime()) },
};

/** Compiles the CEL expression `source`. Throws if it is not a valid condition. */
export function compileCondition(source: string): Condition {
  let historyWindowMs = 0;
  const registerWindow = (window: string): number => {
    const windowMs = parseDuration(window);
    if (!windowMs)
      throw new CelError(
        `Expected the window to be a positive duration such as 30d, received ${quoteForMessage(window)}`,
      );
    historyWindowMs = Math.max(historyWindowMs, windowMs);
    return windowMs;
  };
  const expression = compileBooleanExpression<ConditionInput>(source, {
    variables: VARIABLES,
    functions: {
      'history.count': {
        type: 'int',
        parameterNames: ['window'],
        bind(window) {
          const windowMs = registerWindow(window);
          return ({ history }) => BigInt(history.count(windowMs));
        },
      },
      'history.sum': {
        type: 'double',
        parameterNames: ['argument', 'window'],
        bind(argument, window) {
          if (argument.split('.').some((name) => name.trim() === ''))
            throw new CelError(
              `Expected the argument to be a name or a dotted path, received ${quoteForMessage(argument)}`,
            );
          const windowMs = registerWindow(window);
          return ({ history }) => parseDouble(history.sum(argument, windowMs).toString());
        },
      },
    },
  });
  return { ...expression, historyWindowMs };
}

function getFacts({ facts }: ConditionInput): JsonObject {
  if (!facts) throw new Error("The account's facts are erased or stale");
  return facts;
}
