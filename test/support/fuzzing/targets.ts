import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import protobuf from 'protobufjs';
import { parseErrorLedger } from '../../../src/cli/error-ledger/markdown/reader.js';
import { readVerifiedBundle } from '../../../src/cli/proof/bundle-reader.js';
import { SYSTEM_PRINCIPAL } from '../../../src/domain/access/roles.js';
import { LedgerError, UserError } from '../../../src/domain/errors.js';
import { parseOtlpConfig } from '../../../src/domain/ingestion/config.js';
import { parseJson, toCanonicalJson } from '../../../src/domain/json.js';
import type { Bundle } from '../../../src/domain/proof/bundle.js';
import { verifyCheckpoint } from '../../../src/domain/proof/signed-note.js';
import { VerificationFailure } from '../../../src/domain/proof/verification-failure.js';
import { convertTelemetry } from '../../../src/modules/ingestion/convert-telemetry.js';
import type { FuzzTarget } from './fuzz.js';

const JSON_TOKENS = [
  '[',
  ']',
  '{',
  '}',
  '"',
  '\\',
  ',',
  ':',
  'null',
  '[]',
  '{}',
  '-',
  '9',
  '.',
  'e400',
  '\\ud800',
  '\\u0000',
  '{"a":',
  '"__proto__":1,',
];
const bundleText = readFileSync('test/fixtures/format-1/bundle.json', 'utf8');
const bundle = JSON.parse(bundleText) as Bundle;
const verifierKeys = bundle.signers.map(({ key }) => key);
const [firstKey = ''] = verifierKeys;
const readBundle = (chunks: string[]): ReturnType<typeof readVerifiedBundle> =>
  readVerifiedBundle(Readable.from(chunks), () => firstKey);
const { rows: bundleRows } = await readBundle([bundleText]);

/** Encodes a protobuf message whose fields are all length-delimited. */
function encodeMessage(...fields: [fieldNumber: number, value: Uint8Array | string][]): Buffer {
  const writer = protobuf.Writer.create();
  for (const [fieldNumber, value] of fields) writer.uint32((fieldNumber << 3) | 2).bytes(Buffer.from(value));
  return Buffer.from(writer.finish());
}

const SPAN_ATTRIBUTES = {
  'gen_ai.operation.name': 'execute_tool',
  'gen_ai.tool.name': 'refund',
  'gen_ai.tool.call.arguments': '{"amount":[1,{"a":2}]}',
};
const encodeAttribute = (key: string, value: Buffer): [number, Buffer] => [9, encodeMessage([1, key], [2, value])];
const binarySpan = encodeMessage(
  [1, Buffer.alloc(16, 1)],
  [2, Buffer.alloc(8, 2)],
  [5, 'execute_tool refund'],
  ...Object.entries(SPAN_ATTRIBUTES).map(([key, text]) => encodeAttribute(key, encodeMessage([1, text]))),
  encodeAttribute('list', encodeMessage([5, encodeMessage([1, encodeMessage([1, 'item'])])])),
);
const jsonSpan = {
  traceId: '01'.repeat(16),
  spanId: '02'.repeat(8),
  startTimeUnixNano: '1790000000000000000',
  status: { code: 2, message: 'Failed' },
  attributes: [
    ...Object.entries(SPAN_ATTRIBUTES).map(([key, stringValue]) => ({ key, value: { stringValue } })),
    { key: 'count', value: { intValue: 7 } },
  ],
};

const defineOtlpTarget = (name: string, isBinary: boolean, sample: Buffer, tokens: string[]): FuzzTarget => ({
  name,
  samples: [sample],
  tokens,
  parse: (body) =>
    convertTelemetry({
      source: 'otlp',
      signal: 'traces',
      isBinary,
      config: parseOtlpConfig(),
      principal: SYSTEM_PRINCIPAL,
      body,
    }),
  expectedError: LedgerError,
});

const ERROR_LEDGER = `# Errors

## ERR-001 (2026-03-04): The quote had no total
- **Scene:** The agent sent a quote.
- Root cause: The template
- Fix: Add the total
- Verified: yes, on 4 March 2026

\`\`\`sh
# A comment
\`\`\`

| Id | Date | Cause | Fix |
|---|---|---|---|
| E-2 | 03/04/2026 | a \\| b | c |
`;

export const FUZZ_TARGETS: FuzzTarget[] = [
  {
    name: 'JSON with limits',
    samples: [Buffer.from('[{"a":[1.5,-2e3,12345678901234567890],"b":"\\ud83d\\ude00\\"\\\\"},{"c":{"d":null}}]')],
    tokens: JSON_TOKENS,
    parse(input) {
      // What is accepted must survive storage in canonical form.
      const canonical = toCanonicalJson(parseJson(input, { maxItems: 100, maxItemBytes: 30_000 }));
      assert.equal(toCanonicalJson(parseJson(Buffer.from(canonical), { maxNesting: 100 })), canonical);
    },
    expectedError: LedgerError,
  },
  defineOtlpTarget('OTLP protobuf', true, encodeMessage([1, encodeMessage([2, encodeMessage([2, binarySpan])])]), [
    '\n',
    '\n\0',
    '\v',
    '\f',
    '\u007F',
    '\u0012\0',
    '*\u0002',
    'ÿ',
  ]),
  defineOtlpTarget(
    'OTLP JSON',
    false,
    Buffer.from(JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [jsonSpan] }] }] })),
    JSON_TOKENS,
  ),
  {
    name: 'Signed notes',
    samples: [Buffer.from(bundle.checkpoint)],
    tokens: ['\n', '\n\n', '— ', '— name AAAAAAAA\n', ' ', '=', '+', '9', '\0'],
    parse: (input) =>
      assert.deepEqual(
        verifyCheckpoint(input.toString(), verifierKeys),
        verifyCheckpoint(bundle.checkpoint, verifierKeys),
      ),
    expectedError: VerificationFailure,
  },
  {
    name: 'Evidence bundles',
    samples: [Buffer.from(bundleText)],
    tokens: JSON_TOKENS,
    async parse(input) {
      const text = input.toString();
      assert.deepEqual((await readBundle([text.slice(0, 1500), text.slice(1500)])).rows, bundleRows);
    },
    expectedError: VerificationFailure,
  },
  {
    name: 'Error ledger files',
    samples: [Buffer.from(ERROR_LEDGER)],
    tokens: [
      '\n',
      '#',
      '## ',
      '- ',
      '*',
      '**',
      '`',
      '```',
      '|',
      '|---',
      ':',
      ' ',
      '\t',
      '(',
      '[',
      '> ',
      '1',
      '2026-',
      '<!--',
      '\u3000',
      'ERR-',
    ],
    parse: (input) => parseErrorLedger(input.toString(), { timeZone: 'UTC' }),
    expectedError: UserError,
  },
];
