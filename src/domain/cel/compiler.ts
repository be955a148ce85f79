import type { ASTNode } from '@marcbachmann/cel-js';
import { createMap, findElement } from './collections.js';
import { compareValues } from './comparison.js';
import { chargeSteps, getCachedResult, runMetered } from './cost.js';
import { CelError, createUnknownNameError, MissingFieldError } from './errors.js';
import { FUNCTIONS, METHODS, type FunctionDefinition } from './functions.js';
import { testEvery, testSome } from './logic.js';
import { checkField, findField, FUNCTION_MACROS, METHOD_MACROS, type Scope } from './macros.js';
import { parseDouble, Uint } from './numbers.js';
import { ARITHMETIC_OPERATORS, BINARY_OPERATORS, negateValue, ORDERING_OPERATORS } from './operators.js';
import {
  checkType,
  createConstant,
  createOperation,
  locateError,
  toPredicate,
  type Frame,
  type Program,
  type StaticType,
} from './program.js';
import { createTimestamp, Duration } from './time.js';
import { ExplicitString, NULL_LITERAL, Optional, toBoolean, TypeValue, type Type, type Value } from './values.js';

/** The names that an expression can use. An error that `read` throws ends the evaluation, and is rethrown as it is. */
export interface Declarations<Input> {
  variables: Record<string, VariableDeclaration<Input>>;
  /** A name may have a namespace, as in `history.count`. */
  functions?: Record<string, FunctionDeclaration<Input>>;
}

export interface VariableDeclaration<Input> {
  type: StaticType;
  /** Returns plain JSON or another `Value`. Undefined and null make the variable missing. */
  read(input: Input): unknown;
}

/** A function of the input whose arguments are string literals. */
export interface FunctionDeclaration<Input> {
  type: StaticType;
  parameterNames: string[];
  /** Called at compile time, once for each call in the source. Throws a `CelError` if an argument is invalid. */
  bind(...literals: string[]): (input: Input) => Value;
}

const DECLARED_FUNCTION_STEPS = 100;

const TYPE_NAMES: Record<string, Type> = {
  ...Object.fromEntries(
    (['null_type', 'bool', 'int', 'uint', 'double', 'string', 'bytes', 'list', 'map', 'type'] as const).map((type) => [
      type,
      type,
    ]),
  ),
  'google.protobuf.Timestamp': 'timestamp',
  'google.protobuf.Duration': 'duration',
};

/** Compiles a syntax tree to closures, and checks its names, static types and literals. */
export class Compiler<Input> implements Scope {
  constructor(
    private readonly declarations: Declarations<Input>,
    /** The declared variables and functions that the compiled expressions use. */
    readonly usedNames = new Set<string>(),
    private readonly locals: readonly { name: string; type: StaticType }[] = [],
  ) {}

  bindLocal(name: string, type: StaticType): { scope: Scope; slot: number } {
    const scope = new Compiler(this.declarations, this.usedNames, [...this.locals, { name, type }]);
    return { scope, slot: this.locals.length };
  }

  compile(node: ASTNode): Program {
    switch (node.op) {
      case 'value':
        return createConstant(
          node,
          runMetered(() => parseLiteral(node)),
        );
      case 'id':
        return this.compileIdentifier(node, node.args);
      case 'list':
        return createOperation(node, 'list', this.compileAll(node.args), (...elements) => elements);
      case 'map':
        return createOperation(node, 'map', this.compileAll(node.args.flat()), createMap);
      case '.':
      case '.?':
        return this.compileSelection(node, ...node.args);
      case '[]':
      case '[?]':
        return this.compileIndex(node, this.compile(node.args[0]), this.compile(node.args[1]));
      case 'call':
        return this.compileFunctionCall(node, ...node.args);
      case 'rcall':
        return this.compileMethodCall(node, ...node.args);
      case '!_': {
        const operand = this.compile(node.args);
        checkType(operand, ['bool'], 'the operand of !');
        return createOperation(node, 'bool', [operand], (value) => !toBoolean(value));
      }
      case '-_':
        return compileOperator(node, [this.compile(node.args)], negateValue);
      case '&&':
      case '||': {
        const predicates = this.compileAll(node.args).map(toPredicate);
        const test = node.op === '&&' ? testEvery : testSome;
        return { node, type: 'bool', evaluate: (frame) => test(predicates, (predicate) => predicate(frame)) };
      }
      case '?:':
        return this.compileConditional(node, ...node.args);
      default:
        return compileOperator(node, this.compileAll(node.args), BINARY_OPERATORS[node.op]);
    }
  }

  private compileAll(nodes: ASTNode[]): Program[] {
    return nodes.map((node) => this.compile(node));
  }

