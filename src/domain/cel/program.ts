import type { ASTNode } from '@marcbachmann/cel-js';
import { chargeSteps, runMetered } from './cost.js';
import { BlankOperandError, CelError } from './errors.js';
import { ARITHMETIC_OPERATORS } from './operators.js';
import { getType, toBoolean, type Type, type Value } from './values.js';

/** `dyn` is a type that is known only at evaluation. */
export type StaticType = Type | 'dyn';

/** A compiled expression. */
export interface Program {
  node: ASTNode;
  type: StaticType;
  /** Set if the value is known at compile time. */
  constant?: Value;
  evaluate: (frame: Frame) => Value;
}

/** The state of one evaluation. */
export interface Frame {
  input: unknown;
  /** The values of the variables that macros bind, by their depth of nesting. */
  locals: Value[];
}

export function createConstant(node: ASTNode, constant: Value): Program {
  return { node, type: getType(constant), constant, evaluate: () => constant };
}

/** Creates a program that calls `apply` with the values of `operands`. If all are constants, it is called now. */
export function createOperation(
  node: ASTNode,
  type: StaticType,
  operands: Program[],
  apply: (...values: Value[]) => Value,
): Program {
  const handleError = (error: unknown, values: Value[]): unknown => {
    if (error instanceof BlankOperandError) error.operandNode = operands[values.indexOf(error.operand)]?.node;
    return locateError(error, node);
  };
  const [first, second, third] = operands;
  const evaluateGeneric = (frame: Frame): Value => {
    chargeSteps(operands.length);
    const values = operands.map((operand) => operand.evaluate(frame));
    try {
      return apply(...values);
    } catch (error) {
      throw handleError(error, values);
    }
  };
  // Most operations have one or two operands, and are twice as fast without an array of values.
  const evaluate =
    !first || third
      ? evaluateGeneric
      : (frame: Frame): Value => {
          chargeSteps(operands.length);
          const left = first.evaluate(frame);
          const right = second?.evaluate(frame);
          try {
            return right === undefined ? apply(left) : apply(left, right);
          } catch (error) {
            throw handleError(error, right === undefined ? [left] : [left, right]);
          }
        };
  if (operands.some(({ constant }) => constant === undefined)) return { node, type, evaluate };
  const constant = runMetered(() => evaluate({ input: undefined, locals: [] }));
  return createConstant(node, constant);
}

/** Records `node` as the location of `error`. Returns `error`, for rethrowing. */
export function locateError(error: unknown, node: ASTNode): unknown {
  if (error instanceof CelError) error.node ??= node;
  return error;
}

/** Throws if the static type of `program` is known and is not one of `types`. `role` names it in the message. */
export function checkType(program: Program, types: readonly StaticType[], role: string): void {
  if (program.type !== 'dyn' && !types.includes(program.type))
    throw new CelError(`Expected ${role} to be of type ${types.join(' or ')}, received ${program.type}`);
}

/** Returns a function that evaluates `program` as a boolean. Throws if `program` can never be one. */
export function toPredicate(program: Program): (frame: Frame) => boolean {
  const { node, type } = program;
  if ((type !== 'bool' && type !== 'dyn') || ARITHMETIC_OPERATORS.includes(node.op))
    throw locateError(new CelError('Expected a boolean expression'), node);
  const { evaluate } = type === 'bool' ? program : createOperation(node, 'bool', [program], toBoolean);
  return evaluate as (frame: Frame) => boolean;
}
