import escapeHtml from 'escape-html';
import { escapeControlCharacters } from '../support/output.js';

/** Markup that needs no further escaping. */
export class SafeHtml {
  constructor(readonly text: string) {}
}

type TemplateValue = SafeHtml | string | number | false | readonly TemplateValue[];

/** A template tag that escapes every interpolated value, except for the results of other `html` templates. */
export function html(strings: TemplateStringsArray, ...values: TemplateValue[]): SafeHtml {
  return new SafeHtml(String.raw({ raw: strings }, ...values.map(renderValue)));
}

function renderValue(value: TemplateValue): string {
  if (value instanceof SafeHtml) return value.text;
  if (typeof value === 'object') return value.map(renderValue).join('');
  return value === false ? '' : String(value).split(/\r?\n/).map(escapeControlCharacters).map(escapeHtml).join('\n');
}
