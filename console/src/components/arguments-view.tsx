import { Fragment, type ReactNode } from 'react';
import { isJsonObject } from '../../../src/domain/json.js';
import type { JsonChange } from '../json-changes.js';

/** Control and format characters, except the tab, the line feed and the joiners that some scripts need. */
const INVISIBLE_CHARACTER = /(?![\t\n\u200c]|\u200d)[\p{Cc}\p{Cf}]/gu;
/** On a phone, a longer value starts on its own line, so that an account number is not split. */
const MAX_SHORT_VALUE_LENGTH = 14;

/** Renders an action's arguments in full. Unlike `JsonView`, it rewords no name and no value. */
export function ArgumentsView({ value }: { value: unknown }): ReactNode {
  if (Array.isArray(value) && value.length > 0)
    return (
      <ol className="json-view">
        {value.map((item: unknown, index) => (
          <li key={index}>
            <ArgumentsView value={item} />
          </li>
        ))}
      </ol>
    );
  if (isJsonObject(value) && Object.keys(value).length > 0)
    return (
      <dl className="json-view">
        {Object.entries(value).map(([name, fieldValue]) => (
          <Fragment key={name}>
            <dt>{escapeInvisibleCharacters(name)}</dt>
            <dd data-long={typeof fieldValue === 'string' && fieldValue.length > MAX_SHORT_VALUE_LENGTH}>
              <ArgumentsView value={fieldValue} />
            </dd>
          </Fragment>
        ))}
      </dl>
    );
  const isVisibleText = typeof value === 'string' && value.trim() !== '';
  return isVisibleText ? <bdi>{escapeInvisibleCharacters(value)}</bdi> : <JsonLiteral value={value} />;
}

/** Renders each of `changes` with its value before and after, as JSON, so that a change of type is visible. */
export function ChangeList({ changes }: { changes: JsonChange[] }): ReactNode {
  return (
    <ul className="change-list">
      {changes.map(({ path, before, after }, index) => (
        <li key={index}>
          {path !== '' && <strong>{escapeInvisibleCharacters(path)}</strong>}{' '}
          <del className="error">{before === undefined ? <em>absent</em> : <JsonLiteral value={before} />}</del> →{' '}
          <ins className="success">{after === undefined ? <em>removed</em> : <JsonLiteral value={after} />}</ins>
        </li>
      ))}
    </ul>
  );
}

/** The digits of a long number are grouped by margins, so that its magnitude is legible and a copy of it is exact. */
function JsonLiteral({ value }: { value: unknown }): ReactNode {
  const json = JSON.stringify(value);
  if (!/^-?\d{5,}(\.\d+)?$/.test(json)) return <bdi>{escapeInvisibleCharacters(json)}</bdi>;
  return (
    <bdi className="digit-groups">
      {json.split(/(?<=^-?\d+)(?=(?:\d{3})+(?:\.|$))/).map((digits, index) => (
        <span key={index}>{digits}</span>
      ))}
    </bdi>
  );
}

/** Replaces each character that could hide or reorder text with its code point, such as `<U+202E>`. */
export function escapeInvisibleCharacters(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(INVISIBLE_CHARACTER, (character) => {
    const codePoint = character.codePointAt(0) ?? 0;
    return `<U+${codePoint.toString(16).toUpperCase().padStart(4, '0')}>`;
  });
}