  private compileIdentifier(node: ASTNode, name: string): Program {
    const slot = this.locals.findLastIndex((local) => local.name === name);
    const local = this.locals[slot];
    if (local) return { node, type: local.type, evaluate: (frame) => frame.locals[slot] ?? null };

    const variable = getOwn(this.declarations.variables, name);
    if (variable) {
      this.usedNames.add(name);
      const evaluate = (frame: Frame): Value =>
        (variable.read(frame.input as Input) as Value | undefined) ?? throwMissingField(node);
      return { node, type: variable.type, evaluate };
    }
    const type = getOwn(TYPE_NAMES, name);
    if (type) return createConstant(node, new TypeValue(type));

    const members = this.getFunctionNames(name);
    if (members.length > 0) throw new CelError(`Expected a call of ${members.join(' or ')}`);
    const namespaces = Object.keys(this.declarations.functions ?? {}).flatMap((key) => key.split('.').slice(0, -1));
    const knownNames = [...this.locals.map((known) => known.name), ...Object.keys(this.declarations.variables)];
    throw createUnknownNameError('variable', name, [...new Set([...knownNames, ...namespaces])]);
  }

  private compileSelection(node: ASTNode, containerNode: ASTNode, name: string): Program {
    const qualifiedName = getQualifiedName(node);
    if (qualifiedName && getOwn(TYPE_NAMES, qualifiedName)) return this.compileIdentifier(node, qualifiedName);
    const container = this.compile(containerNode);
    checkField(container, name);
    return createAccess(node, container, [], (value) => findField(value, name));
  }

  private compileIndex(node: ASTNode, container: Program, key: Program): Program {
    checkType(container, ['list', 'map', 'optional'], 'an indexed value');
    return createAccess(node, container, [key], (value, keyValue) => {
      const target = value instanceof Optional ? value.value : value;
      return target === undefined ? undefined : findElement(target, keyValue);
    });
  }

  private compileConditional(node: ASTNode, condition: ASTNode, trueNode: ASTNode, falseNode: ASTNode): Program {
    const predicate = toPredicate(this.compile(condition));
    const [ifTrue, ifFalse] = [this.compile(trueNode), this.compile(falseNode)];
    const evaluate = (frame: Frame): Value => {
      chargeSteps(1);
      return (predicate(frame) ? ifTrue : ifFalse).evaluate(frame);
    };
    return { node, type: ifTrue.type === ifFalse.type ? ifTrue.type : 'dyn', evaluate };
  }

  private compileFunctionCall(node: ASTNode, name: string, argumentNodes: ASTNode[]): Program {
    const declaration = getOwn(this.declarations.functions ?? {}, name);
    if (declaration) return this.compileDeclaredCall(node, name, declaration, argumentNodes);
    const macro = getOwn(FUNCTION_MACROS, name);
    if (macro) {
      checkArgumentCount(node, name, macro.argumentCounts, argumentNodes.length);
      return macro.compile(this, node, ...argumentNodes);
    }
    const definition = getOwn(FUNCTIONS, name);
    if (definition) return compileCall(node, name, definition, this.compileAll(argumentNodes));
    throw createUnknownNameError('function', name, this.getFunctionNames(name.split('.').slice(0, -1).join('.')));
  }

  private compileMethodCall(node: ASTNode, name: string, receiver: ASTNode, argumentNodes: ASTNode[]): Program {
    if (receiver.op === 'id' && this.isNamespace(receiver.args))
      return this.compileFunctionCall(node, `${receiver.args}.${name}`, argumentNodes);
    const macro = getOwn(METHOD_MACROS, name);
    if (macro) {
      checkArgumentCount(node, name, macro.argumentCounts, argumentNodes.length + 1, true);
      return macro.compile(this, node, receiver, ...argumentNodes);
    }
    // The receiver is compiled first, so that a misspelled namespace is reported instead of its function.
    const receiverProgram = this.compile(receiver);
    const definition = getOwn(METHODS, name);
    if (definition)
      return compileCall(node, name, definition, [receiverProgram, ...this.compileAll(argumentNodes)], true);
    throw createUnknownNameError('method', name, Object.keys({ ...METHODS, ...METHOD_MACROS }));
  }

  private compileDeclaredCall(
    node: ASTNode,
    name: string,
    declaration: FunctionDeclaration<Input>,
    argumentNodes: ASTNode[],
  ): Program {
    const { parameterNames, type } = declaration;
    checkArgumentCount(node, `${name}(${parameterNames.join(', ')})`, [parameterNames.length], argumentNodes.length);
    const literals = argumentNodes.map(({ op, args }, index) => {
      if (op === 'value' && typeof args === 'string') return args;
      throw new CelError(`Expected the ${parameterNames[index]} of ${name} to be a string literal`);
    });
    const call = declaration.bind(...literals);
    this.usedNames.add(name);
    const evaluate = (frame: Frame): Value =>
      getCachedResult(node, () => {
        chargeSteps(DECLARED_FUNCTION_STEPS);
        return call(frame.input as Input);
      });
    return { node, type, evaluate };
  }

  private isNamespace(name: string): boolean {
    return !this.locals.some((local) => local.name === name) && this.getFunctionNames(name).length > 0;
  }

  /** Returns the functions in `namespace`. The empty `namespace` is the global one. */
  private getFunctionNames(namespace: string): string[] {
    const names = Object.keys({ ...this.declarations.functions, ...FUNCTIONS, ...FUNCTION_MACROS });
    return names.filter((name) => (namespace ? name.startsWith(`${namespace}.`) : !name.includes('.')));
  }
}

