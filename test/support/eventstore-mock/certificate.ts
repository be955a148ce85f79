import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

export type Certificate = { file: string; pem: Buffer; key: Buffer; remove(): Promise<void> };

/** Creates a self-signed certificate for `altNames`, such as `DNS:localhost`. It is also the CA certificate. */
export async function createCertificate(altNames: string): Promise<Certificate> {
  const directory = await mkdtemp(join(tmpdir(), 'gatebook-mock-'));
  const removeFiles = (): Promise<void> => rm(directory, { recursive: true, force: true });
  const file = join(directory, 'node.crt');
  const keyFile = join(directory, 'node.key');
  try {
    await promisify(execFile)('openssl', [
      ...'req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=mock'.split(' '),
      ...['-addext', `subjectAltName=${altNames}`, '-keyout', keyFile, '-out', file],
    ]);
    return { file, pem: await readFile(file), key: await readFile(keyFile), remove: removeFiles };
  } catch (error) {
    await removeFiles();
    throw error;
  }
}
