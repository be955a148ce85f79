import { CloudEvent, emitterFor, HTTP, Mode } from 'cloudevents';
import { expect, test } from 'vitest';
import { eventDefinitions } from '../../../src/domain/events/catalog.js';
import { BUILT_IN_NAMESPACES } from '../../../src/domain/events/foreign-types.js';
import { writeTempFile } from '../../support/cli.js';
import { createAccountEvent, generateId } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';
import { describeWithData } from '../../support/public-data.js';

const ledger = useSharedLedger();
const STRUCTURED_HEADERS = { 'content-type': 'application/cloudevents+json' };
async function appendAndReadRecord(body, headers) {
  const lowercaseHeaders = Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
  );
  const { status, body: responseBody } = await ledger.request('POST', '/v1/events', body, lowercaseHeaders);
  expect({ status, detail: responseBody.detail }).toEqual({ status: 201, detail: undefined });
  return ledger.read(`/v1/events/${responseBody.receipts[0].seq}`);
}

test('an event from the official SDK is recorded once across binary and structured mode, and the log verifies', async () => {
  await ledger.append(createAccountEvent('nimbus'));
  const event = new CloudEvent({
    type: 'gate.blocked',
    source: '/harness',
    account: 'nimbus',
    run: 'r',
    subject: 'quote:1',
    10: 'b',
    9: 'a',
    data: { gate: 'g' },
  });
  const binary = await emitterFor(({ body, headers }) => appendAndReadRecord(body, headers), {
    binding: HTTP,
    mode: Mode.BINARY,
  })(event);
  const structured = await emitterFor(({ body, headers }) => appendAndReadRecord(body, headers), {
    mode: Mode.STRUCTURED,
  })(event);
  expect(binary).toMatchObject({
    id: event.id,
    source: '/harness',
    time: event.time,
    account: 'nimbus',
    run: 'r',
    data: { gate: 'g', cloudEventAttributes: { subject: 'quote:1', 9: 'a' } },
    outline: { gate: 'g' },
  });
  expect(structured).toEqual(binary);
  expect((await ledger.runCli(['backup', writeTempFile('backup', '')])).code).toBe(0);
});

test.each([
  [{ specversion: '0.3' }, 'specversion'],
  [{ id: undefined }, 'id'],
  [{ Bad: 'name' }, 'Bad'],
  [{ nested: {} }, 'nested'],
  [{ data_base64: '!' }, 'data_base64'],
])('a CloudEvent with %j is rejected at %s', async (change, field) => {
  const event = { specversion: '1.0', type: 'com.example.thing', source: '/', id: '1', ...change };
  expect((await ledger.request('POST', '/v1/events', event, STRUCTURED_HEADERS)).body).toMatchObject({
    status: 400,
    field,
  });
});

const sendCloudEvent = async (fields) => {
  const event = { specversion: '1.0', type: 'com.example.order', source: '/shop', id: generateId('id'), ...fields };
  return (await ledger.request('POST', '/v1/events', event, STRUCTURED_HEADERS)).body;
};

test('an erasure removes the attributes of a CloudEvent', async () => {
  const attributes = { subject: 'Zyxwv', customer: 'Zyxwv', datacontenttype: 'text/plain; name=Zyxwv' };
  const [{ seq }] = (await sendCloudEvent({ ...attributes, data: 'a' })).receipts;
  expect((await ledger.read(`/v1/events/${seq}`)).data).toEqual({ value: 'a', cloudEventAttributes: attributes });
  await ledger.post('/v1/erasures', { seqs: [seq], reason: 'Asked' });
  expect(await ledger.read('/v1/export')).not.toContain('Zyxwv');
});

test('a retry with other attributes is a duplicate, and one with other data is rejected', async () => {
  const event = { id: generateId('id'), data: { amount: 1.5 } };
  const [{ seq }] = (await sendCloudEvent({ ...event, traceparent: 'first' })).receipts;
  for (const attributes of [{ traceparent: 'second' }, {}])
    expect((await sendCloudEvent({ ...event, ...attributes })).receipts).toMatchObject([{ seq, duplicate: true }]);
  expect((await sendCloudEvent({ ...event, traceparent: 'first', data: { amount: 2 } })).code).toBe('id-reused');
});

