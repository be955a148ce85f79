import type { ReactNode } from 'react';
import { ChangeList } from '../../components/arguments-view.js';
import { Input, Select, TextArea, type SelectOptions } from '../../components/inputs.js';
import { listJsonChanges } from '../../json-changes.js';
import {
  applyArgumentsEdit,
  formatJson,
  listArgumentFields,
  type ArgumentField,
  type ArgumentsEdit,
} from './arguments-edit.js';

interface ArgumentsEditorProps {
  actionArguments: unknown;
  edit: ArgumentsEdit;
  onChange: (edit: ArgumentsEdit) => void;
}

const BOOLEAN_OPTIONS: SelectOptions = [
  ['true', 'true'],
  ['false', 'false'],
];
/** Stops a phone's keyboard from changing what is typed. */
const VERBATIM_ATTRIBUTES = { autoCapitalize: 'none', autoCorrect: 'off', spellCheck: false };
const MAX_SINGLE_LINE_LENGTH = 40;
const MAX_TEXT_AREA_ROWS = 12;

/** Renders the inputs for `edit`, and its comparison with `actionArguments`. */
export function ArgumentsEditor({ actionArguments, edit, onChange }: ArgumentsEditorProps): ReactNode {
  const fields = listArgumentFields(actionArguments, edit);
  const originalFields = listArgumentFields(actionArguments, { fieldTexts: [] });
  const { value, error } = applyArgumentsEdit(actionArguments, edit);
  const changes = error ? [] : listJsonChanges(actionArguments ?? {}, value);
  const setFieldText = (name: string, text: string): void =>
    onChange({ fieldTexts: [...new Map(edit.fieldTexts).set(name, text)] });
  return (
    <div className="arguments-editor" role="group" aria-label="Edited arguments">
      {fields?.map((field, index) => (
        <FieldInput
          key={field.name}
          field={field}
          originalText={originalFields?.[index]?.text ?? ''}
          onChange={(text) => setFieldText(field.name, text)}
        />
      ))}
      {fields ? (
        <button
          className="link-button"
          disabled={!!error}
          onClick={() => onChange({ fieldTexts: [], json: formatJson(value) })}
        >
          Edit as JSON, to add or remove a field
        </button>
      ) : (
        <MultilineInput
          label="Arguments (JSON)"
          text={edit.json ?? formatJson(actionArguments ?? {})}
          onChange={(json) => onChange({ fieldTexts: [], json })}
        />
      )}
      <h3>Before and after</h3>
      <div aria-live="polite">
        {error && <p className="notice error">{error.message}</p>}
        {changes.length > 0 ? (
          <ChangeList changes={changes} />
        ) : (
          !error && <p className="muted">Nothing is changed yet.</p>
        )}
      </div>
    </div>
  );
}

interface FieldInputProps {
  field: ArgumentField;
  /** Selects the kind of input, which would lose the focus if it depended on the typed text. */
  originalText: string;
  onChange: (text: string) => void;
}

function FieldInput({ field: { name, kind, text }, originalText, onChange }: FieldInputProps): ReactNode {
  if (kind === 'boolean') return <Select label={name} value={text} options={BOOLEAN_OPTIONS} onChange={onChange} />;
  if (kind === 'json') return <MultilineInput label={`${name} (JSON)`} text={text} onChange={onChange} />;
  if (originalText.includes('\n') || originalText.length > MAX_SINGLE_LINE_LENGTH)
    return <MultilineInput label={name} text={text} onChange={onChange} />;
  // `type="number"` would change its value on a scroll. A phone's decimal keypad has no minus sign.
  const inputMode = kind === 'number' && !originalText.startsWith('-') ? 'decimal' : 'text';
  return (
    <Input
      label={name}
      value={text}
      inputMode={inputMode}
      onChange={({ target }) => onChange(target.value)}
      {...VERBATIM_ATTRIBUTES}
    />
  );
}

function MultilineInput({
  label,
  text,
  onChange,
}: {
  label: string;
  text: string;
  onChange: (text: string) => void;
}): ReactNode {
  const rows = Math.min(text.split('\n').length + 1, MAX_TEXT_AREA_ROWS);
  return (
    <TextArea
      label={label}
      className="monospace"
      rows={rows}
      value={text}
      onChange={({ target }) => onChange(target.value)}
      {...VERBATIM_ATTRIBUTES}
    />
  );
}
