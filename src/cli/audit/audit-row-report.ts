import type { AuditRow } from '../../domain/audit/audit-row.js';
import { describeAuditRow } from '../../domain/audit/row-formatter.js';

/** Formats an audit row for the terminal: a heading, then each part with its label in the left column. */
export function formatRowLines(row: AuditRow): string[] {
  const { heading, sections } = describeAuditRow(row);
  const lines = sections.flatMap(({ label, lines: values }) =>
    values.map((line, index) => `  ${(index === 0 ? label : '').padEnd(11)}${line}`),
  );
  return [heading, ...lines];
}
