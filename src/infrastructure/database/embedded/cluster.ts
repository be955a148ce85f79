import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientConfig } from 'pg';
import { getErrorMessage, UserError } from '../../../domain/errors.js';
import { syncDirectory } from '../../filesystem/durable-file.js';
import { readFileIfExists } from '../../filesystem/files.js';
import { openSocketDirectory, type SocketDirectory } from '../../filesystem/socket-path.js';
import type { Logger } from '../../logger.js';
import { requireBinaries, type PostgresBinaries } from './binaries.js';
import { cleanUpStaleServer, readPidFile } from './stale-process.js';

const DATABASE_USER = 'gatebook';
const START_TIMEOUT_MS = 15_000;
const NOBODY_ID = 65534;

const SERVER_SETTINGS = {
  listen_addresses: '',
  port: '5432',
  unix_socket_permissions: '0700',
  fsync: 'on',
  shared_buffers: '256MB',
  max_wal_size: '4GB',
  checkpoint_timeout: '15min',
  // A table that was just filled or rebuilt has no planner statistics until autovacuum analyzes it.
  autovacuum_naptime: '10s',
  // Keep statements, parameters and rows out of the server's log output.
  log_min_error_statement: 'panic',
  log_error_verbosity: 'terse',
  log_line_prefix: '',
  log_checkpoints: 'off',
};

interface RunningProcess {
  child: ChildProcess;
  /** Resolves with the last lines of stderr when the process exits. */
  exited: Promise<string>;
}

/** A private PostgreSQL server that runs from the host's binaries and listens only on a socket in `directory`. */
export class EmbeddedCluster {
  private readonly socketDirectory: SocketDirectory;
  private readonly binaries: PostgresBinaries;
  private readonly owner: { uid: number; gid: number } | undefined;
  private server: RunningProcess | undefined;
  private isStopping = false;

  /** The caller must hold the lock of the data directory that contains `directory`. */
  static async start(directory: string, logger: Logger): Promise<EmbeddedCluster> {
    const cluster = new EmbeddedCluster(directory, logger);
    if (!existsSync(join(directory, 'data'))) await cluster.initializeCluster();
    await cluster.startServer();
    return cluster;
  }

  private constructor(
    private readonly directory: string,
    private readonly logger: Logger,
  ) {
    const dataVersion = readFileIfExists(join(directory, 'data', 'PG_VERSION'));
    this.binaries = requireBinaries(dataVersion === undefined ? undefined : Number(dataVersion));
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.owner = process.getuid?.() === 0 ? ensureUnprivilegedOwner(directory) : undefined;
    this.socketDirectory = openSocketDirectory(directory);
  }

  /** Every option is explicit, so that no PG* environment variable applies. */
  get clientConfig(): ClientConfig {
    const address = { host: this.socketDirectory.path, port: 5432, user: DATABASE_USER, database: 'postgres' };
    const session = { replication: 'false', options: '-c client_encoding=UTF8' };
    return { ...address, ...session, ssl: false, sslnegotiation: 'postgres' };
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    this.server?.child.kill('SIGINT');
    await this.server?.exited;
    this.socketDirectory.close();
  }

  /** The path of `directory` in a child process, which inherits its descriptor as fd 3 on Linux. */
  private get childDirectory(): string {
    return this.socketDirectory.descriptor === undefined ? this.socketDirectory.path : '/proc/self/fd/3';
  }

  /** Runs `initdb` in a temporary directory and renames it, so that an interruption leaves no partial cluster. */
  private async initializeCluster(): Promise<void> {
    const temporaryName = `new-${process.pid}`;
    const args = [`--username=${DATABASE_USER}`, '--auth=trust', '--encoding=UTF8', '--locale=C'];
    const { child, exited } = this.spawnProgram('initdb', ['-D', join(this.childDirectory, temporaryName), ...args]);
    const output = await exited;
    if (child.exitCode !== 0) {
      rmSync(join(this.directory, temporaryName), { recursive: true, force: true });
      throw new UserError(`PostgreSQL could not create its files in ${this.directory}:\n${output}`);
    }
    renameSync(join(this.directory, temporaryName), join(this.directory, 'data'));
    await syncDirectory(this.directory);
  }

