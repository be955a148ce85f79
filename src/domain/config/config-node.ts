import { dirname } from 'node:path';
import { isMap, isNode, isScalar } from 'yaml';
import { LedgerError, UserError } from '../errors.js';
import { isJsonObject, type JsonObject } from '../json.js';
import type { DtoClass } from '../validation/dto-fields.js';
import { validateDto } from '../validation/dto.js';
import { parseYamlDocument, type YamlDocument } from './yaml-document.js';

const VARIABLE_PATTERN = /\$\{(\w+)\}/g;

type NodePath = readonly (string | number)[];

interface ConfigSource extends YamlDocument {
  file: string;
  text: string;
  /** The environment variables that `expandVariables` substitutes. */
  variables: Record<string, string | undefined>;
}

/** A node of a YAML file. Validation errors that are raised through it include the file name and line number. */
export class ConfigNode {
  static parse(file: string, text: string, variables: ConfigSource['variables']): ConfigNode {
    const yamlDocument = parseYamlDocument(file, text);
    return new ConfigNode({ file, text, variables, ...yamlDocument }, [], yamlDocument.rootValue);
  }

  private constructor(
    private readonly source: ConfigSource,
    private readonly path: NodePath,
    readonly value: unknown,
  ) {}

  get(key: string | number): ConfigNode {
    const value = (this.value as Record<string | number, unknown> | undefined)?.[key];
    return new ConfigNode(this.source, [...this.path, key], value ?? undefined);
  }

  /** Returns the keys and child nodes of a mapping, or an empty array if the node is absent. */
  getEntries(): [string, ConfigNode][] {
    if (this.value !== undefined && !isJsonObject(this.value)) this.fail(`${this.name} must be a mapping.`);
    return Object.keys(this.value ?? {}).map((key) => [key, this.get(key)]);
  }

  /** Returns the child nodes of a sequence, or an empty array if the node is not a sequence. */
  getItems(): ConfigNode[] {
    return Array.isArray(this.value) ? this.value.map((_, index) => this.get(index)) : [];
  }

  /** Returns the value with each `${NAME}` replaced by that environment variable, to keep secrets out of the file. */
  expandVariables(): string {
    const getVariable = (name: string): string =>
      this.source.variables[name] || this.fail(`The environment variable ${name} is not set.`);
    return String(this.value).replace(VARIABLE_PATTERN, (_, name: string) => getVariable(name));
  }

  /** Returns the name of each `${NAME}` in this node and its descendants. */
  listVariableNames(): string[] {
    return Array.from(JSON.stringify(this.value ?? null).matchAll(VARIABLE_PATTERN), ([, name = '']) => name);
  }

  get root(): ConfigNode {
    return new ConfigNode(this.source, [], this.source.rootValue);
  }

  get file(): string {
    return this.source.file;
  }

  /** The content of the whole file. */
  get text(): string {
    return this.source.text;
  }

  get directory(): string {
    return dirname(this.source.file);
  }

  get location(): string {
    return `${this.source.file}:${this.getLineNumber()}`;
  }

  toDto<T extends object>(dtoClass: DtoClass<T>): T {
    if (!isJsonObject(this.value ?? {})) this.fail(`${this.name} must be a mapping of keys to values.`);
    try {
      return validateDto(dtoClass, this.value ?? {}, { code: 'invalid-request' });
    } catch (error) {
      if (!(error instanceof LedgerError)) throw error;
      const prefix = this.path.length > 0 ? `In ${this.name}: ` : '';
      return this.get(error.details.field ?? '').fail(prefix + error.message);
    }
  }

  /** Returns the one key of `settingsByKind` that `section` has. Throws on a setting that belongs to another kind. */
  selectKind<Kind extends string>(
    section: object,
    settingsByKind: Record<Kind, readonly string[]>,
    label: string,
  ): Kind {
    const hasKey = (key: string): boolean => (section as JsonObject)[key] !== undefined;
    const kinds = Object.keys(settingsByKind) as Kind[];
    const [kind, secondKind] = kinds.filter(hasKey);
    if (!kind) return this.fail(`A ${label} needs one of ${kinds.join(', ')}.`);
    if (secondKind) this.get(secondKind).fail(`A ${label} cannot have both ${kind} and ${secondKind}.`);
    const invalidSetting = Object.values<readonly string[]>(settingsByKind)
      .flat()
      .find((setting) => hasKey(setting) && !settingsByKind[kind].includes(setting));
    if (invalidSetting) this.get(invalidSetting).fail(`${invalidSetting} cannot be used with ${kind}.`);
    return kind;
  }

  fail(message: string): never {
    throw new UserError(`${this.location}: ${message}`);
  }

  private get name(): string {
    return this.path.join('.') || 'The file';
  }

  /** Returns the line number of this node's key, or of its nearest ancestor that is present in the file. */
  private getLineNumber(): number {
    const { document, lineCounter } = this.source;
    for (let depth = this.path.length; depth > 0; depth--) {
      const parent = document.getIn(this.path.slice(0, depth - 1), true);
      const name = String(this.path[depth - 1]);
      const node = isMap(parent)
        ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === name)?.key
        : document.getIn(this.path.slice(0, depth), true);
      if (isNode(node) && node.range) return lineCounter.linePos(node.range[0]).line;
    }
    return 1;
  }
}