test.each([
  ['order.created', 'order.created'],
  ['OrderCreated', 'OrderCreated'],
  ['urn:shop:order/created v2', 'urn:shop:order/created v2'],
  ['user.created', 'custom.user.created'],
  ['proposal.archived', 'custom.proposal.archived'],
  ['constructor', 'custom.constructor'],
])('a CloudEvent of the type %s is recorded and listed as %s', async (type, recordedType) => {
  const [{ seq }] = (await sendCloudEvent({ type })).receipts;
  const records = await ledger.listAll(`/v1/events?type=${encodeURIComponent(recordedType)}`);
  expect(records).toMatchObject([{ seq, type: recordedType }]);
});

test.each([
  ['data.erased', 'reserved-type'],
  ['key.stolen', 'reserved-type'],
  ['gate.blokced', 'unknown-type'],
  ['', 'invalid-event'],
  ['a\nb', 'invalid-event'],
])('a CloudEvent of the type %j is rejected with %s', async (type, code) => {
  expect(await sendCloudEvent({ type })).toMatchObject({ code, field: 'type' });
});

test('every built-in type is in a namespace that a CloudEvent cannot use', () => {
  expect([...eventDefinitions.keys()].filter((type) => !BUILT_IN_NAMESPACES.has(type.split('.')[0]))).toEqual([]);
});

describeWithData('cloudevents', 'the published examples', ({ readJson }) => {
  const omitAttributes = ({ data }) => ({ ...data, cloudEventAttributes: undefined });
  const toRecordData = (data) =>
    data === undefined ? {} : typeof data === 'object' && !Array.isArray(data) ? data : { value: data };

  test('of the conformance suite are recorded with the expected attributes and data', async () => {
    for (const { headers, body, attributes, data } of readJson('http-conformance.json')) {
      const { id, type, source, time, specversion } = attributes;
      expect(await appendAndReadRecord(body, headers)).toMatchObject({
        id,
        type,
        source,
        time,
        data,
        attributes: { specversion },
      });
    }
    for (const {
      ContextAttributes: { datacontenttype, ...context },
      Data,
    } of readJson('v1-minimum.json')) {
      const headers = {
        'content-type': datacontenttype,
        ...Object.fromEntries(Object.entries(context).map(([name, value]) => [`ce-${name}`, value])),
      };
      expect((await appendAndReadRecord(Data, headers)).data).toEqual(
        toRecordData(datacontenttype.includes('json') ? JSON.parse(Data) : Data),
      );
    }
  });

  test('of the specification give the same data in binary and structured mode', async () => {
    const { pairs } = readJson('spec-examples.json');
    for (const { structured, binary } of pairs.filter((pair) => !pair.hasPlaceholder)) {
      const structuredRecord = await appendAndReadRecord({ ...structured, id: generateId('id') }, STRUCTURED_HEADERS);
      const binaryRecord = await appendAndReadRecord(Buffer.from(binary.body), {
        'content-type': undefined,
        ...binary.headers,
        'ce-id': generateId('id'),
      });
      expect(omitAttributes(binaryRecord), structured.id).toEqual(omitAttributes(structuredRecord));
    }
  });

  test('of the specification are accepted in batch mode', async () => {
    for (const batch of readJson('spec-examples.json').batches) {
      const events = batch.batch.map((event) => ({
        ...event,
        id: generateId('id'),
        data_base64: event.data_base64 && '/w==',
      }));
      expect(
        (await ledger.request('POST', '/v1/events', events, { 'content-type': 'application/cloudevents-batch+json' }))
          .body.receipts,
      ).toHaveLength(events.length);
    }
  });

  test('of header encodings are decoded, or rejected if they are invalid', async () => {
    for (const { header, value } of readJson('spec-examples.json').headerEncoding) {
      const sendEvent = () =>
        appendAndReadRecord(
          {},
          {
            'ce-specversion': '1.0',
            'ce-type': 'com.example.thing',
            'ce-source': '/',
            'ce-id': generateId('id'),
            'ce-subject': header,
          },
        );
      if (value === undefined) await expect(sendEvent()).rejects.toMatchObject({ actual: { status: 400 } });
      else expect((await sendEvent()).data.cloudEventAttributes.subject).toBe(value);
    }
  });
});