  private async startServer(): Promise<void> {
    const clusterName = `gatebook-${statSync(this.directory).ino}-ledger`;
    const settings = { ...SERVER_SETTINGS, unix_socket_directories: this.childDirectory, cluster_name: clusterName };
    const args = Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    // After a crash, the old backends hold the shared memory for a few seconds.
    const deadlineMs = Date.now() + START_TIMEOUT_MS;
    while (!this.isStopping) {
      await cleanUpStaleServer(this.directory, clusterName);
      const server = (this.server = this.spawnProgram('postgres', ['-D', join(this.childDirectory, 'data'), ...args]));
      if (await this.waitUntilReady(server)) {
        void server.exited.then((output) => this.restartServer(output));
        return;
      }
      const output = await server.exited;
      if (Date.now() > deadlineMs || !output.includes('shared memory block')) {
        throw new UserError(`PostgreSQL did not start in ${this.directory}:\n${output}`);
      }
      await sleep(200);
    }
  }

  private async waitUntilReady({ child }: RunningProcess): Promise<boolean> {
    while (child.pid !== undefined && child.exitCode === null && child.signalCode === null) {
      const { pid, isReady } = readPidFile(this.directory);
      if (pid === child.pid && isReady) return true;
      await sleep(5);
    }
    return false;
  }

  private async restartServer(output: string): Promise<void> {
    if (this.isStopping) return;
    this.logger.error({ output }, 'PostgreSQL stopped; restarting it');
    await this.startServer().catch(async (error: unknown) => {
      await sleep(1000);
      await this.restartServer(getErrorMessage(error));
    });
  }

  private spawnProgram(program: string, args: string[]): RunningProcess {
    // Detached, so that Ctrl-C signals only the service, which finishes its commits before it stops PostgreSQL.
    const child = spawn(join(this.binaries.directory, program), args, {
      ...this.owner,
      cwd: '/',
      env: { PATH: '/usr/bin:/bin', LC_ALL: 'C' },
      stdio: ['ignore', 'ignore', 'pipe', this.socketDirectory.descriptor ?? 'ignore'],
      detached: true,
    });
    const watchdog = spawnWatchdog(child);
    const lastLines: string[] = [];
    if (child.stderr) {
      createInterface(child.stderr).on('line', (line) => {
        if (lastLines.push(line) > 10) lastLines.shift();
        this.logger[/^(PANIC|FATAL|WARNING)/.test(line) && !this.isStopping ? 'warn' : 'debug']({ program }, line);
      });
    }
    const exited = once(child, 'close')
      .then(() => lastLines.join('\n'), getErrorMessage)
      .finally(() => watchdog.kill('SIGKILL'));
    return { child, exited };
  }
}

/** Spawns a shell that sends SIGINT to `pid` when its stdin closes, which happens however this process exits. */
function spawnWatchdog({ pid }: ChildProcess): ChildProcess {
  const script = pid === undefined ? ':' : `read _; kill -INT ${pid}`;
  return spawn('/bin/sh', ['-c', script], { stdio: ['pipe', 'ignore', 'ignore'], detached: true });
}

/** PostgreSQL cannot run as root. Returns the owner of `directory`, after changing root to `postgres` or `nobody`. */
function ensureUnprivilegedOwner(directory: string): { uid: number; gid: number } {
  const { uid, gid } = statSync(directory);
  if (uid !== 0) return { uid, gid };
  const passwd = readFileSync('/etc/passwd', 'utf8');
  const [, postgresUid, postgresGid] = /^postgres:[^:]*:(\d+):(\d+)/m.exec(passwd) ?? [];
  const owner = { uid: Number(postgresUid ?? NOBODY_ID), gid: Number(postgresGid ?? NOBODY_ID) };
  chownSync(directory, owner.uid, owner.gid);
  // If root copied the data directory, all of its files are owned by root.
  if (existsSync(join(directory, 'data'))) spawnSync('chown', ['-R', `${owner.uid}:${owner.gid}`, directory]);
  return owner;
}
