import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { createTempDirectory, runCli, writeTempFile } from '../../support/cli.js';
import { createAccountEvent, createCustomEvent } from '../../support/events.js';
import { createDatabase, startLedger, useSharedLedger } from '../../support/ledger.js';
import { createBackup, createRestoreTarget, expectExit, getSigningKeyPath } from '../../support/recovery.js';
import { verifyNoteLines } from '../../support/verifier.js';

const saveCheckpoint = async (ledger) => writeTempFile('checkpoint', await ledger.read('/v1/checkpoint'));

describe('the start of the service', () => {
  const ledger = useSharedLedger();
  beforeAll(async () => {
    await ledger.stop();
  });
  const serveWithKey = (keyPath) => ledger.runCli(['serve'], { env: { GATEBOOK_SIGNING_KEY_FILE: keyPath } });

  test("fails with another ledger's signing key", async () => {
    const otherDirectory = createTempDirectory();
    cpSync('test/fixtures/format-1/data', otherDirectory, { recursive: true });
    const result = await serveWithKey(join(otherDirectory, 'signing.key'));
    expectExit(result, 2, /^.*is not the key of this ledger[^]*new-origin/);
  });

  test('fails if the signing key is missing', async () => {
    expectExit(await serveWithKey(join(createTempDirectory(), 'none')), 2, /^.*signing key is missing/);
  });

  test('fails if the key file is malformed', async () => {
    expectExit(await serveWithKey(writeTempFile('key', 'hello')), 2, /^.*not an Ed25519 private key/);
  });

  test('fails if the database is empty but the data directory has a checkpoint', async () => {
    const env = { GATEBOOK_DATABASE_URL: await createDatabase() };
    expectExit(await ledger.runCli(['serve'], { env }), 2, /The database is empty, but/);
  });

  test('succeeds with the original key and database after the failed attempts', async () => {
    await ledger.start();
    expect(await ledger.getSize()).toBe(2);
  });
});

test('after key rotations under load, the first key still verifies the log through signed handovers', async () => {
  const ledger = await startLedger();
  const secondInstance = await ledger.startSecondInstance();
  await ledger.append(createAccountEvent('nimbus'));
  const firstKey = await ledger.getVerifierKey();
  const checkpointPath = await saveCheckpoint(ledger);

  const instances = [ledger, secondInstance];
  const appends = Array.from({ length: 100 }, (_, index) => instances[index % 2].append(createCustomEvent()));
  const rotations = instances.map((instance) => instance.post('/v1/verifier-keys'));
  const [firstRotation, secondRotation] = await Promise.all([...rotations, ...appends]);
  // One of two concurrent rotations may be rejected.
  if (firstRotation.status !== secondRotation.status) await secondInstance.post('/v1/verifier-keys');
  expectExit(await ledger.runCli(['signing-key', 'rotate']), 0);

  const { items: signers } = await secondInstance.read('/v1/verifier-keys');
  expect(signers.map(({ retired }) => retired)).toEqual([true, true, true, false]);
  expect(verifyNoteLines(signers[1].handover, firstKey)).toContain(`next ${signers[1].key}`);
  expect(verifyNoteLines(await secondInstance.read('/v1/checkpoint'), signers[3].key)).toBeDefined();

  // Delete the retired private keys, which follow the current key in the file.
  await Promise.all(instances.map((instance) => instance.stop()));
  const keyPath = getSigningKeyPath(ledger);
  writeFileSync(keyPath, /^[^]+?-----END.*\n/.exec(readFileSync(keyPath, 'utf8'))[0]);
  await ledger.start();
  expectExit(await ledger.runCli(['verify', '--key', firstKey, '--checkpoint', checkpointPath]), 0);

  const verifyBundle = (bundle) =>
    runCli(['verify', writeTempFile('bundle', JSON.stringify(bundle)), '--key', firstKey]);
  const bundle = await ledger.read('/v1/accounts/nimbus/evidence');
  expectExit(await verifyBundle(bundle), 0);
  expectExit(await verifyBundle({ ...bundle, signers: bundle.signers.toSpliced(1, 1) }), 1);
});