const getOwn = <Entry>(table: Record<string, Entry>, name: string): Entry | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined;

function parseLiteral({ args: literal, input, start, end }: Extract<ASTNode, { op: 'value' }>): Value {
  if (literal === null) return NULL_LITERAL;
  if (typeof literal === 'string') return new ExplicitString(literal);
  // The parser has rounded a double, and has truncated each character of a bytes literal to one byte.
  const source = input.slice(start, end);
  if (typeof literal === 'number') return parseDouble(source);
  // An integer that no int can hold, even if it is negated, is an exact double.
  if (typeof literal === 'bigint' && literal > 1n << 63n) return parseDouble(String(literal));
  if (literal instanceof Uint8Array && /\P{ASCII}/u.test(source))
    throw new CelError('A bytes literal must be ASCII. Use escapes, or bytes() of a string');
  return typeof literal !== 'object' || literal instanceof Uint8Array ? literal : new Uint(literal.value);
}

/** Returns the dotted name that `node` consists of, if it is one. */
function getQualifiedName(node: ASTNode): string | undefined {
  if (node.op !== '.') return node.op === 'id' ? node.args : undefined;
  const prefix = getQualifiedName(node.args[0]);
  return prefix && `${prefix}.${node.args[1]}`;
}

/** Creates a field or index access. Its result is an optional if it is written with `?`, or if `container` is one. */
function createAccess(
  node: ASTNode,
  container: Program,
  keys: Program[],
  find: (container: Value, key: Value) => Value | undefined,
): Program {
  const isOptional = node.op.includes('?') || container.type === 'optional';
  return createOperation(node, isOptional ? 'optional' : 'dyn', [container, ...keys], (value, key = null) => {
    const found = find(value, key);
    return isOptional || value instanceof Optional ? new Optional(found) : (found ?? throwMissingField(node));
  });
}

function throwMissingField(node: ASTNode): never {
  throw locateError(new MissingFieldError(), node);
}

/** Throws if the operator fails for every input, as in `now > 5` or `facts.date < '2026-13-01'`. */
function compileOperator(node: ASTNode, operands: Program[], apply: (...values: Value[]) => Value): Program {
  let type: StaticType = node.op === '-_' || ARITHMETIC_OPERATORS.includes(node.op) ? 'dyn' : 'bool';
  const samples = operands.flatMap((operand) => {
    const sample = operand.constant ?? createSampleValue(operand.type, node.op);
    return sample === undefined ? [] : createConstant(operand.node, sample);
  });
  if (samples.length === operands.length) type = createOperation(node, type, samples, apply).type;
  else if (samples.length > 0 && ORDERING_OPERATORS.includes(node.op))
    createOperation(node, 'double', [...samples, ...samples], compareValues);
  return createOperation(node, type, operands, apply);
}

/** Returns a value of `type` for which `operator` fails only if it fails for every value of that type. */
function createSampleValue(type: StaticType, operator: string): Value | undefined {
  if (operator === 'in') return undefined;
  const number = operator === '/' || operator === '%' ? 1 : 0;
  const samples: Partial<Record<StaticType, Value>> = {
    bool: true,
    int: BigInt(number),
    double: number,
    timestamp: createTimestamp(0),
    duration: new Duration(0n),
    optional: new Optional(undefined),
  };
  return samples[type];
}

function compileCall(
  node: ASTNode,
  name: string,
  definition: FunctionDefinition,
  operands: Program[],
  isMethod = false,
): Program {
  const { parameters, resultType } = definition;
  const requiredCount = parameters.filter(({ isOptional }) => !isOptional).length;
  checkArgumentCount(node, name, [...new Set([requiredCount, parameters.length])], operands.length, isMethod);
  const converters = parameters.map((parameter, index): ((value: Value) => unknown) => {
    const operand = operands[index];
    if (!operand) return parameter.convert;
    const role = isMethod && index === 0 ? 'the receiver' : `argument ${isMethod ? index : index + 1}`;
    if (parameter.types) checkType(operand, parameter.types, `${role} of ${name}`);
    const { constant } = operand;
    if (!parameter.isPrecompiled || constant === undefined) return parameter.convert;
    const argument = runMetered(() => parameter.convert(constant, true));
    return () => argument;
  });
  return createOperation(node, resultType, operands, (...values) => {
    chargeSteps(2);
    return definition.call(...values.map((value, index) => converters[index]?.(value)));
  });
}

/** The counts include the receiver of a method, which the message does not count. */
function checkArgumentCount(
  node: ASTNode,
  name: string,
  expectedCounts: number[],
  count: number,
  isMethod = false,
): void {
  if (expectedCounts.includes(count)) return;
  const receiverCount = Number(isMethod);
  const expected = expectedCounts.map((expectedCount) => expectedCount - receiverCount).join(' or ');
  const message = `Wrong number of arguments for ${name}: expected ${expected}, received ${count - receiverCount}`;
  throw locateError(new CelError(message), node);
}
