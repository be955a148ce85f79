import type { ASTNode } from '@marcbachmann/cel-js';
import { getElements } from './collections.js';
import { chargeSteps } from './cost.js';
import { CelError } from './errors.js';
import { isPresent } from './functions.js';
import { testEvery, testSome } from './logic.js';
import { checkType, createOperation, toPredicate, type Frame, type Program, type StaticType } from './program.js';
import { getField, isMap, Optional, throwTypeError, toOptional, type Value } from './values.js';

/** What a macro needs of the compiler. */
export interface Scope {
  compile(node: ASTNode): Program;
  /** Returns a scope in which `name` reads `frame.locals[slot]`. */
  bindLocal(name: string, type: StaticType): { scope: Scope; slot: number };
}

/** A macro controls the evaluation of its arguments. The first argument of a method is its receiver. */
export interface Macro {
  argumentCounts: number[];
  compile(scope: Scope, node: ASTNode, ...argumentNodes: ASTNode[]): Program;
}

export const FUNCTION_MACROS: Record<string, Macro> = {
  has: { argumentCounts: [1], compile: compileHas },
  'cel.bind': { argumentCounts: [3], compile: compileBind },
};

export const METHOD_MACROS: Record<string, Macro> = {
  all: defineComprehension('bool', testEvery),
  exists: defineComprehension('bool', testSome),
  exists_one: defineComprehension('bool', (elements, predicate) => elements.filter(predicate).length === 1),
  filter: defineComprehension('list', (elements, predicate) => elements.filter(predicate)),
  map: { argumentCounts: [3, 4], compile: compileMap },
  or: defineFallback('optional', (optional) => optional),
  orValue: defineFallback('dyn', ({ value }) => value ?? null),
};

/** Returns the field `name` of a map, or of the map in an optional. Returns undefined if it is absent. */
export function findField(container: Value, name: string): Value | undefined {
  const map = container instanceof Optional ? container.value : container;
  if (map === undefined) return undefined;
  return isMap(map) ? getField(map, name) : throwTypeError('a map', map);
}

/** Throws if `container` can never have the field `name`. */
export function checkField({ type }: Program, name: string): void {
  if (type !== 'dyn' && type !== 'map' && type !== 'optional')
    throw new CelError(`Unknown field: ${name} (a value of type ${type} has no fields)`);
}

function compileHas(scope: Scope, node: ASTNode, selection: ASTNode): Program {
  if (selection.op !== '.') throw new CelError('Expected the argument of has to be a field, such as has(facts.x)');
  const [containerNode, name] = selection.args;
  const container = scope.compile(containerNode);
  checkField(container, name);
  const field = createOperation(selection, 'optional', [container], (value) => new Optional(findField(value, name)));
  return createOperation(node, 'bool', [field], (optional) => isPresent(toOptional(optional).value));
}

function compileBind(scope: Scope, node: ASTNode, variable: ASTNode, valueNode: ASTNode, bodyNode: ASTNode): Program {
  const value = scope.compile(valueNode);
  const { scope: bodyScope, slot } = scope.bindLocal(getVariableName(variable), value.type);
  const body = bodyScope.compile(bodyNode);
  const evaluate = (frame: Frame): Value => {
    chargeSteps(1);
    frame.locals[slot] = value.evaluate(frame);
    return body.evaluate(frame);
  };
  return { node, type: body.type, evaluate };
}

function defineComprehension(
  type: StaticType,
  iterate: (elements: Value[], predicate: (element: Value) => boolean) => Value,
): Macro {
  const compile = (scope: Scope, node: ASTNode, range: ASTNode, variable: ASTNode, body: ASTNode): Program => {
    const loop = compileLoop(scope, range, variable);
    const predicate = toPredicate(loop.scope.compile(body));
    const evaluate = (frame: Frame): Value =>
      iterate(loop.getElements(frame), (element) => predicate(loop.bindElement(frame, element)));
    return { node, type, evaluate };
  };
  return { argumentCounts: [3], compile };
}

/** Compiles `map(x, transform)` and `map(x, filter, transform)`. */
function compileMap(
  scope: Scope,
  node: ASTNode,
  range: ASTNode,
  variable: ASTNode,
  first: ASTNode,
  second?: ASTNode,
): Program {
  const loop = compileLoop(scope, range, variable);
  const predicate = second ? toPredicate(loop.scope.compile(first)) : () => true;
  const transform = loop.scope.compile(second ?? first);
  const evaluate = (frame: Frame): Value =>
    loop
      .getElements(frame)
      .filter((element) => predicate(loop.bindElement(frame, element)))
      .map((element) => transform.evaluate(loop.bindElement(frame, element)));
  return { node, type: 'list', evaluate };
}

interface Loop {
  scope: Scope;
  getElements(frame: Frame): Value[];
  /** Sets the loop variable, and returns `frame`. */
  bindElement(frame: Frame, element: Value): Frame;
}

function compileLoop(outerScope: Scope, rangeNode: ASTNode, variable: ASTNode): Loop {
  const range = outerScope.compile(rangeNode);
  checkType(range, ['list', 'map'], 'the range of a macro');
  const { scope, slot } = outerScope.bindLocal(getVariableName(variable), 'dyn');
  return {
    scope,
    getElements: createOperation(rangeNode, 'list', [range], getElements).evaluate as Loop['getElements'],
    bindElement(frame, element) {
      chargeSteps(1);
      frame.locals[slot] = element;
      return frame;
    },
  };
}

function getVariableName(node: ASTNode): string {
  if (node.op !== 'id') throw new CelError('Expected the first argument of a macro to be a variable name');
  return node.args;
}

/** Defines a method of optionals whose argument is evaluated only if the receiver has no value. */
function defineFallback(type: StaticType, getResult: (optional: Optional) => Value): Macro {
  const compile = (scope: Scope, node: ASTNode, receiverNode: ASTNode, fallbackNode: ASTNode): Program => {
    const [receiver, fallback] = [scope.compile(receiverNode), scope.compile(fallbackNode)];
    checkType(receiver, ['optional'], 'the receiver of or and orValue, such as facts.?x,');
    if (type === 'optional') checkType(fallback, ['optional'], 'the argument of or');
    const checkedReceiver = createOperation(node, 'optional', [receiver], toOptional);
    const evaluate = (frame: Frame): Value => {
      const optional = checkedReceiver.evaluate(frame) as Optional;
      return optional.value === undefined ? fallback.evaluate(frame) : getResult(optional);
    };
    return { node, type, evaluate };
  };
  return { argumentCounts: [2], compile };
}
