import { formatCount } from '../text.js';
import type { ApproverRequirement } from './events.js';

/** Returns true if an approval by a member of `groups` counts towards `requirement`. */
export function isEligible({ groups }: { groups?: readonly string[] }, requirement: ApproverRequirement): boolean {
  return requirement.groups?.some((group) => groups?.includes(group)) ?? true;
}

/** Describes `count` approvals for `requirement`, such as "2 approvers in finance or legal". */
export function describeApprovers(count: number, { groups }: ApproverRequirement): string {
  return `${formatCount(count, 'approver')}${groups ? ` in ${groups.join(' or ')}` : ''}`;
}
