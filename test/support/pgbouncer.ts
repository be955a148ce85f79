import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { inject, onTestFinished } from 'vitest';

const NOBODY_UID = 65534;
const PATH = `${process.env.PATH}:/usr/sbin`;

/** Tests that need PgBouncer are skipped if it is not installed, except in CI, where they fail. */
export const shouldSkipPgBouncer = !process.env.CI && spawnSync('pgbouncer', ['-V'], { env: { PATH } }).status !== 0;

/**
 * Starts PgBouncer in front of the tests' PostgreSQL server, until the current test finishes, and returns its port.
 * With a `certificate`, it requires TLS from its clients.
 */
export async function startPgBouncer(settings, certificate?) {
  const serverPort = await relayToPostgresql();
  const directory = mkdtempSync(join(tmpdir(), 'gatebook-pgbouncer-'));
  chmodSync(directory, 0o755);
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const writeFile = (name, content) => {
    writeFileSync(join(directory, name), content);
    chmodSync(join(directory, name), 0o644);
    return join(directory, name);
  };
  const port = await findFreePort();
  const lines = Object.entries({
    listen_addr: '127.0.0.1',
    listen_port: port,
    unix_socket_dir: '',
    auth_type: 'trust',
    auth_file: writeFile('users.txt', '"gatebook" ""\n'),
    ...(certificate && {
      client_tls_sslmode: 'require',
      client_tls_cert_file: writeFile('server.crt', certificate.pem),
      client_tls_key_file: writeFile('server.key', certificate.key),
    }),
    ...settings,
  }).map(([name, value]) => `${name} = ${String(value)}\n`);
  const config = `[databases]\n* = host=127.0.0.1 port=${serverPort}\n[pgbouncer]\n${lines.join('')}`;

  // PgBouncer does not run as root.
  const uid = process.getuid?.() === 0 ? NOBODY_UID : undefined;
  const child = spawn('pgbouncer', [writeFile('pgbouncer.ini', config)], { env: { PATH }, uid });
  onTestFinished(() => void child.kill('SIGKILL'));
  let output = '';
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (chunk) => (output += chunk).includes('process up') && resolve(undefined));
    child.on('error', reject).on('close', () => reject(new Error(`PgBouncer exited: ${output}`)));
  });
  return port;
}

/** Returns a loopback port that leads to PostgreSQL's socket, whose directory PgBouncer's user cannot open. */
async function relayToPostgresql() {
  const socketPath = join(inject('tempDirectory'), 'server/.s.PGSQL.5432');
  const server = createServer({ noDelay: true }, (socket) => pipeline(socket, connect(socketPath), socket, () => {}));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

async function findFreePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await server[Symbol.asyncDispose]();
  return port;
}
