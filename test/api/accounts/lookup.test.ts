import pg from 'pg';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createAccountEvent, createCustomEvent } from '../../support/events.js';
import { useSharedLedger } from '../../support/ledger.js';

const ledger = useSharedLedger();

describe('a lookup', () => {
  beforeAll(() =>
    ledger.append(
      createAccountEvent('nimbus', { name: 'Nimbus Corp', aliases: ['NC Holdings'], facts: { seats: 10 } }),
      createAccountEvent('labs', { name: 'Nimbus Corp Labs' }),
      createAccountEvent('cafe', { name: 'Old Name' }),
      createAccountEvent('cafe', { name: 'Café  Ørsted Straße' }),
      createAccountEvent('cotton', { name: `100% O'Neil_Cotton"; --` }),
      createAccountEvent('001Ab'),
      createAccountEvent('001aB'),
      createAccountEvent('kamal', { name: 'कमल' }),
      createAccountEvent('komal', { name: 'कोमल' }),
      createAccountEvent('a/b?c', { name: '云杉科技' }),
      createAccountEvent('health', { name: 'Metabolic Health' }),
      createAccountEvent('57', { name: 'Harbor Foods' }),
      createAccountEvent('studio', { name: 'Studio 57', aliases: ['57'] }),
      createAccountEvent('a1', { name: 'Acme' }),
      createAccountEvent('a2', { name: 'Acme Corp' }),
      createAccountEvent('Zenith', { name: 'Dune Works' }),
      createAccountEvent('z', { name: 'Zenith' }),
    ),
  );
  const lookUpAccount = (term) => ledger.get(`/v1/lookup?term=${encodeURIComponent(term)}`);

  test.each([
    ['Nimbus', 'nimbus'],
    ['  nimbus   CORP ', 'nimbus'],
    ['corp labs', 'labs'],
    ['holdings', 'nimbus'],
    ['CAFE ORSTED STRASSE', 'cafe'],
    ['cafe\u0301 ørsted', 'cafe'],
    ['001aB', '001aB'],
    ['57', '57'],
    [' 57 ', '57'],
    ['Acme', 'a1'],
    ['Zenith', 'Zenith'],
    ['metabolic', 'health'],
    [`o’neil_cotton"; --`, 'cotton'],
    ['कोमल', 'komal'],
    ['云杉', 'a/b?c'],
  ])('for %j returns the account %s', async (term, id) => expect((await lookUpAccount(term)).body.id).toBe(id));

  test.each([
    ['Nimb', 409, 'ambiguous'],
    ['ZENITH', 409, 'ambiguous'],
    ['N%s', 404, 'no-match'],
    ['Old Name', 404, 'no-match'],
    ["' or 1=1 --", 404, 'no-match'],
    ['a\u0000b', 404, 'no-match'],
    [' ', 400, 'invalid-query'],
    ['\u0301', 400, 'invalid-query'],
  ])('for %j fails with %i %s', async (term, status, code) =>
    expect((await lookUpAccount(term)).body).toMatchObject({ status, code }),
  );

  test('returns the facts of a unique match, or the candidates of an ambiguous term', async () => {
    expect((await lookUpAccount('nimbus')).body).toMatchObject({
      id: 'nimbus',
      name: 'Nimbus Corp',
      facts: { seats: 10 },
    });
    expect((await lookUpAccount('Nimb')).body.candidates.map(({ id }) => id).toSorted()).toEqual(['labs', 'nimbus']);
  });

  test.each([
    ['Meta', 'health'],
    ['corp l', 'labs'],
    ['%', 'cotton'],
    ['_', 'cotton'],
  ])('for %j only suggests the account %s, which a search returns', async (term, id) => {
    expect((await lookUpAccount(term)).body).toMatchObject({ status: 404, code: 'no-match', candidates: [{ id }] });
    expect((await ledger.read(`/v1/accounts?q=${encodeURIComponent(term)}`)).items).toMatchObject([{ id }]);
  });

  test('is ambiguous if accounts with many matching aliases precede the second match', async () => {
    const createAliases = (id) => Array.from({ length: 100 }, (_, index) => `Quartzite ${id} ${index}`);
    await ledger.append(
      createAccountEvent('q1', { name: 'Quartz One', aliases: createAliases('q1') }),
      createAccountEvent('q2', { aliases: createAliases('q2') }),
      createAccountEvent('q3', { name: 'Quartz Two' }),
    );
    expect((await lookUpAccount('Quartz')).body.candidates.map(({ id }) => id)).toEqual(['q1', 'q3', 'q2']);
  });

  test('sees an account that another instance has just recorded', async () => {
    const secondInstance = await ledger.startSecondInstance();
    await ledger.append(createAccountEvent('o1', { name: 'Onyx Media' }));
    expect((await lookUpAccount('Onyx')).body.id).toBe('o1');
    await secondInstance.append(createAccountEvent('o2', { name: 'Onyx Retail' }));
    expect((await lookUpAccount('Onyx')).body.code).toBe('ambiguous');
  });

  test('does not wait for the projection for an id, or for a name if no account has changed', async () => {
    await lookUpAccount('Acme');
    await ledger.read('/v1/accounts');
    const client = new pg.Client(ledger.env.GATEBOOK_DATABASE_URL);
    await client.connect();
    onTestFinished(() => client.end());
    await client.query('begin; select from gatebook.projection_cursors for update');
    await ledger.append(createCustomEvent());
    expect((await lookUpAccount('Acme')).body.id).toBe('a1');
    await ledger.append(createAccountEvent('unindexed'));
    expect((await lookUpAccount('unindexed')).body.id).toBe('unindexed');
  });

  test('finds accounts from POST /v1/accounts, which records only changes, including a reverted one', async () => {
    const recordAccounts = async (name) =>
      (
        await ledger.post('/v1/accounts', {
          items: [
            { id: 'x', name },
            { id: 'y', name: 'Yew' },
          ],
        })
      ).body;
    const results = [
      await recordAccounts('Ash'),
      await recordAccounts('Ash'),
      await recordAccounts('Elm'),
      await recordAccounts('Ash'),
    ];
    expect(results.map(({ recorded }) => recorded)).toEqual([2, 0, 1, 1]);
    expect((await lookUpAccount('ash')).body.id).toBe('x');
  });
});

test('an account whose id has reserved URL characters can be read by its encoded id', async () => {
  await ledger.append(createAccountEvent('x/y?z', { name: '松柏科技' }));
  expect((await ledger.read(`/v1/accounts/${encodeURIComponent('x/y?z')}`)).name).toBe('松柏科技');
});
