import { IsArray, IsOptional } from 'class-validator';
import type { ConfigNode } from '../config/config-node.js';
import { IsIdentifier, IsNotBlank } from '../validation/constraints.js';

class OtlpSection {
  /** The name of the attribute that holds the account id. */
  @IsOptional() @IsIdentifier() account?: string;
  /** The evaluation labels that map to the verdicts `passed` and `blocked`, in any case. */
  @IsOptional() @IsArray() @IsNotBlank({ each: true }) passed?: string[];
  @IsOptional() @IsArray() @IsNotBlank({ each: true }) blocked?: string[];
}

/** The section with its defaults, and with its labels in lowercase. */
export type OtlpConfig = Required<OtlpSection>;

export function parseOtlpConfig(node?: ConfigNode): OtlpConfig {
  const section = node?.toDto(OtlpSection);
  return {
    account: section?.account ?? 'gatebook.account',
    passed: section?.passed?.map((label) => label.toLowerCase()) ?? ['pass', 'passed'],
    blocked: section?.blocked?.map((label) => label.toLowerCase()) ?? ['fail', 'failed'],
  };
}