test('the checkpoint beside the signing key prevents a fork from a new data directory', async () => {
  const keyEnv = { GATEBOOK_SIGNING_KEY_FILE: join(createTempDirectory(), 'shared.key') };
  const source = await startLedger(keyEnv);
  const backupPath = await createBackup(source);
  await source.append(createCustomEvent());
  await source.stop();

  const target = await createRestoreTarget(source);
  Object.assign(target.env, keyEnv);
  await target.runCli(['restore', backupPath]);
  await expect(target.start()).rejects.toThrow(/its end is missing/);
  expectExit(await target.runCli(['verify']), 1);
  await target.runCli(['new-origin', '--reason', 'Restored']);
  await target.start();
});

describe('new-origin', () => {
  /** Returns a stopped ledger in which the `authid` of the record at `seq` has been changed. */
  async function createTamperedLedger() {
    const ledger = await startLedger();
    const [seq] = await ledger.append(createCustomEvent());
    await ledger.stop();
    await ledger.tamper(
      `update events set leaf = replace(leaf, '"authid":"admin"', '"authid":"other"') where seq = ${seq}`,
    );
    return { ledger, seq };
  }

  test('replaces a lost key with a recorded origin that the old key does not authenticate', async () => {
    const ledger = await startLedger();
    await ledger.append(createAccountEvent('nimbus'));
    const oldKey = await ledger.getVerifierKey();
    const checkpointPath = await saveCheckpoint(ledger);
    expectExit(await ledger.runCli(['new-origin', '--reason', 'x']), 2, /^.*Another Gatebook is using/);
    await ledger.stop();
    rmSync(getSigningKeyPath(ledger));
    expectExit(await ledger.runCli(['new-origin', '--reason', 'The disk failed']), 0);

    await ledger.start();
    await ledger.append(createCustomEvent({}, { account: 'nimbus' }));
    const [{ data }] = await ledger.listAll('/v1/events?type=ledger.restarted');
    expect(data).toEqual({
      origin: (await ledger.read('/v1/checkpoint')).split('\n')[0],
      verifierKey: await ledger.getVerifierKey(),
      reason: 'The disk failed',
    });
    expectExit(
      await ledger.runCli(['verify', '--checkpoint', checkpointPath]),
      0,
      /A new origin began.*The disk failed/,
    );
    expectExit(await ledger.runCli(['verify', '--key', oldKey]), 1, /does not authenticate the new origin/);
  });

  test('without the key, rejects a log that contradicts the saved checkpoint unless --force is recorded', async () => {
    const { ledger } = await createTamperedLedger();
    rmSync(getSigningKeyPath(ledger));
    expectExit(await ledger.runCli(['new-origin', '--reason', 'Lost']), 1, /not those of the saved checkpoint/);
    await ledger.runCli(['new-origin', '--reason', 'Lost', '--force']);
    expectExit(await ledger.runCli(['verify']), 0, /was given up[^]*forced in spite of/);
  });

  test.each([
    ['is in the key file', () => {}],
    ['was lost', (ledger) => rmSync(getSigningKeyPath(ledger))],
  ])('does not make reads accept an edited earlier record if the old key %s', async (_, prepareKeyFile) => {
    const ledger = await startLedger();
    const seqs = await ledger.append(...Array(100).fill(createCustomEvent()));
    await ledger.stop();
    prepareKeyFile(ledger);
    expectExit(await ledger.runCli(['new-origin', '--reason', 'Moved']), 0);
    await ledger.start();
    expect(await ledger.listAll('/v1/events?type=custom.note')).toHaveLength(100);

    for (const [seq, tag] of [
      [seqs[10], 'null'],
      [seqs[50], 'tag'],
    ]) {
      const leaf = `replace(leaf, '"authid":"admin"', '"authid":"other"')`;
      await ledger.tamper(`update events set leaf = ${leaf}, tag = ${tag} where seq = ${seq}`);
      expect((await ledger.get(`/v1/events/${seq}`)).body).toMatchObject({ status: 500, code: 'tampered' });
    }
    expect((await ledger.get('/v1/events')).body.code).toBe('tampered');
    expect((await ledger.read(`/v1/events/${seqs[80]}`)).authid).toBe('admin');
  });

  test('with the key, rejects a log that has a modified record', async () => {
    const { ledger, seq } = await createTamperedLedger();
    const result = await ledger.runCli(['new-origin', '--reason', 'x']);
    expectExit(result, 1, new RegExp(`^.*seq ${seq}[^]*Nothing was changed`));
  });
});
